"""From a summary to a histogram, by each method."""

import math
import time

import numpy as np

from pavestream.histogram.blocks import grow_path, split_within, splits_until
from pavestream.histogram.counts import Counts, unsplit
from pavestream.histogram.distance import closest, held_counts, hold_out
from pavestream.histogram.options import HistogramOptions
from pavestream.histogram.points import Points, points_of
from pavestream.histogram.posterior import sample_posterior
from pavestream.histogram.result import Histogram
from pavestream.histogram.root import choose_root
from pavestream.histogram.support import find_support
from pavestream.mapped.partition import MAX_LEAVES
from pavestream.numerics.arrays import Floats, Ints
from pavestream.numerics.chance import generator
from pavestream.query.arguments import read_seed
from pavestream.schema import Schema
from pavestream.summary.summary import Summary

_CHAINS = 4
_CARVED = 256  # leaves
_FEWEST = 8  # points that a leaf may have by default, however many columns there are
_MULTIPLES = {"seb": [1.0], "average": [1 / 4, 1 / 2, 1, 2, 4], "mde": [1 / 16]}  # of the usual k


def fit_histogram(schema: Schema, summary: Summary, options: HistogramOptions) -> Histogram:
    deadline = time.monotonic() + (options.seconds or math.inf)
    random = generator(*read_seed(options.seed).integers(2**63, size=2).tolist())
    points, diagnostics = points_of(summary, random), None
    box, units, axes = choose_root(summary, points, options)
    if options.method == "posterior":
        tree = find_support(points, box, axes)
        split, diagnostics = sample_posterior(tree.nodes, options.chains or _CHAINS, options.steps, deadline, random)
        split[tree.nodes["count"] == 0] = 0  # such splits change no value
    else:
        tree, split = _along_a_path(points, box, axes, options, random)
    made = Histogram(tree, split, units, points, schema)
    made.method, made.diagnostics = options.method, diagnostics
    made.count, made.span = summary.totals.count, summary.span
    return made


def _along_a_path(
    points: Points, box: Floats, axes: Ints, options: HistogramOptions, random: np.random.Generator
) -> tuple[Counts, Floats]:
    """A path of pavings, and the share of the chosen ones in which each node is split."""
    out = hold_out(points, random) if options.method == "mde" else None
    most = options.m or (_CARVED if options.method == "carving" else MAX_LEAVES)
    carved = most if options.method == "carving" else options.carve or 1
    tree = unsplit(points if out is None else points._replace(counts=points.counts - out), box, axes, 2 * most - 1)
    if options.k is not None:
        fullest = options.k / points.unit
    elif options.method == "carving" or (options.method == "seb" and options.m):
        fullest = np.ones(1)
    else:  # this k balances noise against bias for a smooth density
        usual = tree.nodes["count"][0] ** (2 / (len(box) + 2))
        fullest = np.maximum(max(usual, _FEWEST) * np.array(_MULTIPLES[options.method]), _FEWEST / 2)
    nodes = grow_path(tree, fullest.min(), carved, random)
    if out is not None:
        held = held_counts(nodes, out[tree.order])
        chosen = [closest(nodes, held)]
        nodes["count"] += held
    else:
        chosen = splits_until(nodes, fullest, carved)
    return tree._replace(nodes=nodes), np.mean([split_within(nodes, splits) for splits in chosen], axis=0)
