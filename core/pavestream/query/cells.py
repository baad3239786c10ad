"""The finest cells of a summary, read without smoothing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pavestream.errors import InputError
from pavestream.numerics.arrays import Floats, Ints, frozen
from pavestream.numerics.blas import one_blas_thread
from pavestream.numerics.jit import inline, kernel
from pavestream.numerics.shape import fit_shape, shape_moments, window
from pavestream.query.grain import Grain
from pavestream.schema import Schema
from pavestream.summary.cells import GRAIN, LOW, WEIGHT, hull, select_axes, spread
from pavestream.summary.cut import reshape
from pavestream.summary.lattice import STEP
from pavestream.summary.summary import Summary
from pavestream.summary.tree import Nodes

_BLOCK = 256  # rows
_CLEAR = 3.0  # standard errors


@dataclass(frozen=True, eq=False)
class Cells:
    """The n leaves of a stream's paving, fullest first.

    Attributes:
        columns: the names of the d columns, if the stream has any.
        lower, upper: (n, d) the corners of each box. Outer sides are those of the data.
        weight: (n,) of the points in it, which is their count if they have no weights.
        effective_size: (n,) how many equally weighted points they are worth.
        mean: (n, d).
        covariance: (n, d, d), divided by the weight.
    """

    columns: tuple[str, ...] | None
    lower: Floats
    upper: Floats
    weight: Floats
    effective_size: Floats
    mean: Floats
    covariance: Floats

    @property
    def volume(self) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return np.asarray((self.upper - self.lower).prod(axis=1))

    def __len__(self) -> int:
        return len(self.weight)


class Located(NamedTuple):
    """The leaves of a summary's sampled and pending points, which are the same for every box."""

    count_then: int
    sample: Nodes
    pending: Nodes

    @property
    def nbytes(self) -> int:
        return self.sample.nbytes + self.pending.nbytes


def locate(summary: Summary) -> Located:
    paving, nowhere = summary.paving if summary.sample.threshold else None, np.empty(0, np.uint32)
    found = (
        paving.locate(frozen(rows.view()[0])) if paving else nowhere for rows in (summary.sample.rows, summary.pending)
    )
    return Located(summary.totals.count, *found)


@one_blas_thread
def count_in(summary: Summary, located: Located, lower: Floats, upper: Floats) -> float:
    """The weight in a closed box. It is exact while the sample is the whole stream.

    A leaf that the box cuts is divided by its own model. The sample then shows how far those models are off, and
    that is corrected as far as it stands out from the sample's noise.
    """
    box, paving = np.column_stack([lower, upper]), summary.paving
    (sample, weights), (pending, pending_weights) = summary.sample.rows.view(), summary.pending.view()
    if not summary.sample.threshold:
        return weight_in(sample, weights, box)
    waiting = weight_in(pending, pending_weights, box)
    if paving is None:
        return waiting
    axes, shares = _bounded(box), np.empty(len(summary.cells))
    cells, frame = select_axes(summary.cells, summary.dim, axes), paving.frame[axes]
    sides = np.array([lower[axes], upper[axes], *Grain(frame, {}).widened(lower[axes], upper[axes])])
    masses = cells[:, WEIGHT].copy()
    _shares_in(cells, frame, sides, shares, np.empty((3, len(axes))))
    total = float(masses.sum() + pending_weights.sum())
    sampled, waited = shares.take(located.sample), shares.take(located.pending)
    unpaved, weights = pending_weights @ waited, weights / total
    paved = float(masses @ shares)
    errors = weights * (_inside(sample, box) - sampled)
    # The errors of pending points are in the sample too, but are known, and already counted.
    error = errors.sum() - (waiting - unpaved) / total
    correction = error**3 / (error**2 + errors @ errors / 2 + 1e-300)
    # The leaves' own weights are exact unless cells have been cut, as in a merge. So this must stand out further.
    misplaced = weights * (sampled - (paved + unpaved) / total)
    error = misplaced.sum()
    correction += error * expit(error**2 / (misplaced @ misplaced + 1e-300) - _CLEAR**2)
    return min(max(paved + total * float(correction), 0.0) + waiting, total)


@one_blas_thread
def weight_in(points: Floats, weights: Floats, box: Floats) -> float:
    """That of the points (n, d) in the closed box (d, 2)."""
    return float(weights @ _inside(points, box))


