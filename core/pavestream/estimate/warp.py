"""A rising, piecewise linear map of each column, which makes it about standard normal.

Real columns have spikes, gaps, caps and skews that neither boxes nor Gaussians can follow on many axes at once.
The map takes those on, and leaves the model only the dependence between the columns.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from pavestream.numerics.arrays import Bools, Floats, Ints, frozen
from pavestream.numerics.jit import kernel
from pavestream.numerics.normal import upper_tail
from pavestream.numerics.search import BLOCK, Places, count_below
from pavestream.numerics.threads import in_chunks

_MOST_CANDIDATES = 2048
_FEWEST_BETWEEN = 8  # effective points between two candidate knots
_SIGNIFICANT = 1.3  # Kolmogorov's statistic at which a piece is divided
_FARTHEST = 1e305
_PIECE_NUMBERS = 1 << 16  # that one thread maps at a time


class Warp(NamedTuple):
    """Column j maps values[j, :sizes[j]] to scores[j, :sizes[j]], and goes on straight beyond them."""

    values: Floats
    scores: Floats
    sizes: Ints
    log_slopes: Floats  # of the piece that starts at each knot

    @property
    def nbytes(self) -> int:
        return 3 * self.values.nbytes

    def forward(self, points: Floats, axes: Ints) -> tuple[Floats, Floats]:
        """The scores of (m, k) points on these axes, and the log of the map's determinant there."""
        return self._mapped(self.values, self.scores, points, axes)

    def backward(self, scores: Floats, axes: Ints) -> Floats:
        return self._mapped(self.scores, self.values, scores, axes)[0]

    def _mapped(self, source: Floats, target: Floats, points: Floats, axes: Ints) -> tuple[Floats, Floats]:
        warp, points = Warp(source, target, *self[2:]), frozen(np.ascontiguousarray(points))
        out, logs = np.empty(points.shape), np.zeros(len(points))

        def job(rows: slice) -> None:
            _map(warp, axes, points[rows], out[rows], logs[rows], (np.empty(BLOCK), np.empty(BLOCK, np.uint32)))

        in_chunks(job, len(points), max(_PIECE_NUMBERS // len(axes), BLOCK))
        return out, logs


def fit_warp(points: Floats, shares: Floats, size: float) -> Warp:
    """From (n, d) points without ties, their shares of the weight, and their effective number."""
    return _packed([_knots(column, shares, size) for column in np.ascontiguousarray(points.T)])


def matched(warp: Warp, quantiles: Callable[[Floats], Floats]) -> Warp:
    """The warp whose scores follow other margins than the normal. `quantiles` gives theirs at k shares, as (d, k).

    It is unchanged near its ends and beyond them, so declared bounds keep their scores.
    """
    normal, knots = np.linspace(-2.5, 2.5, 33), []
    for j, wanted in enumerate(quantiles(special.ndtr(normal))):
        values, scores = warp.values[j, : warp.sizes[j]], warp.scores[j, : warp.sizes[j]]
        first, last = scores[0] + np.array([0, 0.05]), scores[-1] - np.array([0.05, 0])
        inside = (np.minimum(normal, wanted) > first[1] + 0.1) & (np.maximum(normal, wanted) < last[0] - 0.1)
        old, new = (np.concatenate([first, each[inside], last]) for each in (normal, wanted))
        finer = np.union1d(scores, old)
        knots.append(_rising(np.interp(finer, scores, values), np.interp(finer, old, new)))
    return _packed(knots)


def _knots(column: Floats, shares: Floats, size: float) -> tuple[Floats, Floats]:
    """Pieces are divided where their points depart most from a normal, for as long as that is significant."""
    order = np.argsort(column)
    below = (shares[order].cumsum() - shares[order] / 2).clip(0.5 / size, 1 - 0.5 / size)
    marks = np.sin(np.linspace(0, np.pi / 2, int(min(size / _FEWEST_BETWEEN, _MOST_CANDIDATES)) + 2)) ** 2
    rows = np.append(np.searchsorted(below, marks[:-1]).clip(0, len(order) - 1), len(order) - 1)
    values, scores = _rising(column[order[rows]], special.ndtri(below[rows]))
    kept = np.zeros(len(values), bool)
    _divide(values, scores, special.ndtr(scores), size, kept, np.empty(len(values)))
    return values[kept], scores[kept]


@kernel
def _divide(values: Floats, scores: Floats, below: Floats, size: float, kept: Bools, misfits: Floats) -> None:
    start, kept[0], kept[-1] = 0, True, True
    while start < len(values) - 1:
        stop = start + 1
        while not kept[stop]:
            stop += 1
        inner, levels, rise = values[start + 1 : stop], below[start + 1 : stop], scores[stop] - scores[start]
        first, score, run = values[start], scores[start], values[stop] - values[start]
        for i in range(len(inner)):
            misfits[i] = abs(upper_tail(-score - (inner[i] - first) / run * rise) - levels[i])
        worst, most = -1, _SIGNIFICANT * math.sqrt((below[stop] - below[start]) / size)
        for i in range(len(inner)):
            if misfits[i] > most:
                worst, most = i, misfits[i]
        if worst < 0:
            start = stop
        else:
            kept[start + 1 + worst] = True


def _rising(values: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The knots at which both have risen. A column that never does gets a piece of its own."""
    kept = np.append(True, (np.diff(values) > 1e-305) & (np.diff(scores) > 1e-9))
    if kept.sum() < 2:
        return values[0] + np.array([0, max(abs(values[0]) * 1e-15, 1e-305)]), np.array([0.0, 1.0])
    return values[kept], scores[kept]


def _packed(knots: list[tuple[Floats, Floats]]) -> Warp:
    sizes = np.array([len(values) for values, _ in knots])
    values, scores, log_slopes = np.zeros((3, len(knots), sizes.max()))
    for j, (x, u) in enumerate(knots):
        values[j, : len(x)], scores[j, : len(x)] = x, u
        log_slopes[j, : len(x) - 1] = np.log(np.diff(u)) - np.log(np.diff(x))
    return Warp(values, scores, sizes, log_slopes)


@kernel
def _map(warp: Warp, axes: Ints, points: Floats, out: Floats, logs: Floats, scratch: tuple[Floats, Places]) -> None:
    for start in range(0, len(points), BLOCK):
        rows, results, sums = points[start : start + BLOCK], out[start:], logs[start:]
        column, pieces = scratch[0][: len(rows)], scratch[1]
        for k, j in enumerate(axes):
            x, u, log_slopes = warp.values[j], warp.scores[j], warp.log_slopes[j]
            for i in range(len(rows)):
                column[i] = rows[i, k]
            count_below(x[1 : warp.sizes[j] - 1], column, pieces)
            for i in range(len(rows)):
                value, piece, after = column[i], pieces[i], pieces[i] + np.uint32(1)
                mapped = u[piece] + (value - x[piece]) / (x[after] - x[piece]) * (u[after] - u[piece])
                results[i, k] = min(max(mapped, -_FARTHEST), _FARTHEST) if math.isfinite(value) else value
                sums[i] += log_slopes[piece]
