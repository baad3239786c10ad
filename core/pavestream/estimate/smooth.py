"""Smoothing a paving by averaging over its pruned trees.

Every node is fitted as one cell. From the leaves up, a node's likelihood is set against that of its subtree,
and a logistic function of the difference says what share of its mass stops there.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pavestream.estimate.model import BOTTOM, DEVIATION, TOP, fit_cell, scratch
from pavestream.estimate.terms import term_log_density, term_size
from pavestream.numerics.arrays import Floats, Ints
from pavestream.numerics.jit import inline, kernel
from pavestream.summary.cells import GRAIN, WEIGHT, add_cell, hull
from pavestream.summary.grow import Leaves
from pavestream.summary.lattice import GAP, LOWER, UPPER
from pavestream.summary.tree import Tree

_DECIDED = 0.05  # a smaller share is rounded to none, which keeps the terms at each point few
_TEMPERATURE = 2.0


class Smooth(NamedTuple):
    """The density at a point is the sum of the terms in the chain that starts at its leaf."""

    tree: Tree
    first: NDArray[np.int32]  # (leaves,) the deepest term over each leaf
    above: NDArray[np.int32]  # (terms,) the next term towards the root, or -1
    terms: Floats

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.tree, self.first, self.above, self.terms))


def smooth(leaves: Leaves, frame: Floats, memory: int) -> tuple[Smooth, float]:
    """Fit a paving in at most `memory` bytes. Also returns the log-likelihood expected of a fresh point."""
    tree, dim = leaves.tree, len(frame)
    splits = len(tree.axis)
    cells = np.zeros((2 * splits + 1, leaves.cells.shape[1]))
    cells[splits:] = leaves.cells
    _pool_upward(tree, cells, np.empty((3, dim)))
    boxes = np.empty((len(cells), 3, dim))
    boxes[0] = frame[:, LOWER], frame[:, UPPER], frame[:, GAP]
    scores = np.empty(len(cells))
    _fit_downward(tree, cells, frame, boxes, scores, np.empty(term_size(dim)), scratch(dim))
    stops = np.ones(len(cells))
    _choose_stops(tree, cells, scores, stops, dim)

    # Splits are numbered fullest first, so the last ones are the first to go when memory is short.
    reach, above = np.empty(len(cells)), np.empty(len(cells), np.int64)
    room = max(memory // (8 * term_size(dim) + 32), 1)
    while True:
        _spread_mass(tree, cells, stops, reach, above)
        kept, inner = np.flatnonzero(reach * stops), np.flatnonzero(reach * (1 - stops))
        if len(kept) <= room:
            break
        stops[inner[len(inner) * room // len(kept)] :] = 1

    terms = np.empty((len(kept), term_size(dim)))
    _fit_terms(cells, frame, boxes, kept, terms, scratch(dim))
    terms[:, 0] += np.log(reach[kept] * stops[kept])
    term_of = np.full(len(cells) + 1, -1, np.int32)
    term_of[kept] = np.arange(len(kept))
    ends = kept[stops[kept] == 1]
    numbers = np.empty(len(cells), np.uint32)
    numbers[np.concatenate([inner, ends])] = np.arange(len(inner) + len(ends))
    pruned = Tree(tree.axis[inner], tree.plane[inner], numbers[tree.children[inner]])
    return Smooth(pruned, term_of[ends], term_of[above[kept]], terms), float(scores[0])


@kernel
def _pool_upward(tree: Tree, cells: Floats, work: Floats) -> None:
    dim = work.shape[1]
    for node in range(len(tree.axis) - 1, -1, -1):
        left, right = cells[tree.children[node, 0]], cells[tree.children[node, 1]]
        low, high = hull(cells[node], dim)
        (left_low, left_high), (right_low, right_high) = hull(left, dim), hull(right, dim)
        for j in range(dim):
            low[j], high[j] = min(left_low[j], right_low[j]), max(left_high[j], right_high[j])
        add_cell(cells[node], left, work)
        add_cell(cells[node], right, work)


@inline
def _copy_box(box: Floats, source: Floats) -> None:
    for row in (BOTTOM, TOP, DEVIATION):
        for j in range(box.shape[1]):
            box[row, j] = source[row, j]


@kernel
def _fit_downward(
    tree: Tree, cells: Floats, frame: Floats, boxes: Floats, scores: Floats, term: Floats, work: Floats
) -> None:
    """Score each node as one cell, and hand its box on to its children."""
    box = np.empty((3, len(frame)))
    for node in range(len(cells)):
        _copy_box(box, boxes[node])
        scores[node] = fit_cell(cells[node], frame, box, term, work)
        if node < len(tree.axis):
            for side, moved in enumerate((TOP, BOTTOM)):
                child = boxes[tree.children[node, side]]
                _copy_box(child, box)
                child[moved, tree.axis[node]] = tree.plane[node]


@kernel
def _choose_stops(tree: Tree, cells: Floats, scores: Floats, stops: Floats, dim: int) -> None:
    """Set the share of its mass that stops at each split, and raise its score to that of the blend."""
    temperature = _TEMPERATURE * math.sqrt(1 + dim * (dim + 3) / 2)
    for node in range(len(tree.axis) - 1, -1, -1):
        size = cells[node, WEIGHT] / cells[node, GRAIN]
        divided = -1 / size
        for child in tree.children[node]:
            share = cells[child, WEIGHT] / cells[node, WEIGHT]
            divided += share * (scores[child] + math.log(share)) if share > 0 else 0.0
        stop = 1 / (1 + math.exp((divided - scores[node]) * size / temperature))
        stops[node] = 0.0 if stop < _DECIDED else stop if stop < 1 - _DECIDED else 1.0
        scores[node] = max(scores[node], divided)


@kernel
def _spread_mass(tree: Tree, cells: Floats, stops: Floats, reach: Floats, above: Ints) -> None:
    """Find the mass that reaches each node, and its nearest ancestor where some stops."""
    reach[0], above[0] = 1.0, -1
    for node in range(len(tree.axis)):
        passed = reach[node] * (1 - stops[node])
        for child in tree.children[node]:
            share = max(cells[child, WEIGHT] / cells[node, WEIGHT], 1e-30)
            reach[child] = max(passed * share, 1e-300) if passed > 0 else 0.0
            above[child] = node if stops[node] > 0 else above[node]


@kernel
def _fit_terms(cells: Floats, frame: Floats, boxes: Floats, kept: Ints, terms: Floats, work: Floats) -> None:
    for i, node in enumerate(kept):
        fit_cell(cells[node], frame, boxes[node], terms[i], work)


@inline
def log_add(a: float, b: float) -> float:
    """log(exp(a) + exp(b))"""
    larger, apart = max(a, b), abs(a - b)
    return larger + math.log(1 + math.exp(-apart)) if apart < 36 else larger


@inline
def leaf_log_density(fitted: Smooth, leaf: int, point: Floats, z: Floats) -> float:
    total, term = -math.inf, fitted.first[leaf]
    while term >= 0:
        total = log_add(total, term_log_density(fitted.terms[term], point, z))
        term = fitted.above[term]
    return total
