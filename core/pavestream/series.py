"""The distances between a stream's successive windows."""

import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, Protocol

from cachetools import LRUCache, cached

from pavestream.compare.analysis import Analysis
from pavestream.compare.finer import examine
from pavestream.compare.pool import Side
from pavestream.compare.results import Distance
from pavestream.compare.verbs import choose_columns
from pavestream.query.arguments import read_share
from pavestream.schema import Schema
from pavestream.source import Bucket, Source
from pavestream.timeline.steps import divide

_known: LRUCache[Hashable, tuple[Distance, int, int]] = LRUCache(1 << 15)  # of all streams
_remembering = threading.Lock()


class _Range(Protocol):
    @property
    def count(self) -> int: ...

    @property
    def outside(self) -> int: ...

    def _side(self) -> tuple[Schema, Side]: ...


@dataclass(frozen=True)
class Step(Distance):
    """How far a window lies from the one before it.

    Attributes:
        window: its start, end and count.
        other: the same of the last window before it that has points.
        finished: whether its time is over. Late points can still change it.
    """

    window: Bucket
    other: Bucket
    finished: bool


def steps(
    source: Source,
    between: Callable[[float, float], _Range],
    during: tuple[float, float],
    step: Any,
    columns: Any,
    level: Any,
) -> Iterator[Step]:
    """Those whose windows reach into a range. The arguments are checked at once, and each step computed when asked."""
    state, layout = source.state, source.shape.layout
    buckets = 1 if step is None else source.buckets_in(step, "step")
    level = read_share(level, "level", ends=False)
    if not state.size:
        return iter(())
    axes, names = choose_columns(source.schema, columns)

    @lru_cache(2)
    def side(window: Bucket) -> Side:
        return between(window.start, window.end)._side()[1].on(axes)

    def key(before: Bucket, now: Bucket) -> Hashable:
        """A window that the clock has left only gains points, so its count tells whether it is the same."""
        return source.cache.token, before, now, tuple(names), level, now.end > state.now and (state.size, state.moves)

    @cached(_known, key, _remembering)
    def measure(before: Bucket, now: Bucket) -> tuple[Distance, int, int]:
        other, one = (between(each.start, each.end) for each in (before, now))
        return examine(Analysis.distance, (side(now), side(before)), names, level), one.count, other.count

    def compute() -> Iterator[Step]:
        windows = [Bucket(*each) for each in divide(source.buckets(), buckets, layout, state.now)]
        if source.schema.bounds is not None:
            windows = [each for each in windows if between(each.start, each.end).outside < each.count]
        for before, now in pairwise(windows):
            if now.end > during[0] and now.start < during[1]:
                distance, *counts = measure(before, now)
                window, other = (
                    Bucket(*(source.snapped(start, end) or (start, end)), count)
                    for (start, end, _), count in zip((now, before), counts, strict=True)
                )
                yield Step(**vars(distance), window=window, other=other, finished=now.end <= source.present)

    return compute()
