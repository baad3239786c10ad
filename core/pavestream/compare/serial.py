"""Points that lie near those before them, as along a track, are worth fewer independent ones.

The evidence is the Allan variance of each column: how far the means of successive runs of rows differ, times the
length of a run. For independent rows it is the same at every length. Along a track it rises. Where several tracks
take turns it first falls, since successive runs hold the same tracks.
"""

import numpy as np

from pavestream.compare.pool import Side
from pavestream.numerics.arrays import Bools, Floats
from pavestream.numerics.jit import kernel

_FEWEST, _INSPECTED = 64, 8192  # rows
_SHORT, _MANY = 32, 128  # a rise counts only for runs this short and this many, or a drift would pass for one
_CLEAR, _NOTABLE = 5.0, 0.2  # a departure of the log variance, in its own deviations and as it is
_RUNS = 8  # the fewest whose variance can be measured
_TRAILS, _COMPARED = (1, 3, 10, 32, 128), 1 << 13  # lengths of runs, and the rows of runs that are read for each
_UNLIKE = 8  # times the other side's inflation; more is taken for a change within one side


def inflation(sides: tuple[Side, Side]) -> Floats:
    """For each column, the factor by which the order of the rows raises the variance of a change; 1 if it does not."""
    newest = [_without_copies(side.points[-_INSPECTED:]) for side in sides]
    trailing = _trail(newest)
    return _joint(sides, [_factors(side.points, each, trailing) for side, each in zip(sides, newest, strict=True)])


def known_inflation(sides: tuple[Side, Side]) -> Floats:
    """The same for columns that are known to come from tracks."""
    return _joint(sides, [_extrapolated(side.points) for side in sides])


def _joint(sides: tuple[Side, Side], factors: list[Floats]) -> Floats:
    excess = np.array(factors) - 1
    thinning = np.array([[side.weights.mean()] for side in sides])
    most = _UNLIKE * excess[::-1] * (thinning[::-1] / thinning)
    grains = np.array([1 / side.size for side in sides])
    return np.asarray(1 + grains @ np.where(most > 0, np.minimum(excess, most), excess) / grains.sum())


def _factors(points: Floats, newest: Floats, trailing: bool) -> Floats:
    """The variance of a side's mean, over that for independent rows."""
    factors = np.ones(points.shape[1])
    if len(newest) < _FEWEST:
        return factors
    rises, falls = _departures(newest)
    falls |= trailing and not rises.any()
    if (rises | falls).any() and (serial := (rises | falls) & ~_is_sorted(points)).any():
        factors[serial] = np.maximum(_extrapolated(_without_copies(points)[:, serial]), 1 + trailing)
        if (serial & falls).any():  # of tracks that take turns, a column that stays put along each shows nothing
            factors[:] = factors.max()
    return factors


def _extrapolated(points: Floats) -> Floats:
    """The Allan variance of runs as long as the whole side, going by the longest that can be measured."""
    sums = _running_sums(points)
    long, shorter = (_variance(_changes(sums, max(len(points) // runs, 1))) for runs in (_RUNS, 4 * _RUNS))
    return np.asarray((long * np.clip(long / shorter, 1, 16) ** 1.5).max(axis=0).clip(1, len(points)))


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


def _trail(samples: list[Floats]) -> bool:
    """Whether rows lie nearer to the run just before them than to the one before that.

    All columns of both sides count together, so this sees tracks of which a thin sample holds only a few points.
    """
    tallies = np.zeros((len(_TRAILS), 3))  # rows that do, rows that were asked, and those that shifts may account for
    for points in samples:
        if len(points) >= _FEWEST and (kept := ~_is_sorted(points)).any():
            values = np.ascontiguousarray(_standard(points[:, kept]).T)
            for tally, length in zip(tallies, _TRAILS, strict=True):
                if 32 * length <= len(points):
                    nearer, asked = _count_nearer(values, length, len(points) * length // _COMPARED + 1)
                    tally += nearer, asked, asked * (0.05 + 8 * length / len(points))
    leads = tallies[:, 0] - tallies[:, 1] / 2
    return bool((leads > np.maximum(2 * np.sqrt(tallies[:, 1]), tallies[:, 2])).any())


@kernel
def _count_nearer(points: Floats, length: int, stride: int) -> tuple[int, int]:
    """Of every so many rows, those that are nearer to the later run, and those that are nearer to either."""
    nearer = asked = 0
    for i in range(2 * length, len(points), stride):
        later = earlier = np.inf
        for lag in range(1, length + 1):
            to_later = to_earlier = 0.0
            for j in range(points.shape[1]):
                to_later += (points[i, j] - points[i - lag, j]) ** 2
                to_earlier += (points[i, j] - points[i - length - lag, j]) ** 2
            later, earlier = min(later, to_later), min(earlier, to_earlier)
        nearer, asked = nearer + (later < earlier), asked + (later != earlier)
    return nearer, asked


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


def _standard(points: Floats) -> Floats:
    """The columns (d, n), cut to their bulk, which then has a width of one."""
    columns = np.ascontiguousarray(points.T) / 2
    marks = np.sort(columns[:, :: len(points) // 512 | 1])
    low, middle, high = (marks[:, [int(share * marks.shape[1])]] for share in (0.05, 0.5, 0.95))
    return np.asarray((columns.clip(low, high) - middle) / np.where(high > low, high - low, 1))


def _running_sums(points: Floats) -> Floats:
    """Of each column and of its distance from the middle, both standardised; shape (2, d, n)."""
    values = _standard(points)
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
