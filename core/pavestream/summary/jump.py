"""A grid over the bulk of a paving that tells each point where in the tree to start its walk."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pavestream.numerics.arrays import Floats, int64
from pavestream.numerics.jit import kernel
from pavestream.summary.lattice import BULK_HIGH, BULK_LOW, LOG_UNIT, lattice, plane_below
from pavestream.summary.tree import Nodes
from pavestream.summary.walk import NO_LEAF, Routes

MAX_DIM = 12  # beyond this, a grid that fits in the cache is too coarse to save steps
ENTRIES_PER_LEAF = 8


class Jump(NamedTuple):
    grid: Floats  # (3, d): the start, cells per unit length and number of cells of each axis
    stops: Nodes  # the deepest stop that contains each cell of the grid, in C order; then the root


def build_jump(routes: Routes, frame: Floats) -> Jump:
    dim = len(frame)
    grid = np.array([np.zeros(dim), np.zeros(dim), np.ones(dim)])
    if dim > MAX_DIM:
        return Jump(grid, np.zeros(1, np.uint32))
    _refine(grid, frame, frame[:, [BULK_LOW, BULK_HIGH]].tolist(), ENTRIES_PER_LEAF * len(routes.leaf) // 2)
    stops = np.zeros(int(grid[2].prod()) + 1, np.uint32)
    _fill(routes, grid, stops, np.empty((len(routes.leaf) // 2 + 2, 2 * dim + 1), np.int32))
    return Jump(grid, stops)


def _refine(grid: Floats, frame: Floats, bulk: list[list[float]], room: int) -> None:
    """Halve the grid's cells in the order of the paving's own splits, while it has room."""
    lattices = [lattice(frame, axis) for axis in range(len(frame))]
    levels = {
        axis: math.frexp((high - low) / lattices[axis][1])[1] + 3
        for axis, (low, high) in enumerate(bulk)
        if high - low > 1e-290 * max(lattices[axis][1], 1)
    }
    for _ in range(28 * len(levels)):
        axis = max(levels, key=lambda j: levels[j] + math.log2(lattices[j][1]) - frame[j, LOG_UNIT])
        start, scale, shift = lattices[axis]
        levels[axis] -= 1
        width, (low, high) = math.ldexp(1.0, levels[axis]), bulk[axis]
        first = start + scale * plane_below((low - start) / scale, levels[axis], width, shift)
        count = (high - first) // (scale * width) + 1
        if not 0 < grid[2].prod() / grid[2, axis] * count <= room:
            return
        grid[:, axis] = first, 1 / (scale * width), count


@kernel
def _fill(routes: Routes, grid: Floats, stops: Nodes, waiting: NDArray[np.int32]) -> None:
    """Take boxes of the grid down the tree. A row of the stack `waiting` has a box's two corners, and its stop."""
    dim, top = grid.shape[1], 0
    for j in range(dim):
        waiting[0, j], waiting[0, dim + j] = 0, grid[2, j]
    waiting[0, -1] = 0
    while top >= 0:
        box, at = waiting[top], int64(waiting[top, -1])
        stop = routes.stops[at]
        if routes.leaf[at] != NO_LEAF or grid[1, stop.axis] == 0:
            _fill_box(grid, box, at, stops)
            top -= 1
            continue
        low, high = box[stop.axis], box[dim + stop.axis]
        across = min(max((stop.plane - grid[0, stop.axis]) * grid[1, stop.axis], low), high)
        below, above = int(np.floor(across + 1e-9)), int(np.ceil(across - 1e-9))
        if below < above:  # the plane runs through these cells
            box[stop.axis], box[dim + stop.axis] = below, above
            _fill_box(grid, box, at, stops)
        top -= 1
        for child, start, end in ((stop.left + 1, above, int64(high)), (stop.left + 0, int64(low), below)):
            if start < end:
                top += 1
                for j in range(2 * dim):
                    waiting[top, j] = box[j]
                waiting[top, stop.axis], waiting[top, dim + stop.axis], waiting[top, -1] = start, end, child


@kernel
def _fill_box(grid: Floats, box: NDArray[np.int32], at: int, stops: Nodes) -> None:
    dim, lines = grid.shape[1], 1
    for j in range(dim - 1):
        lines *= box[dim + j] - box[j]
    for line in range(lines):
        entry, rest = 0, line
        for j in range(dim - 1):
            rest, step = divmod(rest, box[dim + j] - box[j])
            entry = (entry + box[j] + step) * int(grid[2, j + 1])
        stops[entry + box[dim - 1] : entry + box[2 * dim - 1]] = at


@kernel
def first_stops(jump: Jump, points: Floats, work: Floats, stops: Nodes) -> None:
    """Write where each point starts. One within rounding of a plane may get the wrong side.

    `work` is scratch of shape (2, block).
    """
    (grid, table), (entries, column), dim = jump, (work[0], work[1]), points.shape[1]
    beyond = float(len(table) - 1)
    for i in range(len(points)):
        entries[i] = 0.0 if dim <= MAX_DIM else beyond
    for j in range(dim if dim <= MAX_DIM else 0):
        start, density, count = grid[0, j], grid[1, j], grid[2, j]
        for i in range(len(points)):
            column[i] = points[i, j]
        for i in range(len(points)):
            cell = np.floor((column[i] - start) * density)
            entries[i] = entries[i] * count + (cell if (cell >= 0) & (cell < count) else beyond)
    for i in range(len(points)):
        stops[i] = np.int32(min(entries[i], beyond))
    for i in range(len(points)):
        stops[i] = table[stops[i]]
