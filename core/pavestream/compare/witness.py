"""Distances from a witness: a guess at the log ratio of the densities, judged on points that it has not seen.

Total variation is the largest change in the mass of any set. The witness proposes the set, and fresh points measure
it. So a poor witness understates a distance, and noise does not add to one.
"""

from typing import NamedTuple

import numpy as np
import scipy  # which loads a submodule only when it is used

from pavestream.compare.mixtures import Ratio, ratios
from pavestream.compare.pool import FOLDS, Pool, Side, pool
from pavestream.compare.screen import binned_test, screen
from pavestream.compare.serial import known_inflation
from pavestream.compare.table import BINS, Table
from pavestream.compare.trees import boost, loss, slopes
from pavestream.numerics.arrays import Floats, Ints, sum_by

_MIXED_COLUMNS, _MOST_COLUMNS = 16, 64
_ENOUGH = 1e-4  # a grain at which one turn measures well enough
_MOST_IN_ORDER = 1 << 16  # numbers of each side
_LEVELS = np.geomspace(0.04, 8, 12)  # of the log ratio, between which it counts as constant


class Testimony(NamedTuple):
    total_variation: float
    squared_hellinger: float
    log_p: float
    grain: float  # of the points that were judged
    judged: Table
    scores: Floats  # of those points
    confirmed: tuple[float, float]  # the total variation and log p-value on the real points, if these stood in for them


def testify(table: Table, dealt: Ints, real: Table | None) -> list[Testimony]:
    """One for each turn. With few points there are two, so that every point is judged."""
    turns = [(6, 7, 0)] if table.grain < _ENOUGH else [(4, 5, 0), (4, 5, FOLDS // 2)]
    found = []
    for trained, checked, first in turns:
        folds = np.split((np.arange(FOLDS) + first) % FOLDS, [trained, checked])
        tables = [table.part(sum(dealt[k] for k in each)) for each in folds]  # type: ignore[arg-type]
        if all(each.sizes.all() for each in tables):
            scores = _scores(tables if real is None else [*tables, real])
            own = _judge(tables[2], scores[0])
            found.append(own if real is None else own._replace(confirmed=_judge(real, scores[1]).confirmed))
    return found


def testify_in_order(sides: tuple[Side, Side], survey: Pool) -> list[float]:
    """Log p-values for points along tracks, where a random fold would lie on the very tracks that were learnt.

    The witness is trained on one end of each side, and judged on the other half by the variance of its own scores.
    """
    found = []
    for direction in (1, -1):
        ordered = [Side(side.points[::direction], side.weights[::direction]) for side in sides]
        train, check, judged = (_stretch(ordered, *ends) for ends in ((0, 0.35), (0.35, 0.5), (0.5, 1)))
        points, sizes = np.concatenate([side.points for side in judged]), [len(side.points) for side in judged]
        own = np.repeat(np.eye(2, dtype=np.int64), sizes, axis=1)
        mass = own * np.concatenate([side.weights / side.weights.sum() for side in judged])
        tables = [Table.of(each, survey) for each in (pool(train), pool(check), Pool(points, mass, own))]
        scores = np.tanh(_scores(tables)[0] / 2)
        one, other = (Side(scores[rows > 0, None], side.weights) for rows, side in zip(own, judged, strict=True))
        variance = tables[2].common @ (scores - tables[2].common @ scores) ** 2 * tables[2].grain
        z = tables[2].change @ scores / np.sqrt(variance * known_inflation((one, other))[0] + 1e-18)
        found.append(float(scipy.special.log_ndtr(-z)))
    return found


def _stretch(sides: list[Side], start: float, stop: float) -> tuple[Side, Side]:
    def cut(side: Side) -> Side:
        size = len(side.points)
        rows = slice(int(start * size), int(stop * size), side.points.size // _MOST_IN_ORDER + 1)
        return Side(side.points[rows], side.weights[rows])

    return cut(sides[0]), cut(sides[1])


def _scores(tables: list[Table]) -> list[Floats]:
    """The witness from the third table on. It is trained on the first, and chosen on the second."""
    train, check, *_ = tables
    log_p = screen(train).log_p
    order = np.argsort(log_p, kind="stable")
    likeliest, suspects = order[:_MIXED_COLUMNS], order[log_p[order] < np.log(0.05)][:_MIXED_COLUMNS]
    guesses = list(ratios(train, likeliest, mixed=True))
    if 0 < len(suspects) < len(likeliest):
        guesses += ratios(train, suspects, mixed=True)
    if len(order) > _MIXED_COLUMNS:
        guesses += ratios(train, order[:_MOST_COLUMNS], mixed=False)
    blend = _blend(check, guesses)
    scores = [sum((share * guess(each) for share, guess in blend), np.zeros(len(each))) for each in tables]
    return boost(tables, scores, order[:_MOST_COLUMNS])


def _blend(check: Table, guesses: list[Ratio]) -> list[tuple[float, Ratio]]:
    """The positive multiples of guesses whose sum has the least loss, by Newton's method."""
    values, shares = np.array([guess(check) for guess in guesses]), np.zeros(len(guesses))
    ridge, least = check.grain / 8 * np.eye(len(guesses)), np.log(2)
    for _ in range(8):
        slope, curvature = slopes(check, shares @ values)
        hessian = values * curvature @ values.T
        root = np.linalg.cholesky(hessian + ridge)
        better = scipy.optimize.nnls(root.T, np.linalg.solve(root, hessian @ shares + values @ slope), maxiter=1000)[0]
        if (now := loss(check, better @ values)) > least - check.grain / 100:
            break
        shares, least = better, now
    return [(float(share), guess) for share, guess in zip(shares, guesses, strict=True) if share > 0]


def _judge(table: Table, scores: Floats) -> Testimony:
    levels = np.concatenate([-_LEVELS[::-1], [0], _LEVELS]).searchsorted(scores)
    one, other, noise = (sum_by(levels, each) for each in (*table.mass, table.noise))
    from_noise = (noise / np.maximum(4 * (one + other), 1e-300)).sum() - table.grain / 8
    squared = 1 - np.sqrt(one * other).sum() - from_noise

    order = np.argsort(scores)
    below = np.cumsum(table.common[order]).searchsorted(np.arange(1, BINS) / BINS)
    bins = scores[order[below]].searchsorted(scores).astype(np.uint8)
    moved, log_p = table.change[scores > 0].sum(), binned_test(table, bins)[0]
    return Testimony(moved, squared, log_p, table.grain, table, scores, (moved, log_p))
