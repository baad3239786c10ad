"""The paving against slow, obvious versions of what it does."""

import itertools

import numpy as np
import pytest
from scipy import stats

from pavestream import DensityStream
from pavestream.numerics.arrays import frozen
from pavestream.summary.cells import LOW, WEIGHT, cell_size
from pavestream.summary.cut import BOTH, cut
from pavestream.summary.grow import grow
from pavestream.summary.lattice import LOG_UNIT, LOWER, STRETCH, UPPER, coarsest_plane
from pavestream.summary.walk import find_leaves


def plain_frame(dim, lower=-np.inf, upper=np.inf):
    frame = np.zeros((dim, UPPER + 1))
    frame[:, [STRETCH, LOWER, UPPER]] = 1, lower, upper
    return frame


def paved(points, frame, most, weights=None):
    weights = np.ones(len(points)) if weights is None else weights
    return grow(points, weights, np.empty((0, cell_size(len(frame)))), frame, most, len(points))


def read(cell, dim):
    """The weight, mean and covariance of a cell, in data units."""
    low, high, sums = cell[LOW : LOW + 3 * dim].reshape(3, dim)
    products = np.zeros((dim, dim))
    products[np.tril_indices(dim)] = cell[LOW + 3 * dim :]
    products += np.tril(products, -1).T
    mean, width = sums / cell[WEIGHT], high - low
    return (
        cell[WEIGHT],
        low + width * mean,
        (products / cell[WEIGHT] - np.outer(mean, mean)) * np.outer(width, width),
    )


def assert_cell_holds(cell, points, weights):
    weight, mean, covariance = read(cell, points.shape[1])
    assert weight == pytest.approx(weights.sum())
    np.testing.assert_allclose(mean, np.average(points, axis=0, weights=weights), atol=1e-10)
    np.testing.assert_allclose(
        covariance, np.cov(points.T, aweights=weights, bias=True).reshape(covariance.shape), atol=1e-10
    )


def split_most_counts(points, weights, most):
    """The published rule on the unit cube, where only boxes that hold points count as leaves."""
    boxes = [(np.zeros(points.shape[1]), np.ones(points.shape[1]), np.arange(len(points)))]
    while len(boxes) < most:
        low, high, rows = boxes.pop(int(np.argmax([weights[box[2]].sum() for box in boxes])))
        axis = np.argmax(high - low)
        middle = np.where(np.arange(len(low)) == axis, (low + high) / 2, np.nan)
        right = points[rows, axis] >= middle[axis]
        halves = [(low, np.fmin(high, middle), rows[~right]), (np.fmax(low, middle), high, rows[right])]
        boxes += [half for half in halves if len(half[2])]
    return [rows for _, _, rows in boxes]


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_growth_is_the_published_rule_and_cells_hold_their_points(dim):
    rng = np.random.default_rng(dim)
    points, weights = rng.beta(2, 9, (4000, dim)), rng.uniform(0.5, 1.5, 4000)
    points[:50] = np.round(points[:50] * 8) / 8  # on planes
    leaves = paved(points, plain_frame(dim, 0, 1), 60, weights)
    found = find_leaves(leaves.tree, points)
    expected = split_most_counts(points, weights, 60)
    assert len(leaves.cells) == len(expected)
    for rows in expected:
        np.testing.assert_array_equal(np.flatnonzero(found == found[rows[0]]), rows)
        assert_cell_holds(leaves.cells[found[rows[0]]], points[rows], weights[rows])


def test_the_open_lattice_is_nested():
    frame = plain_frame(1)
    for low, high in np.sort(np.random.default_rng(0).normal(size=(200, 2)) * 50):
        planes = [
            (level, plane)
            for level in range(-12, 14)
            for cell in range(int(low / 2.0**level) - 2, int(low / 2.0**level) + 3)
            if low < (plane := 2.0**level * (cell + (-1) ** level / 3)) <= high
        ]
        plane, rank = coarsest_plane(frame, 0, low, high)
        assert (rank - 1, plane) == pytest.approx(max(planes))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dim", [*range(1, 18), 24, 29])
def test_absorbed_points_land_in_their_leaves(dim, weighted):
    rng = np.random.default_rng(dim)
    points, weights = rng.standard_t(4, (9000, dim)), rng.uniform(0.5, 2, 9000) if weighted else np.ones(9000)
    stream = DensityStream(memory=2**22)
    for rows in np.split(np.arange(9000), [8000, 8001, 8004, 8020]):  # both sorted and too few to sort
        stream.update(points[rows], weights[rows] if weighted else None)
    summary = stream._store.summary
    pending = np.isin(points[:, 0], summary.pending.view()[0][:, 0])
    assert pending.sum() < 2100 < len(points) - summary.budget.pending
    found = find_leaves(summary.paving.leaves.tree, points)
    for leaf, cell in enumerate(summary.cells):
        rows = (found == leaf) & ~pending
        assert_cell_holds(cell, points[rows], weights[rows])


