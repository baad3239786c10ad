"""What every reader returns, and the one rule for which of a source's columns it holds."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from pavestream_service.errors import BadInputError, TooLargeError
from pavestream_service.settings import MAX_BATCH_VALUES

Floats = NDArray[np.float64]
Names = tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """Decoded rows. A missing value is NaN."""

    points: Floats  # (n, d), or (n,) where the source is a flat list
    columns: Names | None = None
    weights: Floats | None = None
    ignored: Names = ()  # the source's other columns


@dataclass(frozen=True)
class Choice:
    """The columns of a source that make up a table."""

    positions: tuple[int, ...]  # in the source: the table's columns, then the weights if there are any
    columns: Names | None
    weighted: bool = False
    ignored: Names = ()

    def table(self, values: Floats) -> Table:
        """The table for (n, len(positions)) values."""
        if self.weighted:
            return Table(values[:, :-1], self.columns, values[:, -1], self.ignored)
        return Table(values, self.columns, None, self.ignored)


@dataclass(frozen=True)
class Selection:
    """Which columns the user asks for. The default is every column of numbers."""

    columns: Names | None = None  # picks columns by name, or names those of a source that has no names
    weights: str | None = None
    expected: Names | None = field(default=None, kw_only=True)  # the stream's, if the user names none

    def among(self, names: Sequence[str], numeric: Sequence[int]) -> Choice:
        """Choose from a source whose columns have `names`, of which those at `numeric` hold numbers."""
        weights = [] if self.weights is None else [_find(self.weights, names)]
        columns = self.columns or self.expected
        if columns is None:
            columns = tuple(names[at] for at in numeric if at not in weights)
        if not columns:
            raise BadInputError(f"No column holds numbers. The columns are {_listed(names)}.")
        positions = (*(_find(name, names) for name in columns), *weights)
        ignored = tuple(name for at, name in enumerate(names) if name and at not in positions)
        return Choice(positions, columns, bool(weights), ignored)

    def of_array(self, values: Floats) -> Table:
        """The table for a source whose columns have no names."""
        if self.columns is None and self.weights is None:
            return Table(values)
        width = len(self.columns) if self.columns else values.shape[-1]
        if values.ndim == 1:
            values = values.reshape((-1, width) if width == 1 or (width and not len(values)) else (1, -1))
        if values.shape[1] != width:
            raise BadInputError(f"`columns` has {width} names for {values.shape[1]} columns.")
        if self.weights is None:
            return Table(values, self.columns)
        names = self.columns or tuple(map(str, range(width)))  # a column without a name goes by its position
        choice = Selection(weights=self.weights).among(names, range(width))
        return replace(choice.table(values[:, choice.positions]), columns=self.columns and choice.columns)


def parse_names(text: str | None) -> Names | None:
    """Names from `a,b`. One that holds a comma goes in double quotes, as in CSV."""
    if not text:
        return None
    rows = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    return tuple(name.strip() for row in rows for name in row)


def format_names(names: Names) -> str:
    """The text that `parse_names` turns into these names."""
    text = io.StringIO()
    csv.writer(text).writerow(names)
    return text.getvalue().removesuffix("\r\n")


def check_size(values: int) -> None:
    """Refuse a batch of this many numbers if it is above the limit."""
    if values > MAX_BATCH_VALUES:
        raise TooLargeError(f"A batch holds at most {MAX_BATCH_VALUES:,} numbers. Send several batches.")


def _find(wanted: str, names: Sequence[str]) -> int:
    """The position of a name. Letter case and outer spaces count only where they tell two columns apart."""
    found = [at for at, name in enumerate(names) if name == wanted]
    found = found or [at for at, name in enumerate(names) if name.strip().casefold() == wanted.strip().casefold()]
    if len(found) != 1:
        cause = "appears more than once" if found else "is missing"
        raise BadInputError(f"Column {wanted!r} {cause}. The columns are {_listed(names)}.")
    return found[0]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:20]) + (", ..." if len(names) > 20 else "")
