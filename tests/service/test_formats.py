"""Every format as a body and as a file, read by the readers that the server and the command line share."""

import gzip
import json
import tracemalloc
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pavestream import schema
from pavestream_service import settings
from pavestream_service.errors import BadInputError, ServiceError, TooLargeError
from pavestream_service.formats import json_pieces, media
from pavestream_service.formats.table import CHUNK_VALUES, Selection, join
from tests.service.bodies import WRITERS, arrow, parquet, written
from tests.service.support import normal, npy

POINTS = normal(2500)
WEIGHTS = np.arange(2500) % 3 + 1
SECONDS = 1_700_000_000 + np.arange(2500) * 1.5
TABLE = pa.table(
    {
        "when": (SECONDS * 1000).astype("M8[ms]"),
        "x": POINTS[:, 0],
        "label": ["a}, {b"] * 2500,
        "w": WEIGHTS,
        "höhe": POINTS[:, 1],
        "epoch": SECONDS,
    }
)


def decode(body, media_type=media.JSON, **selection):
    return media.decode(body if isinstance(body, bytes) else body.encode(), media_type, Selection(**selection))


@pytest.mark.parametrize("form", WRITERS)
def test_bodies_and_files_hold_the_same_table(form, tmp_path):
    media_type, suffix, write = WRITERS[form]
    body = write(TABLE)
    files = {f"a{suffix}": body, f"a{suffix}.gz": gzip.compress(body, 1), "no-suffix": body}
    for file, content in files.items():
        (tmp_path / file).write_bytes(content)
    for selection in (Selection(None, "w", "epoch"), Selection(None, "W", "When", expected=("x", "höhe"))):
        tables = [media.decode(each, media_type, selection) for each in files.values()]
        for table in tables + [join(list(media.read(tmp_path / file, selection))) for file in files]:
            assert (table.columns, len(table.ignored)) == (("x", "höhe"), 2)
            np.testing.assert_array_equal(table.points, POINTS)
            np.testing.assert_array_equal(table.weights, WEIGHTS)
            np.testing.assert_array_equal(table.times, SECONDS)


@pytest.mark.parametrize("form", WRITERS)
def test_damaged_bodies_are_read_or_refused(form):
    media_type, _, write = WRITERS[form]
    body, rng, refusals = write(TABLE[:5]), np.random.default_rng(0), 0
    for trial in range(10 if form == "csv" else 150):
        damaged = np.frombuffer(body, np.uint8).copy()
        damaged[rng.integers(len(body), size=2)] = rng.choice([0, 1, 127, 255, rng.integers(256)], 2)
        try:
            decode(damaged[: rng.integers(len(body)) if trial % 5 == 0 else None].tobytes(), media_type, time="when")
        except ServiceError:
            refusals += 1
    assert refusals


@pytest.mark.parametrize("form", ["json", "ndjson", "csv", "npy", "arrow file", "parquet"])
def test_a_file_is_read_in_chunks(form, tmp_path):
    rows = 15_000
    table = pa.table({f"c{at}": np.arange(rows) % 7 for at in range(40)})
    (tmp_path / "file").write_bytes(WRITERS[form][2](table))
    sizes = [table.points.size for table in media.read(tmp_path / "file", Selection())]
    assert sum(sizes) == 40 * rows
    assert max(sizes) <= CHUNK_VALUES < 40 * rows


@pytest.mark.parametrize("write", [arrow, parquet])
def test_kinds_of_arrow_column(write):
    columns = {
        "nested": [{"p": 1, "q": 2}] * 2,
        "a.b": pa.array([1, None], pa.int8()),
        "large": pa.array([2**63 + 1, 0], pa.uint64()),
        "flag": [True, False],
        "single": pa.array([0.5, None], pa.float32()),
        "price": [Decimal("1.25"), None],
    }
    body, media_type = write(pa.table(columns)), media.ARROW if write is arrow else media.PARQUET
    table = decode(body, media_type)
    assert table.ignored == ("nested", "flag")
    np.testing.assert_array_equal(table.points, [[1, 2.0**63, 0.5, 1.25], [np.nan, 0, np.nan, np.nan]])
    with pytest.raises(BadInputError, match="'flag' holds bool"):
        decode(body, media_type, columns=("flag",))


