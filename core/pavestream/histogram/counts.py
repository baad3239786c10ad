"""A regular paving over points, with the count of every node."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pavestream.histogram.points import Points
from pavestream.numerics.arrays import Floats, Ints
from pavestream.numerics.jit import kernel

# A node owns the points from `start` to `stop`. Its children are `left` and the next node; a leaf has `left` 0.
# Parents come before their children.
NODE = np.dtype(
    [("count", "f8"), ("plane", "f8"), *((name, "i4") for name in ("start", "stop", "parent", "left", "depth"))],
    align=True,
)
Nodes = NDArray[np.void]

_FINEST = 2.0**-48  # of a side's distance from 0, so that float64 can halve it


class Counts(NamedTuple):
    columns: Floats  # (d, n) the points
    order: NDArray[np.uint32]  # of the points. Splits change it, and no point moves
    counts: Floats  # of the points, in that order
    nodes: Nodes
    box: Floats  # (d, 2) the root
    axes: Ints  # that is split at each depth. Deeper nodes are not split
    halved: Ints  # how often that axis has been split above each depth
    repeats: bool  # see `Points`


def unsplit(points: Points, box: Floats, axes: Ints, room: int) -> Counts:
    """The root alone, with room for so many nodes. They take memory only once they are used."""
    nodes, size, turns = np.zeros(room, NODE), len(points.counts), defaultdict[int, Iterator[int]](itertools.count)
    nodes["count"][0], nodes["stop"][0] = points.counts.sum(), size
    halved = np.array([next(turns[axis]) for axis in axes.tolist()], np.int64)
    order = np.arange(size, dtype=np.uint32)
    return Counts(points.columns, order, points.counts.copy(), nodes, box, axes, halved, points.repeats)


@kernel
def splittable(tree: Counts, node: int) -> bool:
    """If so, it sets the node's plane, which any of its points leads to. That of an empty node is never used."""
    this = tree.nodes[node]
    one_heavy_point = not tree.repeats and this.stop - this.start == 1 and this.count > 1
    if this.depth >= len(tree.axes) or one_heavy_point:
        return False
    if this.start == this.stop:
        return True
    axis = tree.axes[this.depth]
    low, high, value = tree.box[axis, 0], tree.box[axis, 1], tree.columns[axis, tree.order[this.start]]
    for _ in range(tree.halved[this.depth]):
        plane = low / 2 + high / 2
        low, high = (low if value < plane else plane), (plane if value < plane else high)
    this.plane = low / 2 + high / 2
    return bool(high - low > _FINEST * abs(low))


@kernel
def split(tree: Counts, node: int, left: int) -> None:
    """Bisect a `splittable` leaf into the nodes `left` and `left + 1`. A point on the plane goes right."""
    order, counts, nodes, this = tree.order, tree.counts, tree.nodes, tree.nodes[node]
    column, this.left = tree.columns[tree.axes[this.depth]], left
    middle, stop, plane, below, above = np.int64(this.start), np.int64(this.stop), this.plane, 0.0, 0.0
    for i in range(middle, stop):  # swaps every point, which is quicker than a branch that cannot be foreseen
        at, other = np.uint64(i), np.uint64(middle)
        point, count = order[at], counts[at]
        goes_left = column[point] < plane
        below, above = below + count * goes_left, above + count * (not goes_left)
        order[at], order[other], counts[at], counts[other] = order[other], point, counts[other], count
        middle += goes_left
    for side in range(2):
        child = nodes[left + side]
        child.start, child.stop = (middle if side else np.int64(this.start)), (stop if side else middle)
        child.count, child.parent, child.left, child.depth = above if side else below, node, 0, this.depth + 1


@kernel
def sum_down(nodes: Nodes, values: Floats, factor: float) -> None:
    """From the root down, add `factor` times its parent's value to each node's."""
    for node in range(1, len(values)):
        values[node] += factor * values[nodes[node].parent]
