"""Growing a regular paving over points and older cells.

A priority queue splits the fullest leaf first, until the budget of leaves is spent. Points are divided
exactly, and a cell that straddles a split is cut. Cells that end up in one leaf are pooled, which is exact.
So this one operation splits, folds, follows a change of units, and merges streams.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Bools, Floats, Ints, frozen, int64
from pavestream.numerics.jit import allocating_kernel, kernel
from pavestream.numerics.prefetch import prefetch, prefetch_row
from pavestream.summary.cells import LOW, WEIGHT, add_cell, add_position, cell_size, hull, place
from pavestream.summary.cut import BOTH, RIGHT, cut
from pavestream.summary.insert import insert
from pavestream.summary.lattice import next_split
from pavestream.summary.tree import Tree

_FEWEST_TO_SPLIT = 12  # points
_PIECES_PER_LEAF = 3  # bounds the memory that cuts take
_GHOST = 1e-9
_PREFETCHED = 24  # points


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
    work: Floats  # scratch of shape (3, d)
    below: Bools  # scratch, one for each point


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
    items = _Items(
        frozen(points),
        frozen(weights),
        np.arange(len(points)),
        pool,
        following,
        np.empty((3, dim)),
        np.empty(len(points), bool),
    )
    size = 2 * most - 1
    nodes = _Nodes(np.empty((size, 3), np.int64), np.empty((size, dim)), np.empty((size, dim)), *np.empty((2, size)))
    nodes.owned[0], nodes.rank[0] = (0, len(points), len(cells) - 1), np.inf
    tree = Tree(np.empty(most - 1, np.uint32), np.empty(most - 1), np.empty((most - 1, 2), np.uint32))
    parents = np.empty(most - 1, np.int64)
    splits, fullest, used = _split(items, nodes, frame, tree, parents, len(cells), count)

    is_leaf = np.ones(2 * splits + 1, bool)
    is_leaf[parents[:splits]] = False
    leaves = np.flatnonzero(is_leaf)
    numbers = np.empty(len(is_leaf), np.uint32)
    numbers[np.concatenate([parents[:splits], leaves])] = np.arange(len(numbers))
    tree = Tree(tree.axis[:splits].copy(), tree.plane[:splits].copy(), numbers[1:].reshape(-1, 2))
    crowded = used - len(cells) > most
    if crowded:
        # Room for pieces ran short, so they were cut coarsely. That is good enough to choose the splits, but not
        # for the moments. They now only keep the leaves from being empty, and the cells are cut afresh.
        pool[:used, WEIGHT] *= _GHOST
        pool[:used, LOW + 2 * dim :] *= _GHOST
    pooled = np.zeros((len(leaves), cell_size(dim)))
    _pool(items, nodes, leaves, pooled)
    if crowded:
        insert(cells, tree, frame, nodes.weight[0] / count, pooled)
    return Leaves(tree, pooled, nodes.rank[leaves], fullest)


@allocating_kernel
def _split(
    items: _Items, nodes: _Nodes, frame: Floats, tree: Tree, parents: Ints, cells: int, count: int
) -> tuple[int, float, int]:
    """Split s makes nodes 2 s + 1 and 2 s + 2 of parents[s].

    Returns the number of splits, `fullest`, and the number of cells in use.
    """
    _measure(items, nodes, int64(0))
    mean_point, mean_leaf, given = nodes.weight[0] / count, nodes.weight[0] / (len(parents) + 1), cells
    floor = mean_point * (min(3 + count // 8, _FEWEST_TO_SPLIT) - 0.5)
    queue = [(-nodes.weight[0], 0)]
    splits = 0
    while queue and -queue[0][0] > floor:
        _, node = heapq.heappop(queue)
        axis, plane, rank = next_split(frame, nodes.low[node], nodes.high[node])
        if rank == -math.inf:
            continue
        if splits == len(parents):
            return splits, nodes.weight[node], cells
        start, stop = nodes.owned[node, 0], nodes.owned[node, 1]
        middle = _divide_points(items, start, stop, axis, plane)
        # No piece is lighter than a part of a point, and the limit rises as the room for pieces runs out.
        least = mean_point / 4 + mean_leaf / 2 * ((cells - given) / (len(items.cells) - given)) ** 4
        left, right, cells = _divide_cells(items, frame, nodes.owned[node, 2], axis, plane, least, cells)
        halves = (start, middle, left), (middle, stop, right)
        if (middle == start and left < 0) or (middle == stop and right < 0):
            # Only slivers of cells lay beyond the plane, and they were trimmed. The hull is smaller now.
            nodes.owned[node, 2] = max(left, right)
            first, last = node, node
        else:
            tree.axis[splits], tree.plane[splits], parents[splits] = axis, plane, node
            first, last, splits = 2 * splits + 1, 2 * splits + 2, splits + 1
            for child in (first, last):
                nodes.owned[child, 0], nodes.owned[child, 1], nodes.owned[child, 2] = halves[child - first]
                nodes.rank[child] = rank
        for child in range(first, last + 1):
            _measure(items, nodes, child)
            heapq.heappush(queue, (-nodes.weight[child], child))
    return splits, floor, cells


@kernel
def _prefetch(items: _Items, nodes: _Nodes, node: int) -> None:
    """Start loading the first of a node's items. Most nodes have few, which lie far apart in a large paving."""
    start, stop, cell = nodes.owned[node]
    prefetch_row(nodes.low, node)
    prefetch_row(nodes.high, node)
    for point in items.order[start : min(stop, start + _PREFETCHED)]:
        prefetch_row(items.points, point)
        prefetch(items.weights, point)
    for _ in range(_PREFETCHED // 4):
        if cell >= 0:
            prefetch_row(items.cells, cell)
            cell = items.following[cell]


@kernel
def _divide_cells(
    items: _Items, frame: Floats, cell: int, axis: int, plane: float, least: float, used: int
) -> tuple[int, int, int]:
    """Part a chain of cells into a left and a right one. Returns both, and how many cells are now in use."""
    left = right = -1
    while cell >= 0:
        this, cell = cell, items.following[cell]
        lightest = least if used + 1 < len(items.cells) else math.inf
        side = cut(items.cells[this], items.cells[used], frame, axis, plane, lightest, items.work)
        if side == BOTH:
            items.following[used], right, used = right, used, used + 1
        if side == RIGHT:
            items.following[this], right = right, this
        else:
            items.following[this], left = left, this
    return left, right, used


@kernel
def _divide_points(items: _Items, start: int, stop: int, axis: int, plane: float) -> int:
    """Put the points below the plane first, without branching on them. Returns where the others begin."""
    run, points, middle = items.order[start:stop], items.points, np.uint64(0)
    for i in range(len(run)):  # a pass of its own, so that the slow loads overlap
        items.below[i] = points[np.uint64(run[i]), np.uint64(axis)] < plane
    for i in range(len(run)):
        run[i], run[middle] = run[middle], run[i]
        middle += np.uint64(items.below[i])
    return start + int64(middle)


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
    dim, work = items.points.shape[1], items.work
    position = work[0]
    for i, node in enumerate(leaves):
        _prefetch(items, nodes, leaves[min(i + 2, len(leaves) - 1)])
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
