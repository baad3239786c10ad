"""The rodeo over HTTP: its options, its limits, and what goes on beside a heavy one."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pytest
from scipy import stats

from pavestream import DensityStream, InputError, RodeoOptions
from tests.service.support import NPY, normal, npy, ok, refused

COLUMNS = ["flat", "<b>peak</b>", "wide"]
QUERIES = [[0.5, 0.5, 50], [0.2, 0.53, 10]]
LISTED = {"point": [",".join(map(str, query)) for query in QUERIES]}
VARIANTS = [
    {},
    {"threshold": "soft"},
    {"greedy": True},
    {"reverse": True},
    {"bootstrap": True},
    {"bootstrap": 20, "greedy": True},
    {"local_linear": True},
    {"baseline": "gaussian"},
    {"baseline": "none"},
    {"literal": True},
    {"scope": "global"},
]


@pytest.fixture(scope="module")
def library(server):
    """The twin of the server's stream `peak`, in which only the second column is not uniform."""
    rng = np.random.default_rng(1)
    points = np.column_stack([rng.random(3000), rng.normal(0.5, 0.03, 3000), rng.uniform(0, 100, 3000)])
    server.add("peak", points, params={"columns": ",".join(COLUMNS)})
    stream = DensityStream(COLUMNS)
    stream.update(points)
    return stream


@pytest.fixture(scope="module")
def large(server):
    server.add("large", normal(65_536, 10))
    return "large"


def test_it_finds_the_relevant_column(server, library):
    answer = server.ask("peak", "rodeo", QUERIES)
    assert answer["relevant"] == [[False, True, False]] * 2
    assert answer["relevant_columns"] == [[COLUMNS[1]]] * 2
    assert answer["log_density"][0] == pytest.approx(stats.norm.logpdf(0, scale=0.03) - np.log(100), abs=0.2)
    assert (answer["columns"], answer["count"]) == (COLUMNS, 3000)
    assert "paths" not in answer


def test_without_points_it_judges_the_whole_stream(server, library):
    answer = ok(server.http.get("peak/rodeo"))
    assert answer == ok(server.http.post("peak/rodeo")) == ok(server.http.get("peak/rodeo?scope=global"))
    expected = library.rodeo(path=True)
    assert answer == {
        "bandwidths": expected.bandwidths.tolist(),
        "relevant": [False, True, False],
        "relevant_columns": [COLUMNS[1]],
        "effective_size": expected.effective_size,
        "uncertain": False,
        "columns": COLUMNS,
        "count": 3000,
    }
    assert ok(server.http.get("peak/rodeo?path=true"))["path"] == expected.path.tolist()


def test_columns_without_names_go_by_position(server, name):
    server.add(name, np.random.default_rng(2).random((3000, 3)) ** [1, 1, 3])
    assert ok(server.http.get(f"{name}/rodeo"))["relevant_columns"] == [2]
    assert ok(server.http.post(f"{name}/rodeo?point=0.5,0.5,0.1"))["relevant_columns"] == [[2]]


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_each_variant_answers_as_the_library_does(server, library, options):
    options = options | {"path": True}
    answer = ok(server.http.post("peak/rodeo", json=QUERIES, params=options))
    assert answer == ok(server.http.get("peak/rodeo", params=LISTED | options))
    expected = library.rodeo(QUERIES, **options)
    assert answer["bandwidths"] == expected.bandwidths.tolist()
    assert answer["log_density"] == expected.logpdf.tolist()
    assert answer["paths"] == [path.tolist() for path in expected.paths]


def test_a_long_path_comes_whole(server, name):
    points = normal(2000, 60) ** 3
    server.add(name, points)
    stream = DensityStream()
    stream.update(points)
    expected = stream.rodeo(points[:1], greedy=True, path=True).paths[0]
    assert expected.size > 8192  # so it is written in pieces
    answer = ok(server.http.post(f"{name}/rodeo?greedy=true&path=true", json=points[:1].tolist()))
    assert answer["paths"] == [expected.tolist()]


