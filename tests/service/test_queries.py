"""Queries at points, and how fresh their answers are."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from pavestream import DensityStream
from pavestream_service.streams.freshness import QUIET
from tests.service.support import CSV, NPY, normal, npy, ok, refused


@pytest.fixture(scope="module")
def gaussian(server):
    """A stream of x ~ N(0, 1) and y ~ N(0, 9)."""
    server.add("gaussian", normal(50_000) * [1, 3], params={"columns": "x,y"})
    return "gaussian"


def test_density_is_close_to_the_truth(server, gaussian):
    points = np.array([[0.0, 0.0], [1.0, -2.0], [-1.5, 3.0]])
    answer = server.ask(gaussian, "density", points)
    np.testing.assert_allclose(answer["density"], stats.norm.pdf(points, scale=[1, 3]).prod(axis=1), rtol=0.1)
    np.testing.assert_allclose(answer["log_density"], np.log(answer["density"]))
    assert answer["count"] == 50_000


@pytest.mark.parametrize("query", ["density", "rodeo", "anomaly"])
def test_every_way_to_ask_gets_the_same_answer(server, gaussian, query):
    path, expected = f"{gaussian}/{query}", server.ask(gaussian, query, [[0.5, 1], [-1, 2]])
    assert ok(server.http.get(f"{path}?point=0.5,1&point=-1,2")) == expected
    assert ok(server.http.get(f"{path}?point=1,0.5&point=2,-1&columns=y,x")) == expected
    assert ok(server.http.post(path, json={"points": [[0.5, 1], [-1, 2]]})) == expected
    assert ok(server.http.post(path, json={"points": [{"y": 1, "x": 0.5}, {"x": -1, "y": 2}]})) == expected
    assert ok(server.http.post(path, content="id,Y,X\na,1,0.5\nb,2,-1\n", headers=CSV)) == expected


@pytest.mark.parametrize("query", ["density", "rodeo"])
def test_no_points_get_no_answers(server, gaussian, query):
    assert ok(server.http.post(f"{gaussian}/{query}", json={"points": []}))["log_density"] == []


def test_the_service_answers_as_the_library_does(server, name):
    library, points = DensityStream(), normal(3000, 3, seed=99)
    for seed in range(4):
        library.update(batch := normal(5000, 3, seed) ** 3)
        server.add(name, batch)
        server.ask(name, "density", points[:1])  # asking changes nothing
    assert server.ask(name, "density", points)["log_density"] == library.estimate().logpdf(points).tolist()


def test_a_query_sees_the_batch_just_acknowledged(server, name):
    server.add(name, normal(20_000))
    for seed in range(8):  # each far below 1% of the stream
        count = server.add(name, normal(1, seed=seed))["count"]
        assert server.ask(name, "density", [[0, 0]])["count"] == count


def test_queries_keep_up_with_running_ingest(server, name):
    acknowledged = [server.add(name, normal(50_000))["count"]]
    stop = threading.Event()

    def produce():
        while not stop.is_set():
            acknowledged.append(server.add(name, normal(100, seed=len(acknowledged)))["count"])

    with ThreadPoolExecutor(2) as pool, server.client() as own:
        producers = [pool.submit(produce) for _ in range(2)]

        def asked():
            return ok(own.get(f"{name}/density?point=0,0"))["count"]

        try:
            counts = [asked()]
            while len(set(counts)) < 3 and not any(each.done() for each in producers):
                counts.append(asked())
            assert counts == sorted(counts)
            assert len(counts) > 10  # most took no fit
            for _ in range(3):
                written = ok(own.post(f"{name}/points", json=[[0, 0]]))["count"]
                assert asked() >= written
        finally:
            stop.set()
        assert [each.exception() for each in producers] == [None, None]
        time.sleep(QUIET)
        assert asked() == max(acknowledged)


def test_numbers_that_are_not_finite_come_as_null(server, name):
    ok(server.http.put(name, json={"bounds": [[0, None]] * 4}))
    server.add(name, np.abs(normal(500, 4)) * 1e-100)
    answer = server.ask(name, "density", [[1e-100] * 4, [-1] * 4])
    assert answer["density"] == [None, 0]
    assert answer["log_density"] == [
        pytest.approx(4 * stats.halfnorm.logpdf(1e-100, scale=1e-100), abs=3),
        None,
    ]


def test_a_stream_without_data_says_so(server, name):
    refused(server.http.get(f"{name}/density?point=1"), 404)
    ok(server.http.put(name))
    assert "no data yet" in refused(server.http.get(f"{name}/density?point=1"), 409)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ("", "?point="),
        ("point=1,b", "?point="),
        ("point=1,2&point=3", "?point="),
        ("point=1,2,3", "2 columns"),
        ("point=1,2&point=nan,2", "row 1"),
    ],
)
def test_bad_query_points(server, gaussian, parameters, cause):
    assert cause in refused(server.http.get(f"{gaussian}/density?{parameters}"), 422)


@pytest.mark.parametrize(("query", "points"), [("rodeo", 10_001), ("density", 2**20 + 1)])
def test_the_work_of_a_query_is_bounded(server, gaussian, query, points):
    response = server.http.post(f"{gaussian}/{query}", content=npy(np.zeros((points, 2))), headers=NPY)
    assert f"{points - 1:,}" in refused(response, 413)


def test_a_misspelt_parameter_is_refused_and_a_poller_may_add_its_own(server, name):
    server.add(name, normal(50))
    assert "'last'" in refused(server.http.get(f"{name}/density?point=0,0&lats=15m"), 422)
    assert "'bins'" in refused(server.http.post(f"{name}/grid?bin=3", json={}), 422)
    assert "'weights'" in refused(server.http.post(f"{name}/points?weight=w", json=[{"x": 1, "w": 2}]), 422)
    assert ok(server.http.get(f"{name}/density?point=0,0&_=1700000000&t=1&nocache=1"))["count"] == 50
