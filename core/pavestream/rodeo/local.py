"""The local rodeo on a weighted sample."""

from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Bools, Floats, Ints, frozen, within
from pavestream.numerics.jit import allocating_kernel
from pavestream.numerics.repeats import levels, merge_repeats
from pavestream.numerics.resolution import CONSTANT_WIDTH
from pavestream.rodeo.axes import fit_axes
from pavestream.rodeo.estimate import estimate
from pavestream.rodeo.neighbourhood import Rows
from pavestream.rodeo.placement import in_data_units, place_queries, place_sample, random_order
from pavestream.rodeo.result import RodeoResult
from pavestream.rodeo.search import Query, Rule, default_rule, search, stage_sizes

_FIRM_SIZE = 1000  # effective points


class _Answers(NamedTuple):
    """The kernels' output for m queries, in the unit cube."""

    bandwidths: Floats  # (m, d)
    relevant: Bools  # (m, d)
    log_densities: Floats  # (m,) of weight, not yet of probability
    effective_sizes: Floats  # (m,)
    point_masses: Bools  # (m,)


class Rodeo:
    """Chooses a bandwidth for each column at each query point, and says which columns matter there.

    It keeps a float32 copy of the sample and one float32 more for each row. It never changes once built, so
    any number of threads may run queries, and equal queries get equal answers.

    Args:
        points: (n, d) finite, C-ordered, in any order; n >= 1.
        weights: (n,) positive, of any scale.
        bounds: (d, 2) declared limits that hold all the points; infinite on open sides.
    """

    def __init__(self, points: Floats, weights: Floats, bounds: Floats) -> None:
        weights = np.maximum(weights / weights.max(), np.finfo(float).tiny)
        self._bounds = bounds.copy()
        self._axes = fit_axes(points, weights, bounds)
        spans = 1 - self._axes["constant"]
        rows, weights = merge_repeats(points, weights, levels(np.zeros_like(spans), spans, self._axes["step"]))
        weights = weights / weights.max()
        order = random_order(len(rows))
        columns = place_sample(self._axes, frozen(points), rows[order])
        costs = np.abs(np.log(weights[order])).astype(np.float32)
        self._sample = Rows(columns, costs, len(rows), precisions=np.zeros(len(columns)))
        self._stages = np.array(stage_sizes(len(rows)), dtype=np.int64)
        self._log_weight = float(np.log(weights.sum()))
        self._effective_size = float(weights.sum() ** 2 / np.square(weights).sum())
        self._rule = default_rule(points.shape[1], self._effective_size)

    @property
    def nbytes(self) -> int:
        """The memory held between queries."""
        arrays = (self._sample.columns, self._sample.costs, self._axes, self._bounds, self._stages)
        return sum(array.nbytes for array in arrays)

    def run(self, queries: Floats) -> RodeoResult:
        """The rodeo at each of (m, d) finite, C-ordered points. The GIL is released while it runs."""
        count = len(queries)
        placed = place_queries(self._axes, frozen(queries))
        found = _Answers(
            bandwidths=np.empty(queries.shape),
            relevant=np.empty(queries.shape, dtype=bool),
            log_densities=np.empty(count),
            effective_sizes=np.empty(count),
            point_masses=np.empty(count, dtype=bool),
        )
        _answer(self._sample, self._stages, self._rule, placed.positions, found)

        # The kernel leaves out the strays of relevant axes by itself, but counts those of the others.
        log_shares = np.where(found.relevant, 0, np.log(self._axes["share"]))
        logpdf = found.log_densities - self._log_weight + placed.log_slopes
        logpdf += (log_shares - placed.log_falls).sum(axis=1)
        logpdf[~within(queries, self._bounds)] = -np.inf

        # A constant column was spread evenly over a narrow cell, so the search saw nothing in it.
        constant = self._axes["constant"] > 0
        beyond = placed.log_falls > 0
        return RodeoResult(
            bandwidths=np.where(constant, CONSTANT_WIDTH, in_data_units(self._axes, found.bandwidths)),
            relevant=found.relevant | constant,
            logpdf=logpdf,
            effective_size=found.effective_sizes,
            outside=np.asarray(beyond.any(axis=1)),
            point_mass=found.point_masses | (constant & ~beyond).any(axis=1),
            uncertain=np.full(count, self._effective_size < _FIRM_SIZE),
        )


@allocating_kernel
def _answer(sample: Rows, stages: Ints, rule: Rule, positions: Floats, answers: _Answers) -> None:
    for k in range(len(positions)):
        query = Query(positions[k], answers.bandwidths[k], answers.relevant[k])
        near = search(sample, stages, rule, query)
        found = estimate(sample, near, rule, query)
        answers.log_densities[k], answers.effective_sizes[k], answers.point_masses[k] = found
