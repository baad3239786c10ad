"""Comparisons, against closed forms and against counts of the points themselves."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.drift import correlated, fed, flights, unchanged, wandering
from pavestream import DensityStream, InputError, NoDataError, StreamView
from pavestream.compare import verbs
from pavestream.compare.pool import Side
from pavestream.compare.serial import inflation


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def named(points, columns):
    return fed(pd.DataFrame(points, columns=list(columns)))


def test_a_flip_of_correlation_is_found_and_located_among_unchanged_columns(rng):
    now, before = (correlated(each, 4).sample(2000, rng) for each in (0.9, -0.9))
    found = named(now, "xyabcd").compare(named(before[:, ::-1], "dcbayx"), grid=True)
    assert found.significant
    assert found.p_value < 1e-20
    assert found.total_variation == pytest.approx(2 * np.arcsin(0.9) / np.pi, abs=0.05)
    assert (found.columns, found.marginals, found.pairs) == (("x", "y"), (), (("x", "y"),))
    for regions, sign in ((found.gained, 1), (found.lost, -1)):
        assert sign * sum(region.change for region in regions) > 0.6
        for region in regions:
            assert set(region.box) == {"x", "y"}
            held = [((each >= region.lower) & (each <= region.upper)).all(axis=1).mean() for each in (now, before)]
            assert [region.mass, region.other_mass] == pytest.approx(held)
    assert found.grid.columns == ("x", "y")
    alike = np.outer(*found.grid.centres) > 0
    assert found.grid.change[alike].sum() == pytest.approx(0.71, abs=0.08)


@pytest.mark.parametrize(("dim", "by"), [(1, 0.1), (2, 0), (2, 4), (10, 0.5)])
def test_distances_match_those_of_gaussians(rng, dim, by):
    one, other = rng.normal(size=(2, 100_000, dim))
    found = fed(one + by / np.sqrt(dim)).compare(fed(other))
    assert found.total_variation == pytest.approx(2 * stats.norm.cdf(by / 2) - 1, abs=0.02)
    assert found.hellinger == pytest.approx(np.sqrt(1 - np.exp(-(by**2) / 8)), abs=0.02)
    assert found.significant == (by > 0)


def test_distances_of_discrete_and_of_weighted_data(rng):
    dice = fed(rng.integers(0, 20, 20_000)).compare(fed(rng.integers(5, 25, 20_000)))
    assert dice.total_variation == pytest.approx(0.25, abs=0.02)
    assert dice.gained[0].box == {0: (-np.inf, 4)}
    counted = fed([0, 1], [6000, 4000]).compare(fed([0, 1], [5000, 5000]))
    assert counted.significant
    assert counted.total_variation == pytest.approx(0.1, abs=0.02)
    points = rng.normal(size=20_000)
    tilted = fed(points, np.exp(0.5 * points))  # which moves a Gaussian by 0.5
    assert tilted.compare(fed(rng.normal(size=20_000))).total_variation == pytest.approx(0.197, abs=0.03)
    assert not tilted.compare(fed(rng.normal(0.5, size=20_000))).significant


@pytest.mark.parametrize("dim", [1, 2])
def test_rounded_values_that_no_longer_coincide_are_a_change(rng, dim):
    one, other = (fed(rng.poisson(20, (5000, dim)) + shift) for shift in (0, 0.5))
    assert one.compare(other).significant


def test_a_moved_column_does_not_implicate_one_that_depends_on_it(rng):
    one, other = (correlated(0.8, 1).sample(5000, rng) for _ in range(2))
    found = fed(one + np.array([0, 1, 0])).compare(fed(other))
    assert (found.columns, found.pairs) == ((1,), ())
    assert found.gained[0].lower[1] > 0
    assert not fed(one + np.array([0, 1, 0])).compare(fed(other), columns=[2, 0]).significant


def test_a_change_that_no_pair_of_columns_shows(rng):
    one, other = rng.normal(size=(2, 5000, 4))
    one[:, 2] = np.abs(one[:, 2]) * np.sign(one[:, 0] * one[:, 1])
    found = fed(one).compare(fed(other))
    assert found.significant
    assert (set(found.columns), found.marginals, found.pairs) == ({0, 1, 2}, (), ())


def test_a_stuck_sensor_is_found(rng):
    one, other = rng.normal(size=(2, 5000, 2))
    one[:250] = 0.5, -1
    found = fed(one).compare(fed(other))
    assert found.total_variation == pytest.approx(0.05, abs=0.025)
    region = found.gained[0]
    assert (np.array(region.lower) <= one[0]).all()
    assert (one[0] <= np.array(region.upper)).all()
    assert region.other_mass < 0.02


def test_false_alarms_are_rare(rng):
    """The benchmark repeats each case often enough to measure it alone."""
    p_values = np.array([[StreamView.compare(*make()).p_value for _ in range(6)] for make in unchanged(rng).values()])
    assert (p_values <= 0.01).mean() <= 0.02
    assert (p_values <= 0.1).mean() <= 0.1
    assert p_values.min() > 1e-4


@pytest.mark.parametrize(
    "points", [[[1.0, 2.0]], np.zeros((50, 2)), np.arange(600.0).reshape(-1, 2), [[1e300, -1e-300], [-1e300, 0]] * 50]
)
def test_awkward_streams_equal_themselves_and_can_be_compared_with_others(rng, points):
    found = fed(points).compare(fed(points), grid=True)
    assert (found.total_variation, found.hellinger, found.p_value, found.gained) == (0, 0, 1, ())
    found = fed(points).compare(fed(rng.normal(size=(500, 2))), grid=True)
    assert 0 <= found.hellinger**2 <= found.total_variation + 1e-12 <= 1 + 1e-12
    assert found.significant == (len(points) > 1)


def test_a_few_copies_of_two_rows_are_two_points_of_evidence(rng):
    found = fed([[5, 1], [-5, 0]] * 9).compare(fed(rng.normal(size=(500, 2))))
    assert not found.significant
    assert found.standard_error > 0.3


def test_answers_repeat_and_follow_updates_whatever_the_scale(rng):
    one, other = rng.normal(size=(2, 3000, 2))
    stream = fed(one + 0.5)
    first = stream.compare(fed(other))
    assert stream.compare(fed(other)) is first
    verbs._answer.cache_clear()
    assert stream.compare(fed(other)) == first
    far = fed((one + 0.5) * [1e-9, 1e3] + [0, 1e12]).compare(fed(other * [1e-9, 1e3] + [0, 1e12]))
    assert far.total_variation == pytest.approx(first.total_variation, abs=0.03)
    stream.update(one[:1])
    assert stream.compare(fed(other)) != first


def test_bad_arguments_are_named(rng):
    stream, wider = named(rng.normal(size=(50, 2)), "xy"), named(rng.normal(size=(50, 3)), "zyx")
    assert not stream.compare(wider, columns=["x", "y"]).significant
    for other, options, cause in [
        (wider, {}, "2 columns and the other 3"),
        (named([[1, 2]], "xz"), {}, "'y' is missing"),
        ([[1, 2]], {}, "not list"),
        (stream, {"level": 0}, "level"),
        (stream, {"columns": []}, "at least one"),
        (stream, {"grid": "z"}, "'z' is missing"),
        (stream, {"grid": True, "bins": 10**6}, "bins"),
    ]:
        with pytest.raises(InputError, match=cause):
            stream.compare(other, **options)
    with pytest.raises(NoDataError):
        stream.compare(DensityStream())


def test_a_real_shift_of_tracks_is_found(rng):
    assert fed(flights(rng, 400, 10) + np.array([1, 0])).compare(fed(flights(rng, 400, 10))).marginals == (0,)
    one, other = (np.column_stack([wandering(rng, 5000, 0.99, 1), rng.normal(size=5000)]) for _ in range(2))
    assert fed(one + np.array([0, 0.2])).compare(fed(other)).marginals == (1,)


@pytest.mark.parametrize("memory", [0.5, 0.9, 0.99])
def test_the_inflation_of_a_series_errs_a_little_high(memory, rng):
    sides = [tuple(Side(wandering(rng, 20_000, memory), np.ones(20_000)) for _ in range(2)) for _ in range(10)]
    assert 1 < np.median([inflation(each) for each in sides]) / ((1 + memory) / (1 - memory)) < 3


@pytest.mark.parametrize(
    "arrange",
    [
        lambda x: x[np.argsort(x[:, 0])],
        lambda x: x.round(1)[np.lexsort(x.round(1).T)],
        lambda x: x + np.linspace(0, 4, len(x))[:, None],
        lambda x: x + np.repeat([0, 9, 3, 6], len(x) // 4)[:, None],
        lambda x: x * (x[:, :1] > 0),
    ],
    ids=["sorted", "sorted by both", "a trend", "steps", "zeros"],
)
def test_an_order_that_is_no_track_costs_no_power(arrange, rng):
    one, other = (arrange(rng.normal(size=(4000, 2)) + by) for by in (0, 0.25))
    assert fed(one).compare(fed(other)).p_value < 1e-5
