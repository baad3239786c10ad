"""Rows that are JSON objects. Each may have its own keys, in its own order and letter case."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat
from typing import Any

import msgspec
import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.reading import fold
from pavestream_service.errors import BadInputError
from pavestream_service.formats.json_pieces import located
from pavestream_service.formats.table import Part, Selection, check_width, find

Row = dict[str, Any]

_SAMPLE_PIECES = 16  # 1 MiB


def parts(pieces: Iterator[list[Row]], selection: Selection) -> Iterator[Part]:
    """The first rows decide which keys hold numbers. A key that is asked for may first appear in any row."""
    sample = list(islice(pieces, _SAMPLE_PIECES))
    first_rows = list(chain.from_iterable(sample))
    wanted = selection.columns or selection.expected
    names, numeric = _survey(first_rows, wanted is None)
    known = set(map(fold, names))
    asked = (*(wanted or ()), selection.weights, selection.time)
    absent = [name for name in dict.fromkeys(asked) if name is not None and fold(name) not in known]
    if absent and len(sample) < _SAMPLE_PIECES:
        find(absent, names)
    choice = selection.among(all_names := [*names, *absent], numeric)
    used = [all_names[at] for at in (*choice.positions, choice.time) if at is not None]

    done, seen = 0, dict.fromkeys(names)
    for rows in chain(sample, pieces):
        keys = dict.fromkeys(chain.from_iterable(rows))
        seen.update(keys)
        check_width(len(seen))
        spellings: dict[str, list[str]] = {}
        for key in keys:
            if key not in all_names:
                spellings.setdefault(fold(key), []).append(key)
        cells = [_cells(rows, name, spellings.get(fold(name), ()), done) for name in used]
        values = numbers(cells[: len(choice.positions)], list(map(repr, used)), done)
        later = [found[0] for folded, found in spellings.items() if folded not in map(fold, all_names)]
        part_choice = replace(choice, ignored=(*choice.ignored, *later)) if later else choice
        yield part_choice.part(values, None if choice.time is None else cells[-1])
        done += len(rows)
    if absent:
        find(absent, list({fold(key): key for key in seen}.values()))


def numbers(columns: Sequence[Sequence[Any]], labels: Sequence[str], first_row: int) -> Floats:
    """Columns of decoded cells as a matrix. `true` and `"1"` are errors rather than numbers."""
    values = np.empty((len(columns[0]), len(columns)))
    for at, cells in enumerate(columns):
        try:
            values[:, at] = msgspec.convert(cells, list[float | None])
        except msgspec.ValidationError as error:
            raise located(error, first_row, labels[at]) from None
    return values


def _survey(rows: list[Row], with_kinds: bool) -> tuple[list[str], list[int]]:
    """The columns, and which hold numbers. Two spellings are two columns only if some row has both."""
    keys = dict.fromkeys(chain.from_iterable(rows))
    check_width(len(keys))
    first = {fold(key): key for key in reversed(keys)}
    column = {key: first[fold(key)] for key in keys}
    if len(first) < len(keys):
        for layout in set(map(tuple, rows)):
            folded = [fold(key) for key in layout]
            if len(set(folded)) < len(folded):
                column.update({key: key for key in layout if folded.count(fold(key)) > 1})
    names = list(dict.fromkeys(column.values()))
    if not with_kinds:
        return names, []
    holding = {column[key] for row in rows for key, cell in row.items() if type(cell) in (int, float)}
    return names, [at for at, name in enumerate(names) if name in holding]


def _cells(rows: list[Row], name: str, spellings: Sequence[str], first_row: int) -> list[Any]:
    cells = list(map(dict.get, rows, repeat(name)))
    if spellings:
        others = set(spellings)
        for at, row in enumerate(rows):
            if name not in row and (found := others.intersection(row)):
                if len(found) > 1:
                    raise BadInputError(f"Row {first_row + at}: column {name!r} appears more than once.")
                cells[at] = row[found.pop()]
    return cells
