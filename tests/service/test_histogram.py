"""Histograms over HTTP."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pavestream import DensityStream
from tests.service.support import SUMMARY, normal, ok, refused


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("", {}),
        ("?k=50&padding=1,0.5&seed=3", {"k": 50, "padding": [1, 0.5], "seed": 3}),
        ("?method=average&k=20,200&lattice=true", {"method": "average", "k": [20, 200], "lattice": True}),
        ("?method=mde", {"method": "mde"}),
        ("?method=posterior&chains=3", {"method": "posterior", "chains": 3}),
    ],
)
def test_the_leaves_are_the_librarys(server, name, query, options):
    server.add(name, normal(2000))
    library = DensityStream()
    library.update(normal(2000))
    expected, answer = library.histogram(**options), ok(server.http.get(f"{name}/histogram{query}"))
    assert (answer["count"], answer["leaves"], answer["exact"]) == (2000, expected.leaves, True)
    for key, values in (("lower", expected.lower), ("density", expected.values), ("weight", expected.counts)):
        np.testing.assert_allclose(answer["cells"][key], values)


def test_points_get_credible_intervals(server, name):
    server.add(name, normal(5000), params={"columns": "x,y"})
    answer = ok(server.http.post(f"{name}/histogram?method=posterior", json={"points": [{"y": 0.2, "x": 0.1}]}))
    narrow = ok(server.http.get(f"{name}/histogram?method=posterior&point=0.1,0.2&level=0.5"))
    assert answer["lower"] < narrow["lower"] < answer["density"] == narrow["density"] < answer["upper"]
    assert answer["diagnostics"]["converged"]
    assert "cells" not in answer


def test_a_long_fit_stops_in_time_while_points_arrive(server, name):
    server.add(name, normal(5000))
    with ThreadPoolExecutor() as pool, server.client() as other:
        fit = pool.submit(other.get, f"{name}/histogram?method=posterior&steps=1000000000000&seconds=1.5")
        batches = 0
        while not fit.done():
            server.add(name, normal(10))
            assert ok(server.http.get(f"{name}/histogram?cells=false"))["count"] == 5010 + 10 * batches
            batches += 1
    assert batches > 5
    assert not ok(fit.result())["diagnostics"]["converged"]


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("method=kde", 422, "method is one of"),
        ("k=many", 422, "k.float: Input should be a valid number"),
        ("bins=3", 422, "no parameter 'bins'"),
        ("method=posterior&k=3", 422, "but not k"),
        ("point=0,0&level=1", 422, "level"),
        ("method=posterior&seconds=61", 413, "at most 60"),
        ("m=2000000", 413, "at most 1,048,576"),
    ],
)
def test_refusals_name_their_cause(server, name, query, status, cause):
    server.add(name, normal(10))
    assert cause in refused(server.http.get(f"{name}/histogram?{query}"), status)


def test_a_json_body_holds_options_as_the_url_does(server, name):
    server.add(name, normal(2000), params={"columns": "x,y"})
    for query, body in [
        ("method=average&k=20&k=200", {"method": "average", "k": [20, 200]}),
        ("m=9&point=1,0&level=0.5", {"m": 9, "level": 0.5, "points": [[0, 1]], "columns": ["y", "x"]}),
    ]:
        assert ok(server.http.post(f"{name}/histogram", json=body)) == ok(server.http.get(f"{name}/histogram?{query}"))
    for body, cause in [({"bins": 3}, "bins: Extra"), ({"cells": "some"}, "cells: "), ({"k": {}}, "k")]:
        assert cause in refused(server.http.post(f"{name}/histogram", json=body), 422)


def test_ranges_of_time_have_their_own_histograms(server, name):
    stream = DensityStream(bucket=60)
    stream.update(normal(1200) + np.repeat([0, 10], 600)[:, None], times=6000 + np.arange(1200) / 10)
    ok(server.http.post(f"{name}/merge", content=stream.to_bytes(), headers=SUMMARY))
    answer = ok(server.http.get(f"{name}/histogram?start=6060"))
    assert (answer["count"], answer["start"], answer["end"]) == (600, 6060, 6120)
    assert np.min(answer["root"]) > 5
    change = {"op": "-", "args": [{"stream": name, "last": "1m"}, {"stream": name, "end": 6060}]}
    found = ok(server.http.post(f"{server.url}/v1/pavings/integral", json={"expression": change, "lower": [5, 5]}))
    assert found["integral"] == pytest.approx(1)
    assert [each["start"] for each in found["histograms"]] == [6060, 6000]
