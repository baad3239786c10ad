"""All that a timed stream holds at one moment. It never changes, so reading it takes no lock."""

import math
from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.timeline.clock import Clock
from pavestream.timeline.guide import Guide
from pavestream.timeline.part import Part
from pavestream.timeline.rows import Timed

_DAY = 86400


class State(NamedTuple):
    """A point is in one of three places: it waits, or is staged, or is in the part of its slot."""

    staged: Timed  # the newest to arrive, which are sorted into parts many at a time
    waiting: Timed  # those ahead of the clock
    since: Floats  # the clock when each of those came; it fades from then on
    parts: tuple[Part, ...] = ()  # oldest first
    oldest_staged: float = math.inf
    clock: Clock = Clock()
    guide: Guide | None = None
    live: bool = True  # whether it goes by times of arrival; points with times of their own only fill in its past
    size: int = 0  # points held
    expired: int = 0  # points that came too late or have left
    moves: int = 0  # how often waiting points have been given another time

    @classmethod
    def empty(cls, dim: int) -> "State":
        return cls(Timed.room_for(0, dim), Timed.room_for(0, dim), np.empty(0))

    @property
    def now(self) -> float:
        return self.clock.readings[-1] if self.clock.readings else float(self.waiting.times.max())

    @property
    def nbytes(self) -> int:
        held = self.staged, self.waiting, self.since, *self.parts, self.guide
        return sum(each.nbytes for each in held if each is not None)

    def foretells(self, present: float) -> bool:
        """Whether all that it holds lies on one day in the future, as after a batch with a wrong date."""
        if self.clock.punctual or self.size == len(self.since) or self.now <= present + _DAY:
            return False
        return self.extent[0] > max(present + _DAY, self.now - _DAY)

    @property
    def extent(self) -> tuple[float, float]:
        """The earliest time held, and the latest."""
        earliest, latest = min(self.oldest_staged, self.parts[0].earliest if self.parts else math.inf), self.now
        if len(self.since):
            return min(earliest, float(self.waiting.times.min())), max(latest, float(self.waiting.times.max()))
        return min(earliest, latest), latest
