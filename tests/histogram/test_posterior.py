"""The chain, against the posterior of every tree."""

import sys

import numpy as np
import pytest
from scipy import stats

from pavestream import DensityStream
from pavestream.histogram.chain import Chain, Support
from pavestream.histogram.points import Points
from pavestream.histogram.posterior import effective_samples, gelman_rubin
from pavestream.histogram.support import find_support
from tests.histogram import reference
from tests.histogram.test_blocks import fed, normal

BOX = np.array([(0.0, 4), (0, 4)])
CENTRES = np.mgrid[:4, :4].reshape(2, -1).T + 0.5


@pytest.fixture(scope="module")
def small():
    """Points that are rounded so that the tree has four levels; its 677 pavings, and their posterior."""
    points = np.floor(4 * np.random.default_rng(3).beta(1.2, 2.2, (60, 2))) + 0.5
    pavings = list(reference.trees(reference.root(BOX, points), 4))
    return points, pavings, reference.posterior(pavings)


@pytest.mark.parametrize(("jumps", "steps"), [(False, 400), (True, 0), (True, 3)])
def test_each_kind_of_move_keeps_the_exact_posterior(small, jumps, steps):
    points, pavings, chances = small
    rows = Points(points.T.copy(), np.ones(len(points)), BOX, 1.0, True, True)
    chain = Chain(Support.of(find_support(rows, BOX, np.arange(4) % 2).nodes), 0.0, np.random.default_rng(0))
    seen = np.zeros(17)
    for _ in range(20_000):
        if jumps:
            chain.jump()
        chain.step(steps)
        seen[chain.statistics[0]] += 1 / 20_000
    exact = np.bincount([len(cells) for cells in pavings], chances)
    assert exact.max() < 0.5
    np.testing.assert_allclose(seen, exact, atol=0.015)


def test_the_mean_and_its_intervals_are_the_exact_ones(small):
    points, pavings, chances = small
    histogram = fed(points, bounds=BOX, units=1).histogram("posterior", steps=1_000_000)
    densities = np.array([reference.density(cells, CENTRES) for cells in pavings])
    np.testing.assert_allclose(histogram.pdf(CENTRES), chances @ densities, rtol=0.02, atol=1e-4)
    lower, upper = histogram.cell_interval(CENTRES, 0.8)
    for at, low, high in zip(CENTRES, lower, upper, strict=True):
        cells = [next(c for c in each if ((at > c[0]) & (at < c[1])).all()) for each in pavings]
        count, volume = np.array([(len(cell[2]), reference.volume(cell)) for cell in cells]).T
        assert chances @ stats.binom.cdf(count, 60, (high * volume).clip(max=1)) == pytest.approx(0.1, abs=0.01)
        if low:
            assert chances @ stats.binom.sf(count - 1, 60, (low * volume).clip(max=1)) == pytest.approx(0.1, abs=0.01)
    assert np.array(histogram.interval([[9, 9]])).tolist() == [[0], [0]]


@pytest.mark.parametrize(("dim", "widest"), [(1, 0.4), (2, 0.9), (4, 2.5)])
def test_intervals_hold_the_density_at_the_point(dim, widest):
    at = normal(300, dim, 99)
    truth = stats.norm.pdf(at).prod(axis=1)
    ends = [fed(normal(20_000, dim, seed)).histogram("posterior").interval(at) for seed in range(8 // dim)]
    lower, upper = np.swapaxes(ends, 0, 1)  # the level is a mean over samples
    assert ((lower < truth) & (truth < upper)).mean() > 0.94
    assert np.median((upper - lower) / truth) < widest


def test_gaussian_points_hold_at_about_200_leaves():
    histogram = fed(normal(10_000, 2), bounds=[(-6, 6)] * 2, units=1).histogram("posterior")
    found = histogram.diagnostics
    assert found.converged
    assert 180 < found.mean_leaves < 210
    assert found.chains == 4
    assert found.effective_samples > 100


def test_chains_pass_splits_that_gain_nothing():
    """No split of the first eight levels changes the likelihood."""
    points = np.random.default_rng(0).normal(size=(4000, 8)) * 0.1
    histogram = fed(points, bounds=[(-1, 1)] * 8, units=1).histogram("posterior")
    assert histogram.diagnostics.converged
    assert np.median(histogram.pdf(points)) > 1000 / 2**8


def test_a_time_limit_gives_a_density_that_says_it_has_not_converged():
    histogram = fed(normal(2000, 2)).histogram("posterior", seconds=1e-6)
    assert not histogram.diagnostics.converged
    assert histogram.integral() == pytest.approx(1)


def test_ties_are_split_no_finer_than_their_step():
    points = np.column_stack([np.round(normal(5000, 1)[:, 0], 1), np.arange(5000) % 7 == 0])
    stream = DensityStream()
    stream.update(points)
    for method in ("posterior", "seb"):
        histogram = stream.histogram(method)
        assert (histogram.upper - histogram.lower).min(axis=0) == pytest.approx([0.1, 1])
        assert histogram.probability([None, 0.5]) == pytest.approx(1 / 7, abs=0.01)


def test_diagnostics_tell_stuck_and_slow_chains_from_good_ones():
    noise = np.random.default_rng(0).normal(size=(4, 2000, 1))
    assert gelman_rubin(noise) == pytest.approx(1, abs=0.01)
    assert gelman_rubin(noise + np.arange(4)[:, None, None]) > 1.4
    assert effective_samples(noise) == pytest.approx(8000, rel=0.15)
    assert effective_samples(noise[:, :200].repeat(10, axis=1)) == pytest.approx(800, rel=0.25)


@pytest.mark.parametrize("terminal", [True, False])
def test_long_fits_show_progress_only_in_a_terminal(terminal, monkeypatch, capsys):
    stream = DensityStream()
    stream.update(np.random.default_rng(0).normal(size=(500, 2)))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    stream.histogram("posterior", steps=10**12, seconds=1.5)
    assert ("steps/s" in capsys.readouterr().err) == terminal