@pytest.mark.parametrize("dim", [1, 2, 3, 6, 12, 13])
def test_the_jump_table_leads_where_the_walk_from_the_root_does(dim):
    rng = np.random.default_rng(dim)
    points = rng.standard_t(2, (30000, dim)) * 10.0 ** rng.integers(-3, 4, dim) + 100 * rng.normal(size=dim)
    points[:, -1] = (
        points[:, -1] if dim < 3 else rng.integers(0, 5, len(points))
    )  # its planes lie between the lattice's
    stream = DensityStream(memory=2**23)
    stream.update(points[:20000])
    paving = stream._store.summary.paving
    np.testing.assert_array_equal(paving.locate(frozen(points)), find_leaves(paving.leaves.tree, points))


def test_a_full_leaf_takes_only_more_of_its_one_point():
    rng = np.random.default_rng(0)
    stream = DensityStream(memory=2**20)
    stream.update(np.vstack([np.full((30, 2), 50.0), rng.normal(size=(994, 2))]))
    summary = stream._store.summary
    stream.update(np.full((5000, 2), 50.0))
    assert (summary.pending.size, summary.cells[:, WEIGHT].max()) == (0, 5030)
    stream.update(rng.normal(size=(900, 2)) * 1e-3)
    assert summary.pending.size > 700


def test_folding_is_exact():
    points = np.random.default_rng(0).normal(size=(20000, 3))
    frame = plain_frame(3)
    fine, coarse = paved(points, frame, 500), paved(points, frame, 20)
    folded = grow(points[:0], np.empty(0), fine.cells, frame, 20, len(points))
    np.testing.assert_array_equal(folded.tree.plane, coarse.tree.plane)
    np.testing.assert_allclose(folded.cells, coarse.cells, rtol=1e-9)


def test_a_cut_conserves_the_cell_and_predicts_its_halves():
    points = stats.multivariate_normal([1, 2], [[1, 0.6], [0.6, 2]]).rvs(200_000, random_state=0)
    left = paved(points, plain_frame(2), 1).cells[0]
    right = np.empty_like(left)
    assert cut(left, right, plain_frame(2), 0, 1.5, 1.0, np.empty((3, 2))) == BOTH
    for half, rows in ((left, points[:, 0] < 1.5), (right, points[:, 0] >= 1.5)):
        weight, mean, covariance = read(half, 2)
        assert weight == pytest.approx(rows.sum(), rel=0.01)
        np.testing.assert_allclose(mean, points[rows].mean(axis=0), atol=0.01)
        np.testing.assert_allclose(covariance, np.cov(points[rows].T), atol=0.02)
    (whole,) = grow(points[:0], np.empty(0), np.array([left, right]), plain_frame(2), 1, len(points)).cells
    np.testing.assert_allclose(read(whole, 2)[2], np.cov(points.T, bias=True), atol=1e-4)


def test_a_far_outlier_costs_one_level():
    points = np.random.default_rng(0).random((2000, 2))
    clean = paved(points, plain_frame(2), 50).tree
    spoilt = paved(np.vstack([points, [1e300, -1e300]]), plain_frame(2), 51).tree
    np.testing.assert_array_equal(spoilt.plane[1:], clean.plane)


def test_units_steer_splits_away_from_plain_axes():
    rng = np.random.default_rng(0)
    stream = DensityStream(memory=2**23)
    stream.update(np.column_stack([rng.random(30000), rng.exponential(size=30000), rng.normal(size=30000)]))
    assert set(stream._store.summary.paving.leaves.tree.axis) == {1}
    declared = DensityStream(units=1, memory=2**23)
    declared.update(rng.random((30000, 2)) * [1, 1e5])
    assert not declared._store.summary.paving.frame[:, LOG_UNIT].any()
    assert (declared._store.summary.paving.leaves.tree.axis == 1).mean() > 0.9


@pytest.mark.parametrize(("weighted", "shards"), list(itertools.product([False, True], [1, 7])))
def test_the_sample_is_unbiased_and_bounded(weighted, shards):
    values = np.arange(70000.0)
    weights = 1 + values % 10 * (values > 50000) if weighted else np.ones(len(values))
    estimates = []
    for seed in range(12):
        stream = DensityStream(memory=2**20, seed=seed)
        for rows in np.split(np.arange(len(values)), shards):
            shard = DensityStream(memory=2**20, seed=seed)
            for batch in np.split(rows, 10):
                shard.update(values[batch], weights[batch] if weighted else None)
            stream.merge(shard)
        points, sample_weights = stream._store.summary.sample.rows.view()
        assert 600 < len(points) <= 1024
        estimates.append(np.bincount(points[:, 0].astype(int) // 10000, sample_weights))
    np.testing.assert_allclose(np.mean(estimates, axis=0), np.bincount(values.astype(int) // 10000, weights), rtol=0.15)
