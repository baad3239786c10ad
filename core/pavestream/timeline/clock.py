"""What time it is in a stream, going by its points, some of whose times may be wild."""

from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.timeline.layout import Layout

WITNESSES = 8  # points that it takes to confirm a leap
RECENT = 2 * WITNESSES - 1
_FEWEST = 3  # points of which one may be wild
_SURVEY = np.arange(1024) * (5**0.5 - 1) / 2 % 1  # places in a batch that are in step with no pattern of rows
_MONTH = 31 * 86400


class Clock(NamedTuple):
    """It moves to the newest time that is a usual step ahead, or that other points or the present bear out."""

    readings: tuple[float, ...] = ()  # its last few, rising; none until it has been set
    recent: tuple[float, ...] = ()  # the times of the last points to arrive
    punctual: bool = False  # whether it has ever shown the present, so that any time up to the present is credible

    def set_to(self, time: float) -> "Clock":
        if self.readings and time <= self.readings[-1]:
            return self
        return Clock((*self.readings[1 - WITNESSES :], float(time)), self.recent, self.punctual)

    def after(
        self, times: Floats, latest: float, waiting: Floats, layout: Layout, present: float, wary: bool = False
    ) -> "Clock":
        """With a batch whose newest time is `latest`. `waiting` holds the earlier times that lie ahead.

        A `wary` clock takes only usual steps, and leaps that the present bears out.
        """
        clock = Clock(self.readings, (*self.recent, *times[-RECENT:].tolist())[-RECENT:], self.punctual)
        least = least_step(layout)
        if self.readings and latest <= self.readings[-1] + least:
            clock = clock.set_to(latest)
        elif self.readings or len(clock.recent) >= _FEWEST:
            ceiling = present + least if self._shuns_future(clock.recent, present + least, least) else np.inf
            if wary:
                ceiling = present + least if self.punctual else -np.inf
            now = clock._borne_out(times, latest, waiting, layout, ceiling, present + least)
            clock = clock.set_to(now)
        if not clock.punctual and clock.readings and abs(clock.readings[-1] - present) <= least:
            return clock._replace(punctual=True)
        return clock

    def contradicted(self, times: Floats, layout: Layout, present: float) -> bool:
        """Whether a batch shows that the stream is not about the future, where this clock stands."""
        least = least_step(layout)
        agrees = abs(times[-1] - present) <= least
        return bool(agrees or _middle((*self.recent, *times[-RECENT:].tolist())[-RECENT:]) <= present + least)

    def _shuns_future(self, recent: tuple[float, ...], future: float, least: float) -> bool:
        """A leap into the future takes two batches in a row, between which time has run on there.

        If the stream keeps up with the present, it must run on by a step, as a clock that is merely wrong does not.
        """
        if not self.readings or self.readings[-1] > future:
            return False
        before = _middle(self.recent) if self.recent else -np.inf
        return not (before > future and _middle(recent) > before + least * self.punctual)

    def _borne_out(
        self, times: Floats, latest: float, waiting: Floats, layout: Layout, ceiling: float, future: float
    ) -> float:
        """No leap goes past `ceiling`, though usual steps do."""
        survey = np.sort(times[(_SURVEY * len(times)).astype(int)] if len(times) > len(_SURVEY) else times)
        leaps, limit = [_middle(self.recent)], -np.inf  # up to the limit, a few witnesses suffice in any batch
        quarter = max(WITNESSES, len(survey) // 4)
        if len(survey) >= WITNESSES:
            leaps.append(survey[-quarter])
        if self.punctual:
            leaps.append(times.max(where=times <= future, initial=-np.inf))
        now = max([*self.readings, *(leap for leap in leaps if leap <= ceiling)])
        if len(survey) >= WITNESSES:
            harmless = (layout.retention or 0) / 2 or (0 if layout.half_life else _MONTH)
            limit = min(now + max(2 * (survey[-quarter] - survey[quarter - 1]), harmless), ceiling)
        known = np.unique(np.concatenate([self.readings, self.recent, survey]))
        step = _usual_step(known[known <= now], layout)
        now = _follow(now, survey, step)
        if latest <= now + step:
            now = max(now, latest)
        else:
            ahead = np.sort(times[times > now])
            now = _follow(max([now, *ahead[ahead <= limit][-WITNESSES : 1 - WITNESSES]]), ahead, step)
        return _follow(now, np.sort(waiting), step)


def _middle(times: tuple[float, ...]) -> float:
    return sorted(times)[(len(times) - 1) // 2]


def least_step(layout: Layout) -> float:
    """A step too short to do harm."""
    if layout.half_life:
        return min(4 * layout.half_life, 2 * layout.width)
    return min(max((layout.retention or np.inf) / 8, 2 * layout.width), 16 * layout.width)


def _usual_step(known: Floats, layout: Layout) -> float:
    """The longest step that needs no witness, given the distinct times so far in rising order."""
    gaps = np.sort(np.diff(known))
    gap = float(gaps[(len(gaps) - 1) // 2]) if len(gaps) >= _FEWEST else 0.0
    return max(least_step(layout), min(8 * gap, max((layout.retention or np.inf) / 4, 2 * gap)))


def _follow(now: float, ordered: Floats, step: float) -> float:
    """The last time that can be reached from `now` by way of others."""
    ahead = np.append(now, ordered[ordered > now])
    return float(ahead[np.argmax(np.append(np.diff(ahead) > step, True))])