@pytest.mark.parametrize(
    ("queries", "options"),
    [
        (None, {"scope": "local"}),
        (QUERIES, {"scope": "everywhere"}),
        (QUERIES, {"threshold": "firm"}),
        (QUERIES, {"baseline": "cauchy"}),
        (QUERIES, {"bootstrap": -1}),
        (QUERIES, {"bootstrap": 10**400}),
        (QUERIES, {"reverse": True, "threshold": "soft"}),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_refusal_has_the_librarys_reason(server, library, queries, options):
    with pytest.raises(InputError) as reason:
        library.rodeo(queries, **options)
    response = server.http.post("peak/rodeo", json=queries, params=options)
    assert refused(response, 422) == str(reason.value)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ("points=1,2,3", "no parameter 'points'"),
        ("greedy=perhaps", "greedy: Input should be a valid boolean"),
        ("greedy", "?greedy= is true or false"),
        ("bootstrap=", "?bootstrap= is true or false"),
        ("bootstrap=1.5", "bootstrap.int: Input should be a valid integer"),
        ("point=", "?point="),
        ("point=1,2", "3 columns"),
        ("columns=flat", "Without points"),
    ],
)
def test_bad_parameters(server, library, parameters, cause):
    assert cause in refused(server.http.get(f"peak/rodeo?{parameters}"), 422)


def test_points_come_one_way_only(server, library):
    assert "not both" in refused(server.http.post("peak/rodeo", json=QUERIES, params=LISTED), 422)


def test_a_stream_without_data_says_so(server, name):
    refused(server.http.get(f"{name}/rodeo"), 404)
    ok(server.http.put(name))
    assert "no data yet" in refused(server.http.get(f"{name}/rodeo"), 409)


@pytest.mark.parametrize("method", ["get", "post"])
def test_openapi_has_every_option(server, method):
    route = ok(server.http.get(f"{server.url}/openapi.json"))["paths"]["/v1/streams/{name}/rodeo"][method]
    assert {field.name for field in fields(RodeoOptions)} <= {each["name"] for each in route["parameters"]}
    assert [each["name"] for each in route["parameters"] if each.get("required")] == ["name"]


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (10_001, "", "10,000 points"),
        (10_000, "bootstrap=true&greedy=true", "core-seconds"),
        (7000, "path=true", "65,536"),
        (700, "path=true&greedy=true", "65,536"),
    ],
)
def test_work_past_a_limit_is_refused(server, large, points, options, cause):
    response = server.http.post(f"{large}/rodeo?{options}", content=npy(np.zeros((points, 10))), headers=NPY)
    assert cause in refused(response, 413)


def test_long_names_cannot_swell_the_answer(server, name):
    ok(server.http.post(f"{name}/points", json={"points": [[1], [2]], "columns": ["x" * 2**19]}))
    assert "64 points" in refused(server.http.post(f"{name}/rodeo", json=[[1]] * 65), 413)


def test_other_requests_go_on_beside_heavy_rodeos(server, large, name):
    def others():
        server.add(name, normal(100))
        for query in ("density", "rodeo"):
            server.ask(large, query, np.zeros((1, 10)))

    others()
    with ThreadPoolExecutor(3) as pool:
        heavy = [pool.submit(server.ask, large, "rodeo", normal(800, 10)) for _ in range(3)]
        rounds = 0
        while not any(each.done() for each in heavy):
            others()
            rounds += 1
    assert [len(each.result()["bandwidths"]) for each in heavy] == [800] * 3
    assert rounds > 5  # one at most, had they queued behind the rodeos
    if sys.platform == "linux":
        threads = map(int, os.listdir(f"/proc/{server.process.pid}/task"))
        assert max(os.getpriority(os.PRIO_PROCESS, thread) for thread in threads) > os.nice(0)
        assert os.getpriority(os.PRIO_PROCESS, server.process.pid) == os.nice(0)
