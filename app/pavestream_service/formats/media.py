"""Which reader a request's body or a file gets."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from pavestream_service.errors import BadInputError, TooLargeError
from pavestream_service.formats import csv_text, json_rows, npy
from pavestream_service.formats.table import Selection, Table
from pavestream_service.settings import MAX_BODY_BYTES, MIB

JSON, CSV, NPY = "application/json", "text/csv", "application/x-npy"

DECODERS = {
    JSON: json_rows.decode,
    CSV: csv_text.decode,
    "text/tab-separated-values": csv_text.decode,
    NPY: npy.decode,
}
_READERS = {".json": json_rows.read, ".npy": npy.read}

_GZIP_MAGIC = b"\x1f\x8b"
_QUICK_BYTES = 2**14


def decode(body: bytes, media_type: str, selection: Selection) -> Table:
    """The table in a body of one of the `DECODERS` types, which may be compressed with gzip."""
    return DECODERS[media_type](_gunzip(body) if body.startswith(_GZIP_MAGIC) else body, selection)


def is_quick(body: bytes, media_type: str) -> bool:
    """Whether `decode` is sure to take well under a millisecond."""
    return len(body) <= _QUICK_BYTES and media_type in (JSON, NPY) and not body.startswith(_GZIP_MAGIC)


def read(path: Path, selection: Selection) -> Iterator[Table]:
    """The rows of a file, a part at a time. It is CSV unless its name says otherwise."""
    return _READERS.get(path.suffix.lower(), csv_text.read)(path, selection)


def _gunzip(body: bytes) -> bytes:
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInputError(f"The gzip data are damaged: {error}.") from None
    if len(plain) > MAX_BODY_BYTES:
        raise TooLargeError(f"A body unpacks to at most {MAX_BODY_BYTES // MIB} MiB. Send several batches.")
    return plain
