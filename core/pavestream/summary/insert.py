"""Inserting cells into a finished tree, cutting each wherever it straddles a split."""

import math

import numpy as np

from pavestream.numerics.arrays import Floats, int64
from pavestream.numerics.jit import kernel
from pavestream.summary.cells import WEIGHT, add_cell, hull, move_sides
from pavestream.summary.cut import BOTH, RIGHT, cut
from pavestream.summary.tree import Nodes, Tree

_MOST_WAITING = 48  # pieces of one cell
_MOST_PIECES = 1024  # of one cell


def insert(cells: Floats, tree: Tree, frame: Floats, point_weight: float, leaves: Floats) -> None:
    """Add `cells` to the cells of the tree's `leaves`. One cell at a time, so the pieces take no memory."""
    pieces, nodes = np.empty((_MOST_WAITING + 1, cells.shape[1])), np.empty(_MOST_WAITING + 1, np.uint32)
    work = np.empty((3, len(frame)))
    for cell in cells:
        pieces[0] = cell
        _insert(pieces, nodes, tree, frame, max(point_weight / 4, cell[WEIGHT] / _MOST_PIECES), leaves, work)


@kernel
def _insert(
    pieces: Floats, nodes: Nodes, tree: Tree, frame: Floats, least: float, leaves: Floats, work: Floats
) -> None:
    """`pieces` is a stack that starts with the cell, and `nodes` says how far down each piece has come."""
    dim, splits, top = len(frame), len(tree.axis), 0
    nodes[0] = 0
    while top >= 0:
        piece, node = pieces[top], int64(nodes[top])
        if node < splits:
            lightest = least if top + 1 < _MOST_WAITING else math.inf
            side = cut(piece, pieces[top + 1], frame, int64(tree.axis[node]), tree.plane[node], lightest, work)
            nodes[top], nodes[top + 1] = tree.children[node, int64(side == RIGHT)], tree.children[node, 1]
            top += side == BOTH
            continue
        leaf = leaves[node - splits]
        (low, high), (piece_low, piece_high) = hull(leaf, dim), hull(piece, dim)
        for j in range(dim):
            if piece_low[j] < low[j] or piece_high[j] > high[j]:
                move_sides(leaf, dim, j, min(low[j], piece_low[j]), max(high[j], piece_high[j]))
        add_cell(leaf, piece, work)
        top -= 1
