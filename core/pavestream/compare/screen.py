"""Tests that need no training: has the mean of some function of one column, or of two, changed?

Each function is bounded, and a function of ranks. Its change is divided by the larger of two deviations: the one
that it has if the sides are alike, and the one that its packets show. The first guards against a small side
that misses rare values, and the second against one that holds too many, and against uneven weights.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from pavestream.compare.table import BINS, Bins, Table
from pavestream.numerics.arrays import Floats, Ints, Singles, sum_by

_BLOCK = 4096


class Verdict(NamedTuple):
    """Of families of tests. Each has a p-value that allows for the tests within it, as its logarithm."""

    log_p: Floats
    shown: Floats  # the total variation that its most significant test shows


class Screen(NamedTuple):
    columns: Verdict  # (d,)
    pairs: Verdict  # (d, d)

    @property
    def log_p(self) -> Floats:
        """For each column, over all the tests that it is in. It allows for all the tests of all columns."""
        dim = len(self.columns.log_p)
        if dim == 1:
            return self.columns.log_p
        alone, paired = self.columns.log_p + np.log(2 * dim), self.pairs.log_p.min(axis=1) + np.log(dim * (dim - 1))
        return np.asarray(np.minimum(alone, paired))

    @property
    def shown(self) -> float:
        return max(float(each.shown.flat[each.log_p.argmin()]) for each in self)


def screen(table: Table, inflation: Floats | None = None) -> Screen:
    """`inflation` multiplies the variance of each column's change."""
    axes = np.arange(len(table.bins))
    inflation = np.ones(len(axes)) if inflation is None else inflation
    verdicts = [binned_test(table, *each) for each in zip(table.bins, inflation, strict=True)]
    return Screen(Verdict(*np.array(verdicts).T), pair_tests(table, axes, _pooled_ranks(table), inflation))


def binned_test(table: Table, bins: Bins, inflation: float = 1) -> tuple[float, float]:
    """A verdict on one binned quantity. Half of the chance goes to its location and spread, and half to intervals."""
    totals = np.array([sum_by(bins, each, BINS) for each in (table.change, table.common, table.noise)])
    scores = special.ndtri(_middles(totals[1]).clip(0.005, 0.995))
    functions = np.vstack([scores, scores**2, _intervals()])
    z = _z(table, totals @ functions.T, totals[1:] @ functions.T**2)
    log_p = _log_tail(z / np.sqrt(inflation)) + np.log(2 * np.where(np.arange(len(z)) < 2, 2, len(z) - 2))
    best = functions[log_p.argmin()]
    return log_p.min(), abs(totals[0] @ best) / max(np.ptp(best), 1e-300)


def dependence_tests(table: Table, axes: Ints, inflation: Floats) -> Floats:
    """Log p-values for pairs of these columns, on each side's own ranks, which a change in one column leaves alone."""
    ranks = np.array([[_middles(sum_by(table.bins[j], mass, BINS)) for j in axes] for mass in table.mass])
    rows = [np.flatnonzero(mass) for mass in table.mass]
    both = np.concatenate(rows)
    sides = np.repeat([0, 1], [len(each) for each in rows])
    own = sides == [[0], [1]]
    bins = table.bins[axes][:, both]
    apart = Table(table.edges, bins, table.standard, table.mass[:, both] * own, table.packets[:, both] * own)
    return pair_tests(apart, np.arange(len(axes)), np.hstack(list(ranks)), inflation[axes], sides * BINS).log_p


def pair_tests(table: Table, axes: Ints, ranks: Floats, inflation: Floats, offsets: Ints | None = None) -> Verdict:
    """Products of two columns' ranks, and of their distances from the middle. `ranks` has those of each bin."""
    dim, centred = len(axes), (2 * ranks - 1).astype(np.float32)
    first, second = np.zeros((3, 2 * dim, 2 * dim)), np.zeros((2, 2 * dim, 2 * dim))
    weights = np.array([table.change, table.common, table.noise], np.float32)
    for start in range(0, len(table) if dim > 1 else 0, _BLOCK):
        block = slice(start, start + _BLOCK)
        bins = table.bins[axes, block] + (0 if offsets is None else offsets[block])
        values: Singles = np.array([own.take(each) for own, each in zip(centred, bins, strict=True)])
        values = np.vstack([values, 2 * np.abs(values) - 1])
        first += values * weights[:, None, block] @ values.T
        second += values**2 * weights[1:, None, block] @ (values**2).T
    z = _z(table, first, second).reshape(2, dim, 2, dim).max(axis=(0, 2))
    z /= np.sqrt(np.maximum.outer(inflation, inflation))
    np.fill_diagonal(z, 0)
    shown = np.abs(first[0]).reshape(2, dim, 2, dim).max(axis=(0, 2)) / 2
    return Verdict(_log_tail(z) + np.log(4), shown * (z > 0))


def _pooled_ranks(table: Table) -> Floats:
    return np.array([_middles(sum_by(bins, table.common, BINS)) for bins in table.bins])


def _middles(masses: Floats) -> Floats:
    return np.cumsum(masses) - masses / 2


def _z(table: Table, first: Floats, second: Floats) -> Floats:
    """From the sums of functions weighted by change, common mass and noise, and of their squares by the last two."""
    change, mean, noisy = first
    alike = (second[0] - mean**2) * table.grain
    shown = second[1] - 2 * mean * noisy + mean**2 * table.noise.sum()
    return np.asarray(np.abs(change) / np.sqrt(np.maximum(np.maximum(alike, shown), 1e-5 * table.grain)))


def _log_tail(z: Floats) -> Floats:
    return np.asarray(special.log_ndtr(-z) + np.log(2))


@cache
def _intervals() -> Floats:
    """Indicators of runs of bins: of every power of two in length, each half a length after the last."""
    at = np.arange(BINS)
    runs = [(start, 1 << k) for k in range(7) for start in range(0, BINS - (1 << k) + 1, max((1 << k) // 2, 1))]
    return np.array([(at >= start) & (at < start + length) for start, length in runs], float)
