"""Boxes, grids, samples and the like over HTTP give the library's answers."""

import numpy as np
import pytest

from pavestream import DensityStream
from tests.service.support import normal, ok, refused

COLUMNS = ["x", "y: up, high", "z"]
POINTS = normal(3000, 3) @ [[1, 0.5, 0], [0, 1, 0.5], [0, 0, 1]]


@pytest.fixture(scope="module")
def local(server):
    ok(server.http.post("shape/points", json={"points": POINTS.tolist(), "columns": COLUMNS}))
    stream = DensityStream(columns=COLUMNS)
    stream.update(POINTS)
    return stream


def get(server, query, **parameters):
    return ok(server.http.get(f"shape/{query}", params=parameters))


def test_boxes(server, local):
    expected = {"probability": local.probability([0, None, -1], [None, 1, None]), "count": 3000}
    assert get(server, "probability", lower="0,,-1", upper='"y: up, high:1"') == expected
    assert ok(server.http.post("shape/probability", json={"lower": [0, None, -1], "upper": {"1": 1}})) == expected
    assert get(server, "probability", lower="0,-inf,-1", upper="inf,1,inf") == expected
    assert get(server, "count_in", lower="x:0")["count_in"] == (POINTS[:, 0] >= 0).sum()


def test_marginals_and_conditionals(server, local):
    part, asked = local.conditional({"x": 1}).marginal("z"), {"given": "x:1", "marginal": "2"}
    assert get(server, "density", point="0.5", **asked)["log_density"] == part.logpdf([0.5]).tolist()
    assert get(server, "probability", upper="0", **asked)["probability"] == part.probability(None, 0)
    assert get(server, "sample", n=3, seed=1, **asked)["points"] == part.sample(3, 1).tolist()
    found = get(server, "quantile", q="0.1,0.9", **asked)
    assert (found["columns"], found["mean"]) == (["z"], part.mean.tolist())
    assert found["quantiles"] == part.quantile([0.1, 0.9]).tolist()


def test_coverage(server, local):
    assert get(server, "coverage", level=0.5)["log_threshold"] == local.coverage(0.5).log_threshold
    assert get(server, "coverage", levels="0.5,0.9")["thresholds"] == [local.coverage(p).threshold for p in (0.5, 0.9)]
    found = ok(server.http.post("shape/coverage", json={"points": [[0, 0, 0], [3, -3, 3]]}))
    assert found["contains"] == [True, False]
    assert found["coverage_level"] == local.coverage_level([[0, 0, 0], [3, -3, 3]]).tolist()


def test_grids(server, local):
    grid = local.grid(["z", "x"], [4, 3], [-1, None], None)
    found = get(server, "grid", columns="z,x", bins="4,3", lower="z:-1")
    assert (found["columns"], found["density"]) == (["z", "x"], grid.density.tolist())
    rows = ok(server.http.post("shape/grid?format=rows", json={"columns": [2, 0], "bins": [4, 3], "lower": [-1, None]}))
    assert len(rows) == 12
    assert rows[5] == {
        "x": grid.centres[0][1],
        "y": grid.centres[1][2],
        "density": grid.density[1, 2],
        "mass": grid.mass[1, 2],
    }


def test_cells_do_not_give_away_single_points(server, local):
    cells, found = local.cells(["x"]), get(server, "cells", columns="x", limit=10_000)
    assert [cell["weight"] for cell in found["cells"]] == cells.weight.tolist()
    assert found["cells"][0]["mean"] == cells.mean[0].tolist()
    np.testing.assert_array_equal([cell["mean"] is None for cell in found["cells"]], cells.weight < 5)
    assert found["cells"][-1]["covariance"] is None


@pytest.mark.parametrize(
    ("query", "status", "reason"),
    [
        ("probability?lower=1,2", 422, "each of 3 columns"),
        ("probability?lower=a,b,c", 422, "lower"),
        ("probability?lower=x:1,x:2", 422, "once"),
        ("density?point=1&given=x:1&marginal=x", 422, "not both"),
        ("density?point=1,1&given=x:nan", 422, "finite"),
        ("grid", 422, "one or two columns"),
        ("grid?columns=x,z&bins=4000", 413, "bins"),
        ("sample?n=1000000", 413, "numbers"),
        ("coverage?format=npy", 422, "no points"),
        ("coverage?level=2", 422, "between 0 and 1"),
        ("cells?columns=w", 422, "'w' is missing"),
    ],
)
def test_refusals(server, local, query, status, reason):
    assert reason in refused(server.http.get(f"shape/{query}"), status)
