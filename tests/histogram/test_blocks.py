"""SplitMostCounts, carving, averages and the minimum distance estimate."""

import numpy as np
import pytest
from scipy import stats

from pavestream import DensityStream, Histogram, InputError, MappedPaving, NoDataError
from pavestream.histogram import METHODS, distance
from pavestream.histogram.blocks import grow_path
from pavestream.histogram.counts import unsplit
from pavestream.histogram.points import Points
from tests.histogram import reference

BOUNDS = [(-6, 6), (-4, 5), (-6, 6)]


def fed(points, weights=None, **settings):
    stream = DensityStream(**settings)
    stream.update(points, weights)
    return stream


def normal(n, dim, seed=0):
    return np.random.default_rng(seed).normal(size=(n, dim)).clip(-3.9, 3.9)


def leaves_of(histogram):
    return sorted(zip(map(tuple, histogram.lower), map(tuple, histogram.upper), histogram.counts, strict=True))


def listed(cells):
    return sorted((tuple(lower), tuple(upper), len(points)) for lower, upper, points in cells)


@pytest.mark.parametrize(("n", "dim", "k"), [(1, 1, 1), (300, 1, 1), (3000, 2, 20), (65_000, 3, 400)])
def test_seb_is_the_published_algorithm(n, dim, k):
    points = np.random.default_rng(n).uniform(-2, 2, (n, dim)) ** 2
    points[: min(k, 3)] = np.array([[0, 0.5, 0], [6, 5, 6], [-6, -4, -6]])[: min(k, 3), :dim]  # on planes and corners
    histogram = fed(points, bounds=BOUNDS[:dim], units=1).histogram("seb", k=k)
    assert histogram.exact
    assert leaves_of(histogram) == listed(reference.split_most_counts([reference.root(BOUNDS[:dim], points)], k))
    np.testing.assert_allclose(histogram.values, histogram.counts / (n * histogram.volume))


def test_m_stops_seb_and_ties_fall_at_random():
    points = normal(20_000, 2)
    expected = reference.split_most_counts([reference.root(BOUNDS[:2], points)], m=25)
    assert leaves_of(fed(points, bounds=BOUNDS[:2], units=1).histogram(m=25)) == listed(expected)
    even = fed(np.arange(0.5, 8)[:, None], bounds=[(0, 8)], units=1)
    left_first = [even.histogram(m=3, seed=seed).lower.max() == 4 for seed in range(60)]
    assert 15 < sum(left_first) < 45


def test_carving_splits_large_sparse_leaves_first():
    points = normal(5000, 2) * 0.5 + 1
    stream = fed(points, bounds=BOUNDS[:2], units=1)
    carved = reference.by_priority(
        [reference.root(BOUNDS[:2], points)],
        lambda cell: (1 - len(cell[2]) / 5000) * reference.volume(cell) if len(cell[2]) else -1,
        lambda cells: len(cells) == 40,
    )

    def sizes(leaves):  # leaves of one size and count tie
        return sorted((np.prod(np.subtract(upper, lower)), count) for lower, upper, count in leaves)

    assert sizes(leaves_of(stream.histogram("carving", m=40))) == sizes(listed(carved))
    assert sizes(leaves_of(stream.histogram(carve=40, k=90))) == sizes(listed(reference.split_most_counts(carved, 90)))


def test_the_root_is_the_padded_hull_or_on_the_shared_lattice():
    points = normal(500, 2)
    stream, hull = fed(points, bounds=[(-5, None), None]), np.array([points.min(axis=0), points.max(axis=0)]).T
    assert stream.histogram(padding=[1, 2]).root.tolist() == [[-5, hull[0, 1] + 1], [hull[1, 0] - 2, hull[1, 1] + 2]]
    assert (stream.histogram().pdf(points) > 0).all()
    one, other = (fed(normal(3000, 2, seed) + seed, units=1).histogram(lattice=True) for seed in (0, 1))
    assert (one + other).leaves <= one.leaves + other.leaves


def test_an_average_is_the_mean_of_its_histograms():
    stream, at = fed(normal(5000, 2)), normal(500, 2, 1)
    total = stream.histogram(k=30) + stream.histogram(k=100) + stream.histogram(k=700)
    assert type(total) is MappedPaving
    np.testing.assert_allclose(stream.histogram("average", k=[100, 30, 700]).pdf(at), total.pdf(at) / 3)


def test_distances_are_those_over_scheffe_sets():
    points, box = normal(900, 2), np.array([(-4.0, 4), (-4, 4)])
    held = np.arange(900) < 300
    tree = unsplit(Points(points.T.copy(), 1.0 - held, box, 1.0, True, True), box, np.arange(20) % 2, 2001)
    nodes = grow_path(tree, 0.0, 1, np.random.default_rng(0))
    counts = nodes["count"][nodes["parent"][1::2]]
    ks = [600, 100, 30, 12]
    found = distance.distances(
        nodes, distance.held_counts(nodes, held[tree.order]), [int((counts > k).sum()) for k in ks]
    )
    grid = (np.mgrid[:256, :256].reshape(2, -1).T + 0.5) / 32 - 4
    pavings = [reference.split_most_counts([reference.root(box, points[300:])], k) for k in ks]
    both = [(reference.density(cells, grid), reference.density(cells, points[:300])) for cells in pavings]
    expected = [
        max(abs(f[fi > fj].sum() / 32**2 - (hi > hj).mean()) for fi, hi in both for fj, hj in both) for f, _ in both
    ]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_mde_chooses_nearly_as_well_as_an_oracle():
    stream, at = fed(normal(30_000, 2), bounds=[(-6, 6)] * 2), normal(30_000, 2, 1)
    truth = stats.norm.pdf(at).prod(axis=1)

    def error(histogram):
        return 2 * np.maximum(1 - histogram.pdf(at) / truth, 0).mean()

    assert error(stream.histogram("mde")) < 1.2 * min(error(stream.histogram(k=k)) for k in (20, 50, 100, 200, 500))
    assert fed(np.random.default_rng(0).random((30_000, 2))).histogram("mde").leaves < 30


@pytest.mark.parametrize("method", METHODS)
def test_whole_weights_are_repeats_and_seeds_repeat(method):
    points, weights = normal(400, 2), np.random.default_rng(1).integers(1, 4, 400)
    weighted, repeated = fed(points, weights), fed(points.repeat(weights, axis=0))
    histogram = weighted.histogram(method)
    assert isinstance(histogram, Histogram)
    assert histogram.counts.sum() == weights.sum()
    assert np.array_equal(histogram.values, repeated.histogram(method).values)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "kde"}, "method is one of"),
        ({"k": 0}, "k is one positive"),
        ({"k": [1, 2]}, "k is one positive"),
        ({"m": 2.5}, "m is a whole number"),
        ({"bins": 3}, "no option 'bins'"),
        ({"chains": 3}, "but not chains"),
        ({"method": "posterior", "chains": 1}, "chains is a whole number"),
        ({"method": "posterior", "seconds": float("nan")}, "seconds is one positive"),
        ({"padding": -1}, "padding is a length"),
        ({"padding": 1, "lattice": True}, "no padding"),
        ({"seed": "x"}, "seed"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        fed(normal(10, 2)).histogram(**options)


def test_an_empty_stream_has_no_histogram():
    with pytest.raises(NoDataError):
        DensityStream().histogram()
