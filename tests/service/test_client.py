"""The client against a real server. The library, fed the same rows, is the truth."""

import asyncio
import inspect
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

from pavestream import DensityStream, InputError, NoDataError
from pavestream_service.client import AsyncClient, Client, ClientError, NoStreamError
from tests.service.support import assert_moments, normal

NAMES = ["a, b", 'c:"d"', "0", "é&=%"]
POINTS = normal(20_000, 4) @ np.triu(np.ones((4, 4)))
START = 1_700_000_040


@pytest.fixture
def client(server):
    with Client(server.url) as made:
        yield made


@pytest.fixture(scope="module", params=[NAMES, None], ids=["named", "unnamed"])
def pair(server, request):
    """The name of a stream on the server, and its twin."""
    name, local = f"twin ?#%{bool(request.param)}", DensityStream(request.param, [(-9, None)] + [None] * 3)
    local.update(POINTS)
    with Client(server.url) as client:
        client.stream(name).configure(columns=request.param, bounds=local.schema.box)
        client.stream(name).update(POINTS)
    return name, local


def sliced(stream):
    return stream.conditional({1: 0.5}).marginal([2, 0, 1]).conditional({-1: 0.25})


async def answers(stream):
    """What either client and the library answer, by the same calls."""

    async def got(answer):
        return await answer if inspect.isawaitable(answer) else answer

    at, found = np.vstack([POINTS[:5], [-10, 0, 0, 0]]), []
    for density, dim in ((stream, 4), (stream.marginal([3, 2]), 2), (sliced(stream), 2)):
        region, grid = await got(density.coverage(0.6)), await got(density.grid([1, 0], (5, 3), upper={0: 1}))
        found += [region.log_threshold, await got(region.contains(at[:, :dim])), grid.mass, *grid.edges]
        found += [await got(verb(at[:, :dim])) for verb in (density.logpdf, density.pdf, density.coverage_level)]
        found += [await got(density.probability({0: 0}, [np.inf, 1] + [None] * (dim - 2)))]
        found += [await got(density.sample(4, 7)), await got(density.quantile(0.3)), await got(density.quantile([0.1]))]
        found += [await got(density.mean), await got(density.covariance), await got(density.logpdf([0.5] * dim))]
    rodeo, whole = await got(stream.rodeo(at, path=True)), await got(stream.rodeo())
    found += [rodeo.bandwidths, rodeo.relevant, rodeo.logpdf, rodeo.outside, *rodeo.paths, whole.bandwidths]
    found += [await got(stream.anomaly(at)), await got(stream.explain(at)), await got(stream.count_in(upper={2: 0}))]
    found += [await got(stream.outside)]
    found += [await got(stream.count), await got(stream.weight), await got(stream.logpdf(np.empty((0, 4))))]
    return [*found, (2 * await got(stream.histogram("average", k=[500, 1000]))).pdf(at)]


@pytest.mark.parametrize("columns", [None, [3, 1], 2])
def test_cells_are_the_librarys_but_for_the_moments_of_very_few_points(client, pair, columns):
    name, local = pair
    found, expected = client.stream(name).cells(columns), local.cells(columns)
    assert found.columns == expected.columns
    for field in ("lower", "upper", "weight", "effective_size", "volume"):
        assert_array_equal(getattr(found, field), getattr(expected, field))
    shown = expected.effective_size >= 5
    assert 0 < shown.sum() < len(shown)
    for field in ("mean", "covariance"):
        assert_array_equal(getattr(found, field)[shown], getattr(expected, field)[shown])
        assert np.isnan(getattr(found, field)[~shown]).all()
    assert_array_equal(client.stream(name).cells(columns, limit=3).weight, expected.weight[:3])


@pytest.mark.parametrize(
    ("method", "options", "rows"),
    [("average", {"k": [500, 1000]}, 10_001), ("posterior", {"chains": 2}, 3), ("seb", {}, 0)],
)
def test_a_histograms_intervals_are_the_librarys(client, name, method, options, rows):
    local, at = DensityStream(), normal(rows, seed=1)
    for stream in (local, client.stream(name)):
        stream.update(normal(2000))
    found, expected = client.stream(name).histogram_at(at, method, 0.8, **options), local.histogram(method, **options)
    assert_allclose([found.density, found.lower, found.upper], [expected.pdf(at), *expected.interval(at, 0.8)])
    assert (found.diagnostics and found.diagnostics.steps) == (expected.diagnostics and expected.diagnostics.steps)


