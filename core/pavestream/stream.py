"""The library's entry point."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, Self

import numpy as np

from pavestream import codec
from pavestream.compare.pool import Side
from pavestream.errors import InputError, NoDataError
from pavestream.numerics.arrays import Floats, Ints
from pavestream.plain import PlainStore
from pavestream.query.estimate import Estimate, SampleEstimate
from pavestream.reading import match_columns
from pavestream.schema import Batch, Schema, UpdateResult
from pavestream.series import Step
from pavestream.settings import DEFAULT_MEMORY, Settings, read_settings
from pavestream.source import Bucket
from pavestream.summary.summary import Summary
from pavestream.timed import TimedStore
from pavestream.timeline.doubt import History
from pavestream.times import check_seconds, read_time
from pavestream.view import LAG, Kind, StreamView
from pavestream.window import Window

_MOST_POINTS, _MOST_WEIGHT = 2**60, 1e240


class DensityStream(StreamView):
    """A normalised density of an endless stream of points, kept in at most `memory` bytes.

    `count`, `weight`, `mean` and `covariance` are exact. Other answers leave out at most the newest 1% of the
    stream; those of `estimate()` leave out nothing. Threads may share a stream.

    Every setting is optional:

    - `columns`: names, by which the columns of tables are matched.
    - `bounds`: a (low, high) pair for each column, with None for an open side. The density is zero outside.
    - `units`: the length in which each column's width is measured when choosing a split. By default it follows
      the data; 1 gives the published split rule.
    - `memory`: the budget in bytes.
    - `seed`: for the sample. The same seed and the same batches give the same stream, bit for bit.
    - `bucket`: keep points by their time, in buckets this long, for `between` and `last`.
    - `retention`: drop buckets once they are this old.
    - `half_life`: halve the weight of a point each time that this much has passed.

    The last three are seconds, a timedelta or a text such as "15m".
    """

    def __init__(
        self,
        columns: Sequence[str] | None = None,
        bounds: Sequence[Sequence[float | None] | None] | None = None,
        units: float | Sequence[float] | None = None,
        memory: int = DEFAULT_MEMORY,
        seed: int | None = 0,
        *,
        bucket: float | str | timedelta | None = None,
        retention: float | str | timedelta | None = None,
        half_life: float | str | timedelta | None = None,
    ) -> None:
        self._open(*read_settings(columns, bounds, units, memory, seed, bucket, retention, half_life))

    def _open(self, settings: Settings, schema: Schema, held: Summary | History | None = None) -> None:
        self._settings, self._writing = settings, threading.Lock()
        self._store: PlainStore | TimedStore
        if settings.layout:
            self._store = TimedStore(schema, settings.shape(schema), held if isinstance(held, History) else None)
        else:
            self._store = PlainStore(schema, self._writing, held if isinstance(held, Summary) else None)

    def update(
        self, points: Any, weights: Any = None, times: Any = None, *, score: bool = False, arrival: float | None = None
    ) -> UpdateResult:
        """Add points: an (n, d) array, a list of rows, a pandas, Polars or Arrow table, or a `Batch`.

        Rows with a missing or infinite value, or a weight of 0, are skipped. After an error nothing has changed.
        `times` are epoch seconds, datetimes or ISO 8601 texts, one for all rows or one for each, or the name of a
        table's column. Without them, points get the time of their `arrival`, which is now by default.
        With `score`, the result has the anomaly score that each row got before this batch was learnt.
        """
        if isinstance(points, Batch) and not (weights is None and times is None):
            raise InputError("a Batch carries its own weights and times")
        given = batch = points if isinstance(points, Batch) else self.schema.batch(points, weights, times=times)
        if batch.times is not None and self._timed:
            check_seconds(batch.times)
        scores = self.score_batch(batch) if score else None
        if batch.accepted:
            with self._writing:
                if batch.schema is not self.schema and batch.schema != self.schema:  # the first, or of another stream
                    batch = self.schema.batch(batch.points, batch.weights, batch.schema.columns, batch.times)
                if isinstance(store := self._store, TimedStore):
                    arrival = time.time() if arrival is None else float(arrival)
                    return self._sized(store, batch.schema).add(batch, arrival, given.skipped, scores)
                store.summary_for(batch.schema, self._settings).add(batch.points, batch.weights, batch.outside > 0)
        return UpdateResult(batch.accepted, given.skipped, batch.outside, scores)

    def merge(self, other: "DensityStream", *, arrival: float | None = None) -> None:
        """Add all that another stream has seen. It needs the same columns, in any order, and the same bounds.

        A stream with buckets or a half-life takes only streams with the same `bucket`, `retention` and `half_life`.
        `arrival` is the present, as in `update`.
        """
        if not isinstance(other, DensityStream):
            raise InputError(f"only a DensityStream can be merged, not {type(other).__name__}")
        if not other.count:
            return
        check_totals(self, other)
        if isinstance(self._store, TimedStore):
            for name in ("bucket", "retention", "half_life"):
                if (ours := getattr(self, name)) != (others := getattr(other, name)):
                    raise InputError(f"streams whose {name} is {ours} and {others} cannot be merged")
            assert other._timed
            theirs, _, state, _ = other._timed.source
            arrival = time.time() if arrival is None else float(arrival)
            with self._writing:
                schema, axes = self._matched(theirs)
                self._store.check_merge(state, arrival)
                self._sized(self._store, schema).merge(schema, state, axes, arrival)
            return
        theirs, summary = other._snapshot()
        assert summary
        with self._writing:
            schema, axes = self._matched(theirs)
            self._store.summary_for(schema, self._settings).merge(summary, axes)

    def between(self, start: Any = None, end: Any = None) -> Window:
        """The points from `start` up to `end`, which are epoch seconds or dates, or None for an open side.

        The range is widened to whole buckets, and the window's `span` says what it really covers.
        """
        return self._with_buckets().between(start, end)

    def last(self, duration: float | str | timedelta) -> Window:
        """The newest buckets that add up to a duration such as "15m", the open one included.

        They end at the stream's `clock`, or at the present if the stream goes by times of arrival.
        """
        return self._with_buckets().last(duration)

    def drift(self, step: Any = None, *, columns: Any = None, level: float = 0.01) -> list[Step]:
        """The distance of each window, `step` long, from the one before it. `last("6h").drift("5m")` takes a range."""
        return self.between().drift(step, columns=columns, level=level)

    def buckets(self) -> list[Bucket]:
        """The start, end and count of each bucket that has points, oldest first. Old ones have rolled up."""
        return self._with_buckets().source.buckets()

    def expire(self, now: float | None = None) -> None:
        """Drop what has passed the retention since the last update, if the stream goes by times of arrival."""
        with self._writing:
            if self._timed:
                self._timed.expire(time.time() if now is None else read_time(now, "now"))

    def score_batch(self, batch: Batch) -> Floats:
        """An anomaly score for each row that a batch was made from; NaN if it was skipped or there is no data yet."""
        scores = np.full(batch.accepted + batch.skipped, np.nan)
        if batch.accepted:
            with suppress(NoDataError):
                estimate = self._current(SampleEstimate, LAG)
                scores[batch.rows] = estimate.anomaly(estimate.schema.queries(batch.points, batch.schema.columns))
        return scores

    def count_in(self, lower: Any = None, upper: Any = None) -> float:
        """The weight that fell in a closed box, read from the finest cells without smoothing. It leaves out nothing."""
        return self._store.window().count_in(lower, upper)

    def cached_estimate(self, lag: float = LAG) -> Estimate | None:
        """What `estimate(lag)` would return, if that needs no fit. Never waits."""
        return self._store.window().cached_estimate(lag)

    def to_bytes(self) -> bytes:
        """The whole state in a versioned format. It holds the sample, which is made of raw points."""
        if self._timed:
            with self._writing:
                schema, held = self.schema, self._timed.history
            return codec.encode(self._settings, schema, held if held.state.size or held.state.clock.readings else None)
        return codec.encode(self._settings, *self._snapshot())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The stream that `to_bytes` saved. It goes on exactly as the original would have."""
        stream = cls()
        stream._open(*codec.decode(data))
        return stream

    @property
    def count(self) -> int:
        """The number of points accepted, less those that have expired since."""
        return self._store.count

    @property
    def weight(self) -> float:
        """Under a half-life, as it stands at the stream's `clock`."""
        return self._store.window().weight

    @property
    def outside(self) -> int:
        """How many points lay outside the declared bounds. They count in the totals, but not in the density."""
        return self._store.window().outside

    @property
    def mean(self) -> Floats:
        """Shape (d,)."""
        return self._store.window().mean

    @property
    def covariance(self) -> Floats:
        """Shape (d, d), divided by the weight."""
        return self._store.window().covariance

    @property
    def nbytes(self) -> int:
        """Memory held by the summary, the sample and the current estimate, or by the buckets and their merges."""
        return self._store.nbytes

    @property
    def schema(self) -> Schema:
        return self._store.schema

    @property
    def units(self) -> float | tuple[float, ...] | None:
        return self._settings.units

    @property
    def memory(self) -> int:
        return self._settings.memory

    @property
    def seed(self) -> int:
        return self._settings.seed

    @property
    def bucket(self) -> float | None:
        return self._settings.layout.bucket if self._settings.layout else None

    @property
    def retention(self) -> float | None:
        return self._settings.layout.retention if self._settings.layout else None

    @property
    def half_life(self) -> float | None:
        return self._settings.layout.half_life if self._settings.layout else None

    @property
    def clock(self) -> float | None:
        """The newest time that the stream trusts, in epoch seconds. Ages are measured from it."""
        return self._timed.source.state.now if self._timed and self.count else None

    @property
    def span(self) -> tuple[float, float] | None:
        return self._store.window().span

    @property
    def expired(self) -> int:
        """How many points have been older than the retention, when they came or since."""
        return self._timed.source.state.expired if self._timed else 0

    @property
    def overdue(self) -> bool:
        """Whether `expire()` would drop anything."""
        return bool(self._timed and self._timed.overdue(time.time()))

    def _more_fields(self) -> dict[str, str]:
        fields = {"outside": f"{self.outside:_}"} if self.outside else {}
        for name in ("bucket", "retention", "half_life"):
            fields |= {name: f"{seconds:.10g}"} if (seconds := getattr(self, name)) else {}
        return fields | {"nbytes": f"{self.nbytes:_}"}

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def _current(self, kind: type[Kind], lag: float) -> Kind:
        return self._store.window()._current(kind, lag)

    @property
    def _timed(self) -> TimedStore | None:
        return self._store if isinstance(self._store, TimedStore) else None

    def _sized(self, store: TimedStore, schema: Schema) -> TimedStore:
        """The store, made anew for the first points, since its allowances depend on their width."""
        if store.schema.dim is None:
            self._store = store = TimedStore(schema, self._settings.shape(schema))
        return store

    def _with_buckets(self) -> TimedStore:
        if not (self._timed and self.bucket):
            raise InputError("a range of time needs a stream that was created with the setting `bucket`")
        return self._timed

    def _matched(self, theirs: Schema) -> tuple[Schema, Ints]:
        """The schema after a merge, and which of the other stream's axes each of its own is."""
        schema, axes = self.schema.having(len(theirs.box), theirs.columns), np.arange(len(theirs.box))
        if schema.columns and theirs.columns:
            axes = np.array(match_columns(schema.columns, theirs.columns))
        if not np.array_equal(theirs.box[axes], schema.box):
            raise InputError("streams with different declared bounds cannot be merged")
        return schema, axes

    def _side(self) -> tuple[Schema, Side]:
        return self._store.window()._side()

    def _snapshot(self) -> tuple[Schema, Summary | None]:
        return self._store.window()._snapshot()


def check_totals(*streams: DensityStream) -> None:
    """Refuse streams whose sum would leave no room to count on, and so could not be saved and opened again."""
    count, weight = sum(each.count + each.expired for each in streams), sum(each.weight for each in streams)
    if count > _MOST_POINTS or weight > _MOST_WEIGHT:
        raise InputError(f"a merge holds at most {_MOST_POINTS:.3g} points and a weight of {_MOST_WEIGHT}")
