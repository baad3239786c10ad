"""A range of a stream's time."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from pavestream.compare.pool import Paved, Side
from pavestream.errors import NoDataError
from pavestream.numerics.arrays import Floats, within
from pavestream.numerics.blas import one_blas_thread
from pavestream.query.arguments import read_box
from pavestream.query.cells import count_in, locate, weight_in
from pavestream.query.estimate import Estimate
from pavestream.schema import Schema
from pavestream.series import Step, steps
from pavestream.source import Source
from pavestream.summary.summary import Summary
from pavestream.summary.totals import Totals
from pavestream.timeline.alike import pool_alike
from pavestream.timeline.pack import cells_of, is_crowded, pack, sample_of, summarise, worth_of
from pavestream.timeline.part import Part, fading, join, loose_part, totals_of, without_loose
from pavestream.times import read_duration
from pavestream.view import LAG, Kind, StreamView

_LONGEST_FADE = 200  # half-lives
_STRIDE = 6  # buckets that a range slides before `count_in` merges its middle again


class Window(StreamView):
    """The points of a range, as they stood when it was asked for. Later updates leave it alone.

    Its `count`, `weight`, `mean` and `covariance` are exact for its `span`.
    """

    def __init__(self, source: Source, start: float = -math.inf, end: float = math.inf) -> None:
        self._source, self._half_life = source, source.shape.layout.half_life
        self._asked, self._span = (start, end), source.snapped(start, end)
        start, end = self._span or (0.0, 0.0)
        state = source.state
        self._parts = [part for part in state.parts if start <= part.earliest < end]
        self._fresh: list[Part] = []  # of points that are in no slot yet
        if state.oldest_staged < end and self._span:
            rows = state.staged
            if start > state.oldest_staged or end <= state.now:
                rows = rows.pick((rows.times >= start) & (rows.times < end))
            self._fresh += [loose_part(*rows, self._half_life)] if len(rows.times) else []
        if len(state.since) and (chosen := (state.waiting.times >= start) & (state.waiting.times < end)).any():
            self._fresh.append(loose_part(*state.waiting._replace(times=state.since).pick(chosen), self._half_life))
        parts = self._parts + self._fresh
        self._count, self._time, self._weight = sum(part.size for part in parts), 0.0, 0.0
        if parts:
            latest = max(part.latest for part in parts)
            self._time = max(min(state.now, end, latest + _LONGEST_FADE * (self._half_life or 0)), latest)
            self._weight = sum(part.weight * self._left_of(part) for part in parts)

    @property
    def schema(self) -> Schema:
        return self._source.schema

    @property
    def span(self) -> tuple[float, float] | None:
        """The time really covered, from start to end in epoch seconds. None if the stream holds none of it."""
        return self._span if self._source.shape.layout.bucket else None

    @property
    def count(self) -> int:
        return self._count

    @property
    def weight(self) -> float:
        """Under a half-life, as it stood at the end of the range."""
        return self._weight

    @property
    def outside(self) -> int:
        """How many points lay outside the declared bounds."""
        if self.schema.bounds is None:
            return 0
        parts, bounds = self._parts + self._fresh, self._source.shape.bounds
        loose = sum(int(within(part.points, bounds).sum()) for part in parts)
        return self._count - loose - sum(part.packed.paved for part in parts if part.packed)

    @property
    def mean(self) -> Floats:
        return self._totals.mean

    @property
    def covariance(self) -> Floats:
        return self._totals.covariance

    @property
    def asked(self) -> tuple[float, float]:
        """The range that was asked for, which may be infinite."""
        return self._asked

    def before(self, offset: Any = None) -> "Window":
        """The equally long range just before this one, or the same range a duration such as "1d" earlier."""
        self._require_points()
        assert self._span
        (first, last), (start, end) = self._span, self._asked
        if offset is not None:
            start, end = start if start > -math.inf else first, end if end < math.inf else last
            back = read_duration(offset, "offset")
            return Window(self._source, start - back, end - back)
        layout = self._source.shape.layout
        buckets = math.ceil((max(last, end if end < math.inf else last) - first) / layout.width - 1e-3)
        return Window(self._source, (layout.index(first) - buckets) * layout.width, first)

    def drift(self, step: Any = None, *, columns: Any = None, level: float = 0.01) -> list[Step]:
        """The distance of each window that reaches into this range from the one before it, oldest first.

        Windows are `step` long, rounded up to whole buckets, and counted from 1970. Empty ones are passed over.
        A distance is computed again only if one of its windows has gained points.
        """
        return list(self.steps(step, columns=columns, level=level))

    def steps(self, step: Any = None, *, columns: Any = None, level: float = 0.01) -> Iterator[Step]:
        """The same as `drift`, computed one at a time."""
        return steps(self._source, partial(Window, self._source), self._asked, step, columns, level)

    @one_blas_thread
    def count_in(self, lower: Any = None, upper: Any = None) -> float:
        """Loose points are counted one by one. The cells of the others are merged, which new points seldom disturb."""
        self._require_points()
        lower, upper = read_box(self.schema, lower, upper)
        bounds, parts = self._source.shape.bounds, self._parts + self._fresh
        box = np.column_stack([np.maximum(lower, bounds[:, 0]), np.minimum(upper, bounds[:, 1])])
        total = sum(
            self._left_of(part) * weight_in(part.points, part.weights, box) for part in parts if len(part.points)
        )
        packed = [without_loose(part) for part in parts if part.packed and part.packed.paved]
        for run in self._runs(packed):
            summary = self._summary_of(run)
            total += self._left_of(run[-1]) * count_in(summary, locate(summary), lower, upper)
        if not total and self.outside == self._count:
            raise NoDataError("no data yet within the declared bounds")
        return total

    def cached_estimate(self, lag: float = LAG) -> Estimate | None:
        """What `estimate(lag)` would return, if that needs no fit. Never waits."""
        return self._cached(Estimate, lag)

    @cached_property
    def _totals(self) -> Totals:
        self._require_points()
        return totals_of(self._parts + self._fresh, self._time, self._half_life)

    def _require_points(self) -> None:
        if not self._count:
            raise NoDataError("no data in this range of time" if self._source.state.size else "no data yet")

    def _key(self, what: str) -> tuple[object, ...]:
        """As long as this stays the same, the range only gains points."""
        return what, self._span, self._source.state.moves, self.schema

    def _summary_with_data(self) -> tuple[Schema, Summary]:
        self._require_points()
        return super()._summary_with_data()

    def _side(self) -> tuple[Schema, Side]:
        """It needs no merged paving, so it takes no room in the cache and waits for no fit."""
        self._require_points()
        shape, part = self._source.shape, join(self._parts + self._fresh, self._time, self._half_life)
        points, weights = sample_of(part, shape).rows.view()
        if not len(points):
            raise NoDataError("no data in this range of time within the declared bounds")
        paved = Paved(worth_of(part, shape), shape.allowance.slot.cells, partial(cells_of, part, shape))
        return self.schema, Side(points, weights, paved)

    def _snapshot(self) -> tuple[Schema, Summary | None]:
        if not self._count:
            return self.schema, None
        cache = self._source.cache
        with cache.fitting:
            time, summary = cache.get(self._key("summary")) or (0.0, None)
            if summary is None or (time, summary.totals.count) != (self._time, self._count):
                summary = self._merged()
                cache.put(self._key("summary"), (self._time, summary), self._earliest, lambda: summary.nbytes)
        return self.schema, summary

    def _current(self, kind: type[Kind], lag: float) -> Kind:
        if estimate := self._cached(kind, lag):
            return estimate
        cache = self._source.cache
        with cache.fitting:
            if estimate := self._cached(kind, lag):
                return estimate
            self._require_points()
            if not (summary := self._merged()).paved:
                raise NoDataError("no data yet within the declared bounds")
            fitted, nothing = kind(summary, self.schema), Summary(summary.bounds, None, 0, 0)
            rows = summary.sample.rows.nbytes  # the scorer and the rodeo are prepared later, from the sample
            growth = summary.budget.scorer + rows
            cache.put(
                self._key("fit"), (self._time, fitted), self._earliest, lambda: fitted.nbytes_beside(nothing), growth
            )
            return fitted

    def _cached(self, kind: type[Kind], lag: float) -> Kind | None:
        time, estimate = self._source.cache.get(self._key("fit")) or (0.0, None)
        if not isinstance(estimate, kind) or not 0 <= self._count - estimate.count <= lag * self._count:
            return None
        faded = 2.0 ** (min(time - self._time, 0) / self._half_life) if self._half_life else 1.0
        if self._count == estimate.count:
            return estimate if lag or faded == 1 else None
        return estimate if self._weight - faded * estimate.weight <= lag * self._weight else None

    @property
    def _earliest(self) -> float:
        return self._span[0] if self._span else math.inf

    def _left_of(self, part: Part) -> float:
        return fading(part, self._time, self._half_life)

    def _runs(self, parts: list[Part]) -> list[list[Part]]:
        """The newest part is merged alone, as it grows. So are the oldest few, which a sliding range soon leaves."""
        layout, oldest = self._source.shape.layout, 0
        if parts and self._asked[0] > -math.inf:
            edge = (layout.index(parts[0].earliest) // _STRIDE + 1) * _STRIDE * layout.width
            oldest = sum(part.earliest < edge for part in parts[:-1])
        return [run for run in (*([part] for part in parts[:oldest]), parts[oldest:-1], parts[-1:]) if run]

    def _summary_of(self, parts: list[Part]) -> Summary:
        cache, key = self._source.cache, ("packed", _stamps(parts))
        if (summary := cache.get(key)) is None:
            with cache.fitting:
                if (summary := cache.get(key)) is None:
                    shape = self._source.shape  # leaves much finer than a slot's would count no better
                    summary = summarise(self._joined(parts), shape, 2 * shape.allowance.slot.cells)
                    cache.put(key, summary, parts[0].earliest, lambda: summary.nbytes)
        return cast(Summary, summary)

    def _joined(self, parts: list[Part]) -> Part:
        joined = join(parts, parts[-1].latest, self._half_life)
        if (packed := joined.packed) and len(parts) > 1:
            return joined._replace(packed=packed._replace(cells=pool_alike(packed.cells, joined.points.shape[1])))
        return joined

    def _merged(self) -> Summary:
        """All slots but the newest are merged first, and that merge is kept, since they seldom change."""
        shape, cache, parts = self._source.shape, self._source.cache, self._parts
        if len(parts) > 2:
            key = _stamps(parts[:-1])
            if (closed := cache.get(key)) is None:
                closed = self._joined(parts[:-1])
                if is_crowded(closed, shape.allowance.merged):
                    closed, _ = pack(closed, shape, shape.allowance.merged)
                cache.put(key, closed, closed.earliest, lambda: closed.nbytes)
            parts = [closed, parts[-1]]
        summary = summarise(join(parts + self._fresh, self._time, self._half_life), shape)
        summary.span = self.span
        return summary


def _stamps(parts: list[Part]) -> tuple[tuple[float, float, int], ...]:
    """What tells these parts from any others."""
    return tuple((part.earliest, part.latest, part.size) for part in parts)
