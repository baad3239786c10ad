"""Pruning a paving to the cells that predict fresh points best.

Every node is fitted as one cell, and from the leaves up it replaces its subtree unless that is expected to
give fresh points a higher likelihood.
"""

import math
from typing import NamedTuple

import numpy as np

from pavestream.estimate.model import BOTTOM, DEVIATION, FEWEST_IN_ATOM, TOP, couple, fit_cell, scratch
from pavestream.estimate.terms import term_size
from pavestream.numerics.arrays import Bools, Floats, Ints
from pavestream.numerics.jit import kernel
from pavestream.summary.cells import GRAIN, LOW, WEIGHT, add_cell, hull
from pavestream.summary.lattice import GAP, LOWER, STEP, UPPER
from pavestream.summary.tree import Tree

_SELECTION = 1.5  # the splits that are kept are those that chance favoured, which adds to the optimism


class Pruned(NamedTuple):
    tree: Tree
    terms: Floats  # one for each leaf; together they integrate to one
    masses: Floats  # of the terms
    atoms: Bools  # which terms hold a point mass: one value of a column that has no step and is not constant
    optimism: float  # nats a point by which the likelihood of the points seen overstates that of fresh ones


def pool_upward(tree: Tree, leaves: Floats, dim: int) -> Floats:
    """The cell of every node, from those of the leaves."""
    cells = np.concatenate([np.zeros((len(tree.axis), leaves.shape[1])), leaves])
    _pool_upward(tree, cells, np.empty((3, dim)))
    return cells


def prune(tree: Tree, cells: Floats, frame: Floats, memory: int) -> Pruned:
    """Fit the cells of a tree's nodes, in at most `memory` bytes."""
    dim = len(frame)
    boxes, scores = np.empty((len(cells) + 1, 3, dim)), np.empty(len(cells))
    boxes[0] = frame[:, LOWER], frame[:, UPPER], frame[:, GAP]
    _fit_downward(tree, cells, frame, boxes, scores, np.empty(term_size(dim)), scratch(dim))
    divided = np.zeros(len(cells), bool)
    _choose_splits(tree, cells, scores, divided)

    # Splits are numbered fullest first, so the last ones are the first to go when memory is short.
    inner = np.flatnonzero(divided)[: max(memory // (8 * term_size(dim) + 20) - 1, 0)]
    ends = np.setdiff1d(np.append(tree.children[inner], 0), inner)
    numbers = np.empty(len(cells), np.uint32)
    numbers[np.concatenate([inner, ends])] = np.arange(len(inner) + len(ends))
    terms, optimism = np.empty((len(ends), term_size(dim))), np.empty(len(ends))
    _fit_terms(cells, frame, boxes, ends, terms, optimism, scratch(dim))
    terms[:, 0] += np.log(cells[ends, WEIGHT]) - math.log(cells[0, WEIGHT])
    pruned = Tree(tree.axis[inner], tree.plane[inner], numbers[tree.children[inner]])
    masses = cells[ends, WEIGHT] / cells[0, WEIGHT]
    hulls = cells[np.append(0, ends), LOW : LOW + 2 * dim]
    varied = hulls[:, :dim] < hulls[:, dim:]
    atoms = (~varied[1:] & varied[0] & (frame[:, STEP] == 0)).any(axis=1)
    atoms &= cells[ends, WEIGHT] >= FEWEST_IN_ATOM * cells[ends, GRAIN]
    return Pruned(pruned, terms, masses, atoms, _SELECTION * float(masses @ optimism))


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


@kernel
def _copy_box(box: Floats, source: Floats) -> None:
    for row in (BOTTOM, TOP, DEVIATION):
        for j in range(box.shape[1]):
            box[row, j] = source[row, j]


@kernel
def _fit_downward(
    tree: Tree, cells: Floats, frame: Floats, boxes: Floats, scores: Floats, term: Floats, work: Floats
) -> None:
    """Score each node as one cell, and hand its box on to its children."""
    box = boxes[len(cells)]  # a spare one
    for node in range(len(cells)):
        _copy_box(box, boxes[node])
        scores[node], _ = fit_cell(cells[node], frame, box, term, work)
        if node < len(tree.axis):
            for side, moved in enumerate((TOP, BOTTOM)):
                child = boxes[tree.children[node, side]]
                _copy_box(child, box)
                child[moved, tree.axis[node]] = tree.plane[node]


@kernel
def _choose_splits(tree: Tree, cells: Floats, scores: Floats, divided: Bools) -> None:
    for node in range(len(tree.axis) - 1, -1, -1):
        score = -cells[node, GRAIN] / cells[node, WEIGHT]  # the halves' shares are one more parameter
        for child in tree.children[node]:
            share = cells[child, WEIGHT] / cells[node, WEIGHT]
            score += share * (scores[child] + math.log(share)) if share > 0 else 0.0
        if score > scores[node]:
            scores[node], divided[node] = score, True
    for node in range(len(tree.axis)):
        for child in tree.children[node]:
            divided[child] &= divided[node]


@kernel
def _fit_terms(
    cells: Floats, frame: Floats, boxes: Floats, ends: Ints, terms: Floats, optimism: Floats, work: Floats
) -> None:
    for i, node in enumerate(ends):
        _, optimism[i] = fit_cell(cells[node], frame, boxes[node], terms[i], work)
        couple(terms[i], work)
