"""Bodies and files of any format as tables: `decode` for a body, `read` for a file."""

import codecs
import functools
import gzip
import importlib
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from pavestream_service.errors import BadInputError, TooLargeError
from pavestream_service.formats.table import CHUNK_VALUES, WHOLE_FILE, Part, Selection, Source, Table, check_size, join
from pavestream_service.formats.times import Times
from pavestream_service.settings import MAX_BODY_BYTES, MAX_JSON_ROW_BYTES, MIB

JSON, NDJSON, CSV, NPY = "application/json", "application/x-ndjson", "text/csv", "application/x-npy"
ARROW, ARROW_FILE = "application/vnd.apache.arrow.stream", "application/vnd.apache.arrow.file"
PARQUET = "application/vnd.apache.parquet"
BYTES = "application/octet-stream"  # of a summary or a mapped paving, which no reader takes

# Each reader's module and function. It is imported on first use: DuckDB and Arrow take longer than most files do.
READERS = {
    JSON: ("json_rows", "read"),
    **dict.fromkeys((NDJSON, "application/ndjson", "application/jsonl"), ("json_rows", "read_lines")),
    **dict.fromkeys((CSV, "text/tab-separated-values"), ("csv_text", "read")),
    NPY: ("npy", "read"),
    **dict.fromkeys((ARROW, ARROW_FILE), ("arrow_ipc", "read")),
    **dict.fromkeys((PARQUET, "application/x-parquet"), ("parquet", "read")),
}

_MAGIC = {b"\x93NUMPY": NPY, b"PAR1\x15": PARQUET, b"ARROW1\0": ARROW, b"\xff\xff\xff\xff": ARROW}
_SUFFIXES = {
    ".json": JSON,
    ".npy": NPY,
    ".parquet": PARQUET,
    **dict.fromkeys((".ndjson", ".jsonl"), NDJSON),
    **dict.fromkeys((".csv", ".tsv"), CSV),
    **dict.fromkeys((".arrow", ".arrows", ".feather"), ARROW),
}
_JSON_START = re.compile(rb'\s*(\{\s*"|\[\s*[-\d\[\]{])')
_GZIP_MAGIC = b"\x1f\x8b"
_QUICK_BYTES = 2**14


def decode(body: bytes, media_type: str, selection: Selection) -> Table:
    """The table in a body of one of the `READERS` types, which may be compressed with gzip."""
    tables, size = [], 0
    with closing(_tables(_gunzip(body) if body.startswith(_GZIP_MAGIC) else body, media_type, selection)) as source:
        for table in source:
            tables.append(table)
            check_size(size := size + table.points.size)
    return join(tables)


def is_quick(body: bytes, media_type: str) -> bool:
    """Whether `decode` is sure to take about a millisecond at most."""
    return len(body) <= _QUICK_BYTES and media_type in (JSON, NDJSON, NPY) and not body.startswith(_GZIP_MAGIC)


def read(path: Path, selection: Selection) -> Iterator[Table]:
    """The rows of a file of any format and size, a few megabytes at a time. `points` has shape (n, d), with n > 0."""
    with _unpacked(path) as (plain, media_type), closing(_tables(plain, media_type, selection)) as source:
        tables, size = [], 0
        for table in source:
            if len(table.points):
                tables.append(replace(table, points=table.points.reshape(len(table.points), -1)))
            if (size := size + table.points.size) >= CHUNK_VALUES // 2:
                yield join(tables)
                tables, size = [], 0
        if tables:
            yield join(tables)


def is_divisible(path: Path) -> bool:
    """Whether `read` heeds the selection's share. Text has none: a line break may lie inside quotes."""
    with path.open("rb") as file:
        return file.read(8).startswith(tuple(magic for magic, kind in _MAGIC.items() if kind in (NPY, PARQUET)))


def warm_up() -> None:
    """Load the readers and start DuckDB, which would otherwise delay the first request."""
    for media_type in READERS:
        _reader(media_type)
    decode(b"x,t\n1,1\n", CSV, Selection(time="t"))


@functools.cache
def _reader(media_type: str) -> Callable[[Source, Selection], Generator[Part]]:
    module, function = READERS[media_type]
    return getattr(importlib.import_module(f"{__package__}.{module}"), function)  # type: ignore[no-any-return]


def _parts(source: Source, media_type: str, selection: Selection) -> Generator[Part]:
    yield from _reader(media_type)(source, selection)


def _tables(source: Source, media_type: str, selection: Selection) -> Generator[Table]:
    times = Times(lambda: _parts(source, media_type, replace(selection, share=WHOLE_FILE)))
    with closing(_parts(source, media_type, selection)) as parts:
        for part in parts:
            yield part.table if part.times is None else replace(part.table, times=times.seconds(part.times))
    if selection.may_be_days and selection.time and READERS[media_type] == READERS[CSV]:
        times.refuse_days(selection.time)


@contextmanager
def _unpacked(path: Path) -> Iterator[tuple[Path, str]]:
    """A file that a reader can take, and its type."""
    with path.open("rb") as file:
        start = file.read(MAX_JSON_ROW_BYTES)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if not start.startswith(_GZIP_MAGIC):
        yield path, _type_of(start, suffix)
        return
    with tempfile.TemporaryDirectory(prefix="pavestream-") as folder:
        plain = Path(folder, "unpacked")
        with _unzipping(), gzip.open(path) as packed, plain.open("wb") as file:
            file.write(start := packed.read(MAX_JSON_ROW_BYTES))
            shutil.copyfileobj(packed, file, MIB)
        yield plain, _type_of(start, suffix)


def _type_of(start: bytes, suffix: str) -> str:
    by_text = JSON if _JSON_START.match(start.removeprefix(codecs.BOM_UTF8)) else CSV
    found = next((kind for magic, kind in _MAGIC.items() if start.startswith(magic)), _SUFFIXES.get(suffix, by_text))
    if found != JSON:
        return found
    from pavestream_service.formats.json_rows import is_lines

    return NDJSON if is_lines(start) else JSON


def _gunzip(body: bytes) -> bytes:
    with _unzipping():
        plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
    if len(plain) > MAX_BODY_BYTES:
        raise TooLargeError(f"A body unpacks to at most {MAX_BODY_BYTES // MIB} MiB. Send several batches.")
    return plain


@contextmanager
def _unzipping() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInputError(f"The gzip data are damaged: {error}.") from None
