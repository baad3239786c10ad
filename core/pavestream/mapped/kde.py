"""A Gaussian kernel estimate as a paving, and its bandwidth by cross-validation in O(n log n)."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtr

from pavestream.errors import InputError
from pavestream.mapped.approximate import Target, approximate
from pavestream.mapped.overlay import Mapped
from pavestream.mapped.points import read_points
from pavestream.mapped.regular import root_for
from pavestream.numerics.arrays import Floats, frozen
from pavestream.numerics.fastexp import fast_exp
from pavestream.numerics.jit import kernel, vector_kernel
from pavestream.numerics.resolution import resolution
from pavestream.numerics.threads import in_chunks

_REACH = 5.0  # bandwidths, beyond which a kernel may be left out
_STRIP = 2.5  # bandwidths
_NEAR = 8192  # draws that guide and check the paving
_COARSEST_BIN = 0.6  # bandwidths
_SEARCH_LEAVES = 1024, 16384
_OCTAVES = range(-8, 3)  # about Scott's rule


class _Kernels:
    """Points that share a small bin are pooled, and the variance that this takes away is added to the kernel."""

    def __init__(self, points: Floats, shares: Floats, bandwidth: Floats, bin_width: float) -> None:
        self.origin = np.median(points[:: len(points) // 1000 + 1], axis=0)
        with np.errstate(over="ignore"):
            scaled = (points - self.origin) / bandwidth
        if not np.abs(scaled).max() < 2.0**44:
            raise InputError("the points lie too many bandwidths apart for float64: drop the outliers")
        centres, pooled, variance = _pooled(scaled, shares, np.floor(scaled / bin_width))
        self.bandwidth, centres = bandwidth * np.sqrt(1 + variance), centres / np.sqrt(1 + variance)
        strips = np.floor(centres[:, 0] / _STRIP)
        order = np.lexsort([centres[:, min(1, len(bandwidth) - 1)], strips])
        self.centres, self.strips, self.shares = centres[order].T.copy(), strips[order], pooled[order]
        with np.errstate(over="ignore", under="ignore"):
            self.peak = np.exp(-np.log(self.bandwidth * math.sqrt(2 * math.pi)).sum())
        if not 0 < self.peak < np.inf:
            raise InputError("the kernel's height is beyond float64: rescale the columns")

    def __call__(self, points: Floats) -> Floats:
        scaled, out = np.ascontiguousarray((points - self.origin) / self.bandwidth), np.empty(len(points))

        def job(rows: slice) -> None:
            _sum_kernels(self.centres, self.strips, self.shares, scaled[rows], np.empty(len(self.shares)), out[rows])

        in_chunks(job, len(points), 4096)
        return np.asarray(out * self.peak)

    def draw(self, random: np.random.Generator) -> Floats:
        centres = self.centres.T[random.choice(len(self.shares), _NEAR, p=self.shares)]
        return np.asarray(self.origin + self.bandwidth * (centres + random.normal(size=centres.shape).clip(-4, 4)))


def pave_kde(points: Floats, shares: Floats, bandwidth: Floats, tolerance: float, most: int) -> tuple[Mapped, float]:
    """At tolerance 0 it takes all the leaves, and pools the points coarsely."""
    random = np.random.default_rng(0)
    kernels = _Kernels(points, shares, bandwidth, min(4 * math.sqrt(tolerance or 1), _COARSEST_BIN))
    root = root_for([points.min(axis=0) - _REACH * bandwidth, points.max(axis=0) + _REACH * bandwidth])
    return approximate(Target(kernels, root, bandwidth, lambda: kernels.draw(random), True), tolerance, most, random)


def kde_bandwidth(points: Any, weights: Any = None, *, columns: Sequence[str] | None = None) -> Floats:
    """The standard deviations (d,) of the Gaussian kernel that is best by least-squares cross-validation.

    They are one multiple of each column's robust spread. Each candidate is paved once with a bounded number of
    leaves, and each point's leave-one-out density is then a look-up less its own kernel's mean over the leaf.
    Ties would drive the bandwidth to 0, so rounded values are spread over their steps, and other copies of a point
    are left out together.
    """
    batch = read_points(points, weights, columns)
    for axis in np.flatnonzero(np.ptp(batch.points, axis=0) == 0)[:1]:
        raise InputError(f"column {axis} is constant, so no bandwidth can be chosen: give one")
    steps = np.array([resolution(np.sort(column))[0] for column in batch.points.T])
    spread = batch.points + steps * np.random.default_rng(0).uniform(-0.5, 0.5, batch.points.shape)
    distinct, shares, _ = _pooled(spread, shares_of(spread, batch.weights), spread)
    distinct, dim = frozen(distinct), distinct.shape[1]
    deviation = np.hypot.reduce(np.sqrt(shares)[:, None] * (distinct - shares @ distinct))  # squares may not fit
    quartiles = np.quantile(distinct, [0.25, 0.75], axis=0, weights=shares, method="inverted_cdf")
    robust = (quartiles[1] - quartiles[0]) / 1.349
    scott = np.where(robust > 0, np.minimum(robust, deviation), deviation) * (shares @ shares) ** (1 / (dim + 4))
    leaves = int(np.clip(len(shares) // 2, *_SEARCH_LEAVES))

    @cache
    def score(octave: float) -> float:
        bandwidth = scott * 2.0**octave
        (partition, values), _ = pave_kde(distinct, shares, bandwidth, 0.0, leaves)
        leaf, own = partition.leaves_of(distinct), shares.copy()
        for axis in range(dim):
            low, high = (partition.sides(axis)[:, leaf] - distinct[:, axis]) / bandwidth[axis]
            own *= (ndtr(high) - ndtr(low)) / (high - low) / bandwidth[axis]
        others = np.maximum(values[leaf] - own, 0) / np.maximum(1 - shares, 1e-12)
        return float(values * partition.volume @ values - 2 * shares @ others)

    best = 0.0
    for step in (-1, 1):
        while best + step in _OCTAVES and score(best + step) < score(best):
            best += step
    best = min((best - 0.5, best, best + 0.5), key=score)
    below, at, above = score(best - 0.5), score(best), score(best + 0.5)
    shift = (below - above) / (below - 2 * at + above) / 4 if at < min(below, above) else 0.0
    return np.asarray(np.maximum(scott * 2.0 ** (best + shift), steps / 2))


def shares_of(points: Floats, weights: Floats | None) -> Floats:
    return np.full(len(points), 1 / len(points)) if weights is None else weights / weights.sum()


def _pooled(points: Floats, shares: Floats, keys: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean and the share of each set of points with equal keys, and the mean variance within the sets."""
    order = np.lexsort(keys.T)
    points, shares, keys = points[order], shares[order], keys[order]
    begins = np.append(True, (keys[1:] != keys[:-1]).any(axis=1))
    starts, group = np.flatnonzero(begins), begins.cumsum() - 1
    pooled, offsets = np.add.reduceat(shares, starts), points - points[starts][group]
    means = np.add.reduceat(offsets * shares[:, None], starts) / pooled[:, None]
    return points[starts] + means, pooled, shares @ (offsets - means[group]) ** 2


