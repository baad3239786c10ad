"""Points that lie near those before them, as along a track, are worth fewer independent ones.

The evidence is the Allan variance of each column: how far the means of successive runs of rows differ, times the
length of a run. For independent rows it is the same at every length. Along a track it rises. Where several tracks
take turns it first falls, since successive runs hold the same tracks.
"""

import numpy as np

from pavestream.compare.pool import Side
from pavestream.numerics.arrays import Bools, Floats

_FEWEST, _INSPECTED = 64, 8192  # rows
_SHORT, _MANY = 32, 128  # a rise counts only for runs this short and this many, or a drift would pass for one
_CLEAR, _NOTABLE = 5.0, 0.2  # a departure of the log variance, in its own deviations and as it is
_RUNS = 8  # the fewest whose variance can be measured
_UNLIKE = 8  # times the other side's inflation; more is taken for a change within one side


def inflation(sides: tuple[Side, Side]) -> Floats:
    """For each column, the factor by which the order of the rows raises the variance of a change; 1 if it does not."""
    excess = np.array([_factors(side.points) for side in sides]) - 1
    thinning = np.array([[side.weights.mean()] for side in sides])
    most = _UNLIKE * excess[::-1] * (thinning[::-1] / thinning)
    grains = np.array([1 / side.size for side in sides])
    return np.asarray(1 + grains @ np.where(most > 0, np.minimum(excess, most), excess) / grains.sum())


def _factors(points: Floats) -> Floats:
    """The variance of a side's mean, over that for independent rows. It is extrapolated from the longest runs."""
    factors = np.ones(points.shape[1])
    newest = _without_copies(points[-_INSPECTED:])
    if len(newest) < _FEWEST:
        return factors
    rises, falls = _departures(newest)
    if (rises | falls).any() and (serial := (rises | falls) & ~_is_sorted(points)).any():
        sums = _running_sums(_without_copies(points)[:, serial])
        long, shorter = (_variance(_changes(sums, sums.shape[2] // runs)) for runs in (_RUNS, 4 * _RUNS))
        factors[serial] = (long * np.clip(long / shorter, 1, 16) ** 1.5).max(axis=0).clip(1, sums.shape[2])
        if (serial & falls).any():  # of tracks that take turns, a column that stays put along each shows nothing
            factors[:] = factors.max()
    return factors


def _departures(points: Floats) -> tuple[Bools, Bools]:
    """The columns whose Allan variance clearly rises, and those where it falls."""
    size, sums = len(points), _running_sums(points)
    first = _variance(_changes(sums, 1))
    rises, falls = np.zeros((2, *first.shape), bool)
    for length in (2**k for k in range(1, int(np.log2(size / 16)) + 1)):
        changes, bar = _changes(sums, length), np.exp(max(_CLEAR * np.sqrt(1.5 * length / size), _NOTABLE))
        falls |= _variance(changes) * bar < first
        if length <= np.clip(size / _MANY, 2, _SHORT):
            most = 2 * np.sqrt(first)[..., None]  # so that a few sudden shifts count for little
            rises |= _variance(changes.clip(-most, most)) > first * bar
    rises |= rises.any() & (first < 0.25)  # a column that only shifts from one track to the next
    marks = np.sort(points[:_FEWEST], axis=0)
    varied = (marks[1:] > marks[:-1]).sum(axis=0) >= 8  # among few values, dropping copies makes it fall
    return rises.any(axis=0), falls.any(axis=0) & varied


def _without_copies(points: Floats) -> Floats:
    """Copies that follow one another more often than by chance are allowed for by the pool."""
    copies = np.append(False, (points[1:] == points[:-1]).all(axis=1))
    if not copies.any():
        return points
    by_chance = (points == np.roll(points, len(points) // 2 + 1, axis=0)).all(axis=1).sum()
    return points[~copies] if copies.sum() > by_chance + _CLEAR * np.sqrt(by_chance) else points


def _is_sorted(points: Floats) -> Bools:
    """The columns that the rows are sorted by, whose order says nothing of how they arose."""
    up, down = points[1:] > points[:-1], points[1:] < points[:-1]
    found, tied = np.zeros(points.shape[1], bool), np.ones(len(up), bool)
    while tied.sum() >= len(tied) / 4 and (keys := ~found & ~(up[tied].any(axis=0) & down[tied].any(axis=0))).any():
        found |= keys
        tied &= ~(up | down)[:, keys].any(axis=1)
    return found


def _running_sums(points: Floats) -> Floats:
    """Of each column and of its distance from the middle, both standardised; shape (2, d, n)."""
    columns = np.ascontiguousarray(points.T) / 2
    marks = np.sort(columns[:, :: len(points) // 512 | 1])
    low, middle, high = (marks[:, [int(share * marks.shape[1])]] for share in (0.05, 0.5, 0.95))
    values = (columns.clip(low, high) - middle) / np.where(high > low, high - low, 1)
    values = np.array([values, np.abs(values)])
    values -= values.mean(axis=2, keepdims=True)
    return np.asarray(np.cumsum(values / np.maximum(values.std(axis=2, keepdims=True), 1e-9), axis=2))


def _changes(sums: Floats, length: int) -> Floats:
    """Between successive runs, which overlap by half. For independent rows they have a variance of one."""
    stride = max(length // 2, 1)
    ends, lag = sums[..., ::stride], length // stride
    changes = ends[..., 2 * lag :] - 2 * ends[..., lag:-lag] + ends[..., : -2 * lag]
    return np.asarray(changes / np.sqrt(2 * lag * stride))


def _variance(changes: Floats) -> Floats:
    """About their mean, which takes off a steady trend."""
    return np.asarray(changes.var(axis=-1) + 1e-12)
