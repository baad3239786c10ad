"""Points in by HTTP, and the life of a stream."""

import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pytest

from pavestream import DensityStream
from tests.service.bodies import WRITERS
from tests.service.support import CSV, JSON, NPY, SUMMARY, assert_moments, normal, npy, ok, refused

POINTS = normal(6000)  # as JSON, long enough to be decoded in pieces
ROWS = POINTS.tolist()
TEXT = "x,y\n" + "".join(f"{x!r},{y!r}\n" for x, y in ROWS)
FIELDS = np.rec.fromarrays([POINTS[:, 0], np.full(len(POINTS), "a"), POINTS[:, 1]], names="x,label,y")

BODIES = {
    "arrays": (JSON, json.dumps({"points": ROWS})),
    "indented": (JSON, json.dumps({"points": ROWS}, indent=2)),
    "bare": (JSON, json.dumps(ROWS)),
    "objects": (JSON, json.dumps({"points": [{"x": x, "id": "a", "y": y} for x, y in ROWS]})),
    "charset": ({"Content-Type": "Application/JSON; charset=utf-8"}, json.dumps({"points": ROWS})),
    "byte-order mark": (JSON, json.dumps(ROWS).encode("utf-8-sig")),
    "csv": (CSV, TEXT),
    "gzip": (CSV | {"Content-Encoding": "gzip"}, gzip.compress(TEXT.encode())),
    "npy": (NPY, npy(POINTS)),
    "fortran": (NPY, npy(np.asfortranarray(POINTS))),
    "big-endian": (NPY, npy(POINTS.astype(">f8"))),
    "fields": (NPY, npy(FIELDS)),
}


@pytest.mark.parametrize("form", BODIES)
def test_every_format_gives_the_same_stream(server, name, form):
    headers, body = BODIES[form]
    answer = ok(server.http.post(f"{name}/points", content=body, headers=headers))
    assert (answer["accepted"], answer["skipped"], answer["count"]) == (6000, 0, 6000)
    assert_moments(server.describe(name), POINTS)


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_serves_for_ingest_and_for_queries(server, name, form):
    media_type, _, write = WRITERS[form]
    table = pa.table({"t": np.arange(50) + 1.7e9, "x": POINTS[:50, 0], "w": np.arange(1, 51), "y": POINTS[:50, 1]})
    details = {"content": write(table), "headers": {"Content-Type": media_type}}
    assert ok(server.http.post(f"{name}/points?time=t&weights=w", **details))["columns"] == ["x", "y"]
    assert_moments(server.describe(name), POINTS[:50], np.arange(1, 51))
    assert ok(server.http.post(f"{name}/density", **details)) == server.ask(name, "density", POINTS[:50])


def test_columns_are_matched_by_name(server, name):
    first = ok(server.http.post(f"{name}/points", json={"points": [{"x": 1, "y": 10, "id": "a"}]}))
    assert (first["columns"], first["ignored"]) == (["x", "y"], ["id"])
    ok(server.http.post(f"{name}/points", content="Y,z,X\n20,7,2\n", headers=CSV))
    ok(server.http.post(f"{name}/points", json={"points": [[30, 3]], "columns": ["y", "x"]}))
    server.add(name, [[40.0, 4.0]], params={"columns": "y,x"})
    server.add(name, [[5, 50]])
    assert_moments(server.describe(name), np.outer([1, 2, 3, 4, 5], [1, 10]))
    assert "'y' is missing" in refused(server.http.post(f"{name}/points", json=[{"x": 1, "z": 2}]), 422)


def test_rows_with_missing_values_are_skipped_and_counted(server, name):
    assert ok(server.http.post(f"{name}/points", json={"points": [[1, 2], [None, 3]]}))["skipped"] == 1
    assert ok(server.http.post(f"{name}/points", json=[{"x": 3, "y": 4}, {"x": 5}]))["skipped"] == 1
    assert server.add(name, [[np.nan, 1], [np.inf, 1], [5, 9]])["skipped"] == 2
    assert ok(server.http.post(f"{name}/points", json={"points": []}))["count"] == 3
    assert_moments(server.describe(name), np.array([[1, 2], [3, 4], [5, 9]]))