@kernel
def _sum_kernels(centres: Floats, strips: Floats, shares: Floats, at: Floats, squares: Floats, out: Floats) -> None:
    """`centres` (d, m) are in order of their strip of the first axis, and within it of the second axis."""
    second = min(1, len(centres) - 1)
    for i in range(len(at)):
        out[i], stop = 0.0, np.searchsorted(strips, np.floor((at[i, 0] - _REACH) / _STRIP))
        while stop < len(strips) and strips[stop] * _STRIP <= at[i, 0] + _REACH:
            start, stop = stop, np.searchsorted(strips, strips[stop] + 0.5)
            first = start + np.searchsorted(centres[second, start:stop], at[i, second] - _REACH)
            last = start + np.searchsorted(centres[second, start:stop], at[i, second] + _REACH)
            out[i] += _sum_run(centres, shares[first:last], first, at[i], squares[: last - first])


@vector_kernel
def _sum_run(centres: Floats, shares: Floats, first: Any, at: Floats, squares: Floats) -> float:
    squares.fill(0.0)
    for j in range(len(at)):
        run, value = centres[j, first:], at[j]
        for k in range(len(squares)):
            squares[k] += (run[k] - value) * (run[k] - value)
    total = 0.0
    for k in range(len(squares)):
        total += shares[k] * fast_exp(np.float32(-0.5 * squares[k]))
    return total
