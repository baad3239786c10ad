"""The samples of two sides as one table of distinct points, with the noise of each point's mass.

Copies of a row are no separate evidence, and neither is a row that both sides hold. So the unit of every test is the
packet: the rows that are taken to have arrived together.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Bools, Floats, Ints, sum_by
from pavestream.numerics.chance import generator
from pavestream.numerics.repeats import hash_rows
from pavestream.numerics.resolution import resolution
from pavestream.summary.cells import select_axes

FOLDS = 10
_MOST_ROWS, _MOST_NUMBERS = 1 << 16, 1 << 20  # of each side; they bound the work whatever the memory budget
_FEW_VALUES = 32
_MOST_SORTED = 4096
_POINT_MASS_COPIES = 25  # times the usual number


class Paved(NamedTuple):
    """What a range of time knows beyond its sample."""

    size: float  # how many points of equal weight it is worth
    room: int  # cells to a bucket
    cells: Callable[[], Floats]


class Side(NamedTuple):
    points: Floats  # (n, d), in order of arrival
    weights: Floats  # (n,)
    paved: Paved | None = None

    @property
    def size(self) -> float:
        """How many points of equal weight the sample is worth."""
        return float(1 / ((self.weights / self.weights.sum()) ** 2).sum())

    def on(self, axes: list[int]) -> "Side":
        dim, whole = self.points.shape[1], self.paved
        if axes == list(range(dim)):
            return self
        paved = whole._replace(cells=lambda: select_axes(whole.cells(), dim, np.array(axes))) if whole else None
        return Side(self.points.take(axes, axis=1), self.weights, paved)


class Pool(NamedTuple):
    points: Floats  # (k, d), distinct
    mass: Floats  # (2, k); each side's sums to one
    packets: Ints  # (2, k) independent arrivals that brought this mass


def pool(sides: tuple[Side, Side]) -> Pool:
    first, second = (_thinned(side, k) for k, side in enumerate(sides))
    points = np.concatenate([first.points, second.points])
    points += 0.0  # -0 is 0
    distinct, values = np.unique(hash_rows(points), return_inverse=True)  # asking for the rows takes a slower sort
    rows = np.empty(len(distinct), np.int64)
    rows[values] = np.arange(len(values))
    points = points.take(rows, axis=0)
    parts = [(values[: len(first.points)], first.weights), (values[len(first.points) :], second.weights)]
    mass = np.array([sum_by(value, weights, len(rows)) for value, weights in parts])
    if len(rows) == len(values):
        return Pool(points, mass, (mass > 0).astype(np.int64))
    squares = np.array([sum_by(value, weights**2, len(rows)) for value, weights in parts])
    copies = mass**2 / np.maximum(squares, 1e-300)
    shared = (mass[0] > 0) & (mass[1] > 0)
    coarse = len(rows) < _FEW_VALUES or shared.mean() > 0.1  # rounding explains why rows are equal
    coarse = coarse or all(_fills_its_grid(points[own > 0]) for own in mass)
    roughness = _roughness(points, mass, squares.sum(axis=1))
    sizes = np.array([[max(roughness, _run_length(value, weights))] for value, weights in parts])
    apart = shared | coarse | _point_masses(copies.sum(axis=0), shared)
    packets = np.where(apart, np.maximum(np.rint(copies / sizes), 1), 1) * (mass > 0)
    return Pool(points, mass, packets.astype(np.int64))


def variances(mass: Floats, packets: Ints) -> Floats:
    """Of each point's mass, from one run of the stream to the next."""
    return mass**2 / np.maximum(packets, 1)


def deal(pooled: Pool) -> Ints:
    """How many of each point's packets go to each fold; shape (FOLDS, 2, k). A row on both sides goes to one fold."""
    random, count = generator(7), len(pooled.points)
    order = np.argsort((pooled.mass > 0).T @ [1, 2] + random.random(count))  # so that each side is dealt evenly
    first = np.empty(count, np.int64)
    first[order] = np.arange(count) * 3 % FOLDS
    dealt = np.zeros((FOLDS, 2, count), np.int32)
    dealt[first, :, np.arange(count)] = pooled.packets.T == 1
    side, value = np.divmod(np.flatnonzero(pooled.packets > 1), count)
    dealt[:, side, value] = random.multinomial(pooled.packets[side, value], np.full(FOLDS, 1 / FOLDS)).T
    return dealt  # type: ignore[return-value]


def _thinned(side: Side, key: int) -> Side:
    """At most about so many rows, drawn by weight, with weights that sum to one."""
    points, shares = side.points, side.weights / side.weights.sum()
    if len(points) > (most := min(_MOST_ROWS, _MOST_NUMBERS // points.shape[1])):
        kept = generator(8, key).random(len(points)) < shares * most
        points, shares = points[kept], np.maximum(shares[kept], 1 / most)
    return Side(points, shares / shares.sum())


def _fills_its_grid(points: Floats) -> bool:
    """Whether some distinct points are a tenth of all that their columns' rounding allows within their hull."""
    room = 10.0 * len(points)
    for column in points.T:
        step, _, gap = resolution(np.sort(column).repeat(2))
        room /= np.ptp(column / 2) / step * 2 + 1 if step else np.inf if gap else 1
        if room < 1:
            return False
    return True


def _run_length(values: Ints, weights: Floats) -> float:
    """The rows in a packet, as shown by copies that follow one another, or by counts with a common divisor.

    Sorted rows and rows that were counted beforehand show nothing, as each value comes in a single run.
    """
    starts = np.flatnonzero(np.diff(values, prepend=-1))
    runs, own = np.add.reduceat(weights, starts), values[starts]
    counts = np.bincount(own)
    if len(starts) < 5 * np.count_nonzero(counts):
        return 1.0
    mass = sum_by(values, weights)
    by_chance = 2 * mass**3 / np.maximum(counts, 1)
    say = (1 - mass) ** 2
    length = say @ (sum_by(own, runs**2) - by_chance) / (say @ sum_by(values, weights**2) + 1e-300)
    divisor = int(np.gcd.reduce(np.bincount(values)))  # a few counts may share a large one by chance, or by design
    return max(float(length), divisor if divisor <= np.count_nonzero(counts) else 1, 1.0)


def _roughness(points: Floats, mass: Floats, grains: Floats) -> float:
    """The rows in a packet, as shown by how the sides' difference jumps between neighbouring values.

    A real change is mostly smooth. Among a few values it need not be, so they cannot show large packets.
    """
    if len(points) < 4:
        return 1.0
    if len(points) <= _MOST_SORTED:
        mass = mass[:, np.lexsort(points.T)]
    common = np.maximum(grains[::-1] @ mass / grains.sum(), 1e-300)
    jumps = np.diff((mass[0] - mass[1]) / np.sqrt(common * grains.sum())) ** 2 / 2
    say = np.minimum(common[1:] + common[:-1], 2 * np.quantile(common, 0.9))
    found = say @ np.minimum(jumps, 10 * max(np.quantile(jumps, 0.75), 1)) / say.sum()
    return float(np.clip(found * (1 + 1 / np.sqrt(len(points))), 1, len(points) / 3))


def _point_masses(copies: Floats, shared: Bools) -> Bools:
    """Rows that come far more often than the tail of the others' counts explains, such as a stuck sensor's."""
    lone = np.sort(copies[~shared])
    fifth, usual = (lone[-5], lone[len(lone) // 2]) if len(lone) >= 10 else (1.0, 1.0)
    return np.asarray(copies > _POINT_MASS_COPIES * fifth**2 / max(usual, 1.0))
