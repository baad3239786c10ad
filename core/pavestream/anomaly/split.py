"""Dividing the sample into rows that teach the model and rows that calibrate it."""

from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Floats, Ints, frozen
from pavestream.numerics.chance import generator
from pavestream.numerics.repeats import levels, merge_repeats
from pavestream.numerics.resolution import resolution

_MOST_TAUGHT = 2048
_MOST_HELD_VALUES = 2**20  # rows times columns, which bounds the time to calibrate
# A heavy row stands for repeats, which would fall on both sides.
_HEAVY = 32  # times the mean weight
_VISIBLE = 0.005  # of all weight, from which on twice the median is heavy
_MOST_COPIES = 2  # times the weight that the typical point shares with its copies
_ESTABLISHED = 0.1  # a value with a larger share of the stream is no burst


class Weighted(NamedTuple):
    points: Floats  # (n, d) read-only, in random order
    weights: Floats  # (n,)

    def draw(self, count: int) -> Ints:
        """`count` rows, each as often as its weight asks to within one, in random order."""
        ends = np.cumsum(self.weights)
        # An irrational offset keeps the marks off the ends of equal weights, where rounding would pick the row.
        marks = (generator(11).permutation(count) + np.sqrt(0.5)) * (ends[-1] / count)
        return np.asarray(np.searchsorted(ends, marks))

    @property
    def effective_size(self) -> float:
        return float(self.weights.sum() ** 2 / np.square(self.weights).sum())


def split(points: Floats, weights: Floats) -> tuple[Weighted, Weighted]:
    """The taught rows, with bursts damped, and the held-out rows. A lone point is both."""
    rows, weights = merge_repeats(points, np.maximum(weights / weights.max(), 1e-100), _levels(points))
    points = points if len(rows) == len(points) else points[rows]  # or copies of one row would fall on both sides
    size, dim = points.shape
    order = np.argsort(generator(10).random(size))
    heavy = weights[order] > min(_HEAVY * weights.mean(), max(2 * np.median(weights), _VISIBLE * weights.sum()))
    both, order = order[heavy], order[~heavy]
    count = min(-(-len(order) // 3), _MOST_TAUGHT)
    held = order[count : count + _MOST_HELD_VALUES // dim] if len(order) > 1 else order

    def side(rows: Ints) -> Weighted:
        stand_in = weights[rows] * (weights[order].sum() / weights[rows].sum())
        return Weighted(frozen(points[np.append(rows, both)]), np.append(stand_in, weights[both]))

    return _damp_bursts(side(order[:count])), side(held)


def _levels(points: Floats) -> Floats:
    """How many values each column can take."""
    columns = np.sort(points[:: len(points) // _MOST_TAUGHT | 1].T)
    return levels(columns[:, 0], columns[:, -1], np.array([resolution(values).step for values in columns]))


def _damp_bursts(rows: Weighted) -> Weighted:
    """Cap the weight of a value that is repeated far more than most, so that it cannot vouch for itself."""
    whole_rows = rows.points.view(f"V{rows.points[0].nbytes}").ravel()
    value_of = np.unique(whole_rows, return_inverse=True)[1]
    shares = np.bincount(value_of, rows.weights)[value_of] / rows.weights.sum()
    cap = _MOST_COPIES * np.median(shares[rows.draw(_MOST_TAUGHT)])
    return rows._replace(weights=rows.weights * np.where(shares > _ESTABLISHED, 1, np.minimum(cap / shares, 1)))