def test_both_clients_answer_as_the_library_does(server, client, pair):
    name, local = pair

    async def ask():
        async with AsyncClient(server.url) as awaited:
            return await asyncio.gather(*map(answers, (local, client.stream(name), awaited.stream(name))))

    expected, *remotes = asyncio.run(ask())
    for remote in remotes:
        for ours, theirs in zip(remote, expected, strict=True):
            assert_allclose(ours, theirs, rtol=1e-12, strict=True)
    assert sliced(client.stream(name)).columns == sliced(local).columns


def test_a_query_is_one_request(server, pair):
    (name, local), sent = pair, []
    lower, upper = [0, None, -np.inf, -1], {NAMES[2]: 1, NAMES[1]: np.inf} if local.columns else None
    with Client(server.url, event_hooks={"request": [sent.append]}) as client:
        for ask in (
            lambda stream: stream.probability(lower, upper),
            lambda stream: stream.probability([np.inf] * 4),
            lambda stream: stream.count_in(lower, upper),
            lambda stream: stream.grid([-2, 0], np.array([3, 4]), lower[:2]).mass,
            lambda stream: stream.sample(100, seed=1),
        ):
            assert_allclose(ask(client.stream(name)), ask(local), rtol=1e-12)
    assert len(sent) == 5


@pytest.mark.parametrize("options", [{"columns": 2}, {"columns": [3, 0], "bandwidth": [1, 2], "tolerance": 0.2}])
def test_a_kernel_estimate_is_the_librarys(client, pair, options):
    assert client.stream(pair[0]).paved_kde(**options).to_bytes() == pair[1].paved_kde(**options).to_bytes()


def test_queries_past_the_limits_of_one_request(client, pair):
    stream, local, at = client.stream(pair[0]), pair[1], normal(300_000, 4, 1)
    assert_array_equal(stream.logpdf(at), local.logpdf(at))
    assert_array_equal(sliced(stream).logpdf(at[:70_000, :2]), sliced(local).logpdf(at[:70_000, :2]))
    draws = stream.sample(300_000, seed=1)
    assert len(np.unique(draws[:, 0])) == 300_000
    assert_allclose(np.cov(draws.T), np.cov(POINTS.T), atol=0.1)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_tables_go_by_name(client, name, kind):
    stream = client.stream(name)
    accepted, skipped = stream.update(kind({"id": ["p", "q", "r"], "x, m": [1, 2, None], "y": [5.0, 7.0, 9.0]}))
    later = kind({"Y": [1.0], "other": [1e308], "x, m": [6]})
    assert (accepted, skipped, stream.update(later, weights=3).count, stream.columns) == (2, 1, 3, ("x, m", "y"))
    assert_moments(vars(stream.describe()), np.array([[1, 5], [2, 7], [6, 1]]), [1, 1, 3])
    assert stream.logpdf(later) == stream.logpdf([6, 1])


def test_a_long_update_is_checked_whole_and_sent_in_batches(client, name):
    stream, points, weights = client.stream(name), normal(600_000), np.arange(600_000) % 3 + 1.0
    with pytest.raises(InputError, match="row 599999 has the weight -1"):
        stream.update(points, np.append(weights[1:], -1))
    assert name not in [each.name for each in client.list()]
    assert tuple(stream.update(points, weights)) == (600_000, 0)
    assert_moments(vars(stream.describe()), points, weights)


def test_flat_lists_scores_and_extreme_scales(client, name):
    stream, local = client.stream(name), DensityStream()
    for each in (stream, local):
        assert each.update([]).accepted == 0
        each.update(normal(500) * 1e-200)
    rows = [[0, 1e-199], [None, 1]]
    assert_array_equal(stream.update(rows, score=True).scores, local.update(rows, score=True).scores)
    assert stream.update([0, 0]).accepted == local.update([0, 0]).accepted == 1
    assert_allclose(stream.grid(bins=4).mass, local.estimate().grid(bins=4).mass)
    assert client.stream(name + "-flat").update([1, 2, 3]).accepted == 3


