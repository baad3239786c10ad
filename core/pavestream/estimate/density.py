"""The smooth density of a summary."""

import math

import numpy as np

from pavestream.estimate.background import background_log_density, fit_background
from pavestream.estimate.smooth import Smooth, leaf_log_density, log_add, smooth
from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import kernel
from pavestream.summary.cells import GRAIN, WEIGHT
from pavestream.summary.summary import Summary
from pavestream.summary.tree import BLOCK, Tree, descend


class Density:
    def __init__(self, summary: Summary) -> None:
        leaves, frame = summary.grown(summary.cells)
        self._smooth, _ = smooth(leaves, frame, summary.budget.estimate)
        self._background = fit_background(summary.sample.rows.view()[0], frame)
        shares = leaves.cells[:, WEIGHT] / leaves.cells[:, WEIGHT].sum()
        size = leaves.cells[:, WEIGHT].sum() / (shares @ leaves.cells[:, GRAIN])
        self._smooth.terms[:, 0] += math.log(size / (size + 1))
        self._arguments = (*self._smooth.tree, *self._smooth[1:], self._background, -math.log(size + 1))

    @property
    def nbytes(self) -> int:
        return self._smooth.nbytes + self._background.nbytes

    def logpdf(self, points: Floats) -> Floats:
        out = np.empty(len(points))
        _logpdf(self._arguments, points, out)
        return out


@kernel
def _logpdf(arguments, points: Floats, out: Floats) -> None:
    axis, plane, children, first, above, terms, background, log_share = arguments
    fitted = Smooth(Tree(axis, plane, children), first, above, terms)
    nodes, walking = np.empty(BLOCK, np.uint32), np.empty(BLOCK + 1, np.uint32)
    z = np.empty(points.shape[1])
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK]
        for i in range(len(block)):
            nodes[i] = 0
        descend(fitted.tree, block, nodes, walking)
        for i in range(len(block)):
            total = leaf_log_density(fitted, nodes[i] - len(axis), block[i], z)
            out[start + i] = log_add(total, log_share + background_log_density(background, block[i]))
