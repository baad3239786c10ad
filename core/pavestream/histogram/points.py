"""The points that a histogram counts."""

from typing import NamedTuple

import numpy as np

from pavestream.histogram.standins import stand_ins
from pavestream.numerics.arrays import Floats
from pavestream.summary.cells import GRAIN, LOW, MOST_REPEATS, WEIGHT
from pavestream.summary.summary import Summary

_MOST_STAND_INS = 2**21
_MOST_VALUES = 2**24  # stand-ins times columns


class Points(NamedTuple):
    columns: Floats  # (d, n)
    counts: Floats  # how many points each counts as
    hull: Floats  # (d, 2)
    unit: float  # the weight that counts as one point
    repeats: bool  # whether one that counts as several points is so many ties
    exact: bool  # whether these are the stream's own points


def points_of(summary: Summary, random: np.random.Generator) -> Points:
    """The stream's points while it has them all. After that, its pending points and stand-ins for its leaves."""
    dim, whole_sample = summary.dim, not summary.sample.threshold
    points, weights = (summary.sample.rows if whole_sample else summary.pending).view()
    cells = summary.cells[: 0 if whole_sample else None]
    shares = np.append(weights, cells[:, WEIGHT])
    grains = np.append(np.where((weights < MOST_REPEATS) & (weights % 1 == 0), 1.0, weights), cells[:, GRAIN])
    repeats = bool((grains == 1).all())
    unit = 1.0 if repeats else float(shares / shares.sum() @ grains)  # leaves the effective number of points
    unit = max(unit, cells[:, WEIGHT].sum() / min(_MOST_STAND_INS, _MOST_VALUES // dim))
    counts = np.diff(np.rint(cells[:, WEIGHT].cumsum() / unit), prepend=0).astype(np.int64)
    columns = np.empty((dim, len(points) + counts.sum()))
    columns[:, : len(points)] = points.T
    if summary.paving and len(cells):
        stand_ins(cells, counts, summary.sample.rows.view(), summary.paving.frame, random, columns[:, len(points) :])
    corners = np.concatenate([points, cells[:, LOW : LOW + 2 * dim].reshape(-1, dim)])
    hull = np.column_stack([corners.min(axis=0), corners.max(axis=0)])
    return Points(columns, np.append(weights / unit, np.ones(counts.sum())), hull, unit, repeats, not len(cells))
