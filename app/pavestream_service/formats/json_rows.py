"""JSON: `{"points": rows, "weights": [...], "columns": [...]}`, or the rows alone.

Rows are all arrays or all objects. `null` is a missing value. Decoding is typed, so `true` and `"1"` are
errors rather than numbers.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from pavestream_service.errors import BadInputError
from pavestream_service.formats.table import Floats, Selection, Table, check_size

_Numbers = tuple[float | None, ...]


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    points: msgspec.Raw
    weights: _Numbers | None = None
    columns: tuple[str, ...] | None = None


_BODY = msgspec.json.Decoder(_Body)
_FLAT = msgspec.json.Decoder(_Numbers)
_ARRAYS = msgspec.json.Decoder(list[_Numbers])
_OBJECTS = msgspec.json.Decoder(list[dict[str, Any]])

_OPENING = re.compile(rb"\s*\[\s*(.?)", re.DOTALL)
_ROW_END = re.compile(rb"\]\s*,(?=\s*\[)")
_PLACE = re.compile(r"(.*) - at `\$\[(\d+)\](?:\[(\d+)\])?`", re.DOTALL)
_PIECE_BYTES = 2**16


def decode(body: bytes, selection: Selection) -> Table:
    body = body.removeprefix(codecs.BOM_UTF8)
    try:
        bare = _OPENING.match(body)
        parts = _Body(msgspec.Raw(body)) if bare else _BODY.decode(body)
        if parts.columns:
            selection = replace(selection, columns=parts.columns)
        table = _rows(memoryview(parts.points), selection)
    except msgspec.ValidationError as error:
        raise BadInputError(f'{error}. A body looks like {{"points": [[1, 2], [3, 4]]}}.') from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        hint = " JSON has no NaN or Infinity: write null." if b"NaN" in body or b"Infinity" in body else ""
        raise BadInputError(f"{error}.{hint}") from None
    if parts.weights is None:
        return table
    if table.weights is not None:
        raise BadInputError("Weights are given twice: as a list and as a column.")
    return replace(table, weights=np.array(parts.weights, dtype=np.float64))


def read(path: Path, selection: Selection) -> Iterator[Table]:
    """The rows of a file, which is read whole."""
    yield decode(path.read_bytes(), selection)


def _rows(text: memoryview, selection: Selection) -> Table:
    opening = _OPENING.match(text)
    if opening is None:
        raise BadInputError("`points` must be a list of rows, such as [[1, 2], [3, 4]].")
    if opening[1] == b"{":
        return _objects(_decode(_OBJECTS, text), selection)
    if opening[1] == b"[":
        return selection.of_array(_arrays(text))
    return selection.of_array(np.array(_decode(_FLAT, text), dtype=np.float64))


def _arrays(text: memoryview) -> Floats:
    """Rows of numbers, decoded piece by piece: the decoder holds the GIL, and queries need their turn."""
    blocks: list[Floats] = []
    done = width = 0
    for piece in _pieces(text):
        rows = _decode(_ARRAYS, piece, done)
        width = width if blocks else len(rows[0])
        if set(map(len, rows)) != {width}:
            at = next(at for at, row in enumerate(rows) if len(row) != width)
            raise BadInputError(f"Row {done + at} has {len(rows[at])} values, but row 0 has {width}.")
        blocks.append(np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * width))
        done += len(rows)
        check_size(done * width)
    return (blocks[0] if len(blocks) == 1 else np.concatenate(blocks)).reshape(done, width)


def _pieces(text: memoryview) -> Iterator[bytes]:
    """A long list of lists as several short ones."""
    start, opening = 0, b""
    while end := _ROW_END.search(text, start + _PIECE_BYTES):
        yield b"".join((opening, text[start : end.end() - 1], b"]"))
        start, opening = end.end(), b"["
    yield opening + text[start:]


def _objects(rows: list[dict[str, Any]], selection: Selection) -> Table:
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    check_size(len(rows) * len(names))
    cells = [[row.get(name) for row in rows] for name in names]
    kinds = [set(map(type, column)) for column in cells]
    choice = selection.among(names, [at for at, found in enumerate(kinds) if found & {int, float}])
    values = np.empty((len(rows), len(choice.positions)))
    for column, at in enumerate(choice.positions):
        try:
            values[:, column] = msgspec.convert(cells[at], _Numbers)
        except msgspec.ValidationError as error:
            raise _located(error, column=repr(names[at])) from None
    return choice.table(values)


def _decode(decoder: msgspec.json.Decoder[Any], text: bytes | memoryview, first_row: int = 0) -> Any:
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        raise _located(error, first_row) from None


def _located(error: msgspec.ValidationError, first_row: int = 0, column: str | None = None) -> BadInputError:
    """msgspec's message, with its path given as a row and a column."""
    place = _PLACE.fullmatch(str(error))
    if place is None:
        return BadInputError(str(error))
    column = column or place[3]
    where = f"Row {first_row + int(place[2])}" + (f", column {column}" if column else "")
    return BadInputError(f"{where}: {place[1].replace('`float | null`', 'a number')}.")
