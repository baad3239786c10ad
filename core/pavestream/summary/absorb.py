"""The hot path of ingest: adding points to the leaves that they fall in."""

import math

import numpy as np

from pavestream.numerics.arrays import Floats, Ints
from pavestream.numerics.jit import inline, kernel
from pavestream.summary.cells import WEIGHT, add_position, hull, move_sides, place
from pavestream.summary.grow import Leaves
from pavestream.summary.jump import Jump, start_nodes
from pavestream.summary.lattice import coarsest_plane, next_split
from pavestream.summary.tree import BLOCK, descend

_OVERFULL = 3.0  # times the fullest leaf at the last growth


@kernel
def absorb(
    leaves: Leaves, jump: Jump, frame: Floats, points: Floats, weights: Floats, refused: Ints
) -> tuple[int, int]:
    """Add points to their leaves, and list in `refused` those that call for new leaves.

    Stops when `refused` is full. Returns the number of points handled and the number refused.
    """
    dim = len(frame)
    # With the dimension as a constant the loops unroll, which halves the time for short rows.
    if dim == 1:
        return _absorb(leaves, jump, frame, points, weights, refused, 1)
    if dim == 2:
        return _absorb(leaves, jump, frame, points, weights, refused, 2)
    if dim == 3:
        return _absorb(leaves, jump, frame, points, weights, refused, 3)
    return _absorb(leaves, jump, frame, points, weights, refused, dim)


@inline
def _absorb(
    leaves: Leaves, jump: Jump, frame: Floats, points: Floats, weights: Floats, refused: Ints, dim: int
) -> tuple[int, int]:
    nodes, walking = np.empty(BLOCK, np.uint32), np.empty(BLOCK + 1, np.uint32)
    position = np.empty(dim)
    cells, splits, full = leaves.cells, np.uint32(len(leaves.tree.axis)), _OVERFULL * leaves.fullest
    count = 0
    for start in range(0, len(points), BLOCK):
        block, block_weights = points[start : start + BLOCK], weights[start : start + BLOCK]
        start_nodes(jump, block, dim, nodes)
        descend(leaves.tree, block, nodes, walking)
        for i in range(len(block)):
            leaf = nodes[i] - splits
            cell, point, weight = cells[leaf], block[i], block_weights[i]
            inside, room = place(cell, point, dim, position), cell[WEIGHT] + weight <= full
            if not (inside and room):
                if (
                    _widen(cell, point, frame, leaves.ranks[leaf])
                    if room
                    else inside and _is_atom(cell, frame)
                ):
                    place(cell, point, dim, position)
                else:
                    refused[count] = start + i
                    count += 1
                    if count == len(refused):
                        return start + i + 1, count
                    continue
            add_position(cell, position, weight, dim)
    return len(points), count


@kernel
def _is_atom(cell: Floats, frame: Floats) -> bool:
    """Whether all the cell's points are the same, so that it can never be split."""
    low, high = hull(cell, len(frame))
    return next_split(frame, low, high)[2] == -math.inf


@kernel
def _widen(cell: Floats, point: Floats, frame: Floats, rank: float) -> bool:
    """Stretch the hull to a point, unless that lies outside the leaf's box, in space that was empty so far."""
    dim = len(frame)
    low, high = hull(cell, dim)
    for j in range(dim):
        beyond = not low[j] <= point[j] <= high[j]
        if beyond and coarsest_plane(frame, j, min(low[j], point[j]), max(high[j], point[j]))[1] >= rank:
            return False
    for j in range(dim):
        if not low[j] <= point[j] <= high[j]:
            move_sides(cell, dim, j, min(low[j], point[j]), max(high[j], point[j]))
    return True
