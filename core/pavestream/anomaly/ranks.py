"""Turning strangeness into the share of the stream that is less strange."""

import math
from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import kernel

_MOST_KNOTS = 2048
_OUTERMOST = 3
_LEAST_ROW = 1e-5  # of all weight, which leaves the tail room below 1
_TAIL_VALUES = 8  # the largest ones, which give the tail its length
_TAIL_LENGTHS = (0.02, 1.0)  # least and most, in log distance
_SLOW_SHARE = 0.02  # of the tail falls as 1 / x, which keeps the farthest points apart in a float64


class Ranks(NamedTuple):
    """A distribution function: linear between knots, with a step at a tie and a smooth tail beyond the last."""

    knots: Floats  # (k,) ascending
    levels: Floats  # (k, 2) just below and just above each knot
    tail_length: float


def fit_ranks(values: Floats, weights: Floats, memory: int) -> Ranks:
    """From the strangeness of held-out rows, in at most `memory` bytes.

    A fresh point is equally likely to fall in each of the n + 1 gaps between n of them, so the i-th has level
    i / (n + 1). Weight beyond that of one row is a step. The outermost rows say what one row weighs, since in
    a table of counts they alone are single points.
    """
    knots, knot_of = np.unique(values, return_inverse=True)
    outermost = weights[knot_of >= len(knots) - _OUTERMOST].mean()
    masses = np.bincount(knot_of, weights / min(max(outermost, _LEAST_ROW * weights.sum()), weights.mean()))
    middles = np.cumsum(masses) - masses / 2 + 0.5
    steps = np.maximum(masses - 1, 0)
    levels = np.maximum.accumulate((middles[:, None] + steps[:, None] * [-0.5, 0.5]).ravel()).reshape(-1, 2)
    levels /= masses.sum() + 1

    largest = knots[-_TAIL_VALUES - 1 :]
    tail_length = float(np.clip(np.median(largest - largest[0]) / math.log(2), *_TAIL_LENGTHS))
    room = min(memory // 24, _MOST_KNOTS)
    if len(knots) > room:
        # Even in log odds, so that the tail keeps every knot. A step that spans a mark is kept too.
        odds = np.log(levels[:, 1] / (1 - levels[:, 1]))
        kept = np.unique(np.searchsorted(odds, np.linspace(odds[0], odds[-1], room - 1)))
        kept = np.union1d(kept, len(knots) - 1)
        knots, levels = knots[kept], levels[kept]
    return Ranks(knots, levels, tail_length)


@kernel
def rank(knots: Floats, levels: Floats, tail_length: float, values: Floats) -> None:
    """Replace each value by its level. A tie gets the middle of its step."""
    for i in range(len(values)):
        value, at, span = values[i], 0, len(knots)
        while span > 1:  # finds the last knot at or below the value, without a branch on the data
            half = span >> 1
            at += half * (knots[np.uint64(at + half)] <= value)
            span -= half
        if value == knots[at]:
            values[i] = (levels[at, 0] + levels[at, 1]) / 2
        elif value < knots[at]:
            values[i] = levels[0, 0] * value / knots[0]
        elif at + 1 < len(knots):
            along = (value - knots[at]) / (knots[at + 1] - knots[at])
            values[i] = levels[at, 1] + along * (levels[at + 1, 0] - levels[at, 1])
        else:
            beyond = (value - knots[at]) / tail_length
            left = (1 - _SLOW_SHARE) * math.exp(-beyond) + _SLOW_SHARE / (1 + beyond)
            values[i] = 1 - (1 - levels[at, 1]) * left