def test_ranges_of_time_and_comparisons(client, name):
    stream, local = client.stream(name), DensityStream(bucket="1m")
    stream.configure(bucket=timedelta(minutes=1))
    minute = np.arange(9000) // 3000
    table = pd.DataFrame({"t": pd.to_datetime(START + 60 * minute, unit="s"), "x": normal(9000)[:, 0] + (minute == 2)})
    for each in (stream, local):
        each.update(table, times="t")
    first = datetime.fromtimestamp(START + 60, UTC)
    assert (stream.between(None, first).count, stream.between(first).span) == (3000, (START + 60, START + 180))
    assert_array_equal(stream.last("1m").logpdf([1]), local.last("1m").logpdf([1]))
    assert_array_equal(stream.last("1m").rodeo([1]).bandwidths, local.last("1m").rodeo([1]).bandwidths)
    assert stream.last("1m").compare(stream) == local.last("1m").compare(local)
    now = local.last("1m")
    assert stream.last("1m").compare() == now.compare(now.before())
    assert stream.last("1m").compare(offset=timedelta(minutes=2)) == now.compare(now.before("2m"))
    with pytest.raises(InputError):
        stream.compare()
    assert 0 < stream.nbytes == stream.describe().nbytes
    ours, theirs = (each.last(60).compare(each.between(end=first), grid="x") for each in (stream, local))
    assert ours.gained == theirs.gained != ()
    assert_array_equal(ours.grid.change, theirs.grid.change)
    assert [(each.window.start, each.significant) for each in stream.drift()] == [
        (START + 60, False),
        (START + 120, True),
    ]
    assert [each.count for each in stream.buckets()] == [3000] * 3


def test_snapshots_merges_and_deletion(client, name, pair):
    stream, (other, local) = client.stream(name), pair
    assert [stream.merge(each).count for each in (local, local.to_bytes(), client.stream(other))] == [2e4, 4e4, 6e4]
    assert_allclose(stream.snapshot().covariance, np.cov(POINTS.T, bias=True))
    stream.delete()
    with pytest.raises(NoStreamError, match=name):
        stream.delete()


def test_a_plot_is_that_of_the_library(client, pair):
    matplotlib.use("agg")
    ours, theirs = (each.plot([2, 1], bins=16, upper={1: 9}) for each in (client.stream(pair[0]), pair[1]))
    assert_allclose(ours.collections[0].get_array(), theirs.collections[0].get_array())
    assert ours.get_ylabel() == theirs.get_ylabel()
    pyplot.close("all")


def test_errors_are_those_of_the_library(client, name):
    stream = client.stream(name)
    stream.configure(columns=["x", "y"])
    for call in (lambda: stream.logpdf([1, 2]), stream.probability, stream.count_in, stream.sample, stream.histogram):
        with pytest.raises(NoDataError):
            call()
    stream.update([1, 2])
    for call, cause in (
        (lambda: stream.update(np.ones((1, 3))), "2 columns"),
        (lambda: stream.update([[1, "a"]]), "not a number"),
        (lambda: stream.logpdf([[1, 2], [1, None]]), "row 1"),
        (lambda: stream.marginal("z").pdf([1]), "'z' is missing"),
        (lambda: stream.probability({"x": np.nan}), "NaN for column 'x'"),
        (lambda: stream.probability([1, 2, 3]), "each of 2 columns"),
        (lambda: stream.grid("z"), "'z' is missing"),
        (lambda: stream.rodeo(gredy=True), "gredy"),
        (lambda: stream.last("1m").count, "bucket"),
        (lambda: stream.merge(5), "merged"),
        (lambda: stream.compare(DensityStream()), "snapshot"),
    ):
        with pytest.raises(InputError, match=cause):
            call()
    with pytest.raises(ClientError) as refusal:
        stream.configure(columns=["z"])
    assert (refusal.value.status, stream.count) == (409, 1)


def test_it_loads_neither_the_compiler_nor_the_server(server, name):
    script = f"""
import sys
from pavestream_service.client import Client
stream = Client({server.url!r}).stream({name!r})
with stream.feed() as feed:
    feed.update([[1, 2], [3, 5]], times="2024-01-01")
stream.marginal(0).grid(), stream.rodeo([1, 2]), stream.compare(stream)
print(stream.count, *{{"numba", "scipy", "fastapi", "duckdb", "matplotlib"}} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2\n"
