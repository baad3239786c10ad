"""Choosing from the data how each axis is measured."""

import math

import numpy as np

from pavestream.numerics.arrays import Floats, Ints
from pavestream.numerics.chance import generator
from pavestream.numerics.resolution import CONSTANT_WIDTH, resolution
from pavestream.numerics.threads import WORTH_SHARING, in_chunks
from pavestream.summary.cells import EPSILON
from pavestream.summary.dependence import PLAIN
from pavestream.summary.lattice import BULK_HIGH, BULK_LOW, FINEST, GAP, LOG_UNIT, LOWER, ORIGIN, STEP, UPPER

_PLAIN_OCTAVES = 16  # added to the unit of an axis that needs no splits
_OUTSIDE_BULK = 0.03
_MOST_ROWS = 1 << 16
_MOST_DRIFT = 2.0  # octaves


def thinned(points: Floats, weights: Floats, most: int) -> Floats:
    """Rows drawn by weight and without repeats, so that they need no weights; shape (d, n).

    They are about `most`, or more if even the heaviest row would then be left to chance, up to about _MOST_ROWS.
    """
    shares = weights / weights.sum()
    threshold = max(min(max(1 / most, 2 * shares @ shares), shares.max()), 1 / _MOST_ROWS)
    return np.ascontiguousarray(points.compress(generator().random(len(points)) * threshold < shares, axis=0).T)


def choose_frame(
    columns: Floats,
    everything: tuple[Floats, ...],
    groups: Ints,
    bounds: Floats,
    units: Floats | None,
    old: Floats | None,
) -> Floats:
    """The frame (see `lattice`) for sampled values (d, n), given the declared bounds and units, if any.

    `everything` holds arrays (n, d) of the pending points and the corners of the cells.
    """
    ordered, frame = columns.copy(), np.ones((len(columns), UPPER + 1))
    frame[:, [LOWER, UPPER]] = bounds

    def measure(axes: slice) -> None:
        ordered[axes].sort()
        frame[axes, [STEP, ORIGIN, GAP]] = [resolution(values) for values in ordered[axes]]

    in_chunks(measure, len(columns), WORTH_SHARING // columns.shape[1] + 1)
    tail = int(ordered.shape[1] * _OUTSIDE_BULK / (2 * len(ordered)))
    frame[:, [BULK_LOW, BULK_HIGH]] = ordered[:, [tail, -1 - tail]]
    for axis in np.flatnonzero(frame[:, GAP] == 0):  # constant in the sample, which may have missed rare values
        values = np.concatenate([ordered[axis, :1], ordered[axis, :1], *(rows[:, axis] for rows in everything)])
        step, _, gap = resolution(np.sort(values))
        frame[axis, [STEP, GAP]] = step, gap or CONSTANT_WIDTH
    frame[:, GAP] = np.maximum(frame[:, GAP], FINEST + EPSILON / 4 * np.abs(frame[:, ORIGIN]))
    if units is not None:
        frame[:, LOG_UNIT] = np.log2(units)
        return frame
    frame[:, LOG_UNIT] = [_log_spread(values, gap) for values, gap in zip(ordered, frame[:, GAP], strict=True)]
    frame[groups == PLAIN, LOG_UNIT] += _PLAIN_OCTAVES
    if old is not None and (groups == PLAIN).all():  # any units will do, and a change would only cost cuts
        frame[:, LOG_UNIT] = old[:, LOG_UNIT]
    elif old is not None:
        # Every change of units costs cuts, and the more axes there are the more, so small ones are passed over.
        drift = frame[:, LOG_UNIT] - old[:, LOG_UNIT]
        drift -= np.sort(drift)[len(drift) // 2]
        tolerated = min(0.5 * len(drift), _MOST_DRIFT)
        frame[:, LOG_UNIT] = old[:, LOG_UNIT] + np.where(np.abs(drift) > tolerated, drift, 0)
    return frame


def _log_spread(ordered: Floats, gap: float) -> float:
    """log2 of the interquartile range of the distinct values, to the nearest half."""
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    quarter = len(distinct) // 4
    return round(2 * math.log2(max(distinct[-1 - quarter] - distinct[quarter], gap))) / 2
