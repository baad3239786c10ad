"""Choosing from the data how each axis is measured."""

import math

import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.numerics.resolution import resolution
from pavestream.summary.dependence import independent_groups, is_plain
from pavestream.summary.lattice import GAP, LOG_UNIT, LOWER, ORIGIN, STEP, UPPER

_MOST_ROWS = 16384
_FEWEST_FOR_TESTS = 200
_PLAIN_OCTAVES = 16  # added to the unit of an axis that needs no splits
_DRIFT_OCTAVES = 1.0  # by which units may be off before they are changed


def choose_frame(sample: Floats, bounds: Floats, units: Floats | None, previous: Floats | None) -> Floats:
    """The frame (see `lattice`) for a sample (n, d), declared bounds (d, 2) and declared units, if any."""
    columns = np.ascontiguousarray(sample[:: -(-len(sample) // _MOST_ROWS)].T)
    ordered = np.sort(columns, axis=1)
    frame = np.empty((len(columns), 6))
    frame[:, [LOWER, UPPER]] = bounds
    frame[:, [STEP, ORIGIN, GAP]] = [resolution(values) for values in ordered]
    constant = frame[:, GAP] == 0
    frame[constant, GAP] = 2.0**-20 * np.where(frame[constant, ORIGIN], np.abs(frame[constant, ORIGIN]), 1)
    if units is not None:
        frame[:, LOG_UNIT] = np.log2(units)
        return frame

    log_units = np.array(
        [_log_spread(values, gap) for values, gap in zip(ordered, frame[:, GAP], strict=True)]
    )
    if len(columns) > 1 and columns.shape[1] >= _FEWEST_FOR_TESTS:
        groups = independent_groups(_quantiles(columns))
        log_units += _PLAIN_OCTAVES * ((np.bincount(groups)[groups] == 1) & is_plain(ordered))
    # Every change of units costs cuts, so small ones are passed over.
    if previous is not None and np.ptp(log_units - previous[:, LOG_UNIT]) <= _DRIFT_OCTAVES:
        log_units = previous[:, LOG_UNIT]
    frame[:, LOG_UNIT] = log_units
    return frame


def _log_spread(ordered: Floats, gap: float) -> float:
    """log2 of the interquartile range of the distinct values, to the nearest half."""
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    quarter = len(distinct) // 4
    return round(2 * math.log2(max(distinct[-1 - quarter] - distinct[quarter], gap))) / 2


def _quantiles(columns: Floats) -> Floats:
    """The ranks of each column, scaled to [0, 1], with ties broken at random."""
    size = columns.shape[1]
    random = np.random.default_rng(0)
    quantiles = np.empty_like(columns)
    for values, ranks in zip(columns, quantiles, strict=True):
        shuffle = random.permutation(size)
        ranks[shuffle[np.argsort(values[shuffle])]] = (np.arange(size) + 0.5) / size
    return quantiles
