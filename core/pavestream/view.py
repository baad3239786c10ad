"""The queries of a stream, which a part of a stream answers too."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeVar, overload

import numpy as np

from pavestream.compare.pool import Side
from pavestream.compare.results import Comparison
from pavestream.compare.verbs import compare
from pavestream.errors import InputError, NoDataError
from pavestream.histogram import Histogram, HistogramOptions, fit_histogram
from pavestream.histogram.smoothed import paved_kde
from pavestream.mapped.paving import MappedPaving
from pavestream.numerics.arrays import Floats
from pavestream.numerics.blas import one_blas_thread
from pavestream.query.arguments import brief, read_axes
from pavestream.query.cells import Cells, finest_cells
from pavestream.query.density import Density
from pavestream.query.estimate import Estimate, RodeoEstimate, SampleEstimate
from pavestream.query.results import Coverage, Grid
from pavestream.rodeo import GlobalRodeoResult, RodeoResult
from pavestream.schema import Schema
from pavestream.summary.summary import Summary

LAG = 0.01

Kind = TypeVar("Kind", bound=SampleEstimate)


class StreamView(ABC):
    """Each query reads either the summary or an estimate that was fitted to it."""

    @property
    @abstractmethod
    def schema(self) -> Schema: ...

    @property
    @abstractmethod
    def count(self) -> int: ...

    @property
    @abstractmethod
    def weight(self) -> float: ...

    @property
    @abstractmethod
    def mean(self) -> Floats: ...

    @property
    @abstractmethod
    def covariance(self) -> Floats: ...

    @property
    def columns(self) -> tuple[str, ...] | None:
        return self.schema.columns

    @property
    def dim(self) -> int | None:
        return self.schema.dim

    @property
    def span(self) -> tuple[float, float] | None:
        """The time really covered, from start to end in epoch seconds. None without buckets."""
        return None

    @abstractmethod
    def _snapshot(self) -> tuple[Schema, Summary | None]:
        """The summary as it stands, which later updates leave alone."""

    @abstractmethod
    def _current(self, kind: type[Kind], lag: float) -> Kind:
        """An estimate that leaves out at most the newest `lag` of the points."""

    def __repr__(self) -> str:
        """What it holds, found without a fit."""
        fields = {"columns": brief(self.schema), "count": f"{self.count:_}"}
        if self.weight != self.count:
            fields["weight"] = f"{self.weight:.6g}"
        if self.span:
            start, end = np.datetime_as_string(np.array(np.multiply(self.span, 1000), "M8[ms]"), "auto", "UTC")
            fields["span"] = f"{start}/{end}"
        listed = ", ".join(f"{name}={value}" for name, value in (fields | self._more_fields()).items())
        return f"{type(self).__name__}({listed})"

    def _more_fields(self) -> dict[str, str]:
        return {}

    def _summary_with_data(self) -> tuple[Schema, Summary]:
        schema, summary = self._snapshot()
        if summary is None or not summary.paved:
            raise NoDataError("no data yet" + (" within the declared bounds" if summary else ""))
        return schema, summary

    def _side(self) -> tuple[Schema, Side]:
        """What a comparison reads."""
        schema, summary = self._summary_with_data()
        return schema, Side(*summary.sample.rows.view())

    def estimate(self, lag: float = 0.0) -> Estimate:
        """An immutable estimate that leaves out at most the newest `lag` of the stream, by count and by weight.

        Fitting does not hold up updates, and threads that ask together share one fit.
        """
        return self._current(Estimate, lag)

    def logpdf(self, points: Any) -> Floats:
        """The log density at each of m points; shape (m,). Finite everywhere within the declared bounds."""
        return self.estimate(LAG).logpdf(points)

    def pdf(self, points: Any) -> Floats:
        """The density at each of m points; shape (m,). It integrates to one."""
        return self.estimate(LAG).pdf(points)

    def probability(self, lower: Any = None, upper: Any = None) -> float:
        """The mass of a closed box. Each corner is a list, or a mapping by column; None or infinity is an open side."""
        return self.estimate(LAG).probability(lower, upper)

    def sample(self, n: int = 1, seed: Any = None) -> Floats:
        """Independent draws of the density; shape (n, d). The same seed gives the same draws."""
        return self.estimate(LAG).sample(n, seed)

    def marginal(self, columns: Any) -> Density:
        """The density of some columns, by name or index, in the order given."""
        return self.estimate(LAG).marginal(columns)

    def conditional(self, given: Mapping[Any, float]) -> Density:
        """The density of the remaining columns, in their order, where these columns have these values."""
        return self.estimate(LAG).conditional(given)

    def quantile(self, q: Any) -> Floats:
        """Each column's quantile under the density; shape (d,) for one share and (k, d) for k of them."""
        return self.estimate(LAG).quantile(q)

    def coverage(self, level: float = 0.95) -> Coverage:
        """The highest-density region that holds this share of the mass."""
        return self.estimate(LAG).coverage(level)

    def coverage_level(self, points: Any) -> Floats:
        """The level of the smallest such region that holds each of m points; shape (m,). It is 0 at the mode."""
        return self.estimate(LAG).coverage_level(points)

    def grid(self, columns: Any = None, bins: Any = 128, lower: Any = None, upper: Any = None) -> Grid:
        """The marginal of one or two columns in equal bins. Sides that are not given take in nearly all the mass."""
        return self.estimate(LAG).grid(columns, bins, lower, upper)

    def plot(self, columns: Any = None, **options: Any) -> Any:
        """Draw the density with Matplotlib. See `Density.plot`."""
        return self.estimate(LAG).plot(columns, **options)

    @abstractmethod
    def count_in(self, lower: Any = None, upper: Any = None) -> float:
        """The weight that fell in a closed box, read from the finest cells without smoothing. It leaves out nothing."""

    def cells(self, columns: Any = None) -> Cells:
        """The finest cells, with their cached weight, mean and covariance; if asked, as seen on some columns."""
        schema, summary = self._summary_with_data()
        return finest_cells(summary, schema, read_axes(schema, range(summary.dim) if columns is None else columns))

    @one_blas_thread
    def histogram(self, method: str = "seb", **options: Any) -> Histogram:
        """A histogram on a regular paving, as a mapped paving. See `HistogramOptions` for the methods and keywords."""
        chosen = HistogramOptions.read(method=method, **options)
        return fit_histogram(*self._summary_with_data(), chosen)

    @one_blas_thread
    def paved_kde(self, columns: Any = None, bandwidth: Any = None, tolerance: float | None = None) -> MappedPaving:
        """The Gaussian kernel estimate of these columns, by default all, as a paving. See `MappedPaving.from_kde`."""
        return paved_kde(*self._summary_with_data(), columns, bandwidth, tolerance)

    def compare(
        self, other: "StreamView", *, columns: Any = None, level: float = 0.01, grid: Any = None, bins: int = 64
    ) -> Comparison:
        """How this differs from another stream or range: how far, whether beyond noise, and where it gained and lost.

        `columns` compares only those. `grid` adds a map of one or two columns, or if True of those that changed most.
        """
        if not isinstance(other, StreamView):
            raise InputError(f"only a stream or a range of one can be compared, not {type(other).__name__}")
        ours = self._side()
        try:
            theirs = other._side()
        except NoDataError as error:
            raise NoDataError(f"the other side has {error}") from None
        return compare(ours, theirs, columns, level, grid, bins)

    @overload
    def rodeo(self, points: None = None, **options: Any) -> GlobalRodeoResult: ...
    @overload
    def rodeo(self, points: Any, **options: Any) -> RodeoResult: ...
    def rodeo(self, points: Any = None, **options: Any) -> RodeoResult | GlobalRodeoResult:
        """Which columns matter, and at what bandwidths: at each of m points, or without points in the whole stream.

        The keywords choose among the variants: see `RodeoOptions`.
        """
        result: RodeoResult | GlobalRodeoResult = self._current(RodeoEstimate, LAG).rodeo(points, **options)
        return result

    def anomaly(self, points: Any) -> Floats:
        """How unusual each of m points is; shape (m,). At 0.999 it is more unusual than 99.9% of the stream."""
        return self._current(SampleEstimate, LAG).anomaly(points)

    def explain(self, points: Any) -> Floats:
        """Each column's share in what makes each of m points unusual; shape (m, d), and rows sum to one."""
        return self._current(SampleEstimate, LAG).explain(points)
