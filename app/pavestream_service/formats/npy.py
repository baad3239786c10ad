"""NumPy's .npy format: a matrix of numbers, or a structured array whose fields name the columns."""

import functools
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pavestream_service.errors import BadInputError
from pavestream_service.formats.table import CHUNK_VALUES, Part, Selection, Share, Source, check_size, check_width

_NUMERIC_KINDS = "fiu"
_MAX_HEADER_BYTES = 2**17  # room for 512 long field names
_USUAL_HEADER_BYTES, _USUAL_START = 128, b"\x93NUMPY\x01\x00\x76\x00"  # the start states that length


def read(source: Source, selection: Selection) -> Iterator[Part]:
    for array in [_of_body(source)] if isinstance(source, bytes) else _of_file(source, selection.share):
        yield _part(array, selection)


def encode(array: NDArray[Any]) -> bytes:
    """Of an array of numbers. `numpy.save` would copy them three times."""
    array, header = np.ascontiguousarray(array), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    return header.getvalue() + array.data


def _of_body(body: bytes) -> NDArray[Any]:
    """A view of the body. Nothing is allocated, whatever size the header declares."""
    with _reading():
        usual = body[:_USUAL_HEADER_BYTES]
        shape, fortran, dtype, start = _known_header(usual) if usual.startswith(_USUAL_START) else _header(body)
        array = np.frombuffer(body, dtype, math.prod(shape), start).reshape(shape, order="F" if fortran else "C")
    check_size(max(array.size, *array.shape, 1) * len(dtype.names or [None]))
    return array if array.flags.aligned else array.copy()


def _header(body: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    """The shape, whether it is in Fortran's order, the type, and where the values start."""
    file = io.BytesIO(body)
    version = np.lib.format.read_magic(file)
    header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = header(file, _MAX_HEADER_BYTES)
    if min(shape, default=0) < 0:
        raise ValueError(f"its shape is {shape}")
    if version == (3, 0) and dtype.names:  # like version 2, but for the encoding
        dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    return shape, fortran, dtype, file.tell()


_known_header = functools.lru_cache(256)(_header)  # parsing one takes longer than ingesting a few rows


def _of_file(path: Path, share: Share) -> Iterator[NDArray[Any]]:
    """Each chunk has a map of its own, so that the pages that have been read leave the process."""

    def mapped() -> NDArray[Any]:
        with _reading():
            array = np.atleast_1d(np.lib.format.open_memmap(path, "r", max_header_size=_MAX_HEADER_BYTES))
        return array[:, None] if array.ndim == 1 and array.dtype.names is None else array

    whole = mapped()
    step = max(1, 8 * CHUNK_VALUES // max(1, whole[:1].nbytes))
    rows = share.among(len(whole))
    for start in rows[::step]:
        yield mapped()[start : min(start + step, rows.stop)]


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError, MemoryError, RecursionError) as error:
        raise BadInputError(f"This is not a complete .npy array of numbers: {error}") from None


def _part(array: NDArray[Any], selection: Selection) -> Part:
    names = array.dtype.names
    if array.ndim not in ((1, 2) if names is None else (1,)):
        raise BadInputError(f"The array has shape {array.shape}. It needs one row for each point.")
    if names is None:
        check_width(math.prod(array.shape[1:]))
        return selection.of_array(_floats(array, "The array"))
    numeric = [at for at, name in enumerate(names) if array.dtype[name].kind in _NUMERIC_KINDS]
    choice = selection.among(names, numeric)
    fields = [_floats(array[names[at]], f"Column {names[at]!r}", array.dtype[at]) for at in choice.positions]
    return choice.part(np.column_stack(fields), None if choice.time is None else _times(array, names[choice.time]))


def _floats(array: NDArray[Any], what: str, dtype: np.dtype[Any] | None = None) -> NDArray[np.float64]:
    dtype = array.dtype if dtype is None else dtype
    if dtype.kind not in _NUMERIC_KINDS:
        raise BadInputError(f"{what} holds {dtype}, not real numbers.")
    return np.asarray(array, dtype=np.float64)


def _times(array: NDArray[Any], name: str) -> Any:
    dtype = array.dtype[name]
    if dtype.kind not in f"{_NUMERIC_KINDS}MUS":
        raise BadInputError(f"Column {name!r} holds {dtype}, not times.")
    with _reading():
        return array[name].astype(str).tolist() if dtype.kind in "US" else array[name]