def test_weights_by_list_name_and_position(server, name):
    ok(server.http.post(f"{name}/points", json={"points": [[1, 2], [9, 9]], "weights": [2, 0]}))
    server.add(name, [[3, 3, 1]], params={"weights": "0"})
    ok(server.http.post(f"{name}/points?weights=w", content="x,w,y\n5,0.5,7\n", headers=CSV))
    assert_moments(server.describe(name), np.array([[1, 2], [3, 1], [5, 7]]), [2, 3, 0.5])


def _declaring(shape):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return buffer.getvalue() + bytes(16)


BAD = {
    "ragged": (JSON, '{"points": [[1, 2], [3]]}', "Row 1 has 1 values"),
    "ragged late": (JSON, json.dumps([*ROWS, [1, 2, 3]]), "Row 6000 has 3 values"),
    "text late": (JSON, json.dumps({"points": [*ROWS, [1, "2"]]}), "Row 6000, column 1: Expected a number"),
    "boolean": (JSON, '{"points": [[1, true]]}', "Row 0, column 1"),
    "typo": (JSON, '[{"x": 1, "y": 2}, {"x": 1, "y": "2o"}]', "Row 1, column 'y'"),
    "mixed rows": (JSON, '[[1, 2], {"x": 1}]', "Row 1"),
    "nan": (JSON, '{"points": [[1, NaN]]}', "write null"),
    "overflow": (JSON, '{"points": [[1, 1e999]]}', "Row 0"),
    "cut off": (JSON, '{"points": [[1, 2], [3', "truncated"),
    "no body": (JSON, "", "truncated"),
    "deep": (JSON, '{"points": ' + "[" * 100_000, "recursion"),
    "misspelt": (JSON, '{"points": [[1, 2]], "weight": [1]}', "weight"),
    "not rows": (JSON, '{"points": 3}', "list of rows"),
    "width": (JSON, '{"points": [[1, 2, 3]]}', "2 columns"),
    "negative weight": (JSON, '{"points": [[1, 2], [3, 4]], "weights": [1, -1]}', "row 1"),
    "few weights": (JSON, '{"points": [[1, 2], [3, 4]], "weights": [1]}', "2 weights"),
    "csv typo": (CSV, "x,y\n1,2\n3,4o\n5,6\n", "Row 3, column 'y': '4o'"),
    "not npy": (NPY, b"x,y\n1,2\n3,4\n", "npy"),
    "short npy": (NPY, npy(POINTS)[:-8], "npy"),
    "terabytes": (NPY, _declaring((10**13, 2)), "npy"),
    "pickle": (NPY, npy(np.array([[1, None]], dtype=object)), "npy"),
    "complex": (NPY, npy(np.ones((2, 2), complex)), "complex"),
    "cube": (NPY, npy(np.ones((2, 2, 2))), "shape"),
    "bad gzip": (CSV, gzip.compress(TEXT.encode())[:500], "gzip"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_batch_names_its_cause_and_changes_nothing(server, name, fault):
    headers, body, cause = BAD[fault]
    server.add(name, POINTS[:10])
    before = server.describe(name)
    assert cause in refused(server.http.post(f"{name}/points", content=body, headers=headers), 422)
    assert server.describe(name) == before


def test_a_bad_first_batch_creates_no_stream(server, name):
    refused(server.http.post(f"{name}/points", json={"points": [[1, 2], [3]]}), 422)
    assert name in refused(server.http.get(name), 404)


def test_of_racing_first_batches_one_width_wins(server, name):
    def send(dim):
        return dim, server.http.post(f"{name}/points", content=npy(normal(5000, dim)), headers=NPY).status_code

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(send, [2, 3] * 4))
    stream = server.describe(name)
    assert results == [(dim, 200 if dim == stream["dim"] else 422) for dim, _ in results]
    assert stream["count"] == 20_000


def test_a_repeated_idempotency_key_counts_once(server, name):
    key = {"Idempotency-Key": "batch'; --1"}
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: server.add(name, POINTS, headers=key), range(6)))
    server.add(name, POINTS[:5])
    answers.append(server.add(name, POINTS, headers=key))
    assert answers == [{"accepted": 6000, "skipped": 0, "outside": 0, "count": 6000}] * 7
    other = server.http.post(f"{name}/points", content=npy(POINTS[:3]), headers=NPY | key)
    assert "other data" in refused(other, 422)
    assert server.describe(name)["count"] == 6005