def test_the_index_of_a_data_frame_is_not_data():
    frame = pd.DataFrame({"x": [1.0, 2, 3]}, index=[7, 3, 4])
    assert decode(written(frame.to_parquet), media.PARQUET).columns == ("x",)


def test_keys_in_any_letter_case_are_one_column():
    rows = [{"x": 1, "y": 2}, {"X": 3, "Y": 4}, {" y": 6, "X": 5}]
    for selection in ({}, {"expected": ("x", "y")}, {"columns": ("X", "Y")}):
        table = decode(json.dumps(rows), **selection)
        assert (table.points.tolist(), table.ignored) == ([[1, 2], [3, 4], [5, 6]], ())
    both = decode('[{"t": 1, "T": 2}, {"T": 3}]')
    assert both.columns == ("t", "T")
    np.testing.assert_array_equal(both.points, [[1, 2], [np.nan, 3]])


def test_identifiers_are_data_only_when_asked_for():
    ids, data = ("ID", "user_id", "Order id", "sensorId", "Unnamed: 0", "index"), ("humid", "GRID", "uv_index", "idle")
    row = dict.fromkeys(ids + data, 1)
    for body, media_type in ((json.dumps([row]), media.JSON), (",".join(row) + "\n" + "1," * 9 + "1", media.CSV)):
        table = media.decode(body.encode(), media_type, Selection())
        assert (table.columns, table.ignored) == (data, ids)
        for selection in (Selection(("ID", "idle")), Selection(expected=("ID", "idle"))):
            assert media.decode(body.encode(), media_type, selection).columns == ("ID", "idle")
    assert decode('[{"id": 1}]').columns == ("id",)
    assert decode("[[1, 2, 3]]", columns=("id", "x", "w"), weights="w").columns == ("id", "x")


def test_one_column_never_stands_for_two():
    for body, media_type in (('[{"t": 1}]', media.JSON), ("t\n1\n", media.CSV)):
        with pytest.raises(BadInputError, match="'T' is missing"):
            media.decode(body.encode(), media_type, Selection(expected=("t", "T")))


def test_keys_that_first_appear_late():
    body = json.dumps([{"x": 1, "note": "n" * 1000}] * 1200 + [{"X": 2, "Y": 3, "z": 4}])
    table = decode(body, expected=("x", "y"))
    assert (table.points[-1].tolist(), table.ignored) == ([2, 3], ("note", "z"))
    with pytest.raises(BadInputError, match="'q' is missing"):
        decode(body, expected=("x", "q"))


def test_object_rows_are_decoded_in_small_pieces_whatever_they_hold():
    rows = [{"x": at, "tags": [{"a": '"}, {'}] * 30} for at in range(2000)]
    text = memoryview(json.dumps(rows).encode())
    pieces = list(json_pieces.of_list(text, b"{", msgspec.json.Decoder()))
    assert [row for piece in pieces for row in piece] == rows
    assert max(map(len, pieces)) < 250


def test_lists_of_weights_and_times_follow_the_rows():
    count = 30_000
    body = {"points": [[at] for at in range(count)], "weights": list(range(count)), "times": list(range(count))}
    table = decode(json.dumps(body))
    assert table.points[:, 0].tolist() == table.weights.tolist() == table.times.tolist() == list(range(count))
    assert decode('{"points": [1, 2], "weights": [3], "times": [4]}').points.tolist() == [[1, 2]]


def test_ndjson_as_people_write_it():
    assert decode('\ufeff\r\n{"x": 1}\r\n  \r\n{"x": 2}\r\n', media.NDJSON).points.tolist() == [[1], [2]]
    assert decode("[1, 2]\n[3, 4]", media.NDJSON).points.tolist() == [[1, 2], [3, 4]]
    assert decode("1\n2\n", media.NDJSON).points.tolist() == [[1], [2]]
    assert len(decode("", media.NDJSON).points) == 0


