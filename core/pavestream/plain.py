"""What a stream without time keeps: one summary, and the latest estimate of it."""

import threading
from typing import Any, Self

from pavestream.errors import NoDataError
from pavestream.numerics.arrays import Floats
from pavestream.query.arguments import read_box
from pavestream.query.cells import Located, count_in, locate
from pavestream.query.estimate import Estimate, SampleEstimate
from pavestream.schema import Schema
from pavestream.settings import Settings
from pavestream.summary.summary import Summary
from pavestream.view import LAG, Kind, StreamView


class PlainStore(StreamView):
    """A writer holds `writing`. Readers take it only to copy, so a fit holds up no update."""

    def __init__(self, schema: Schema, writing: threading.Lock, summary: Summary | None = None) -> None:
        self.summary, self._schema = summary, schema
        self._estimate: SampleEstimate | None = None
        self._leaves: Located | None = None
        self._writing, self._fitting = writing, threading.Lock()

    def window(self) -> Self:
        """The view of all its points."""
        return self

    def summary_for(self, schema: Schema, settings: Settings) -> Summary:
        """The summary to write to, for points of a schema that may settle the width or the names."""
        if schema is not self._schema and schema != self._schema:
            self._schema, self._estimate = schema, None
        if self.summary is None:
            self.summary = settings.new_summary(schema)
        return self.summary

    def count_in(self, lower: Any = None, upper: Any = None) -> float:
        schema, summary = self._summary_with_data()
        if (leaves := self._leaves) is None or leaves.count_then != summary.totals.count:
            leaves = self._leaves = locate(summary)
        return count_in(summary, leaves, *read_box(schema, lower, upper))

    def cached_estimate(self, lag: float = LAG) -> Estimate | None:
        return self._cached(Estimate, self.count, self.weight, lag)

    @property
    def schema(self) -> Schema:
        return self._schema

    @property
    def count(self) -> int:
        return self.summary.totals.count if self.summary else 0

    @property
    def weight(self) -> float:
        return self.summary.totals.weight if self.summary else 0.0

    @property
    def outside(self) -> int:
        with self._writing:
            return self.summary.totals.count - self.summary.paved if self.summary else 0

    @property
    def mean(self) -> Floats:
        with self._writing:
            return self._started().totals.mean

    @property
    def covariance(self) -> Floats:
        with self._writing:
            return self._started().totals.covariance

    @property
    def nbytes(self) -> int:
        summary, estimate, leaves = self.summary, self._estimate, self._leaves
        if summary is None:
            return 0
        return summary.nbytes + (estimate.nbytes_beside(summary) if estimate else 0) + (leaves.nbytes if leaves else 0)

    def _started(self) -> Summary:
        if self.summary is None:
            raise NoDataError("no data yet")
        return self.summary

    def _snapshot(self) -> tuple[Schema, Summary | None]:
        with self._writing:
            return self._schema, self.summary.snapshot() if self.summary else None

    def _current(self, kind: type[Kind], lag: float) -> Kind:
        count, weight = self.count, self.weight
        if estimate := self._cached(kind, count, weight, lag):
            return estimate
        with self._fitting:
            if estimate := self._cached(kind, count, weight, lag):
                return estimate
            schema, summary = self._summary_with_data()
            self._estimate = estimate = kind(summary, schema)
            return estimate

    def _cached(self, kind: type[Kind], count: int, weight: float, lag: float) -> Kind | None:
        estimate = self._estimate
        if not isinstance(estimate, kind):
            return None
        return estimate if count - estimate.count <= lag * count and weight - estimate.weight <= lag * weight else None
