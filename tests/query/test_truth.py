"""The queries against quadrature, closed forms and the points themselves."""

import numpy as np
import pytest
from scipy import integrate, stats

from pavestream import DensityStream, InputError, NoDataError
from pavestream.numerics.quantile import log_area, shape_quantile

MEAN, COVARIANCE = np.array([1.0, -2, 5]), np.array([[1, 0.8, -0.6], [0.8, 4, 0.5], [-0.6, 0.5, 2]])


def fed(points, **settings):
    stream = DensityStream(**settings)
    for batch in np.array_split(points, 10):
        stream.update(batch)
    return stream


@pytest.fixture(scope="module")
def gaussian():
    return fed(np.random.default_rng(0).multivariate_normal(MEAN, COVARIANCE, 400_000), columns=["a", "b", "c"])


def ridge(rng, size):
    x = rng.random(size)
    return np.column_stack([x, x + rng.exponential(0.1, size)])


def lumpy(rng, size):
    """Columns as records have them: a month, a time of day as HHMM, a capped delay, and a few distances."""
    minutes = rng.integers(300, 1400, size)
    delay = np.minimum(rng.lognormal(2, 1, size) * (minutes / 800) * (rng.random(size) < 0.7), 60)
    distance = rng.choice([200, 215, 730, 760, 1090, 2475, 2586], size)
    month, clock = rng.integers(1, 13, size), minutes // 60 * 100 + minutes % 60
    return np.column_stack([month, clock, delay, distance, distance / 8 + rng.normal(20, 9, size) + month])


@pytest.mark.parametrize(
    "shape",
    [(0, 1, -100, 100), (3, 0.5, -1, 2), (-1, 1e-8, -1, 100), (0.3, -2, -1.7, 1.7), (500, 9, -3, 1), (2, 1, 0, 1e-6)],
)
def test_areas_and_quantiles_of_a_shape_equal_quadrature(shape):
    slope, curvature, low, high = shape
    width = abs(curvature) ** -0.5
    whole = log_area(slope, curvature, width, low, high)
    for share in (1e-4, 0.3, 0.5, 0.99):
        z = shape_quantile(slope, curvature, width, low, high, share)
        area = integrate.quad(lambda t: np.exp(t * (slope - curvature * t / 2) - whole), low, z, points=[z - 1e-7])[0]
        assert area == pytest.approx(share, abs=3e-6)


def test_a_gaussian_stream_gives_the_closed_forms(gaussian):
    lower, upper = [0, -np.inf, 4], [2, -1, None]
    truth = stats.multivariate_normal(MEAN, COVARIANCE).cdf([2, -1, np.inf], lower_limit=lower, rng=0)
    assert gaussian.probability(lower, upper) == pytest.approx(truth, abs=0.003)
    assert gaussian.probability({"c": 5 + 3 * 2**0.5}) == pytest.approx(stats.norm.sf(3), rel=0.05)

    at = np.array([[5.0, 1], [3, 2.5]])
    marginal = stats.multivariate_normal(MEAN[[2, 0]], COVARIANCE[np.ix_([2, 0], [2, 0])])
    np.testing.assert_allclose(gaussian.marginal(["c", "a"]).logpdf(at), marginal.logpdf(at), atol=0.02)

    gain = COVARIANCE[[0, 2], 1] / 4
    mean, covariance = MEAN[[0, 2]] + gain * 3, COVARIANCE[np.ix_([0, 2], [0, 2])] - 4 * np.outer(gain, gain)
    conditional = gaussian.conditional({"b": 1.0})
    assert conditional.columns == ("a", "c")
    np.testing.assert_allclose(conditional.mean, mean, atol=0.02)
    np.testing.assert_allclose(conditional.covariance, covariance, atol=0.02)
    np.testing.assert_allclose(
        conditional.quantile(0.9), stats.norm.ppf(0.9, mean, np.diag(covariance) ** 0.5), atol=0.02
    )
    np.testing.assert_allclose(
        conditional.logpdf(mean), stats.multivariate_normal(mean, covariance).logpdf(mean), atol=0.01
    )

    points = gaussian.sample(50, seed=0)
    distances = ((points - MEAN) @ np.linalg.inv(COVARIANCE) * (points - MEAN)).sum(axis=1)
    np.testing.assert_allclose(gaussian.coverage_level(points), stats.chi2.cdf(distances, 3), atol=0.01)


