"""Arrow's columns as NumPy arrays, for every reader that yields them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pavestream.dates import LONGEST_TEXT
from pavestream.numerics.arrays import Floats
from pavestream_service.errors import BadInputError
from pavestream_service.formats.table import Choice, Part, Selection

_PLAIN_TIMES = (pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns", "UTC"))


@contextmanager
def reading(what: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        raise BadInputError(f"This cannot be read as {what}: {error}") from None


def choose(schema: pa.Schema, selection: Selection) -> Choice:
    """The columns to read, all of which are of a type that can be."""
    names, kinds = schema.names, schema.types
    index = "__index_level_"  # pandas stores a data frame's index under such names
    numeric = [at for at, kind in enumerate(kinds) if _is_number(kind) and not names[at].startswith(index)]
    choice = selection.among(names, numeric)
    for at in choice.positions:
        if not (_is_number(_of_values(kinds[at])) or pa.types.is_null(kinds[at])):
            raise BadInputError(f"Column {names[at]!r} holds {kinds[at]}, not numbers.")
    if choice.time is not None:
        tests = (_is_number, is_text, pa.types.is_timestamp, pa.types.is_date, pa.types.is_null)
        if not any(test(_of_values(kinds[choice.time])) for test in tests):
            raise BadInputError(f"Column {names[choice.time]!r} holds {kinds[choice.time]}, not times.")
    return choice


def used(choice: Choice) -> list[int]:
    """The positions of the columns that `parts` takes, in its order."""
    return [*choice.positions, *([] if choice.time is None else [choice.time])]


def parts(columns: list[pa.Array], choice: Choice) -> Iterator[Part]:
    for column in columns:
        column.validate(full=True)  # Arrow's readers take offsets and lengths on trust
    for start in range(0, len(columns[0]), choice.chunk_rows):
        chunk = [column.slice(start, choice.chunk_rows) for column in columns]
        values = np.column_stack([floats(column) for column in chunk[: len(choice.positions)]])
        yield choice.part(values, None if choice.time is None else _times(chunk[-1]))


def floats(column: pa.Array) -> Floats:
    """With NaN for null."""
    return _filled(column.cast(pa.float64(), safe=False), np.float64(np.nan))


def plain_times(texts: pa.Array) -> NDArray[Any] | None:
    """Numbers or timestamps, if the texts are all numbers or all in one form of ISO 8601."""
    for kind in _PLAIN_TIMES:
        with suppress(pa.ArrowInvalid):
            texts[:16].cast(kind)  # a cast goes on to the end before it fails
            times: NDArray[Any] = _times(texts.cast(kind))
            return times
    return None


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _times(column: pa.Array) -> Any:
    if is_text(_of_values(column.type)):
        # A dictionary or a view can repeat one long text in every row, at no cost until it is spelt out.
        if _longest(column.dictionary if pa.types.is_dictionary(column.type) else column) > LONGEST_TEXT:
            raise BadInputError(f"The column of times has a text of more than {LONGEST_TEXT} characters.")
        return column.cast(pa.large_string())
    column = column.cast(_of_values(column.type))
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type):
        return _filled(column.view(pa.int64()), np.int64(-(2**63))).view(f"M8[{column.type.unit}]")  # which is NaT
    return floats(column)


def _longest(texts: pa.Array) -> int:
    if pa.types.is_string_view(texts.type) and len(texts):  # each view is four int32, the first of them its length
        return int(np.frombuffer(texts.buffers()[1], "<i4", 4 * len(texts), 16 * texts.offset)[::4].max())
    return int(len(texts) and (pc.max(pc.binary_length(texts)).as_py() or 0))


def _filled(column: pa.Array, gap: Any) -> NDArray[Any]:
    """`to_numpy` would load pandas, which takes longer than reading most files."""
    if column.null_count:
        column = pc.coalesce(column, pa.Array.from_buffers(column.type, 1, [None, pa.py_buffer(gap.tobytes())])[0])
    return np.frombuffer(column.buffers()[1], gap.dtype, len(column), column.offset * gap.itemsize)


def _of_values(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))
