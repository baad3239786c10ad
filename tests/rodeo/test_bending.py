"""Columns that span orders of magnitude, against their known densities."""

import numpy as np
import pytest
from scipy import stats

from pavestream import DensityStream
from pavestream.numerics.bend import find_bends


def fed(values, **settings):
    stream = DensityStream(**settings)
    stream.update(np.column_stack([values, np.random.default_rng(1).random(len(values))]))
    return stream


@pytest.mark.parametrize("size", [20_000, 300_000])
@pytest.mark.parametrize("law", [stats.lognorm(4), stats.loguniform(1, 1e8), stats.lognorm(3, loc=-500)])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_density_is_right_at_every_magnitude(law, size, sign):
    stream, at = fed(sign * law.rvs(size, random_state=0)), law.ppf(np.linspace(0.03, 0.97, 30))
    found = stream.rodeo(np.column_stack([sign * at, np.full(30, 0.5)]), path=True)
    assert np.abs(found.logpdf - law.logpdf(at)).mean() < 0.08
    assert found.relevant_columns == [[0]] * 30
    assert not (found.point_mass | found.outside).any()
    assert found.bandwidths[-1, 0] > 1000 * found.bandwidths[0, 0]
    np.testing.assert_array_equal([path[-1] for path in found.paths], found.bandwidths)
    assert stream.rodeo().relevant_columns == [0]


@pytest.mark.parametrize("baseline", ["uniform", "gaussian", "none"])
def test_whole_numbers_and_bounds(baseline):
    law, at = stats.lognorm(3, scale=300), np.array([5, 50, 500, 5000, 50_000])
    stream = fed(law.rvs(20_000, random_state=0).round(), bounds=[(0, None), None])
    found = stream.rodeo([[x, 0.5] for x in [*at, -1]], baseline=baseline)
    np.testing.assert_allclose(found.logpdf, [*law.logpdf(at), -np.inf], atol=0.25)
    assert not found.point_mass.any()


def test_a_given_baseline_is_in_the_units_of_the_data():
    stream = fed(stats.lognorm(1.7).rvs(5000, random_state=0))
    assert stream.rodeo([[1, 0.5]]).relevant_columns == [[0]]
    assert stream.rodeo([[1, 0.5]], baseline=[stats.lognorm(1.7), stats.uniform()]).relevant_columns == [[]]


def test_clusters_outliers_and_mild_skew_bend_nothing():
    rng = np.random.default_rng(0)
    apart = [rng.normal(size=2048) + 1000 * (rng.random(2048) < share) for share in (0.02, 0.1, 0.3, 0.45)]
    others = [rng.exponential(size=2048), rng.standard_cauchy(2048), rng.poisson(0.7, 2048), np.zeros(2048)]
    assert find_bends(np.column_stack(apart + others)) == {}
