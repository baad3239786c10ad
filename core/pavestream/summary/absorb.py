"""The hot path of ingest: adding points to the leaves that they fall in."""

import math

import numpy as np

from pavestream.numerics.arrays import Floats, Ints, int64
from pavestream.numerics.jit import allocating_kernel, kernel
from pavestream.numerics.prefetch import prefetch_row
from pavestream.summary.cells import WEIGHT, add_position, add_weight, grain_of, hull, move_sides, place
from pavestream.summary.jump import Jump, first_stops
from pavestream.summary.lattice import coarsest_plane, next_split
from pavestream.summary.tree import Nodes
from pavestream.summary.vector_add import add_moments_if_inside
from pavestream.summary.walk import BLOCK, Routes, walk

_AHEAD = 6  # points by which loading a cell leads its use


@allocating_kernel
def absorb(
    finder: tuple[Routes, Jump],
    leaves: tuple[Floats, Floats, Floats, float],
    points: Floats,
    weights: Floats,
    refused: Ints,
) -> tuple[int, int]:
    """Add points to their leaves, and list in `refused` those that call for new leaves.

    `leaves` holds the cells, their ranks, the frame, and the weight at which a leaf is full. Stops when
    `refused` is full. Returns the number of points handled and the number refused.
    """
    (routes, jump), (cells, ranks, frame, full) = finder, leaves
    scratch, entries = np.empty((3, BLOCK + 1), np.uint32), np.empty((2, BLOCK))
    position, missed = np.empty(len(frame)), np.empty(BLOCK, np.int64)
    count = start = 0
    while start < len(points) and count < len(refused):
        stop = start + min(BLOCK, len(refused) - count)
        block, block_weights = points[start:stop], weights[start:stop]
        first_stops(jump, block, entries, scratch[0])
        walk(routes, block, scratch)
        for i in missed[: _add_block(cells, full, scratch[2], block, block_weights, missed)]:
            leaf = scratch[2, i]
            if not _add_slowly(cells[leaf], ranks[leaf], frame, full, block[i], block_weights[i], position):
                refused[count], count = start + i, count + 1
        start += len(block)
    return start, count


@kernel
def _add_block(cells: Floats, full: float, leaves: Nodes, points: Floats, weights: Floats, missed: Ints) -> int:
    """Add short rows that lie in the hull of a leaf with room, and list the others. Returns how many those are."""
    count = 0
    for i in range(len(points)):
        prefetch_row(cells, int64(leaves[np.uint64(min(i + _AHEAD, len(points) - 1))]))
        prefetch_row(points, i + BLOCK)
        cell, weight = cells[leaves[i]], weights[i]
        if cell[WEIGHT] + weight <= full and add_moments_if_inside(cell, points[i], weight):
            add_weight(cell, weight, grain_of(weight))
        else:
            missed[count], count = i, count + 1
    return count


@kernel
def _add_slowly(
    cell: Floats, rank: float, frame: Floats, full: float, point: Floats, weight: float, position: Floats
) -> bool:
    """Add a point, stretching the leaf's hull if need be, unless the leaf is full or the point lies outside its box."""
    dim = len(frame)
    low, high = hull(cell, dim)
    if cell[WEIGHT] + weight > full:
        # A leaf whose points are all the same can never be split, so it may take any number more of them.
        if not place(cell, point, dim, position) or next_split(frame, low, high)[2] > -math.inf:
            return False
    else:
        for j in range(dim):
            beyond = not low[j] <= point[j] <= high[j]
            if beyond and coarsest_plane(frame, j, min(low[j], point[j]), max(high[j], point[j]))[1] >= rank:
                return False
        for j in range(dim):
            if not low[j] <= point[j] <= high[j]:
                move_sides(cell, dim, j, min(low[j], point[j]), max(high[j], point[j]))
        place(cell, point, dim, position)
    add_position(cell, position, weight, dim)
    return True
