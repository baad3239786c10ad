"""What every reader returns, and the one rule for which of a source's columns it holds."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pavestream.errors import InputError
from pavestream.numerics.arrays import Floats
from pavestream.reading import listed, match_columns
from pavestream_service.errors import BadInputError, TooLargeError
from pavestream_service.settings import MAX_BATCH_VALUES, MAX_COLUMNS, MAX_SOURCE_COLUMNS

Names = tuple[str, ...]
Source = bytes | Path  # a request's body, to which the limits on size apply, or a file

CHUNK_VALUES = 2**19  # about what a reader yields at a time

# The names of columns that number the rows or stand for things, and so measure nothing.
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id|index|unnamed: 0)|.*[a-z](Id|ID)")


@dataclass(frozen=True)
class Table:
    """Decoded rows. A missing value is NaN."""

    points: Floats  # (n, d), or (n,) where the source is a flat list
    columns: Names | None = None
    weights: Floats | None = None
    ignored: Names = ()  # the source's other columns
    times: Floats | None = None  # epoch seconds


@dataclass(frozen=True)
class Part:
    """Some rows from a reader, with their times as they were written."""

    table: Table
    times: Any = None  # numbers or datetime64 in a NumPy array, an Arrow array of text, or a list of cells


@dataclass(frozen=True)
class Choice:
    """The columns of a source that make up a table."""

    positions: tuple[int, ...]  # in the source: the table's columns, then the weights if there are any
    columns: Names | None
    weighted: bool = False
    ignored: Names = ()
    time: int | None = None  # the position of the times

    @property
    def chunk_rows(self) -> int:
        return max(1, CHUNK_VALUES // (len(self.positions) + (self.time is not None)))

    def part(self, values: Floats, times: Any = None) -> Part:
        """The part for (n, len(positions)) values."""
        if self.weighted:
            return Part(Table(values[:, :-1], self.columns, values[:, -1], self.ignored), times)
        return Part(Table(values, self.columns, None, self.ignored), times)


class Share(NamedTuple):
    """One of `of` consecutive stretches of a file, for the formats that can be read from the middle."""

    at: int = 0
    of: int = 1

    def among(self, items: int) -> range:
        return range(items * self.at // self.of, items * (self.at + 1) // self.of)


WHOLE_FILE = Share()


@dataclass(frozen=True)
class Selection:
    """Which columns the user asks for. The default is every column of numbers, but for identifiers."""

    columns: Names | None = None  # picks columns by name, or names those of a source that has no names
    weights: str | None = None
    time: str | None = None
    expected: Names | None = field(default=None, kw_only=True)  # the stream's, if the user names none
    dim: int | None = field(default=None, kw_only=True)  # the stream's, which may take the identifiers to fill
    may_be_days: bool = field(default=False, kw_only=True)  # the times are kept, and nothing has settled their unit
    identifiers: bool = field(default=False, kw_only=True)  # they count as data
    share: Share = field(default=WHOLE_FILE, kw_only=True)

    def among(self, names: Sequence[str], numeric: Sequence[int]) -> Choice:
        """Choose from a source whose columns have `names`, of which those at `numeric` hold numbers."""
        check_width(len(names))
        weights = [] if self.weights is None else find([self.weights], names)
        time = None if self.time is None else find([self.time], names)[0]
        if time in weights:
            raise BadInputError(f"Column {self.time!r} cannot hold both the times and the weights.")
        wanted = (
            self.columns or self.expected or self._default([names[at] for at in numeric if at not in (*weights, time)])
        )
        if len(wanted) > MAX_COLUMNS + 1:
            raise BadInputError(f"A stream has at most {MAX_COLUMNS} columns, not {len(wanted):,}. Pick some.")
        found = list(zip(wanted, find(wanted, names), strict=True))
        if not self.columns and any(at == time for _, at in found):
            raise BadInputError(f"Column {self.time!r} is one of the stream's own, so it cannot hold the times.")
        columns = tuple(name for name, at in found if at != time)
        if not columns:
            raise BadInputError(f"No column holds numbers. The columns are {listed(names)}.")
        positions = (*(at for _, at in found if at != time), *weights)
        used = {*positions, time}
        ignored = tuple(name for at, name in enumerate(names) if name and at not in used)
        return Choice(positions, columns, bool(weights), ignored, time)

    def _default(self, names: list[str]) -> list[str]:
        if self.identifiers or len(names) == self.dim:
            return names
        return [name for name in names if not _IDENTIFIER.fullmatch(name.strip())] or names

    def by_position(self, width: int, numeric: Sequence[int]) -> Choice:
        """Choose from a source without names. `columns` names all its columns, those of numbers, or the data alone."""
        check_width(width)
        names = [str(at) for at in range(width)]
        if self.columns:
            data = [at for at in numeric if names[at] not in (self.weights, self.time)]
            named = next((each for each in (range(width), numeric, data) if len(each) == len(self.columns)), None)
            if named is None:
                raise BadInputError(f"`columns` has {len(self.columns)} names for {len(numeric)} columns.")
            for at, name in zip(named, self.columns, strict=True):
                names[at] = name
            if named is data:  # the weights and times go by position, which a name may look like
                weights, time = (text and f"column {text}" for text in (self.weights, self.time))
                names = [name if at in data else f"column {at}" for at, name in enumerate(names)]
                return replace(Selection(self.columns, weights, time).among(names, data), ignored=())
        choice = Selection(weights=self.weights, time=self.time, identifiers=True).among(names, numeric)
        ignored = tuple(f"column {at + 1}" for at in range(width) if at not in numeric and at != choice.time)
        return replace(choice, columns=self.columns and choice.columns, ignored=ignored)

    def of_array(self, values: Floats) -> Part:
        """The part for a matrix or a flat list of numbers."""
        if self.weights is None and self.time is None:
            if self.columns is None:
                return Part(Table(values))
            if values.shape[1:] == (len(self.columns),):
                return Part(Table(values, self.columns))
        if values.ndim == 1:
            if not len(values):
                return Part(Table(values))
            values = values.reshape((-1, 1) if self.columns and len(self.columns) == 1 else (1, -1))
        choice = self.by_position(values.shape[1], range(values.shape[1]))
        return choice.part(values.take(choice.positions, 1), None if choice.time is None else values[:, choice.time])


def join(tables: Sequence[Table]) -> Table:
    """One table from consecutive ones of a source."""
    if len(tables) <= 1:
        return tables[0] if tables else Table(np.empty(0))

    def joined(arrays: list[Floats | None]) -> Floats | None:
        return None if arrays[0] is None else np.concatenate([each for each in arrays if each is not None])

    points = np.concatenate([table.points for table in tables])
    weights, times = joined([table.weights for table in tables]), joined([table.times for table in tables])
    ignored = tuple(dict.fromkeys(name for table in tables for name in table.ignored))
    return Table(points, tables[0].columns, weights, ignored, times)


def parse_names(text: str | None) -> Names | None:
    """Names from `a,b`. One that holds a comma goes in double quotes, as in CSV."""
    if not text:
        return None
    rows = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    return tuple(name.strip() for row in rows for name in row) or None


def format_names(names: Names) -> str:
    """The text that `parse_names` turns into these names."""
    text = io.StringIO()
    csv.writer(text).writerow(names)
    return text.getvalue().removesuffix("\r\n")


def check_size(values: int) -> None:
    """Refuse a batch of this many numbers if it is above the limit."""
    if values > MAX_BATCH_VALUES:
        raise TooLargeError(f"A batch holds at most {MAX_BATCH_VALUES:,} numbers. Send several batches.")


def check_width(columns: int) -> None:
    if columns > MAX_SOURCE_COLUMNS:
        raise BadInputError(f"There are more than {MAX_SOURCE_COLUMNS:,} columns. Each row should be one point.")


def find(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """`match_columns`, with its error as a reader's."""
    try:
        return match_columns(wanted, names)
    except InputError as error:
        raise BadInputError(f"{str(error)[0].upper()}{str(error)[1:]}.") from None
