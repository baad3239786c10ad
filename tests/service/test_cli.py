"""The `pavestream` command, run as a process."""

import gzip
import json
import socket
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from tests.service.bodies import WRITERS
from tests.service.support import COMMAND, assert_moments, cli, normal, refused


def test_files_of_every_kind_go_into_one_stream(server, name, tmp_path):
    points = normal(600_000)
    folder = tmp_path / "it's [new] 東京"
    folder.mkdir()
    files = [folder / file for file in ("a*.CSV", "ab.csv.gz", "c.npy", "d.json")]
    files[0].write_text('id,"x, m",y\n' + "".join(f"a,{x!r},{y!r}\n" for x, y in points[:200_000].tolist()))
    rows = "".join(f"{y!r};{x!r}\n" for x, y in points[200_000:200_100].tolist()).replace(".", ",")
    files[1].write_bytes(gzip.compress(f"Y;X, M\n{rows}1;\n".encode()))
    np.save(files[2], points[200_100:-10])
    files[3].write_text(json.dumps({"points": points[-10:].tolist()}))

    result = server.ingest(name, *files)
    assert result.stdout.splitlines() == [
        "Columns: x, m, y",
        "Ignored: id",
        f"Added 600,000 points to {name}, which now has 600,000.",
        "Rows skipped for a missing or infinite value, or a weight of 0: 1",
    ]
    assert server.describe(name)["columns"] == ["x, m", "y"]
    assert_moments(server.describe(name), points)


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet", "arrow stream"])
def test_standard_input_with_weights_and_times(server, name, form):
    table = pa.table({"t": [1.7e9, None, 1.8e9], "b": [1, 2, 3], "w": [1, 1, 3], "a": [5, 6, 9]})
    command = [*COMMAND, "ingest", name, "-", "--url", server.url, "--time", "t", "--weights", "w"]
    result = subprocess.run(command, input=gzip.compress(WRITERS[form][2](table)), capture_output=True, check=True)
    assert result.stdout.startswith(b"Columns: b, a")
    assert_moments(server.describe(name), np.array([[1, 5], [3, 9]]), [1, 3])


def test_columns_and_weights(server, name, tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c,n\n1,2,3,2\n4,5,9,1\n")
    (tmp_path / "b.json").write_text('{"points": [[7, 7]], "weights": [4]}')
    assert "Ignored: b" in server.ingest(name, tmp_path / "a.csv", "--columns", "c,a", "--weights", "n").stdout
    assert server.ingest(name, tmp_path / "b.json").returncode == 0
    assert server.describe(name)["columns"] == ["c", "a"]
    assert_moments(server.describe(name), np.array([[3, 1], [9, 4], [7, 7]]), [2, 1, 4])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,w\n" + "1,2,1\n" * 200_000 + "1,2o,1\n", "Row 200002, column 'y'"),
        ("x,z,w\n1,2,1\n", "'y' is missing"),
        ("x,y,w\n1,2,1\n1,2,-1\n", "row 2 has the weight -1"),
        ("x,y,w\n1,1.7e308,1\n", "row 1 has the value"),
    ],
    ids=["typo", "column", "weight", "value"],
)
def test_one_bad_file_changes_nothing(server, name, tmp_path, text, cause):
    (tmp_path / "good.csv").write_text("x,y,w\n1,2,1\n")
    (tmp_path / "bad.csv").write_text(text)
    result = server.ingest(name, tmp_path / "good.csv", tmp_path / "bad.csv", "--weights", "w")
    assert result.returncode == 1
    assert "bad.csv" in result.stderr
    assert cause in result.stderr
    refused(server.http.get(name), 404)


def test_no_server(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        result = cli("ingest", "a", tmp_path / "a.csv", "--url", f"127.0.0.1:{silent.getsockname()[1]}")
    assert (result.returncode, "pavestream serve" in result.stderr) == (1, True)


def test_help_and_ingest_do_not_load_the_compiler(server, name, tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    for arguments in (["--help"], ["ingest", name, tmp_path / "a.csv", "--url", server.url]):
        command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
        assert ("click" in imports, "numba" in imports, "fastapi" in imports) == (True, False, False)


def test_a_stream_without_names_takes_a_file_whose_identifier_fills_a_column(server, name, tmp_path):
    server.add(name, normal(50))
    (tmp_path / "cells.csv").write_text("cell_id,x\n1,2\n")
    assert server.ingest(name, tmp_path / "cells.csv").returncode == 0
    assert server.describe(name)["count"] == 51
