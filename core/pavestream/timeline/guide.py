"""Sorting points into the leaves of an earlier paving, which is several times quicker than growing a new one."""

import math

import numpy as np

from pavestream.numerics.arrays import Floats, Ints, frozen, int64
from pavestream.numerics.jit import kernel
from pavestream.summary.cells import GRAIN, LOW, WEIGHT, add_cell, cell_size, grain_of
from pavestream.summary.grow import grow
from pavestream.summary.paving import Paving
from pavestream.summary.runs import Runs, Work, add_run, new_work, sorted_runs
from pavestream.summary.tree import Nodes

_OVERFULL = 2.5  # times the share of the fullest leaf when the paving was grown
_CHANCE = 16  # points by which a leaf may exceed that
_STRAYING = 0.01  # the share of the points that may be strays
_ACROSS = 1.0  # the weight of the cells that may lie across leaves, over that within them


class Guide:
    """A paving that lends its splits. The cells that it makes hold nothing of its own points, not even their hulls."""

    def __init__(self, paving: Paving, earliest: float) -> None:
        self.paving, self.earliest = paving, earliest
        cells, dim = paving.leaves.cells, len(paving.frame)
        low, high = cells[:, LOW : LOW + dim], cells[:, LOW + dim : LOW + 2 * dim]
        self._reach = np.hstack([low - (high - low), high + (high - low)])  # a point beyond is a stray
        self._fullest = _OVERFULL * paving.leaves.fullest / cells[:, WEIGHT].sum()

    @property
    def nbytes(self) -> int:
        return self.paving.nbytes + self._reach.nbytes

    def pool(self, points: Floats, weights: Floats, cells: Floats, most: int, count: int) -> Floats | None:
        """At most `most` cells that hold these points and cells, `count` points in all; None if the guide is unsuited.

        A stray point, and a cell that lies across leaves, stays a cell of its own while there is room.
        """
        dim = points.shape[1]
        hulls = np.empty((len(self._reach), 2 * dim))
        hulls[:, :dim], hulls[:, dim:] = math.inf, -math.inf
        leaves = self._find(points, hulls)
        strays = np.flatnonzero(leaves < 0)
        if len(strays) > max((most - len(hulls)) // 2, _STRAYING * len(points)):
            return None
        homes = self._homes(cells, hulls) if len(cells) else leaves[:0]
        pooled = np.zeros((len(hulls), cells.shape[1]))
        pooled[:, LOW : LOW + 2 * dim] = hulls
        runs = sorted_runs((leaves + 1).astype(np.uint32), len(hulls) + 1)
        _fill(pooled, frozen(points), frozen(weights), runs, frozen(cells), homes, (new_work(dim), np.empty((3, dim))))
        total = pooled[:, WEIGHT].sum()
        full = pooled[:, WEIGHT] > self._fullest * total + _CHANCE * pooled[:, GRAIN]
        if full.any() and (hulls[full, :dim] < hulls[full, dim:]).any():
            return None
        across = cells[homes < 0]
        cells, points, weights = (
            np.concatenate([pooled[pooled[:, WEIGHT] > 0], across]),
            points[strays],
            weights[strays],
        )
        if len(cells) + len(strays) <= most:
            return np.concatenate([cells, _point_cells(points, weights)]) if len(strays) else cells
        if across[:, WEIGHT].sum() > _ACROSS * total:
            return None
        return grow(points, weights, cells, self.paving.frame, most, count).cells

    def _homes(self, cells: Floats, hulls: Floats) -> Ints:
        """The leaf that holds each cell, or -1. The leaves' hulls are stretched over those that they hold."""
        dim = hulls.shape[1] // 2
        homes, others = self._find(cells[:, LOW : LOW + 2 * dim].reshape(-1, dim), hulls.copy()).reshape(-1, 2).T
        homes = np.where(homes == others, homes, -1)
        self._find(cells[homes >= 0, LOW : LOW + 2 * dim].reshape(-1, dim), hulls)
        return homes

    def _find(self, points: Floats, hulls: Floats) -> Ints:
        leaves = np.empty(len(points), np.int64)
        if len(points):
            points = frozen(np.ascontiguousarray(points))
            _stretch(self._reach, points, self.paving.locate(points), leaves, hulls)
        return leaves


def _point_cells(points: Floats, weights: Floats) -> Floats:
    dim = points.shape[1]
    cells = np.zeros((len(points), cell_size(dim)))
    cells[:, LOW : LOW + dim] = cells[:, LOW + dim : LOW + 2 * dim] = points
    _weigh(cells, frozen(weights))
    return cells


@kernel
def _weigh(cells: Floats, weights: Floats) -> None:
    for i in range(len(cells)):
        cells[i, WEIGHT], cells[i, GRAIN] = weights[i], grain_of(weights[i])


@kernel
def _stretch(reach: Floats, points: Floats, found: Nodes, leaves: Ints, hulls: Floats) -> None:
    """Write each point's leaf, or -1 for a stray, and stretch the leaves' hulls over the points."""
    dim = np.uint64(points.shape[1])
    for i in range(len(points)):
        box, hull, point, near = reach[found[i]], hulls[found[i]], points[i], True
        for j in range(dim):
            near &= (point[j] >= box[j]) & (point[j] <= box[dim + j])
        leaves[i] = np.int64(found[i]) if near else -1
        if near:
            for j in range(dim):
                hull[j], hull[dim + j] = min(hull[j], point[j]), max(hull[dim + j], point[j])


@kernel
def _fill(
    pooled: Floats, points: Floats, weights: Floats, runs: Runs, cells: Floats, homes: Ints, works: tuple[Work, Floats]
) -> None:
    """The first run is the strays."""
    (order, _, ends), (run_work, work) = runs, works
    for leaf in range(len(pooled)):
        add_run(pooled[leaf], points, weights, order, int64(ends[leaf + 1]), int64(ends[leaf + 2]), math.inf, run_work)
    for i in range(len(cells)):
        if homes[i] >= 0:
            add_cell(pooled[homes[i]], cells[i], work)
