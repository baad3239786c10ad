"""One comparison from start to end. It is a function of the two samples and the level, and of nothing else."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pavestream.compare.pool import Pool, Side, deal, pool
from pavestream.compare.regions import find_boxes
from pavestream.compare.results import Comparison, Distance, Region
from pavestream.compare.screen import dependence_tests, screen
from pavestream.compare.serial import inflation
from pavestream.compare.table import BINS, Table
from pavestream.compare.witness import testify, testify_in_order
from pavestream.numerics.arrays import Floats, Ints, within
from pavestream.query.arguments import Axis

_FEWEST_TRACKS = 40  # independent points that a side is worth; with fewer, its two halves hold the same tracks
_MOST_PAIRED = 32  # columns among which changed pairs are named


class Analysis:
    """It may spend a `share` of the chance of a false alarm. Sides that stand in for `real` points need their word."""

    def __init__(
        self, sides: tuple[Side, Side], names: Sequence[Axis], level: float, share: float = 1, real: Pool | None = None
    ) -> None:
        self._sides, self._names, self._level = sides, names, level
        self.pool, self.inflation = pool(sides), inflation(sides)
        self._table = table = Table.of(self.pool, self.pool)
        self._screen = screen(table, self.inflation)
        beside = None if real is None else Table.of(real, self.pool)
        self._testimonies = testify(table, deal(self.pool), beside) if table.change.any() else []
        # The screen has three quarters of the chance, and the turns of the witness share the rest.
        self._screened = self._screen.log_p + math.log(4 / 3)
        turns = [each.log_p for each in self._testimonies]
        if turns and (worst := self.inflation.max()) > 1:
            turns = testify_in_order(sides, self.pool) if table.sizes.min() >= _FEWEST_TRACKS * worst else []
        witnessed = [log_p + math.log(4 * len(turns)) for log_p in turns]
        log_p, self.confirmed = min([self._screened.min(), *witnessed]), 0.0
        if real is not None:
            moved, confirming = np.array([each.confirmed for each in self._testimonies] or [(0.0, 0.0)]).T
            log_p, self.confirmed = max(log_p, confirming.min() + math.log(len(moved))), float(moved.mean())
        self._p_value = math.exp(min(log_p - math.log(share), 0.0))
        self._significant = self._p_value <= level

    def distance(self) -> Distance:
        moved, squared, grain = 0.0, 0.0, self._table.grain
        if turns := len(self._testimonies):
            moved, squared, _, grain = np.mean([each[:4] for each in self._testimonies], axis=0).tolist()
        if self._screened.min() <= math.log(0.01):  # the screen reads every point, so it sees smaller changes
            moved = max(moved, self._screen.shown)
        moved = min(max(moved, 0.0), 1.0)
        squared = min(max(squared, 1 - math.sqrt(1 - moved**2)), moved)  # as the two distances bound each other
        error = min(math.sqrt(max(grain / max(turns, 1), self._table.grain * self.inflation.max())) / 2, 0.5)
        return Distance(moved, math.sqrt(squared), error, self._p_value, self._significant, self._named(self._involved))

    def comparison(self) -> Comparison:
        marginals, pairs = self._changed
        return Comparison(
            **vars(self.distance()),
            marginals=self._named(marginals),
            pairs=tuple((self._names[j], self._names[k]) for j, k in pairs),
            gained=self._regions(self._boxes[0]),
            lost=self._regions(self._boxes[1]),
        )

    @cached_property
    def _changed(self) -> tuple[list[int], list[tuple[int, int]]]:
        """The columns whose own distribution changed, and the pairs whose dependence did."""
        if not self._significant:
            return [], []
        own, dim, bar = self._screen.columns.log_p, len(self._names), math.log(self._level)
        marginals = [j for j in np.argsort(own, kind="stable").tolist() if own[j] + math.log(dim) <= bar]
        order = np.argsort(self._screened, kind="stable")
        axes = np.sort(order[self._screened[order] < 0][:_MOST_PAIRED])
        if len(axes) < 2:
            return marginals, []
        log_p = dependence_tests(self._table, axes, self.inflation) + math.log(dim * (dim - 1) / 2)
        found = sorted(np.argwhere(np.triu(log_p <= bar, 1)).tolist(), key=lambda pair: log_p[pair[0], pair[1]])
        return marginals, [(int(axes[j]), int(axes[k])) for j, k in found]

    @cached_property
    def _suspects(self) -> list[int]:
        marginals, pairs = self._changed
        return sorted(
            {*marginals, *(j for pair in pairs for j in pair)}, key=lambda j: (round(float(self._screened[j]), 2), j)
        )

    @cached_property
    def _involved(self) -> list[int]:
        """A change that shows in no column or pair by itself involves the columns that bound its best boxes."""
        best = [box for boxes in ([] if self._suspects else self._boxes) for box in boxes[:1]]
        return self._suspects or [j for j in range(len(self._names)) if any(np.ptp(box[j]) < BINS - 1 for box in best)]

    @cached_property
    def _boxes(self) -> list[list[Ints]]:
        if not self._significant:
            return [[], []]
        axes = np.array(self._suspects) if self._suspects else np.argsort(self._screened, kind="stable")
        testimony = min(self._testimonies, key=lambda each: each.log_p, default=None)
        return [find_boxes(self._table, testimony, axes, sign) for sign in (1, -1)]

    def _regions(self, boxes: list[Ints]) -> tuple[Region, ...]:
        return tuple(sorted(map(self._region, boxes), key=lambda region: -abs(region.change)))

    def _region(self, box: Ints) -> Region:
        """Its sides are drawn in to the points that it holds, so that they are values of the data."""
        axes = np.flatnonzero(np.ptp(box, axis=1) < BINS - 1)
        bins, own = self._table.bins[axes], box[axes]
        held = self.pool.points[np.ix_(((bins >= own[:, :1]) & (bins <= own[:, 1:])).all(axis=0), axes)]
        sides: Floats = np.tile([-np.inf, np.inf], (len(box), 1))
        sides[axes] = np.where(own == [0, BINS - 1], sides[axes], np.column_stack([held.min(axis=0), held.max(axis=0)]))
        masses = [weights @ within(points[:, axes], sides[axes]) / weights.sum() for points, weights, _ in self._sides]
        named = {self._names[j]: (float(sides[j, 0]), float(sides[j, 1])) for j in axes.tolist()}
        lower, upper = sides.T.tolist()
        return Region(named, tuple(lower), tuple(upper), float(masses[0]), float(masses[1]))

    def _named(self, axes: list[int]) -> tuple[Axis, ...]:
        return tuple(self._names[j] for j in axes)
