"""What a stream with buckets or a half-life does in place of keeping one summary."""

import math
from typing import Any

import numpy as np

from pavestream.errors import InputError
from pavestream.numerics.arrays import Floats, Ints, within
from pavestream.schema import Batch, Schema, UpdateResult
from pavestream.source import Source
from pavestream.timeline.cache import Cache
from pavestream.timeline.doubt import History, Rings
from pavestream.timeline.rows import Timed
from pavestream.timeline.shape import Shape
from pavestream.timeline.state import State
from pavestream.times import LAST_TIME, read_time
from pavestream.window import Window

_REMEMBERED = 16  # windows, until the next update
_DAY, _MONTH = 86400, 31 * 86400


class TimedStore:
    """One writer at a time. Readers never wait for it."""

    def __init__(self, schema: Schema, shape: Shape, history: History | None = None) -> None:
        self._rings, self._cache = Rings(shape, history), Cache(shape.allowance.cache)
        self._publish(schema)

    @property
    def source(self) -> Source:
        return self._published[0]

    @property
    def history(self) -> History:
        """Not to be read during an update."""
        return self._rings.history

    @property
    def schema(self) -> Schema:
        return self.source.schema

    @property
    def count(self) -> int:
        return self.source.state.size

    @property
    def nbytes(self) -> int:
        return self._rings.nbytes + self._cache.nbytes

    def add(self, batch: Batch, arrival: float, skipped: int, scores: Floats | None) -> UpdateResult:
        count = batch.accepted
        times = batch.times
        if times is None:
            times = np.full(count, arrival)
        rows = Timed(batch.points, np.ones(count) if batch.weights is None else batch.weights, times)
        ring, floor = self._rings.shown, self._rings.shown.floor
        outcome = self._rings.add(rows, arrival, arrival=batch.times is None)
        if self._rings.shown is not ring or ring.floor < floor:  # the clock has changed its mind
            self._cache = Cache(ring.shape.allowance.cache)
        self._publish(batch.schema)
        accepted, outside = count, batch.outside
        if outcome.kept is not None:
            accepted = int(outcome.kept.sum())
            outside = outside and accepted - int(within(batch.points[outcome.kept], batch.schema.box).sum())
        result = UpdateResult(accepted, skipped + outcome.mistimed, outside, scores)
        result.late, result.ahead, result.mistimed = outcome.late, outcome.ahead, outcome.mistimed
        result.expired = count - accepted - outcome.mistimed
        return result

    def overdue(self, now: float) -> bool:
        state, layout = self.source.state, self.source.shape.layout
        return bool(
            state.live and state.size and layout.retention and state.extent[0] < layout.floor(min(now, LAST_TIME))
        )

    def expire(self, now: float) -> None:
        if self.overdue(now):
            self._rings.advance(min(now, LAST_TIME))
            self._publish(self.source.schema)

    def check_merge(self, other: State, arrival: float) -> None:
        state = self.source.state
        for early, late in ((state, other), (other, state)):
            if early.size and late.foretells(arrival) and early.now < min(arrival + _DAY, late.extent[0] - _MONTH):
                raise InputError(
                    f"one stream has only times in the future, near {late.now:.0f}, which would put all of the other"
                    " out of date: they cannot be merged"
                )

    def merge(self, schema: Schema, other: State, axes: Ints, arrival: float) -> None:
        self._rings.merge(other, axes, arrival)
        self._publish(schema)

    def window(self, start: float = -math.inf, end: float = math.inf) -> Window:
        source, windows = self._published
        if (window := windows.get((start, end))) is None:
            if len(windows) >= _REMEMBERED:
                windows.clear()
            window = windows[start, end] = Window(source, start, end)
        return window

    def between(self, start: Any, end: Any) -> Window:
        start = -math.inf if start is None else read_time(start, "start")
        end = math.inf if end is None else read_time(end, "end")
        if not start < end:
            raise InputError(f"start must lie before end, but they are {start} and {end}")
        return self.window(start, end)

    def last(self, duration: Any) -> Window:
        source = self.source
        layout, buckets = source.shape.layout, source.buckets_in(duration, "last")
        if not source.state.size:
            return self.window()
        end = layout.index(source.present) + 1
        return self.window(max((end - buckets) * layout.width, -2 * LAST_TIME), end * layout.width)

    def _publish(self, schema: Schema) -> None:
        ring = self._rings.shown
        self._published: tuple[Source, dict[tuple[float, float], Window]] = (
            Source(schema, ring.shape, ring.state, self._cache),
            {},
        )
        self._cache.forget_before(ring.floor)
        self._cache.resize(ring.shape.allowance.cache - self._rings.borrowed)
