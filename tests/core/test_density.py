"""The estimate against known densities, with default settings."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.densities import FURTHER, STANDARD, l1_error
from pavestream import DensityStream
from pavestream.mixture.mass import mass_within
from pavestream.mixture.parts import Parts

KNOWN = {**STANDARD, **FURTHER}


def fed(points, weights=None, **settings):
    stream = DensityStream(**settings)
    stream.update(points, weights)
    return stream


def error(stream, known):
    fresh = known.sample(20_000, np.random.default_rng(99))
    return l1_error(stream.logpdf(fresh), known.logpdf(fresh))


@pytest.mark.parametrize(
    ("name", "target"),
    {
        "gauss2": 0.003,
        "mix2": 0.016,
        "banana2": 0.020,
        "heavy3": 0.030,
        "mix5": 0.060,
        "banana6": 0.160,
        "gauss10": 0.010,
        "mix10": 0.065,
        "sparse20": 0.090,
    }.items(),
)
def test_error_at_a_million_points(name, target):
    stream = DensityStream()
    for batch in np.split(KNOWN[name].sample(10**6, np.random.default_rng(7)), 50):
        stream.update(batch)
    assert error(stream, KNOWN[name]) < target


@pytest.mark.parametrize("size", [100, 1000])
def test_small_streams_beat_a_kernel_estimate(size):
    ratios = []
    for known in KNOWN.values():
        rng = np.random.default_rng(size)
        points, fresh = known.sample(size, rng), known.sample(500, rng)
        theirs = l1_error(stats.gaussian_kde(points.T).logpdf(fresh.T), known.logpdf(fresh))
        ratios.append(l1_error(fed(points).logpdf(fresh), known.logpdf(fresh)) / theirs)
    assert stats.gmean(ratios) < 0.8


@pytest.mark.parametrize(
    ("name", "bounds"),
    [
        *((name, None) for name in ["heavy3", "ball3", "simplex5", "student5", "chain6", "mix10"]),
        ("student5", [(-1, 2)] * 5),
    ],
)
def test_the_density_integrates_to_one_in_many_dimensions(name, bounds):
    """By importance sampling from the truth, widened in part so that it covers the estimate's tails."""
    known, rng = KNOWN[name], np.random.default_rng(1)
    points = known.sample(30_000, rng)
    stream = fed(points, bounds=bounds, memory=2**24)
    wide = stats.multivariate_t(np.median(points, axis=0), np.cov(points.T), df=4)
    draws = np.vstack([known.sample(200_000, rng), wide.rvs(200_000, random_state=rng)])
    if name == "simplex5":
        inside = (draws > 0).all(axis=1) & (draws.sum(axis=1) < 1)
        truth = np.full(len(draws), -np.inf)
        truth[inside] = known.logpdf(draws[inside])
    else:
        truth = known.logpdf(draws)
    ratios = 2 * np.exp(stream.logpdf(draws) - np.logaddexp(truth, wide.logpdf(draws)))
    assert ratios.mean() == pytest.approx(1, abs=0.008)


def test_mass_of_a_mixture_within_a_box():
    covariance = np.array([[1, 0.7, 0.2], [0.7, 1, 0], [0.2, 0, 2]])
    parts = Parts(np.array([0.3, 0.7]), np.array([[0.0, 0, 0], [1, 1, -1]]), np.array([covariance, covariance / 2]))
    lower, upper = np.array([-1, -np.inf, -2]), np.array([2, 1.5, np.inf])
    expected = sum(
        share * stats.multivariate_normal(mean, spread, seed=0).cdf(upper, lower_limit=lower)
        for share, mean, spread in zip(*parts, strict=True)
    )
    assert mass_within(parts, lower, upper) == pytest.approx(expected, abs=0.003)


def test_dependence_that_no_pair_of_axes_shows_is_kept():
    rng = np.random.default_rng(0)
    points = rng.laplace(size=(50_000, 3))
    points[:, 2] = np.copysign(points[:, 2], points[:, 0] * points[:, 1])
    inside, outside = fed(points).pdf([[1, 1, 1], [1, 1, -1]])
    assert inside == pytest.approx(2 * np.exp(-3) / 8, rel=0.25)
    assert outside < inside / 20


def test_a_weight_is_so_many_repeats():
    known, rng = KNOWN["mix2"], np.random.default_rng(0)
    points, counts = known.sample(20_000, rng), rng.integers(0, 4, 20_000)
    weighted, repeated = fed(points, counts), fed(np.repeat(points, counts, axis=0))
    assert weighted.weight == repeated.weight
    np.testing.assert_allclose(weighted.covariance, repeated.covariance)
    assert error(weighted, known) == pytest.approx(error(repeated, known), rel=0.25)
    assert weighted.to_bytes() == fed(points[counts > 0], counts[counts > 0]).to_bytes()


@pytest.mark.parametrize(("size", "most"), [(100, 0.5), (30_000, 0.15)])
def test_skewed_counts_are_no_point_masses(size, most):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 100, size) if size == 100 else np.minimum(rng.zipf(2, size), 200)
    assert error(fed(rng.normal(size=(size, 2)), counts), KNOWN["gauss2"]) < most


def test_shifting_a_constant_column_only_shifts_the_density():
    points = np.column_stack([np.random.default_rng(0).normal(size=1000), np.zeros(1000)])
    at = np.array([[0, 0], [0, 1], [1, 500]])
    np.testing.assert_allclose(
        fed(points + np.array([0, 1.7e9])).logpdf(at + np.array([0, 1.7e9])), fed(points).logpdf(at), atol=0.01
    )


def test_an_outlier_leaves_a_tiny_stream_alone():
    points = np.random.default_rng(0).normal(size=(8, 2))
    assert (fed(np.vstack([points, [1e15, 1e15]])).logpdf(points) > fed(points).logpdf(points) - 0.5).all()


def test_one_more_point_makes_no_jump():
    known, rng = KNOWN["mix2"], np.random.default_rng(0)
    stream, fresh = fed(known.sample(5000, rng)), known.sample(2000, rng)
    before, steps = stream.logpdf(fresh), []
    for point in known.sample(40, rng):
        stream.update([point])
        after = stream.estimate().logpdf(fresh)
        steps.append(np.abs(np.expm1(after - before)).mean())
        before = after
    assert max(steps) < error(stream, known)
    assert np.median(steps) < error(stream, known) / 5


def test_the_log_density_falls_with_distance():
    stream = fed(KNOWN["banana2"].sample(5000, np.random.default_rng(0)))
    assert (np.diff(stream.logpdf(np.geomspace(20, 1e300, 200)[:, None] * [1, -1])) < 0).all()


def test_batches_and_single_look_ups_agree():
    points = KNOWN["chain6"].sample(20_000, np.random.default_rng(0))
    stream = fed(points)
    np.testing.assert_allclose(
        [stream.logpdf(point)[0] for point in points[:300]], stream.logpdf(points[:300]), atol=1e-5
    )
