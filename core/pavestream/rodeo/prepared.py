"""The rodeo on a weighted sample."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pavestream.numerics.arrays import Bools, Floats, Ints, frozen
from pavestream.numerics.bend import bent
from pavestream.numerics.resolution import CONSTANT_WIDTH
from pavestream.numerics.threads import in_chunks
from pavestream.rodeo.axes import draw_by_weight, fit_axes
from pavestream.rodeo.bending import bent_sample, needed_bends
from pavestream.rodeo.cells import Cells, PlacedCells, place_cells
from pavestream.rodeo.conclude import conclude
from pavestream.rodeo.copies import merge_copies
from pavestream.rodeo.dependence import dependent_axes
from pavestream.rodeo.estimate import Estimates, estimate_each
from pavestream.rodeo.fit_baseline import FittedBaseline, fit_baseline
from pavestream.rodeo.margins import departing_axes
from pavestream.rodeo.neighbourhood import Rows
from pavestream.rodeo.options import DEFAULTS, SITES, RodeoOptions
from pavestream.rodeo.placement import FAR, in_data_units, place_queries, place_sample, random_order
from pavestream.rodeo.refine import refine_each, suits
from pavestream.rodeo.result import GlobalRodeoResult, RodeoResult
from pavestream.rodeo.rule import Rule, make_rule
from pavestream.rodeo.search import search_each

_FIRM_SIZE = 1000  # effective points
_CHUNK_SECONDS = 0.01
_NO_OWN_ROW = np.array([-1])


class _Plan(NamedTuple):
    """All that one choice of options needs before it sees a query."""

    baseline: FittedBaseline
    known: Bools  # the axes that the whole sample shows to be relevant
    rule: Rule
    chunk: int  # queries that a thread takes at a time


class _Searches(NamedTuple):
    """The outcome of m searches, in the unit cube: see `search_each`."""

    relevant: Bools
    steps: Floats
    spans: Ints

    def paths_to(self, ends: Floats) -> list[Floats]:
        """Each path, with one step more if the cells took it further."""
        paths = (self.steps[start:stop] for start, stop in self.spans)
        return [p if (p[-1] == end).all() else np.vstack([p, end]) for p, end in zip(paths, ends, strict=True)]


class Rodeo:
    """Chooses a bandwidth for each column, and says which columns matter.

    It keeps a float32 copy of the sample and one float32 more for each row. Any number of threads may run
    queries, and equal queries get equal answers.

    Args:
        points: (n, d) finite, C-ordered, in any order; n >= 1.
        weights: (n,) positive, of any scale.
        bounds: (d, 2) declared limits that hold all the points; infinite on open sides.
        columns: the names of the columns, if they have any.
        literal: take strays, rounding and copies as they come, for the literal rule.
        cells: the whole stream, if the points are only a sample of it.
        may_bend: put columns that span many orders of magnitude on a logarithmic scale.
    """

    def __init__(
        self,
        points: Floats,
        weights: Floats,
        bounds: Floats,
        columns: Sequence[str] | None = None,
        literal: bool = False,
        cells: Cells | None = None,
        may_bend: bool = True,
    ) -> None:
        self.literal, self.may_bend, self._bounds = literal, may_bend, bounds.copy()
        self._columns = None if columns is None else tuple(columns)
        self._names: list[Any] = list(columns or range(len(bounds)))
        weights = np.maximum(weights / weights.max(), np.finfo(float).tiny)
        self._axes = fit_axes(points, weights, bounds, literal)
        self._bends = needed_bends(points, weights, self._axes, bool(cells)) if may_bend and not literal else {}
        rows = np.arange(len(points))
        unmerged_size = float(weights.sum() ** 2 / np.square(weights).sum())
        if not literal:
            rows, weights = merge_copies(points, weights, self._axes)
        weights = weights / weights.max()
        self._middle = np.median(points, axis=0)[None] if self._bends else points[:1].copy()
        if self._bends:
            points, rows = bent_sample(self._bends, points[rows], self._axes, bounds), np.arange(len(rows))
            self._axes = fit_axes(points, weights, bent(self._bends, bounds.T).T)
        self._constant = self._axes["constant"] > 0
        self._ranges = in_data_units(self._axes, np.ones(len(bounds)))
        order = random_order(len(rows))
        placed = place_sample(self._axes, frozen(points), rows[order])
        costs = np.abs(np.log(weights[order])).astype(np.float32)
        self._sample = Rows(placed, costs, len(rows), precisions=np.zeros(len(placed)))
        self._log_weight = float(np.log(weights.sum()))
        self._effective_size = float(weights.sum() ** 2 / np.square(weights).sum())
        self._known = np.zeros(len(bounds), bool) if literal else dependent_axes(self._sample)
        self._known[list(self._bends)] = True  # such a column is neither uniform nor Gaussian
        self._baselines: dict[str, tuple[FittedBaseline, Bools]] = {}  # the named ones, fitted on first use
        self._plans: dict[RodeoOptions, _Plan] = {}
        self._cells: PlacedCells | None = None
        if cells and not literal and not self._bends:
            repeats = max(1 / self._effective_size - 1 / unmerged_size, 0.0)
            self._cells = place_cells(self._axes, cells, repeats, self._log_weight)

    @property
    def nbytes(self) -> int:
        """The memory held between queries."""
        arrays = self._sample.columns, self._sample.costs, self._axes, self._bounds
        fitted = [baseline.kernel.parameters for baseline, _ in list(self._baselines.values())]
        return sum(array.nbytes for array in (*arrays, *fitted, *(self._cells.gaussians if self._cells else ())))

    def run(self, queries: Floats, options: RodeoOptions = DEFAULTS) -> RodeoResult:
        """The rodeo at each of (m, d) finite, C-ordered points, on all cores."""
        count, (baseline, known, rule, chunk_size) = len(queries), self._plan(options)
        unbounded = options.literal and options.kind != "uniform"
        scaled, lengths = bent(self._bends, queries), self._lengths(queries)
        placed = place_queries(self._axes, scaled, FAR if unbounded else 0.0)
        shared = self._search_globally(rule, known) if options.scope == "global" else None
        bandwidths, relevant = np.empty(queries.shape), np.empty(queries.shape, bool)
        found = Estimates(np.empty(count), np.empty(count), np.empty(count, bool))

        def answer(chunk: slice) -> list[Floats]:
            positions = placed.positions[chunk]
            if shared:
                size = len(positions)
                searches = _Searches(shared.relevant.repeat(size, 0), shared.steps, shared.spans.repeat(size, 0))
            else:
                searches = self._search(rule, known, positions[:, None], _NO_OWN_ROW)
            part = Estimates(found.log_densities[chunk], found.effective_sizes[chunk], found.point_masses[chunk])
            estimate_each(self._sample, rule, positions, *searches, part)
            bandwidths[chunk], relevant[chunk] = searches.steps[searches.spans[:, 1] - 1], searches.relevant
            if self._cells and suits(options):
                refine_each(self._cells, rule, positions, relevant[chunk], bandwidths[chunk], part)
            return searches.paths_to(bandwidths[chunk]) if options.path else []

        paths = in_chunks(answer, count, chunk_size)
        outside, of_bulk = np.zeros(count, bool), options.kind in ("uniform", "gaussian")
        conclude(self._axes, self._bounds, frozen(queries), placed, of_bulk, relevant, found, outside)
        logpdf = found.log_densities - self._log_weight + baseline.log_density(scaled, placed)
        steps = (path for chunk in paths for path in chunk)
        return RodeoResult(
            columns=self._columns,
            bandwidths=self._in_data_units(bandwidths, lengths),
            relevant=relevant,
            logpdf=logpdf - np.log(lengths).sum(axis=1) if self._bends else logpdf,
            effective_size=found.effective_sizes,
            outside=outside,
            point_mass=found.point_masses,
            uncertain=np.full(count, self._effective_size < _FIRM_SIZE),
            paths=list(map(self._in_data_units, steps, lengths)) if options.path else None,
        )

    def run_globally(self, options: RodeoOptions = DEFAULTS) -> GlobalRodeoResult:
        """One set of bandwidths and verdicts for the whole sample."""
        plan = self._plan(options)
        relevant, steps, _ = self._search_globally(plan.rule, plan.known)
        lengths = self._lengths(self._middle)[0]
        return GlobalRodeoResult(
            columns=self._columns,
            bandwidths=self._in_data_units(steps[-1], lengths),
            relevant=relevant[0] | self._constant,
            effective_size=self._effective_size,
            uncertain=self._effective_size < _FIRM_SIZE,
            path=self._in_data_units(steps, lengths) if options.path else None,
        )

    def _plan(self, options: RodeoOptions) -> _Plan:
        """Plans are kept, but for those that hold resamples or a user's distributions."""
        if options.resamples or options.kind == "given":
            return self._make_plan(options)
        if (plan := self._plans.get(options)) is None:
            plan = self._plans[options] = self._make_plan(options)
        return plan

    def _make_plan(self, options: RodeoOptions) -> _Plan:
        rows, dim, kind = self._sample.size, len(self._axes), options.kind
        kept = self._baselines.get(kind)
        baseline, known = kept or (
            fit_baseline(options, self._sample, self._axes, bent(self._bends, self._bounds.T).T, self._names),
            self._known,
        )
        rule = make_rule(options, baseline.kernel, rows, self._effective_size, self._ranges, self._names)
        if not kept and kind in ("uniform", "gaussian"):
            if not self.literal:
                known = known | departing_axes(self._sample, self._axes["step"], kind, rule.level)
            self._baselines[kind] = baseline, known
        each = options.work(rows, dim, 2) - options.work(rows, dim, 1)
        return _Plan(baseline, known, rule, max(int(_CHUNK_SECONDS / each), 1))

    def _search(self, rule: Rule, known: Bools, positions: Floats, own_rows: Ints) -> _Searches:
        relevant = known[None].repeat(len(positions), axis=0)
        spans = np.empty((len(positions), 2), np.int64)
        steps = search_each(self._sample, rule, positions, own_rows, relevant, spans)
        return _Searches(relevant & ~self._constant, steps, spans)  # whatever shows in a constant column is dither

    def _search_globally(self, rule: Rule, known: Bools) -> _Searches:
        rows = np.unique(draw_by_weight(np.exp(-self._sample.costs.astype(float)), SITES))
        positions = np.ascontiguousarray(self._sample.columns[:, rows].T.clip(0, 1), dtype=float)
        return self._search(rule, known, positions[None], rows)

    def _lengths(self, queries: Floats) -> Floats:
        """Those of a unit of each column's scale at (m, d) queries."""
        lengths = np.ones(queries.shape)
        for j, bend in self._bends.items():
            lengths[:, j] = bend.length(queries[:, j])
        return lengths

    def _in_data_units(self, bandwidths: Floats, lengths: Floats) -> Floats:
        # A constant column was spread evenly over a narrow cell, so the search saw nothing in it.
        return np.where(self._constant, CONSTANT_WIDTH, in_data_units(self._axes, bandwidths * lengths))
