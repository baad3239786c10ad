"""The sample, as a fit uses it."""

from typing import NamedTuple

import numpy as np

from pavestream.estimate import calibrate
from pavestream.numerics.arrays import Floats
from pavestream.numerics.chance import generator
from pavestream.numerics.repeats import levels, merge_repeats
from pavestream.summary.cells import GRAIN, LOW, WEIGHT
from pavestream.summary.lattice import LOWER, STEP, UPPER
from pavestream.summary.sample import Sample
from pavestream.summary.tree import Tree

_CALIBRATION_GAIN = 4  # in variance, as measured on mixtures of known form


class Evidence(NamedTuple):
    points: Floats  # (n, d), with rounded values spread over their step
    shares: Floats  # (n,) of the weight
    size: float  # the effective number of points
    worth: float  # how many independent points they are as good as, once calibrated
    stream_size: float  # the effective number of points in the whole stream
    copies: float  # how often the stream repeats a typical row


def gather_evidence(sample: Sample, tree: Tree, cells: Floats, frame: Floats) -> Evidence:
    """`cells` are those of all the tree's nodes."""
    points, weights = sample.rows.view()
    shares = weights / weights.sum()
    low, high = cells[0, LOW : LOW + 2 * len(frame)].reshape(2, -1)
    _, merged = merge_repeats(points, shares, levels(low, high, frame[:, STEP]))
    size = worth = 1 / float(merged @ merged)
    # Pairs of copies in the sample estimate those in the stream, whatever share of it is sampled.
    apart = float(cells[0, WEIGHT] / cells[0, GRAIN])
    copies = 1 + max(float(merged @ merged - shares @ shares), 0.0) * apart
    stream_size = max(apart / copies, 1.0)
    if sample.threshold and len(frame) <= calibrate.MAX_DIM:
        weights = calibrate.calibrate(points, weights, tree, cells)
        worth = min(_CALIBRATION_GAIN * size, (size * stream_size) ** 0.5)
    if frame[:, STEP].any():
        reach = frame[:, STEP] / 2
        low, high = np.maximum(points - reach, frame[:, LOWER]), np.minimum(points + reach, frame[:, UPPER])
        points = low + (high - low) * generator(1).random(points.shape)
    return Evidence(points, weights / weights.sum(), size, worth, stream_size, copies)