@pytest.mark.parametrize(
    ("body", "media_type"),
    [
        ("1970-01-02,5,2,6\n", media.CSV),
        ('[["1970-01-02", 5, 2, 6]]', media.JSON),
        (npy([[86400, 5, 2, 6]]), media.NPY),
    ],
    ids=["csv", "json", "npy"],
)
def test_weights_and_times_of_rows_without_names(body, media_type):
    for columns, weights, time in [(None, "2", "0"), (("t", "a", "w", "b"), "w", "t"), (("0", "2"), "2", "0")]:
        table = decode(body, media_type, columns=columns, weights=weights, time=time)
        assert (table.points.tolist(), table.weights.tolist(), table.times.tolist()) == ([[5, 6]], [2], [86400])


def test_a_time_column_is_never_data():
    body = '[{"t": 5, "x": 1}]'
    assert decode(body, time="t").columns == decode(body, time="t", columns=("T", "x")).columns == ("x",)
    with pytest.raises(BadInputError, match="stream's own"):
        decode(body, time="t", expected=("t", "x"))


@pytest.mark.parametrize(
    ("body", "media_type", "cause"),
    [
        ('{"x": 1}\n{"x": \n{"x": 3}', media.NDJSON, "Row 1 is not one JSON value"),
        ("1,2\n3,4\n", media.NDJSON, "Row 0 is not one JSON value"),
        ('{"x": 1}\n' * 20_000 + '{"x": "2"}', media.NDJSON, "Row 20000, column 'x'"),
        ('{"points": [[1], [2]], "times": [1]}', media.JSON, "2 points need 2 times"),
        ('{"points": [[1]], "times": [1, 2]}', media.JSON, "list has 2"),
        ('{"points": [[1]], "times": [true]}', media.JSON, "In `times`: Row 0"),
        (json.dumps([dict.fromkeys(range(600), 1)]), media.JSON, "at most 512 columns"),
        (json.dumps([[1] * 10_001]), media.JSON, "more than 10,000 columns"),
        (json.dumps([{at: 1} for at in range(10_001)]), media.JSON, "more than 10,000 columns"),
        (b"x,y\n1,2\n", media.PARQUET, "Parquet"),
        (arrow(TABLE)[:-100], media.ARROW, "Arrow"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_named(body, media_type, cause):
    with pytest.raises(BadInputError, match=cause):
        decode(body, media_type)


def _repeated(value, rows, times):
    return pa.table({"x": pa.chunked_array([pa.repeat(value, rows)] * times)})


LARGE = {
    "arrow rows": (media.ARROW, lambda: arrow(_repeated(pa.scalar(0, "int8"), 2**20, 17), compression="zstd")),
    "arrow text": (media.ARROW, lambda: arrow(_repeated("a" * 2**20, 8, 33), compression="zstd")),
    "arrow file": (media.ARROW, lambda: arrow(_repeated("a" * 2**20, 8, 33), pa.ipc.new_file, compression="lz4")),
    "arrow batches": (media.ARROW, lambda: arrow(_repeated(1, 10_005, 1), rows=1)),
    "parquet": (media.PARQUET, lambda: parquet(_repeated(pa.scalar(0, "int8"), 2**20, 17))),
    "json row": (media.JSON, lambda: b"[[" + b"1," * 2**22 + b"1]]"),
    "ndjson row": (media.NDJSON, lambda: b"[" + b"1," * 2**22 + b"1]"),
}


@pytest.mark.parametrize("form", LARGE)
def test_a_body_that_would_swell_is_refused_before_it_does(form):
    media_type, make = LARGE[form]
    body, before = make(), pa.default_memory_pool().total_bytes_allocated()
    tracemalloc.start()
    with pytest.raises(TooLargeError):
        decode(body, media_type)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + pa.default_memory_pool().total_bytes_allocated() - before < 2**22


def test_a_file_of_gzip_that_is_cut_off_is_refused(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(WRITERS["csv"][2](TABLE))[:-500])
    with pytest.raises(BadInputError, match="gzip"):
        list(media.read(tmp_path / "a.csv.gz", Selection()))


def test_the_limit_on_columns_is_that_of_the_library():
    assert settings.MAX_COLUMNS == schema.MAX_DIM
