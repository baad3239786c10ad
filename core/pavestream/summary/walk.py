"""Finding the leaves that points fall in."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pavestream.numerics.arrays import Floats, Ints, frozen
from pavestream.numerics.jit import kernel
from pavestream.summary.tree import Nodes, Tree

BLOCK = 256  # points that walk together
STOP = np.dtype([("plane", np.float64), ("axis", np.uint32), ("left", np.uint32)])
NO_LEAF = np.uint32(2**32 - 1)


class Routes(NamedTuple):
    """Trees laid out for walking. A stop's right child follows its left one, and a leaf leads to itself."""

    stops: NDArray[np.void]
    leaf: Nodes  # of each stop, or NO_LEAF; the leaves of all trees are numbered in order
    roots: Nodes


def lay_out(trees: list[Tree]) -> Routes:
    sizes = np.array([0] + [2 * len(tree.axis) + 1 for tree in trees]).cumsum()
    routes = Routes(np.zeros(sizes[-1], STOP), np.full(sizes[-1], NO_LEAF), sizes[:-1].astype(np.uint32))
    routes.stops["plane"], routes.stops["left"] = np.inf, np.arange(sizes[-1])
    for index, (tree, root) in enumerate(zip(trees, sizes, strict=False)):
        splits = len(tree.axis)
        stop_of = np.full(2 * splits + 1, root)
        stop_of[tree.children.ravel()] += np.arange(1, 2 * splits + 1)
        for name, values in zip(STOP.names or (), (tree.plane, tree.axis, stop_of[tree.children[:, 0]]), strict=True):
            routes.stops[name][stop_of[:splits]] = values
        routes.leaf[stop_of[splits:]] = (root + index) // 2 + np.arange(splits + 1)
    return routes


@kernel
def walk(routes: Routes, points: Floats, scratch: Nodes) -> None:
    """Take a block of points from the stops in scratch[0], and leave their leaves in scratch[2].

    `scratch` has shape (3, block + 1).

    All points take one step before any takes the next. No branch then depends on the data, and the loads
    of different points overlap. Those that have arrived drop out every few steps.
    """
    stops, at, who, leaves = routes.stops, scratch[0], scratch[1], scratch[2]
    walking, steps = np.uint64(len(points)), 0
    for i in range(walking):
        who[i] = i
    while walking:
        for _ in range(steps):
            for i in range(walking):
                stop = stops[at[i]]
                at[i] = stop.left + np.uint32(points[who[i], stop.axis] >= stop.plane)
        before, walking, steps = walking, np.uint64(0), min(steps + 2, 6)
        for i in range(before):
            stop, point = at[i], who[i]
            leaves[point] = leaf = routes.leaf[stop]
            at[walking], who[walking] = stop, point
            walking += np.uint64(leaf == NO_LEAF)


def find_leaves(tree: Tree, points: Floats) -> Ints:
    """The leaf of each point (n, d)."""
    leaves = np.empty(len(points), np.int64)
    _walk_all(lay_out([tree]), frozen(points), np.empty((3, BLOCK + 1), np.uint32), leaves)
    return leaves


@kernel
def _walk_all(routes: Routes, points: Floats, scratch: Nodes, leaves: Ints) -> None:
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK]
        scratch[0].fill(0)
        walk(routes, block, scratch)
        for i in range(len(block)):
            leaves[start + i] = scratch[2, i]