def _bounded(box: Floats) -> Ints:
    return np.flatnonzero((box[:, 0] > -np.inf) | (box[:, 1] < np.inf))


def _inside(points: Floats, box: Floats) -> Floats:
    """1 for each point in the box, and else 0."""
    marks = np.ones(len(points))
    _strike(frozen(np.ascontiguousarray(points)), _bounded(box), np.array(box, order="C"), marks)
    return marks


@kernel
def _strike(points: Floats, axes: Ints, box: Floats, marks: Floats) -> None:
    for start in range(0, len(points), _BLOCK):
        rows, own = points[start : start + _BLOCK], marks[start:]
        for j in axes:
            column, lower, upper = rows[:, j], box[j, 0], box[j, 1]
            for i in range(len(rows)):
                own[i] *= (lower <= column[i]) & (column[i] <= upper)


@kernel
def _shares_in(cells: Floats, frame: Floats, sides: Floats, shares: Floats, work: Floats) -> None:
    """`sides` has the box's two corners, and the same moved off rounded values. The cells are used up."""
    dim = len(frame)
    for leaf, cell in enumerate(cells):
        low, high = hull(cell, dim)
        meets, inside = True, True
        for j in range(dim):
            meets &= (high[j] >= sides[2, j]) & (low[j] <= sides[3, j])
            inside &= (low[j] >= sides[0, j]) & (high[j] <= sides[1, j])
        share = 1.0 if meets or inside else 0.0
        for j in range(0 if inside else dim):
            if share and (low[j] < sides[2, j] or high[j] > sides[3, j]):
                share *= _narrow(cell, j, frame[j, STEP], sides[2, j], sides[3, j], work)
        shares[leaf] = share


@inline
def _narrow(cell: Floats, axis: int, step: float, lower: float, upper: float, work: Floats) -> float:
    """The share of a cell between two planes. Its moments become those of that part."""
    lows, highs = hull(cell, work.shape[1])
    low, width = lows[axis], highs[axis] - lows[axis]
    mean, deviation = spread(cell, work.shape[1], axis, step)
    bottom, top = (-step / 2 - mean) / deviation, (width + step / 2 - mean) / deviation
    start, stop = window(bottom, top)
    start, stop = max(start, (lower - low - mean) / deviation), min(stop, (upper - low - mean) / deviation)
    if not start < stop:
        return 0.0
    slope, curvature, likelihood = fit_shape(bottom, top)
    log_area, shift, variance = shape_moments(slope, curvature, start, stop)
    scale = deviation / width
    reshape(cell, axis, cell[WEIGHT], shift * scale, max(variance * scale**2 - (step / width) ** 2 / 12, 0.0), work)
    return min(math.exp(log_area + likelihood + curvature / 2), 1.0)


def finest_cells(summary: Summary, schema: Schema, axes: list[int]) -> Cells:
    if not axes:
        raise InputError("cells need at least one column")
    tree, cells, *_ = summary.grown(summary.cells)[0]
    order, dim = np.argsort(-cells[:, WEIGHT], kind="stable"), len(axes)
    hulls = cells[:, LOW : LOW + 2 * summary.dim].reshape(len(cells), 2, -1)
    boxes = np.empty((2 * len(cells) - 1, 2, summary.dim))
    boxes[0] = hulls[:, 0].min(axis=0), hulls[:, 1].max(axis=0)
    for node, (axis, plane, (left, right)) in enumerate(zip(*(part.tolist() for part in tree), strict=True)):
        boxes[left] = boxes[right] = boxes[node]
        boxes[left, 1, axis] = boxes[right, 0, axis] = plane
    lower, upper = boxes[len(cells) - 1 + order].take(axes, axis=2).transpose(1, 0, 2)

    cells = select_axes(cells[order], summary.dim, np.array(axes))
    weight, (low, high, sums, products) = cells[:, WEIGHT], np.split(cells[:, LOW:], [dim, 2 * dim, 3 * dim], axis=1)
    mean, width, (j, k) = sums / weight[:, None], high - low, np.tril_indices(dim)
    covariance = np.empty((len(cells), dim, dim))
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        central = (products / weight[:, None] - mean[:, j] * mean[:, k]) * width[:, j] * width[:, k]
    covariance[:, j, k] = covariance[:, k, j] = central
    return Cells(
        schema.on(axes).columns, lower, upper, weight, weight / cells[:, GRAIN], low + mean * width, covariance
    )
