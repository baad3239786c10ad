"""The splits of a paving, and finding the leaves that points fall in."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import inline

Nodes = NDArray[np.uint32]
BLOCK = 256  # points that walk together


class Tree(NamedTuple):
    """With s splits, nodes 0 to s - 1 are the splits, parents first, and node s + i is leaf i."""

    axis: Nodes  # (s,)
    plane: Floats  # (s,) a point on the plane goes right
    children: Nodes  # (s, 2)


@inline
def descend(tree: Tree, points: Floats, nodes: Nodes, walking: Nodes) -> None:
    """Move each point from its entry in `nodes` down to its leaf. `walking` is scratch of the same length.

    All points take one step before any takes the next. No branch then depends on the data, and the loads
    of different points overlap: this is about five times quicker than walking one point at a time.
    """
    axis, plane, children = tree
    splits, left = np.uint32(len(axis)), np.uint64(0)
    for i in range(len(points)):
        walking[left] = i
        left += np.uint64(nodes[i] < splits)
    while left:
        count, left = left, np.uint64(0)
        for k in range(count):
            point = walking[k]
            node = nodes[point]
            node = children[node, np.uint32(points[point, axis[node]] >= plane[node])]
            nodes[point] = node
            walking[left] = point
            left += np.uint64(node < splits)
