"""The minimum distance estimate: the histogram on a path that best foretells held-out points."""

import numpy as np

from pavestream.histogram.counts import Nodes
from pavestream.histogram.points import Points
from pavestream.histogram.progress import progress
from pavestream.numerics.arrays import Floats, Ints
from pavestream.numerics.jit import kernel

_HELD_OUT = 1 / 3
_CANDIDATES = 12  # in each search
_SEARCHES = 3


def hold_out(points: Points, random: np.random.Generator) -> Floats:
    """The part of each point's count that is held out."""
    held = points.counts * (random.random(len(points.counts)) < _HELD_OUT)
    tied = np.flatnonzero(points.repeats & (points.counts > 1))
    ties = np.rint(points.counts[tied]).astype(np.int64)
    held[tied] = points.counts[tied] * (random.binomial(ties, _HELD_OUT) / ties)
    return held


def held_counts(nodes: Nodes, held: Floats) -> Floats:
    """The held-out count of each node, from those of the points in the tree's order."""
    before = np.append(0.0, held.cumsum())
    return np.asarray(before[nodes["stop"]] - before[nodes["start"]])


def closest(nodes: Nodes, held: Floats) -> int:
    """The number of splits of the best candidate. Each search adds candidates around the best of the last."""
    most = len(nodes) // 2
    if not (most and held[0]):
        return 0
    candidates, low, high = np.empty(0, np.int64), 0, most
    for _ in progress("minimum distance", "searches", range(_SEARCHES)):
        candidates = np.union1d(candidates, np.rint(np.geomspace(low + 1, high + 1, _CANDIDATES)).astype(np.int64) - 1)
        best = int(distances(nodes, held, candidates.tolist()).argmin())
        low, high = candidates[max(best - 1, 0)], candidates[min(best + 1, len(candidates) - 1)]
    return int(candidates[best])


def distances(nodes: Nodes, held: Floats, candidates: list[int]) -> Floats:
    """Of each candidate, in rising order, the largest gap to the held-out mass of a set {f_i > f_j}."""
    count, levels = len(candidates), nodes["depth"].max() + 2
    changes, masses = np.zeros((count + 1, count + 1, 3, count)), np.zeros((levels, count))
    scaled, stack = held * (nodes["count"][0] / held[0]), np.zeros(levels, np.int64)
    _compare(nodes, scaled, 2 * np.array(candidates), changes, masses, stack)
    return np.asarray(np.abs(changes.cumsum(axis=0).cumsum(axis=1)).max(axis=(0, 1, 2)) / nodes["count"][0])


@kernel
def _compare(nodes: Nodes, held: Floats, lasts: Ints, changes: Floats, masses: Floats, stack: Ints) -> None:
    """Each candidate's gap on the sets where f_a is below and above f_b, for a < b. Candidate i ends at node lasts[i].

    Such a set is made of leaves of b. A node is a leaf in a run of b, and on one side of f_a in a few runs of a, so
    only the ends of runs are noted: the gaps are the running sums of `changes` (b, a, side, candidate) over b and a.
    """
    top = 0
    while top >= 0:  # depth first, so that the row above a node's in `masses` is its parent's
        node, top = stack[top], top - 1
        this, first, stop = nodes[node], 0, 0
        count, left, own_held = this.count, this.left, held[node]
        mass, parents = masses[this.depth + 1], masses[this.depth]
        for i in range(len(mass)):
            mass[i] = parents[i] / 2 if lasts[i] < node else count
            first, stop = first + (lasts[i] < node), stop + ((lasts[i] < left) | (left == 0))
        if left:
            stack[top + 1], stack[top + 2], top = left, left + 1, top + 2
        side = 0
        for a in range(first + 1 if first < stop else 0):
            before, side = side, (mass[a] < count) + 2 * (mass[a] > count)
            if side != before:
                for which, sign in ((side, 1.0), (before, -1.0)):
                    begins, ends = changes[first, a, which], changes[stop, a, which]
                    for i in range(len(mass) if which else 0):
                        begins[i] += sign * (mass[i] - own_held)
                        ends[i] -= sign * (mass[i] - own_held)
