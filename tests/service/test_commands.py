"""The commands that read streams and summary files. They run in this process, against a real server."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import time

import httpx
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats

from pavestream import DensityStream, MappedPaving
from pavestream_service.cli.main import main
from pavestream_service.client import Client
from tests.service.support import COMMAND, normal

START = 1_700_000_040
MINUTE = np.arange(30_000) // 10_000
POINTS = normal(30_000) * [1, 2] + np.outer(MINUTE == 2, [3, 0])
EARLY = f"--end {START + 120}"
HOSTILE = ["=1+1", "a\x1b[31m,\x9b\u202eb", "東京"]


@pytest.fixture(scope="module")
def summary(server, tmp_path_factory):
    """A file, which the server has as the stream `moved`."""
    stream, path = DensityStream(["x", "y"], bucket="1m"), tmp_path_factory.mktemp("summaries") / "moved.summary"
    stream.update(POINTS, times=START + 60 * MINUTE)
    path.write_bytes(stream.to_bytes())
    with Client(server.url) as client:
        client.stream("moved").merge(stream)
    return path


@pytest.fixture
def run(server, summary, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, stdin=None, status=0):
        result = CliRunner().invoke(main, line, stdin, {"PAVESTREAM_URL": server.url}, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(params=["stream", "file"])
def source(request, summary):
    return "moved" if request.param == "stream" else summary


def rows(result):
    return list(csv.reader(io.StringIO(result.stdout)))


def test_answers_agree_with_the_closed_form(run, source):
    def ask(query, options):
        return json.loads(run(f"query {query} {source} {options} {EARLY} --json").stdout)

    found = ask("density", "--point -1,1")
    assert (found["count"], found["start"], found["end"]) == (20_000, START, START + 120)
    assert found["density"] == pytest.approx([stats.norm([0, 0], [1, 2]).pdf([-1, 1]).prod()], rel=0.05)
    assert ask("density", "--given x:0 --point 0")["density"] == pytest.approx([stats.norm(0, 2).pdf(0)], rel=0.05)
    assert ask("probability", "--lower y:-2 --upper 0,")["probability"] == pytest.approx(0.42, abs=0.01)
    assert ask("count_in", "--lower x:0")["count_in"] == pytest.approx((POINTS[:20_000, 0] > 0).sum(), rel=0.01)
    assert ask("quantile", "-q 0.975 --marginal 1")["quantiles"] == [[pytest.approx(3.92, abs=0.1)]]
    assert ask("coverage", "--level 0.5 --point 0,2 --point 0,3")["contains"] == [True, False]
    assert ask("anomaly", "--point 0,12 --explain")["shares"][0][1] > 0.9
    assert_allclose(np.std(ask("sample", "-n 5000 --seed 1")["points"], axis=0), [1, 2], rtol=0.05)
    assert sum(ask("histogram", "-m 20")["cells"]["mass"]) == pytest.approx(1)
    _, *bins = rows(run(f"query grid {source} --columns y --bins 2 --lower -2 --upper y:2 {EARLY} --csv"))
    assert_allclose(np.array(bins, float), [[-1, 0.1707, 0.3413], [1, 0.1707, 0.3413]], atol=0.01)


@pytest.mark.parametrize("query", ["rodeo", "rodeo --point 0,0", "drift", "compare --last 1m", "anomaly --point 0,5"])
def test_a_stream_and_its_file_give_one_report(run, summary, query):
    for form in ("", "--csv", "--json"):
        of_stream, of_file = (run(f"query {query} {source} {form}").stdout for source in ("moved", summary))
        assert of_stream == of_file
        assert "x" in of_file or "score" in of_file


def test_cells_hold_the_stream_and_come_fullest_first(run, source):
    found = json.loads(run(f"query cells {source} --limit 100000 --json").stdout)["cells"]
    assert sum(each["weight"] for each in found) == pytest.approx(len(POINTS))
    head, *few = rows(run(f"query cells {source} --columns y --limit 2 --csv"))
    assert head == ["lower y", "upper y", "weight"]
    assert_allclose(np.array(few, float)[:, 2], sorted(each["weight"] for each in found)[:-3:-1])


def test_comparisons(run, summary):
    assert "they differ in x." in run("query compare moved --last 1m").stdout
    assert [row[-2] for row in rows(run("query drift moved --csv"))] == ["significant", "false", "true"]
    for pair in (f"moved {summary}", f"{summary} moved"):
        found = json.loads(run(f"query compare {pair} --last 1m --other-end {START + 120} --json").stdout)
        assert found["total_variation"] == pytest.approx(2 * stats.norm.cdf(1.5) - 1, abs=0.03)


def test_a_range_that_ends_after_the_data_is_compared_with_one_as_long(run, source):
    found = json.loads(run(f"query compare {source} --start {START + 160} --end {START + 280} --json").stdout)
    assert (found["count"], found["other"]["count"]) == (10_000, 20_000)


def test_list_and_describe(run, source, summary):
    found = json.loads(run(f"describe {source} --last 1m --json").stdout)
    assert (found["count"], found["bucket"], found["columns"]) == (10_000, 60, ["x", "y"])
    assert_allclose(found["mean"], POINTS[20_000:].mean(axis=0))
    lines = run(f"describe {source}").stdout.splitlines()
    assert "Time: 2023-11-14T22:14:00Z to 2023-11-14T22:17:00Z" in lines
    assert lines[-1].split() == ["y", f"{POINTS[:, 1].mean():.6g}", f"{POINTS[:, 1].std():.6g}"]
    listed = rows(run("list --csv" if source == "moved" else f"list {summary} --csv"))
    assert [str(source), "30000", "x, y"] in [[row[0], row[1], row[-1]] for row in listed]


def test_points_come_from_files_and_pipes_and_rows_stay_in_step(run, source, summary, tmp_path):
    text = "Report\nid;Y;x\na;1,5;0\nb;;1\nc;2;-1\n"
    (tmp_path / "at.csv").write_text(text)
    expected = DensityStream.from_bytes(summary.read_bytes()).logpdf([[0, 1.5], [-1, 2]]).tolist()
    for result in (
        run(f"query density {source} at.csv --json"),
        run(f"query density {source} --json", text),
        run("query density - at.csv --json", summary.read_bytes()),
    ):
        assert json.loads(result.stdout)["log_density"] == [expected[0], None, expected[1]]


def test_export_merge_and_delete(run, source, name, tmp_path):
    run(f"merge {name} -", run(f"export {source}").stdout_bytes)
    run(f"export {name} --out copy")
    assert_allclose(DensityStream.from_bytes((tmp_path / "copy").read_bytes()).mean, POINTS.mean(axis=0))
    assert (tmp_path / "copy").stat().st_mode & 0o077 == 0
    run(f"export {source} --out h.paving -m 30 --columns y")
    assert MappedPaving.from_bytes((tmp_path / "h.paving").read_bytes()).columns == ("y",)
    features = json.loads(run(f"export {source} --as geojson --last 1m").stdout)["features"]
    assert sum(each["properties"]["mass"] for each in features) == pytest.approx(1)
    run(f"delete {name}", "n\n", status=1)
    run(f"delete {name} --yes")
    assert "no stream named" in run(f"describe {name}", status=1).stderr


def test_a_file_hides_a_stream_unless_the_server_is_named(run, server, tmp_path):
    (tmp_path / "moved").write_bytes(DensityStream().to_bytes())
    assert "moved: 0 points" in run("describe moved").stdout
    assert "moved: 30,000 points" in run(f"describe moved --url {server.url}").stdout


def test_plot(run, source, tmp_path):
    run(f"plot {source} --out a.svg --given x:3 --last 1m")
    assert "10,000 points, given x:3" in (tmp_path / "a.svg").read_text()
    assert run(f"plot {source} --out - --log --bins 8").stdout_bytes.startswith(b"\x89PNG")
    pytest.importorskip("matplotlib.pyplot").close("all")


def test_names_stay_text(run, name, tmp_path):
    (tmp_path / "a.json").write_text(
        json.dumps([dict(zip(HOSTILE, row, strict=True)) for row in normal(50, 3).tolist()])
    )
    shown = [run(f"ingest {name} a.json").stdout, run(f"query density {name} --point 1", status=1).stderr]
    shown += [
        run(f"{line} {form}").stdout for line in ("list", f"query sample {name}") for form in ("", "--csv", "--json")
    ]
    assert not re.search("[\x1b\x9b]", "".join(shown))
    assert rows(run(f"query sample {name} --csv"))[0] == ["'=1+1", r"a\x1b[31m,\x9b\u202eb", "東京"]
    assert json.loads(shown[-1])["columns"] == HOSTILE
    heading, row = run(f"query sample {name} -n 1").stdout.splitlines()
    assert len(heading) + len("東京") == len(row)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("query density {} --point 1,2,3", "needs 2 numbers"),
        ("query density {} --point 1,b", "--point takes numbers"),
        ("query density {}", "standard input|no points"),
        ("query probability {} --lower z:1", "'z' is missing"),
        ("query sample {} --end 5", "no data in this range"),
        ("query sample {} --last soon", "'soon'"),
        ("export {} --out missing/a.summary", "folder that exists"),
        ("describe ./missing", "No such file"),
        ("describe -", "standard input: .*summary"),
    ],
)
def test_errors_name_their_cause(run, source, line, cause):
    assert re.search(cause, run(line.format(source), status=1).stderr)


def test_the_demo_has_history_keeps_drifting_and_leaves_nothing_behind(tmp_path):
    command, environment = [*COMMAND, "demo", "--port", "0"], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            url = next(line.split()[1] for line in demo.stdout if line.startswith("Dashboard:"))
            with Client(url) as client:
                before = {each.name: each.count for each in client.list()}
                prepared = 'route="/v1/streams/{name}/drift",status="200"} 4.0'  # before any visitor has asked
                assert any(prepared in httpx.get(f"{url}metrics").text or time.sleep(0.2) for _ in range(600))
                orders = client.stream("orders")
                assert len(orders.buckets()) > 10
                assert client.stream("taxis").last("1m").compare(client.stream("taxis")).significant
                assert client.stream("sensors").rodeo().relevant_columns == ["temperature", "vibration"]
                while any(each.count == before[each.name] for each in client.list()):
                    time.sleep(0.1)
        finally:
            demo.send_signal(signal.SIGTERM)
    assert (demo.returncode, len(before), list(tmp_path.iterdir())) == (0, 4, [])