@pytest.mark.parametrize("size", [300, 30_000])
@pytest.mark.parametrize("bounds", [None, [(0, 1), (0, None)]])
def test_marginals_conditionals_and_boxes_are_integrals_of_the_density(size, bounds):
    stream = fed(ridge(np.random.default_rng(1), size), bounds=bounds)
    rng = np.random.default_rng(2)
    edges = np.linspace(-1, 3, 1601)
    corners = np.dstack(np.meshgrid(edges[:-1], edges[:-1], indexing="ij")).reshape(-1, 2)
    joint = stream.pdf(corners + rng.random(corners.shape) / 400).reshape(1600, 1600) / 400**2
    assert stream.probability([0.2, 0.5], [0.7, 3]) == pytest.approx(joint[480:680, 600:].sum(), abs=0.002)
    grid = stream.grid(bins=50, lower=[-1, -1], upper=[3, 3])
    assert np.abs((grid.mass - joint.reshape(50, 32, 50, 32).sum(axis=(1, 3))).cumsum(0).cumsum(1)).max() < 0.002
    x = (np.arange(160_000) + 0.5) / 40_000 - 1
    for axis in (0, 1):
        masses = stream.marginal(axis).pdf(x).reshape(1600, 100).sum(axis=1) / 40_000
        assert np.abs(np.cumsum(masses - joint.sum(axis=1 - axis))).max() < 0.002
        conditional, exact = stream.conditional({axis: 0.6}), stream.pdf(np.insert(x[:, None], axis, 0.6, axis=1))
        exact /= exact.sum()
        assert np.abs(np.cumsum(conditional.pdf(x) / 40_000 - exact)).max() < 0.002
        assert conditional.probability(None, 0.65) == pytest.approx(exact[x < 0.65].sum(), abs=0.002)
        assert conditional.mean[0] == pytest.approx(exact @ x, abs=0.002)


@pytest.mark.parametrize("size", [20_000, 300_000])
def test_boxes_on_lumpy_columns_hold_the_share_of_the_points(size):
    rng = np.random.default_rng(2)
    points = lumpy(rng, size)
    stream = fed(points)
    for _ in range(20):
        lower, upper = np.sort(points[rng.integers(size, size=2)], axis=0)
        free = rng.random(5) < 0.5
        lower[free], upper[free] = -np.inf, np.inf
        share = ((points >= lower) & (points <= upper)).all(axis=1).mean()
        assert stream.count_in(lower, upper) / size == pytest.approx(share, abs=0.003 if size > 65_536 else 1e-12)
        assert stream.probability(lower, upper) == pytest.approx(share, abs=0.01)
    assert stream.probability({2: 0}, {2: 0}) == pytest.approx(0.3, abs=0.01)
    draws = stream.sample(20_000, seed=0)
    assert (draws[:, :2] % 1 == 0).all()
    assert (draws[:, 2] == 0).mean() == pytest.approx(0.3, abs=0.02)
    months = stream.grid(0, 12, 0.5, 12.5)
    np.testing.assert_allclose(months.mass, 1 / 12, atol=0.01)


def test_a_density_of_normal_scores_integrates_to_one():
    rng = np.random.default_rng(3)
    stream = fed(lumpy(rng, 20_000)[:, [1, 2, 3, 4]], bounds=[None, (0, 60), None, None])
    assert stream.estimate()._model.warp is not None
    edges = np.linspace(0, 500, 50_001)
    masses = stream.conditional({0: 1230, 1: 5.0, 2: 760}).pdf(edges[1:] - 0.005) * 0.01
    assert masses.sum() == pytest.approx(1, abs=0.005)
    assert stream.marginal(3).pdf(edges[1:] - 0.005).sum() * 0.01 == pytest.approx(1, abs=0.003)
    assert stream.logpdf([1230, -0.01, 760, 120])[0] == -np.inf
    assert np.isfinite(stream.logpdf([[1e300, 5, -1e300, 0], [0, 0, 0, 0], [0, 60, 0, 0]])).all()


