"""The root box of a histogram, and the axis that is split at each depth."""

import heapq
import math

import numpy as np

from pavestream.histogram.options import HistogramOptions
from pavestream.histogram.points import Points
from pavestream.mapped.regular import root_for
from pavestream.numerics.arrays import Floats, Ints
from pavestream.summary.frame import choose_frame, thinned
from pavestream.summary.lattice import GAP, LOG_UNIT, STEP
from pavestream.summary.summary import Summary

_SURVEYED = 8192  # rows of the sample
_DEEPEST = 2200  # halvings take the largest float to the smallest
_MOST_MOVED = 2**32  # values, if every level of the tree had to part all points


def choose_root(summary: Summary, points: Points, options: HistogramOptions) -> tuple[Floats, Floats, Ints]:
    """The root (d, 2), the units, and the axis at each depth."""
    columns = thinned(*summary.sample.rows.view(), _SURVEYED)
    frame = choose_frame(columns, (points.hull.T,), np.arange(summary.dim), summary.bounds, summary.units, None)
    step, gap = frame[:, STEP], frame[:, GAP]
    units = np.exp2(frame[:, LOG_UNIT]) if summary.units is None else summary.units
    if options.lattice:
        box = root_for(points.hull.T, summary.bounds, gap)
    else:
        box = _padded(points.hull, step, gap, options.padding_for(summary.dim))
        box = np.where(np.isfinite(summary.bounds), summary.bounds, box)
    finest = np.where(step > 0, step, [_close_gap(*each) for each in zip(columns, gap, strict=True)])
    if summary.units is not None and options.method != "posterior":  # the published rule stops only at k or m
        finest = np.minimum(finest, gap) * 2.0 ** -min(40, 400 // summary.dim)
    return (
        box,
        units,
        _axes(box, units, finest, min(_DEEPEST, _MOST_MOVED // (points.columns.size + len(points.counts)))),
    )


def _padded(hull: Floats, step: Floats, gap: Floats, padding: Floats | None) -> Floats:
    """Without `padding`, a rounded column gets a power of two of its steps, so that planes run between its values."""
    low, high = hull.T
    if padding is None:
        with np.errstate(all="ignore"):
            aligned = step * np.exp2(np.ceil(np.log2(np.rint((high - low) / step) + 1)))
        rounded = aligned < 2.0**40 * step
        low, high = np.where(rounded, low - step / 2, low), np.where(rounded, low - step / 2 + aligned, high)
    else:
        low, high = low - padding, high + padding
    reach = np.where(low < high, 0.0, np.maximum(gap / 2, np.spacing(np.abs(low))))
    return np.column_stack([np.minimum(low - reach, hull[:, 0]), np.maximum(high + reach, hull[:, 1])])


def _close_gap(values: Floats, otherwise: float) -> float:
    """A distance below which the data tell nothing apart, though they are not rounded."""
    gaps = np.diff(np.unique(values))
    return float(np.quantile(gaps, 0.01, method="lower") / 4) if len(gaps) else otherwise


def _axes(box: Floats, units: Floats, finest: Floats, deepest: int) -> Ints:
    """Always the first widest side, among those whose halves are no narrower than `finest`."""
    widths = box[:, 1] - box[:, 0]
    halvings = np.floor(np.log2(widths) - np.log2(finest) + 1e-3)
    # Widths are compared by their logarithms, on a grid where rounding neither breaks ties nor adds up.
    ranks = np.rint((np.log2(widths) - np.log2(units) - math.log2(widths[0]) + math.log2(units[0])) * 2**30) / 2**30
    queue = sorted((-ranks[axis], axis, halvings[axis]) for axis in np.flatnonzero(halvings > 0).tolist())
    axes: list[int] = []
    while queue and len(axes) < deepest:
        rank, axis, left = heapq.heappop(queue)
        axes.append(axis)
        if left > 1:
            heapq.heappush(queue, (rank + 1, axis, left - 1))
    return np.array(axes, np.int64)
