"""A stream's kernel estimate, as a paving."""

from typing import Any

import numpy as np

from pavestream.histogram.points import points_of
from pavestream.mapped.paving import MappedPaving
from pavestream.query.arguments import read_axes
from pavestream.schema import Schema
from pavestream.summary.summary import Summary


def paved_kde(schema: Schema, summary: Summary, columns: Any, bandwidth: Any, tolerance: float | None) -> MappedPaving:
    """Of the points that a histogram would count."""
    kept = list(range(summary.dim)) if columns is None else read_axes(schema, columns)
    points = points_of(summary, np.random.default_rng(0))
    names = schema.on(kept).columns
    return MappedPaving.from_kde(points.columns[kept].T, bandwidth, tolerance, weights=points.counts, columns=names)
