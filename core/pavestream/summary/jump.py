"""A grid over the bulk of a paving that tells each point where in the tree to start its walk."""

import math
from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import inline, kernel
from pavestream.summary.lattice import LOG_UNIT, lattice, plane_below
from pavestream.summary.tree import Nodes, Tree

MAX_DIM = 4  # beyond this, reading the grid costs more than the steps that it saves
ENTRIES_PER_LEAF = 8


class Jump(NamedTuple):
    grid: Floats  # (d, 3): the start, cells per unit length and number of cells of each axis
    nodes: Nodes  # the deepest node that contains each cell of the grid, in C order; then the root


def build_jump(tree: Tree, frame: Floats) -> Jump:
    dim = len(frame)
    grid = np.tile([0.0, 0.0, 1.0], (dim, 1))
    if dim <= MAX_DIM:
        _refine(grid, tree, frame)
    nodes = np.zeros(int(grid[:, 2].prod()) + 1, np.uint32)
    _fill(tree, grid, nodes)
    return Jump(grid, nodes)


def _refine(grid: Floats, tree: Tree, frame: Floats) -> None:
    """Halve the grid's cells in the order of the paving's own splits, while it has room."""
    bulk, levels = {}, {}
    for axis in range(len(frame)):
        planes = np.sort(tree.plane[tree.axis == axis]).tolist()
        margin = len(planes) // 400
        if planes and planes[-1 - margin] - planes[margin] > 1e-290:
            start, scale, _ = lattice(frame, axis)
            low, high = bulk[axis] = (planes[margin] - start) / scale, (planes[-1 - margin] - start) / scale
            levels[axis] = math.frexp(high - low)[1]
    for _ in range(24 * len(levels)):
        axis = max(levels, key=lambda j: levels[j] + math.log2(lattice(frame, j)[1]) - frame[j, LOG_UNIT])
        start, scale, shift = lattice(frame, axis)
        levels[axis] -= 1
        width = math.ldexp(1.0, levels[axis])
        first = plane_below(bulk[axis][0], levels[axis], width, shift) - width
        count = (bulk[axis][1] - first) // width + 2
        if not 0 < grid[:, 2].prod() / grid[axis, 2] * count <= ENTRIES_PER_LEAF * len(tree.axis):
            return
        grid[axis] = start + scale * first, 1 / (scale * width), count


@kernel
def _fill(tree: Tree, grid: Floats, nodes: Nodes) -> None:
    index = np.zeros(len(grid))
    for entry in range(len(nodes) - 1):
        node = np.uint32(0)
        while node < len(tree.axis):
            axis = tree.axis[node]
            at = (tree.plane[node] - grid[axis, 0]) * grid[axis, 1] - index[axis]
            if grid[axis, 1] == 0 or 1e-9 < at < 1 - 1e-9:
                break
            node = tree.children[node, np.uint32(at < 0.5)]
        nodes[entry] = node
        for j in range(len(grid) - 1, -1, -1):
            index[j] = index[j] + 1 if index[j] + 1 < grid[j, 2] else 0
            if index[j]:
                break


@inline
def start_nodes(jump: Jump, points: Floats, dim: int, nodes: Nodes) -> None:
    """Write to `nodes` where each point starts. A point within rounding of a plane may get the wrong side."""
    grid, table = jump
    for i in range(len(points)):
        entry, inside = 0, dim <= MAX_DIM
        for j in range(dim if dim <= MAX_DIM else 0):
            at = (points[i, j] - grid[j, 0]) * grid[j, 1]
            within = (at >= 0) & (at < grid[j, 2])
            inside &= within
            entry = entry * int(grid[j, 2]) + int(at if within else 0.0)
        nodes[i] = table[np.uint64(entry if inside else len(table) - 1)]
