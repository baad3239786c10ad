"""Growing a regular paving over points and older cells.

A priority queue splits the fullest leaf first, until the budget of leaves is spent. Points are divided
exactly, and a cell that straddles a split is cut. Cells that end up in one leaf are pooled, which is exact.
So this one operation splits, folds, follows a change of units, and merges streams.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Floats, Ints, frozen
from pavestream.numerics.jit import inline, kernel
from pavestream.summary.cells import WEIGHT, add_cell, add_position, cell_size, hull, place
from pavestream.summary.cut import BOTH, LEFT, RIGHT, cut
from pavestream.summary.lattice import next_split
from pavestream.summary.tree import Tree

_FEWEST_TO_SPLIT = 12  # points
_PIECES_PER_LEAF = 3  # bounds the memory that cuts take
_LIGHTEST_PIECE = 1 / 64  # of a mean leaf


class Leaves(NamedTuple):
    tree: Tree
    cells: Floats  # (leaves, cell size)
    ranks: Floats  # (leaves,) of the split that made each leaf: only planes of lower rank pass through it
    fullest: float  # no leaf that could be split weighs more


class _Items(NamedTuple):
    """What is being paved. A node owns a run of `order` and a chain of cells."""

    points: Floats
    weights: Floats
    order: Ints
    cells: Floats
    following: Ints  # the next cell in a chain, or -1


class _Nodes(NamedTuple):
    """In order of creation."""

    owned: Ints  # (nodes, 3): start and stop of the run of points, and the first cell
    low: Floats
    high: Floats
    weight: Floats
    rank: Floats


def grow(points: Floats, weights: Floats, cells: Floats, frame: Floats, most: int, count: int) -> Leaves:
    """Pave `points` (n, d) and `cells`, which stand for `count` points in all, with at most `most` leaves."""
    dim = len(frame)
    most = min(most, count // 2 + 1)
    pool = np.empty((len(cells) + (_PIECES_PER_LEAF * most if len(cells) else 0) + 1, cell_size(dim)))
    pool[: len(cells)] = cells
    following = np.arange(-1, len(pool) - 1)
    items = _Items(frozen(points), frozen(weights), np.arange(len(points)), pool, following)
    size = 2 * most - 1
    nodes = _Nodes(
        np.empty((size, 3), np.int64), np.empty((size, dim)), np.empty((size, dim)), *np.empty((2, size))
    )
    nodes.owned[0], nodes.rank[0] = (0, len(points), len(cells) - 1), np.inf
    tree = Tree(np.empty(most - 1, np.uint32), np.empty(most - 1), np.empty((most - 1, 2), np.uint32))
    parents = np.empty(most - 1, np.int64)
    splits, fullest = _split(items, nodes, frame, tree, parents, len(cells), count)

    is_leaf = np.ones(2 * splits + 1, bool)
    is_leaf[parents[:splits]] = False
    leaves = np.flatnonzero(is_leaf)
    numbers = np.empty(len(is_leaf), np.uint32)
    numbers[np.concatenate([parents[:splits], leaves])] = np.arange(len(numbers))
    pooled = np.zeros((len(leaves), cell_size(dim)))
    _pool(items, nodes, leaves, pooled)
    tree = Tree(tree.axis[:splits].copy(), tree.plane[:splits].copy(), numbers[1:].reshape(-1, 2))
    return Leaves(tree, pooled, nodes.rank[leaves], fullest)


@kernel
def _split(
    items: _Items, nodes: _Nodes, frame: Floats, tree: Tree, parents: Ints, cells: int, count: int
) -> tuple[int, float]:
    """Split s makes nodes 2 s + 1 and 2 s + 2 of parents[s]. Returns the number of splits and `fullest`."""
    work = np.empty((3, len(frame)))
    _measure(items, nodes, 0)
    floor = nodes.weight[0] / count * (_FEWEST_TO_SPLIT - 0.5)
    least = _LIGHTEST_PIECE * max(nodes.weight[0] / (len(parents) + 1), floor)
    queue = [(-nodes.weight[0], 0)]
    splits = 0
    while queue and -queue[0][0] > floor:
        _, node = heapq.heappop(queue)
        axis, plane, rank = next_split(frame, nodes.low[node], nodes.high[node])
        if rank == -math.inf:
            continue
        if splits == len(parents):
            return splits, nodes.weight[node]
        start, stop, cell = nodes.owned[node]
        middle = _partition(items, start, stop, axis, plane)
        left = right = -1
        while cell >= 0:
            this, cell = cell, items.following[cell]
            low, high = hull(items.cells[this], len(frame))
            side = LEFT if high[axis] < plane else RIGHT
            if low[axis] < plane <= high[axis]:
                lightest = least if cells + 1 < len(items.cells) else math.inf
                side = cut(items.cells[this], items.cells[cells], frame, axis, plane, lightest, work)
            if side == BOTH:
                items.following[cells], right, cells = right, cells, cells + 1
            if side == RIGHT:
                items.following[this], right = right, this
            else:
                items.following[this], left = left, this
        if (middle == start and left < 0) or (middle == stop and right < 0):
            # Only slivers of cells lay beyond the plane, and they were trimmed. The hull is smaller now.
            nodes.owned[node, 2] = max(left, right)
            _measure(items, nodes, node)
            heapq.heappush(queue, (-nodes.weight[node], node))
            continue
        tree.axis[splits], tree.plane[splits], parents[splits] = axis, plane, node
        for side, owned in enumerate(((start, middle, left), (middle, stop, right))):
            child = 2 * splits + 1 + side
            nodes.owned[child, 0], nodes.owned[child, 1], nodes.owned[child, 2] = owned
            nodes.rank[child] = rank
            _measure(items, nodes, child)
            heapq.heappush(queue, (-nodes.weight[child], child))
        splits += 1
    return splits, floor


@inline
def _partition(items: _Items, start: int, stop: int, axis: int, plane: float) -> int:
    """Put the points below the plane first, without branching on them. Returns where the others begin."""
    run, points, middle = items.order[start:stop], items.points, np.uint64(0)
    for i in range(len(run)):
        point = run[i]
        run[i], run[middle] = run[middle], point
        middle += np.uint64(points[np.uint64(point), np.uint64(axis)] < plane)
    return start + np.int64(middle)  # type: ignore[return-value]


@kernel
def _measure(items: _Items, nodes: _Nodes, node: int) -> None:
    """Find a node's hull and weight."""
    start, stop, cell = nodes.owned[node]
    low, high, points, weights = nodes.low[node], nodes.high[node], items.points, items.weights
    dim, weight = len(low), 0.0
    for j in range(dim):
        low[j], high[j] = math.inf, -math.inf
    for point in items.order[start:stop]:
        weight += weights[np.uint64(point)]
        for j in range(dim):
            value = points[np.uint64(point), j]
            low[j], high[j] = min(low[j], value), max(high[j], value)
    while cell >= 0:
        weight += items.cells[cell, WEIGHT]
        cell_low, cell_high = hull(items.cells[cell], dim)
        for j in range(dim):
            low[j], high[j] = min(low[j], cell_low[j]), max(high[j], cell_high[j])
        cell = items.following[cell]
    nodes.weight[node] = weight


@kernel
def _pool(items: _Items, nodes: _Nodes, leaves: Ints, pooled: Floats) -> None:
    dim = items.points.shape[1]
    work = np.empty((3, dim))
    position = work[0]
    for i, node in enumerate(leaves):
        leaf = pooled[i]
        low, high = hull(leaf, dim)
        for j in range(dim):
            low[j], high[j] = nodes.low[node, j], nodes.high[node, j]
        start, stop, cell = nodes.owned[node]
        for point in items.order[start:stop]:
            place(leaf, items.points[point], dim, position)
            add_position(leaf, position, items.weights[point], dim)
        while cell >= 0:
            add_cell(leaf, items.cells[cell], work)
            cell = items.following[cell]
