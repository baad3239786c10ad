"""The answers to queries, frozen at one moment of a stream."""

import threading
from typing import Any, overload

import numpy as np

from pavestream.anomaly import Scorer
from pavestream.estimate.moments import read_cells
from pavestream.numerics.arrays import Floats, Ints, frozen, within
from pavestream.numerics.blas import one_blas_thread
from pavestream.query.arguments import brief
from pavestream.query.density import Density
from pavestream.query.model import fit_model
from pavestream.rodeo import GlobalRodeoResult, Rodeo, RodeoOptions, RodeoResult
from pavestream.rodeo.cells import Cells
from pavestream.schema import Schema
from pavestream.summary.grow import Leaves
from pavestream.summary.summary import Summary


class SampleEstimate:
    """The queries that need only the sample. Their model is prepared when one is first asked."""

    def __init__(self, summary: Summary, schema: Schema) -> None:
        self.schema = schema
        self.count = summary.totals.count
        self.weight = summary.totals.weight
        self.span = summary.span
        self._sample, self._bounds, self._budget = summary.sample.rows, summary.bounds, summary.budget
        self._outside = (self.count - summary.paved + 0.5) / (self.count + 1)  # share of the rows
        self._scorer: Scorer | None = None
        self._preparing = threading.Lock()

    def nbytes_beside(self, summary: Summary) -> int:
        """Memory that is not shared with a summary, as the sample is until the summary next thins it."""
        shared = np.may_share_memory(self._sample.view()[0], summary.sample.rows.view()[0])
        return sum(part.nbytes for part in (None if shared else self._sample, self._scorer) if part)

    def anomaly(self, points: Any) -> Floats:
        """How unusual each of m points is; shape (m,). At 0.999 it is more unusual than 99.9% of the stream."""
        queries = self.schema.queries(points)
        scores = self._prepared_scorer().score(queries)
        if self.schema.bounds is None:
            return scores
        # Whatever lies outside the declared bounds ranks above all that lies inside.
        return np.where(within(queries, self._bounds), scores * (1 - self._outside), 1 - self._outside * (1 - scores))

    def explain(self, points: Any) -> Floats:
        """Each column's share in what makes each of m points unusual; shape (m, d), and rows sum to one."""
        return self._prepared_scorer().explain(self.schema.queries(points))

    def _prepared_scorer(self) -> Scorer:
        if self._scorer is None:
            with self._preparing:
                sample, weights = self._sample.view()
                self._scorer = self._scorer or Scorer(frozen(sample), frozen(weights), self._budget.scorer)
        return self._scorer


class RodeoEstimate(SampleEstimate):
    """Adds the rodeo, which also reads the paving once the stream has outgrown its sample."""

    @one_blas_thread
    def __init__(self, summary: Summary, schema: Schema, grown: tuple[Leaves, Floats, Ints] | None = None) -> None:
        super().__init__(summary, schema)
        self._rodeo: Rodeo | None = None
        self._cells: Cells | None = None
        if summary.sample.threshold:
            leaves, frame, groups = grown or summary.grown(summary.cells)
            self._cells = read_cells(leaves.cells, frame, groups)

    def nbytes_beside(self, summary: Summary) -> int:
        return super().nbytes_beside(summary) + sum(part.nbytes for part in (self._rodeo, self._cells) if part)

    @overload
    def rodeo(self, points: None = None, **options: Any) -> GlobalRodeoResult: ...
    @overload
    def rodeo(self, points: Any, **options: Any) -> RodeoResult: ...
    def rodeo(self, points: Any = None, **options: Any) -> RodeoResult | GlobalRodeoResult:
        """Which columns matter, and at what bandwidths: at each of m points, or without points in the whole stream.

        The keywords choose among the variants: see `RodeoOptions`.
        """
        chosen = RodeoOptions.from_keywords(options)
        if points is None:
            chosen.check_without_points()
            return self._prepared_rodeo(chosen).run_globally(chosen)
        queries = self.schema.queries(points)
        return self._prepared_rodeo(chosen).run(queries, chosen)

    def rodeo_work(self, points: int, options: RodeoOptions) -> float:
        """A rough upper guess at the seconds of one core that the rodeo takes for so many points."""
        return options.work(self._sample.size, len(self._bounds), points)

    def _prepared_rodeo(self, options: RodeoOptions) -> Rodeo:
        """The budget has room for one copy of the sample, so one prepared otherwise takes the place of the last."""
        literal, may_bend = options.literal, options.kind != "given"  # a user's baseline is in the data's units
        with self._preparing:
            if self._rodeo is None or (self._rodeo.literal, self._rodeo.may_bend) != (literal, may_bend):
                sample, weights = map(frozen, self._sample.view())
                with one_blas_thread:
                    self._rodeo = Rodeo(
                        sample, weights, self._bounds, self.schema.columns, literal, self._cells, may_bend
                    )
            return self._rodeo


class Estimate(RodeoEstimate, Density):
    """Answers that stand on the first `count` points of a stream. They never change, and threads may share it."""

    @one_blas_thread
    def __init__(self, summary: Summary, schema: Schema) -> None:
        grown, dim = summary.grown(summary.cells), summary.dim
        RodeoEstimate.__init__(self, summary, schema, grown)
        Density.__init__(self, fit_model(summary, *grown), schema, np.arange(dim), np.full(dim, np.nan))
        self._totals = summary.totals

    def nbytes_beside(self, summary: Summary) -> int:
        return super().nbytes_beside(summary) + self._model.nbytes

    def __repr__(self) -> str:
        return f"Estimate(columns={brief(self.schema)}, count={self.count:_})"

    @property
    def mean(self) -> Floats:
        """Of the points themselves; shape (d,)."""
        return self._totals.mean

    @property
    def covariance(self) -> Floats:
        """Of the points themselves; shape (d, d)."""
        return self._totals.covariance
