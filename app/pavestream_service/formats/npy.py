"""NumPy's .npy format: a matrix of numbers, or a structured array whose fields name the columns."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pavestream_service.errors import BadInputError
from pavestream_service.formats.table import Selection, Table, check_size

_NUMERIC_KINDS = "fiu"
_MAX_HEADER_BYTES = 2**17  # room for 512 long field names
_CHUNK_BYTES = 2**22


def decode(body: bytes, selection: Selection) -> Table:
    # A header may declare any size. NumPy then either fails to reserve the memory or never touches it.
    with _reading():
        array = np.lib.format.read_array(io.BytesIO(body), max_header_size=_MAX_HEADER_BYTES)
    check_size(max(array.size, *array.shape, 1) * len(array.dtype.names or [None]))
    return _table(array, selection)


def read(path: Path, selection: Selection) -> Iterator[Table]:
    """The rows of a file of any size, a few megabytes at a time."""
    with _reading():
        array = np.atleast_1d(np.lib.format.open_memmap(path, "r", max_header_size=_MAX_HEADER_BYTES))
    if array.ndim == 1 and array.dtype.names is None:
        array = array[:, None]
    step = max(1, _CHUNK_BYTES // max(1, array[:1].nbytes))
    for start in range(0, len(array), step):
        yield _table(array[start : start + step], selection)


def encode(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, allow_pickle=False)
    return buffer.getvalue()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError, MemoryError) as error:
        raise BadInputError(f"This is not a complete .npy array of numbers: {error}") from None


def _table(array: NDArray[Any], selection: Selection) -> Table:
    names = array.dtype.names
    if array.ndim not in ((1, 2) if names is None else (1,)):
        raise BadInputError(f"The array has shape {array.shape}. It needs one row for each point.")
    if names is None:
        return selection.of_array(_floats(array, "The array"))
    numeric = [at for at, name in enumerate(names) if array.dtype[name].kind in _NUMERIC_KINDS]
    choice = selection.among(names, numeric)
    fields = [_floats(array[names[at]], f"Column {names[at]!r}", array.dtype[at]) for at in choice.positions]
    return choice.table(np.column_stack(fields))


def _floats(array: NDArray[Any], what: str, dtype: np.dtype[Any] | None = None) -> NDArray[np.float64]:
    dtype = array.dtype if dtype is None else dtype
    if dtype.kind not in _NUMERIC_KINDS:
        raise BadInputError(f"{what} holds {dtype}, not real numbers.")
    return np.asarray(array, dtype=np.float64)
