"""Choosing the model that all queries read: a fit to the columns as they are, or to their normal scores."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pavestream.estimate.density import fit_density
from pavestream.estimate.evidence import Evidence
from pavestream.estimate.lookup import Product
from pavestream.estimate.model import FEWEST_IN_ATOM
from pavestream.estimate.warp import Warp, fit_warp, matched
from pavestream.numerics.arrays import Floats, Ints, frozen
from pavestream.numerics.chance import generator
from pavestream.numerics.jit import kernel
from pavestream.numerics.search import BLOCK, Places, column_quantiles, count_below
from pavestream.query.grain import Grain, atoms_of, off_grid
from pavestream.query.section import Section
from pavestream.summary.grow import Leaves
from pavestream.summary.lattice import GAP, LOWER, STEP, UPPER
from pavestream.summary.summary import Summary

_FEWEST = 500  # effective points; with fewer, no margin can be shown to be wrong by enough to matter
_TOLERATED, _NOISE = 0.004, 1.3  # a margin may be off by the first, and the second over the root of the sample's size
_GROSS = 0.02  # a margin that is off by less must gain likelihood too
_WORTH = 80.0  # nats a point that right margins are worth, for each unit by which one was off beyond that
_GLANCE, _CLOSE_LOOK = 1 << 13, 1 << 15  # draws


class Model(NamedTuple):
    product: Product
    warp: Warp | None  # from the columns to the product's coordinates
    frame: Floats  # of the product's coordinates
    grain: Grain  # of the columns

    @property
    def nbytes(self) -> int:
        return self.product.nbytes + (self.warp.nbytes if self.warp else 0)

    def inward(self, points: Floats, axes: Ints) -> Floats:
        return self.warp.forward(points, axes)[0] if self.warp else points


def fit_model(summary: Summary, leaves: Leaves, frame: Floats, groups: Ints) -> Model:
    """The plain fit has seen the whole stream, so it stands unless the sample shows that a margin of it is wrong."""
    atoms = _point_masses(summary.sample.rows.view()[0], frame)
    frame = _keeping_apart(frame, atoms)
    fitted = fit_density(summary, leaves, frame, groups)
    caps = off_grid(summary.sample.rows.view()[0], frame)
    plain = Model(fitted.product, None, frame, Grain(frame, atoms_of(fitted.product.factors, frame) | caps))
    size, dim = fitted.evidence.size, summary.dim
    if size < _FEWEST or dim == 1:
        return plain
    evidence = _without_ties(fitted.evidence, frame, atoms)
    for draws in (_GLANCE, _CLOSE_LOOK):
        misfit = _worst_margin(fitted.product, draws, evidence)
        if misfit < _TOLERATED + _NOISE * math.sqrt((1 + math.log(dim) / 3) * (1 / size + 0.5 / _CLOSE_LOOK)):
            return plain
        if misfit > 2 * _GROSS:
            break
    axes, warp = np.arange(dim), fit_warp(evidence.points, evidence.shares, size)
    scores, log_slopes = warp.forward(evidence.points, axes)
    bounds = warp.forward(summary.bounds.T, axes)[0].T * (1 + 1e-9)  # so that rounding puts no point outside
    inner = Summary(bounds.copy(), None, 8 * summary.budget.estimate, 0)
    inner.add(frozen(scores), frozen(np.maximum(evidence.shares / 2, 1e-300)), any_outside=True)
    grown = inner.grown(inner.cells)
    warped = fit_density(inner, *grown)
    gain = evidence.shares @ (warped.product.logpdf(scores) + log_slopes - plain.product.logpdf(evidence.points))
    if not gain - warped.optimism + fitted.optimism - warp.sizes.sum() / size > -_WORTH * max(misfit - _GROSS, 0):
        return plain
    warp = matched(warp, partial(_quantiles, warped.product, _CLOSE_LOOK))
    return Model(warped.product, warp, grown[1], Grain(frame, atoms | caps))


def _quantiles(product: Product, draws: int, shares: Floats) -> Floats:
    """Of each axis; shape (d, k)."""
    found = np.empty((sum(len(factor.axes) for factor in product.factors), len(shares)))
    for factor in product.factors:
        found[factor.axes] = column_quantiles(Section(factor, np.full(len(factor.axes), np.nan)).cloud(draws), shares)
    return found


def _worst_margin(product: Product, draws: int, evidence: Evidence) -> float:
    """The largest difference between the shares of the model and of the sample below any value."""
    shares = np.arange(1, 64) / 64
    marks, masses = _quantiles(product, draws, shares), np.zeros((evidence.points.shape[1], 64))
    _add_by_bin(frozen(evidence.points), evidence.shares, marks, masses, np.empty(BLOCK), np.empty(BLOCK, np.uint32))
    return float(np.abs(masses.cumsum(axis=1)[:, :-1] - shares).max())


@kernel
def _add_by_bin(points: Floats, weights: Floats, marks: Floats, masses: Floats, column: Floats, bins: Places) -> None:
    for start in range(0, len(points), BLOCK):
        rows, own = points[start : start + BLOCK], weights[start:]
        for j in range(len(marks)):
            for i in range(len(rows)):
                column[i] = rows[i, j]
            count_below(marks[j], column[: len(rows)], bins)
            for i in range(len(rows)):
                masses[j, bins[i]] += own[i]


def _point_masses(sample: Floats, frame: Floats) -> dict[int, Floats]:
    """For each column that has any and is not rounded, the values that the sample repeats often."""
    atoms = {}
    for axis in np.flatnonzero(frame[:, STEP] == 0).tolist():
        ordered = np.sort(sample[:, axis])
        later = ordered[FEWEST_IN_ATOM - 1 :]
        if len(repeated := later[later == ordered[: len(later)]]):
            atoms[axis] = np.unique(repeated)
    return atoms


def _keeping_apart(frame: Floats, atoms: dict[int, Floats]) -> Floats:
    """The frame with resolutions so fine that the spreads of neighbouring point masses do not overlap."""
    frame = frame.copy()
    for axis, values in atoms.items():
        frame[axis, GAP] = np.diff(values).min(initial=frame[axis, GAP]).clip(frame[axis, GAP] / 1024)
    return frame


def _without_ties(evidence: Evidence, frame: Floats, atoms: dict[int, Floats]) -> Evidence:
    """Point masses spread over their column's resolution, as rounded values already are."""
    points = evidence.points.copy() if atoms else evidence.points
    for axis, values in atoms.items():
        rows = np.isin(points[:, axis], values)
        low, high = (points[rows, axis] + np.outer([-0.5, 0.5], frame[axis, GAP])).clip(*frame[axis, [LOWER, UPPER]])
        points[rows, axis] = low + (high - low) * generator(7, axis).random(len(low))
    return evidence._replace(points=points)
