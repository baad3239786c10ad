"""The scorer's guarantees, checked on fresh draws and on planted anomalies."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from pavestream import DensityStream
from pavestream.anomaly import Scorer
from pavestream.numerics.arrays import frozen
from tests.core.catalogue import CASES

MEMORY, LEAST_MEMORY = 2**22, 2**14
LEVELS = np.array([0.9, 0.99, 0.999])


def rows(points):
    return frozen(np.array(points, dtype=float, order="C", ndmin=2))


def fitted(points, weights=None, memory=MEMORY):
    return Scorer(rows(points), frozen(np.ones(len(points)) if weights is None else weights.astype(float)), memory)


def ridge(rng, size, dim=2, noise=0.05):
    """The first two columns nearly agree."""
    points = rng.normal(size=(size, dim))
    points[:, 1] = points[:, 0] + noise * points[:, 1]
    return points


def alarm_rates(scores):
    return (scores[:, None] > LEVELS).mean(axis=0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


LAWS = {
    "normal": lambda rng, n: rng.normal(size=(n, 3)),
    "one column": lambda rng, n: rng.lognormal(0, 2, (n, 1)),
    "uniform": lambda rng, n: rng.random((n, 2)),
    "cauchy": lambda rng, n: rng.standard_cauchy((n, 4)),
    "ridge": ridge,
    "forty columns": lambda rng, n: rng.normal(size=(n, 40)),
    "rounded": lambda rng, n: np.round(rng.normal(size=(n, 3)) * 2),
    "constant column": lambda rng, n: rng.normal(size=(n, 3)) * [1, 0, 1] + 7,
    "many zeros": lambda rng, n: np.maximum(rng.normal(size=(n, 2)) - 1, 0),
    "rare flags": lambda rng, n: np.column_stack([rng.normal(size=n), rng.random((n, 5)) < 0.005]),
}


@pytest.mark.parametrize("memory", [MEMORY, LEAST_MEMORY])
@pytest.mark.parametrize("law", LAWS)
def test_fresh_points_raise_alarms_at_the_stated_rates(law, memory, rng):
    points = LAWS[law](rng, 40_000)
    scorer = fitted(points[np.argsort(points[:, 0])], memory=memory)
    ratios = alarm_rates(scorer.score(rows(LAWS[law](rng, 60_000)))) / (1 - LEVELS)
    assert (abs(ratios - 1) < [0.08, 0.25, 0.7]).all(), ratios


@pytest.mark.parametrize(("law", "size"), [("normal", 30), ("normal", 300), ("cauchy", 100), ("rounded", 100)])
def test_small_streams_are_calibrated_on_average(law, size, rng):
    rates = [alarm_rates(fitted(LAWS[law](rng, size)).score(rows(LAWS[law](rng, 1000)))) for _ in range(100)]
    ratios = np.mean(rates, axis=0) / (1 - LEVELS)
    assert abs(ratios[0] - 1) < 0.2, ratios
    assert 0.5 < ratios[1] < 1.8, ratios
    assert ratios[2] < 8, ratios  # far beyond what so few points can show


def test_scores_of_a_normal_law_follow_its_chi_squared_levels(rng):
    queries = rows(rng.normal(size=(2000, 3)))
    scores = fitted(rng.normal(size=(20_000, 3))).score(queries)
    assert abs(scores - stats.chi2(3).cdf((queries**2).sum(axis=1))).mean() < 0.05


def test_a_tie_scores_the_middle_of_its_share():
    scores = fitted(np.resize([1.0, 1, 1, 1, 2], (10_000, 1))).score(rows([[1], [2], [3]]))
    assert scores == pytest.approx([0.4, 0.9, 1], abs=0.02)


def test_weights_set_the_law(rng):
    points = rng.uniform(-5, 5, (40_000, 2))
    scorer = fitted(points, 1e-170 * stats.norm.pdf(points).prod(axis=1))
    assert alarm_rates(scorer.score(rows(rng.normal(size=(60_000, 2))))) == pytest.approx(1 - LEVELS, rel=0.25)


@pytest.mark.parametrize("heaviest", [1, 10_000])
def test_a_weight_acts_as_repeats(heaviest, rng):
    points, queries = rng.normal(size=(6000, 2)), rows(rng.normal(size=(1000, 2)))
    weights = np.where(points[:, 0] > 0, 5, 1)
    points[0], weights[0] = 0.5, heaviest
    difference = fitted(points, weights).score(queries) - fitted(points.repeat(weights, axis=0)).score(queries)
    assert abs(difference).mean() < 0.04


def test_a_table_of_counts_is_calibrated(rng):
    points = np.round(2 * rng.normal(size=(60_000, 2)))
    rates = alarm_rates(fitted(*np.unique(points, axis=0, return_counts=True)).score(rows(points)))
    assert rates[:2] == pytest.approx(1 - LEVELS[:2], rel=0.4)


@pytest.mark.parametrize("size", [1, 2, 50, 20_000])
@pytest.mark.parametrize("direction", [(1, 0, 0), (1, 1, 0), (-1, 2, 0.5)])
def test_scores_rise_strictly_out_to_the_largest_floats(direction, size, rng):
    distances = np.append(10 * 2.0 ** np.arange(1000), 8e307)
    scores = fitted(ridge(rng, size, 3)).score(rows(distances[:, None] * direction))
    assert (np.diff(scores) > 0).all()
    assert 0.99 < scores[-1] < 1


@pytest.mark.parametrize("share", [0.01, 0.05])
@pytest.mark.parametrize(("dim", "place", "jitter"), [(2, (4, 4), 0), (10, (1, -1), 0), (5, (8, 8), 0.01)])
def test_a_burst_ranks_above_the_rest(dim, place, jitter, share, rng):
    burst = np.pad(place, (0, dim - 2)) + jitter * rng.normal(size=(int(20_000 * share), dim))
    scorer = fitted(np.vstack([ridge(rng, 20_000 - len(burst), dim), burst]))
    usual = scorer.score(rows(ridge(rng, 5000, dim)))
    assert scorer.score(rows(burst)).min() > np.quantile(usual, 0.995)


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_the_gap_between_clusters_scores_high(dim, rng):
    scorer = fitted(rng.normal(size=(20_000, dim)) + rng.choice([-6, 6], (20_000, 1)))
    gap, centre = scorer.score(rows([[0] * dim, [6] * dim]))
    assert gap > 0.99
    assert centre < 0.5


def test_the_hole_of_a_ring_scores_high(rng):
    angles = rng.uniform(0, 2 * np.pi, 20_000)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) + 0.05 * rng.normal(size=(20_000, 2))
    assert fitted(ring).score(rows([[0, 0], [0.4, 0.4]])).min() > 0.99


@pytest.mark.parametrize("dim", [2, 10, 100])
def test_leaving_a_ridge_scores_high_and_blames_its_columns(dim, rng):
    scorer = fitted(ridge(rng, 10_000, dim))
    on, off = np.pad([[0.8, 0.8], [0.8, -0.8]], [(0, 0), (0, dim - 2)])
    assert scorer.score(rows(on)) < 0.7
    assert scorer.score(rows(off)) > 0.99
    assert scorer.explain(rows(off))[0, :2].min() > 0.25


@pytest.mark.parametrize("distance", [8, 1e6, 1e300])
def test_the_column_that_moved_takes_the_blame(distance, rng):
    scales = np.array([1, 1e-6, 1e3, 1, 1, 5])
    scorer = fitted(rng.normal(size=(5000, 6)) * scales)
    assert scorer.explain(rows(distance * np.eye(6) * scales)).diagonal().min() > 0.8


def test_a_constant_column_is_blamed_only_when_it_moves(rng):
    scorer = fitted(LAWS["constant column"](rng, 5000))
    queries = rows([[7, 7.001, 7], [12, 7, 7]])
    assert scorer.score(queries).min() > 0.999
    assert scorer.explain(queries)[:, 1] == pytest.approx([1, 0], abs=1e-6)


@pytest.mark.parametrize("law", ["normal", "many zeros", "constant column"])
def test_shift_and_scale_change_nothing(law, rng):
    points, queries = LAWS[law](rng, 5000), LAWS[law](rng, 500)
    shift, scale = np.array([1.8e9, 0, 0])[: points.shape[1]], np.array([60, 1e-200, 1e200])[: points.shape[1]]
    plain, moved = fitted(points), fitted(points * scale + shift)
    assert moved.score(rows(queries * scale + shift)) == pytest.approx(plain.score(rows(queries)), abs=1e-3)
    assert moved.explain(rows(queries * scale + shift)) == pytest.approx(plain.explain(rows(queries)), abs=1e-3)


@pytest.mark.parametrize("row", range(6))  # so that it is taught in some cases and held out in others
def test_one_huge_outlier_does_no_harm(row, rng):
    points, queries = ridge(rng, 1000), rows(ridge(rng, 500))
    before = fitted(points).score(queries)
    points[row, 1] = 1e300
    scorer = fitted(points)
    assert abs(scorer.score(queries) - before).mean() < 0.02
    assert scorer.score(rows([[1, -1], points[row]])).min() > 0.99


@pytest.mark.parametrize("size", [1, 2, 3, 5, 10, 30])
def test_a_far_point_never_reads_as_normal_during_warm_up(size, rng):
    for _ in range(10):
        assert fitted(rng.normal(size=(size, 2))).score(rows([100, 100])) > 0.95


@pytest.mark.parametrize("memory", [MEMORY, LEAST_MEMORY])
@pytest.mark.parametrize("name", CASES)
def test_every_stream_of_the_catalogue_has_sound_answers(name, memory, rng):
    case = CASES[name]
    points = case.points(rng)
    points = points[np.isfinite(points).all(axis=1)]
    scorer = fitted(points, case.weigh(points) if case.weigh else None, memory)
    extremes = np.outer([0, 1e305, -1e305, 5e-324], np.ones(points.shape[1]))
    queries = rows(np.vstack([points[:: len(points) // 200 + 1], points[-1], extremes]))
    scores, shares = scorer.score(queries), scorer.explain(queries)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert (shares >= 0).all()
    assert shares.sum(axis=1) == pytest.approx(1)
    assert scorer.nbytes <= memory


@pytest.mark.parametrize("dim", [1, 36, 100, 512])
def test_the_least_memory_serves_any_width(dim, rng):
    scorer = fitted(rng.normal(size=(1500, dim)), memory=LEAST_MEMORY)
    far = rows(60 * np.eye(dim)[-1])
    assert scorer.nbytes <= LEAST_MEMORY
    assert scorer.score(far) > 0.999
    assert scorer.explain(far).argmax() == dim - 1


def test_answers_do_not_depend_on_the_batch_the_thread_or_the_build(rng):
    points, queries = ridge(rng, 5000, 7), rows(rng.normal(size=(4000, 7)))
    scorer, twin = fitted(points), fitted(points)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(np.concatenate(list(pool.map(twin.score, np.split(queries, 400)))), scorer.score(queries))
        assert np.array_equal(np.vstack(list(pool.map(twin.explain, np.split(queries, 400)))), scorer.explain(queries))
    assert scorer.score(queries[:0]).shape == (0,)


def test_uniform_noise_columns_hide_nothing_and_their_ends_are_ordinary(rng):
    def ring(size):
        angle = rng.uniform(0, 2 * np.pi, size)
        return np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.05, (size, 2))

    stream = DensityStream()
    stream.update(np.hstack([ring(20_000), rng.random((20_000, 6))]))
    inside, corner, beyond = [0.6, 0, *[0.5] * 6], [1, 0, *[0.02] * 6], [1, 0, 1.3, *[0.5] * 5]
    assert stream.anomaly([inside, beyond]).min() > 0.999
    assert stream.anomaly([corner])[0] < 0.95
    assert stream.explain([inside])[0, :2].sum() > 0.9
    fresh = stream.anomaly(np.hstack([ring(20_000), rng.random((20_000, 6))]))
    assert np.mean(fresh > 0.99) == pytest.approx(0.01, abs=0.004)


@pytest.mark.parametrize(("deviation", "shift", "sign"), [(2, 0, 1), (3, 1000, 1), (3, 0, -1)])
def test_both_tails_of_a_column_that_spans_orders_of_magnitude_are_unusual(deviation, shift, sign, rng):
    def skewed(normal):
        return rows(np.column_stack([shift + sign * np.exp(deviation * normal[:, 0]), normal[:, 1:]]))

    scorer, fresh = fitted(skewed(rng.normal(size=(20_000, 3)))), rng.normal(size=(2000, 3))
    levels = stats.chi2(3).cdf((fresh**2).sum(axis=1))
    assert np.abs(scorer.score(skewed(fresh)) - levels).mean() < 0.05
    odd = skewed(np.array([[-4.5, 0, 0], [4.5, 0, 0], [0, 4.5, 0]]))
    assert scorer.score(odd).min() > 0.99
    assert scorer.explain(odd).argmax(axis=1).tolist() == [0, 0, 1]