def test_cells_add_up_to_the_stream():
    points = ridge(np.random.default_rng(4), 5000) * [1, 1e3] + [1e6, 0]
    cells = fed(points).cells()
    assert cells.volume.sum() == pytest.approx(np.ptp(points, axis=0).prod())
    assert cells.weight.sum() == 5000
    for k in (0, len(cells) // 2):
        own = points[((points >= cells.lower[k]) & (points <= cells.upper[k])).all(axis=1)]
        assert cells.weight[k] == len(own)
        np.testing.assert_allclose(cells.mean[k], own.mean(axis=0))
        np.testing.assert_allclose(cells.covariance[k], np.cov(own.T, bias=True), rtol=1e-5)


def test_a_seed_repeats_the_draws(gaussian):
    np.testing.assert_array_equal(gaussian.sample(5, seed=7), gaussian.sample(5, seed=7))
    assert not np.array_equal(gaussian.sample(5), gaussian.sample(5))
    assert gaussian.sample(0).shape == (0, 3)


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        (lambda s: s.probability([0, 0], [1, 1]), "each of 3 columns"),
        (lambda s: s.probability({"a": 2}, {"a": 1}), "'a' has lower 2.0"),
        (lambda s: s.count_in([0, np.nan, 0]), "NaN for column 'b'"),
        (lambda s: s.marginal(["a", 0]), "'a' is given twice"),
        (lambda s: s.marginal([]), "at least one"),
        (lambda s: s.marginal("z"), "'z' is missing"),
        (lambda s: s.marginal(3), "from 0 to 2"),
        (lambda s: s.conditional({"a": 0, "b": 0, "c": 0}), "at least one column free"),
        (lambda s: s.conditional({"a": np.inf}), "cannot be inf"),
        (lambda s: s.conditional([1, 2]), "mapping"),
        (lambda s: s.sample(-1), "whole number"),
        (lambda s: s.sample(1, seed="x"), "seed"),
        (lambda s: s.coverage(95), "between 0 and 1"),
        (lambda s: s.grid(), "one or two columns"),
        (lambda s: s.grid("a", bins=10**6), "bins"),
        (lambda s: s.grid("a", lower=1, upper=1), "no width"),
    ],
)
def test_bad_arguments_name_their_cause(gaussian, query, reason):
    with pytest.raises(InputError, match=reason):
        query(gaussian)


def test_an_empty_stream_says_so():
    with pytest.raises(NoDataError):
        DensityStream().count_in([0], [1])


def test_a_cap_off_the_grid_of_a_rounded_column_keeps_its_value():
    points = np.random.default_rng(0).normal(size=(20_000, 2))
    points[:, 1] = np.minimum(100 * np.rint(30 + 10 * points.sum(axis=1)), 5001)
    stream, capped = DensityStream(), (points[:, 1] == 5001).mean()
    stream.update(points)
    assert stream.probability({1: 5001}) == pytest.approx(capped, abs=0.01)
    assert stream.probability(upper={1: 5000}) == pytest.approx(1 - capped, abs=0.01)
    assert (stream.sample(20_000, seed=0)[:, 1] == 5001).mean() == pytest.approx(capped, abs=0.01)
    assert stream.quantile(0.97)[1] == 5001


def test_boxes_on_the_last_of_many_dependent_columns_agree_with_draws():
    stream = DensityStream(memory=2**24)
    stream.update(np.random.default_rng(0).normal(size=(3000, 60)).cumsum(axis=1))
    draws = stream.marginal([58, 59]).sample(200_000, seed=0)
    for reach in (2, 5, 8, 12):
        share = (np.abs(draws) <= reach).all(axis=1).mean()
        assert stream.probability({58: -reach, 59: -reach}, {58: reach, 59: reach}) == pytest.approx(share, abs=0.004)


@pytest.mark.parametrize("skew", [0, 1])
def test_boxes_and_grids_on_a_few_of_many_columns_agree_with_draws(skew):
    """Without skew, the terms are so nearly Gaussian that the other columns are left out."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(450, 80)).cumsum(axis=1) / np.sqrt(np.arange(1, 81))
    stream = DensityStream(bounds=[(-2, None)] + [None] * 79)
    stream.update(np.expm1(points) if skew else points)
    draws = stream.sample(150_000, seed=0)[:, [40, 79]]
    for share in (0.2, 0.5, 0.9):
        upper = np.quantile(draws, share, axis=0)
        found = stream.probability(upper={40: upper[0], 79: upper[1]})
        assert found == pytest.approx((draws <= upper).all(axis=1).mean(), abs=0.006)
    grid = stream.grid([40, 79], 32)
    counted = np.histogram2d(*draws.T, grid.edges)[0] / len(draws)
    assert np.abs((grid.mass - counted).cumsum(0).cumsum(1)).max() < 0.006


def test_a_count_follows_updates_and_merges():
    rng = np.random.default_rng(0)
    stream, other = (fed(ridge(rng, 20_000), memory=2**20) for _ in range(2))
    for change in (lambda: None, lambda: stream.update(ridge(rng, 500)), lambda: stream.merge(other)):
        change()
        assert stream.count_in([0.3, 0.5]) == DensityStream.from_bytes(stream.to_bytes()).count_in([0.3, 0.5])


def test_few_rows_of_many_skewed_columns_keep_their_margins():
    points = np.exp(np.random.default_rng(0).normal(size=(700, 200)).cumsum(axis=1) / np.sqrt(np.arange(1, 201)))
    assert (points < fed(points).quantile(0.9)).mean() == pytest.approx(0.9, abs=0.01)