def test_configure_describe_list_and_delete(server, name):
    settings = {"columns": ["x", "y"], "bounds": [[0, None], [None, None]], "memory": 2**22, "seed": 7}
    created = ok(server.http.put(name, json=settings))
    assert created | settings | {"count": 0, "mean": None} == created
    assert server.add(name, [[1, 2], [-1, 2]])["outside"] == 1
    assert ok(server.http.put(name, json=settings))["count"] == 2
    assert ok(server.http.put(name))["seed"] == 7
    assert "seed" in refused(server.http.put(name, json={"seed": 8}), 409)
    listed = {each["name"]: each for each in ok(server.http.get(f"{server.url}/v1/streams"))["streams"]}
    assert (listed[name]["count"], listed[name]["columns"]) == (2, ["x", "y"])

    assert server.http.delete(name).status_code == 204
    refused(server.http.get(name), 404)
    refused(server.http.delete(name), 404)
    assert server.add(name, [[1, 2, 3]])["count"] == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"bounds": [[1, 0]]}, "low"),
        ({"colums": ["x"]}, "colums"),
        ({"memory": "lots"}, "memory"),
        ({"memory": 2**35}, "memory"),
        ({"columns": ["x", "x"]}, "twice"),
    ],
)
def test_bad_settings_create_no_stream(server, name, settings, cause):
    assert cause in refused(server.http.put(name, json=settings), 422)
    refused(server.http.get(name), 404)


@pytest.mark.parametrize("text", ["Zürich 東京", "a'); DROP TABLE records;--", "..\\up", "<b>?#%2F"])
def test_names_stay_text(server, text):
    path = quote(text, safe="")
    ok(server.http.post(f"{path}/points", content=f'"{text}",y\n1,2\n'.encode(), headers=CSV))
    stream = server.describe(path)
    assert (stream["name"], stream["columns"], stream["mean"]) == (text, [text, "y"], [1, 2])
    assert all(file.name.startswith("log.sqlite3") for file in server.folder.iterdir())


@pytest.mark.parametrize("path", ["x" * 129, "line%0Abreak"])
def test_unusable_names_are_refused(server, path):
    assert "name" in refused(server.http.post(f"{path}/points", json=[[1]]), 422)


def test_snapshot_and_merge(server, name):
    server.add(name, POINTS[:4000])
    snapshot = server.http.get(f"{name}/snapshot").content
    assert DensityStream.from_bytes(snapshot).count == 4000
    ok(server.http.post(f"{name}-copy/merge", content=snapshot, headers=SUMMARY))
    assert server.ask(f"{name}-copy", "density", POINTS[:9]) == server.ask(name, "density", POINTS[:9])

    rest, wider = DensityStream(), DensityStream()
    rest.update(POINTS[4000:])
    wider.update(normal(10, 3))
    answer = ok(server.http.post(f"{name}/merge", content=rest.to_bytes(), headers=SUMMARY))
    assert (answer["accepted"], answer["count"]) == (2000, 6000)
    for bad in (snapshot[:-9], wider.to_bytes()):
        refused(server.http.post(f"{name}/merge", content=bad, headers=SUMMARY), 422)
    assert_moments(server.describe(name), POINTS)


def test_a_stream_without_names_still_takes_the_identifiers_that_fill_its_columns(server, name):
    server.add(name, normal(50))
    for body in ("cell_id,x\n1,2\n", "id,cell,x\n7,1,2\n"):
        asked = ok(server.http.post(f"{name}/density", content=body, headers=CSV))
        assert asked == server.ask(name, "density", [[1, 2]])
    assert ok(server.http.post(f"{name}/points", json=[{"cell_id": 1, "x": 2}]))["count"] == 51
