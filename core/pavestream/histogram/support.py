"""The nodes that the posterior can reach, and a close approximation of it that can be drawn from directly.

The Catalan prior of k splits is about pi k^3 / 16^k. Without the k^3 it is a product over the splits, so the sum over
all subtrees of a node follows from those of its children.
"""

import math

import numpy as np

from pavestream.histogram.counts import Counts, Nodes, split, splittable, unsplit
from pavestream.histogram.points import Points
from pavestream.numerics.arrays import Floats, Ints, int64
from pavestream.numerics.jit import inline, kernel

_LOG_COST = math.log(16)  # of a split
_EMPTY_SUM = 8 - math.sqrt(48)  # over the subtrees of an empty node: the root of s = 1 + s^2 / 16
_FEW = 64  # points. The subtrees of smaller nodes are summed and then forgotten
_SPARSE = 2.5  # points. The sum of a smaller node is guessed, which only decides how far the support reaches
_MOST_NODES = 2**21
_MOST_WORK = 2**26  # splits, of which a pass over eight rows is one


def find_support(points: Points, box: Floats, axes: Ints) -> Counts:
    """A tree with all the splits that are not very unlikely. If ties make it too large, the depth is lowered."""
    unlikely = min(max(5e-9 * len(points.counts), 1e-7), 5e-3)
    while True:
        tree = unsplit(points, box, axes, _MOST_NODES)
        if used := _explore(tree, np.empty(_MOST_NODES), np.empty(_MOST_NODES), unlikely):
            return tree._replace(nodes=tree.nodes[:used])
        axes = axes[: min(len(axes), tree.nodes["depth"].max()) * 3 // 4]


def split_odds(nodes: Nodes) -> tuple[Floats, Floats]:
    """Of each node's split: the ratio of likelihoods, and its chance under the approximation, given the node."""
    log_sums, gains = np.zeros((2, len(nodes)))
    _sum_subtrees(nodes, log_sums, gains, 0, len(nodes))
    with np.errstate(over="ignore"):
        return np.exp(gains), -np.expm1(-log_sums)


@inline
def _gain(left: float, right: float) -> float:
    """The rise in log-likelihood when a count is parted into these."""
    half = (left + right) / 2
    return (left * math.log(left / half) if left else 0.0) + (right * math.log(right / half) if right else 0.0)


@kernel
def _sum_subtrees(nodes: Nodes, log_sums: Floats, gains: Floats, start: int, stop: int) -> None:
    """For the split nodes in a range, the log of the sum over their subtrees, relative to the node as a leaf."""
    for node in range(stop - 1, start - 1, -1):
        left = nodes[node].left
        if left:
            gains[node] = _gain(nodes[left].count, nodes[left + 1].count)
            odds = gains[node] - _LOG_COST + log_sums[left] + log_sums[left + 1]
            log_sums[node] = max(odds, 0.0) + math.log1p(math.exp(-abs(odds)))


@kernel
def _split_above(tree: Counts, log_sums: Floats, first: int, used: int, least: float) -> tuple[int, int]:
    """Split the leaf `first` and its descendants while they hold more than `least`.

    Returns the nodes in use, or 0 if they ran out, and the work done.
    """
    node, following, work = first, used, 0
    while node < used:
        this, log_sums[node] = tree.nodes[node], 0.0
        if splittable(tree, node):
            if this.count > least:
                if used + 5 > len(tree.nodes):
                    return 0, work
                split(tree, node, used)
                used, work = used + 2, work + 1 + (this.stop - this.start) // 8
            else:
                log_sums[node] = -math.log1p(-_EMPTY_SUM / 16 * 2 ** min(this.count, _SPARSE))
        node, following = following, following + 1
    return used, work


@kernel
def _weigh(tree: Counts, log_sums: Floats, scratch: Floats, node: int, used: int) -> int:
    """Find a leaf's sum from a subtree that is grown past the nodes in use, and then dropped. Returns the work done."""
    stop, work = _split_above(tree, log_sums, node, used, _SPARSE)
    _sum_subtrees(tree.nodes, log_sums, scratch, used, stop)
    _sum_subtrees(tree.nodes, log_sums, scratch, node, node + 1 if stop else node)
    tree.nodes[node].left = 0
    return work if stop else _MOST_WORK


@kernel
def _explore(tree: Counts, log_sums: Floats, reach: Floats, unlikely: float) -> int:
    """Grow the support. Returns the number of its nodes, or 0 if it is too large."""
    nodes, root = tree.nodes, int64(0)
    used, work = _split_above(tree, log_sums, root, root + 1, float(_FEW))
    for node in range(used):
        if not nodes[node].left and work < _MOST_WORK:
            work += _weigh(tree, log_sums, reach, node, used)
    _sum_subtrees(nodes, log_sums, reach, root, used)
    node = root
    while node < used and work < _MOST_WORK:
        reach[node] = -math.expm1(-log_sums[node]) * (reach[nodes[node].parent] if node else 1.0)
        if not nodes[node].left and reach[node] > unlikely:
            if used + 5 > len(nodes):
                return 0
            split(tree, node, used)
            for child in range(used, used + 2):
                work += _weigh(tree, log_sums, reach, child, used + 2)
            used += 2
        node += 1
    return used if work < _MOST_WORK else 0
