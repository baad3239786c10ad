"""Keeping history until a leap of the clock is borne out.

When it comes, a batch with a wrong date looks just like a feed that resumes after a pause. Only what follows tells
them apart. So for a while two rings take every batch: a bold one that has leapt, and a wary one that has not.
"""

import math
from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Floats, Ints
from pavestream.timeline.clock import RECENT, least_step
from pavestream.timeline.layout import Layout
from pavestream.timeline.ring import Outcome, Ring
from pavestream.timeline.rows import Timed
from pavestream.timeline.shape import Shape
from pavestream.timeline.state import State
from pavestream.times import LAST_TIME

BATCHES = 15  # that settle it, either way


class Doubt(NamedTuple):
    """The state that is not shown, and the evidence so far."""

    hidden: State
    landed: float = math.inf  # the earliest time beyond the gap
    lead: int = 0  # batches for the leap, less those against it. One against it cancels all before
    witnesses: int = 0  # points beyond the gap


class History(NamedTuple):
    """All that a timed stream needs to go on."""

    state: State
    doubt: Doubt | None = None


class Rings:
    """The ring that is shown, and while a leap is in doubt, the other. One writer at a time."""

    def __init__(self, shape: Shape, history: History | None = None) -> None:
        self.shown, self._shape = Ring(shape, history and history.state), shape
        self._doubt = history and history.doubt
        self._hidden = Ring(shape, self._doubt.hidden) if self._doubt else None

    @property
    def history(self) -> History:
        return History(self.shown.state, self._doubt)

    @property
    def nbytes(self) -> int:
        hidden = self._hidden
        return self.shown.nbytes + (hidden.nbytes if hidden else 0)

    @property
    def borrowed(self) -> int:
        """The bytes by which two rings exceed the room of one. A restored copy counts the same."""
        if not self._doubt:
            return 0
        return max(self.shown.state.nbytes + self._doubt.hidden.nbytes - self._shape.allowance.ring, 0)

    def add(self, rows: Timed, present: float, arrival: bool) -> Outcome:
        if self._doubt and self._hidden:
            wary, bold = sorted((self.shown, self._hidden), key=lambda ring: ring.state.now)
            return self._weigh(self._doubt, wary, bold, bold.add(rows, present, arrival), rows, present, arrival)
        before, bold = self.shown.state, self.shown
        outcome = bold.add(rows, present, arrival)
        if not before.clock.readings and bold.state.clock.readings:
            before = _started(before, rows.times)
        if not self._has_leapt(before, rows, present):
            return outcome
        return self._weigh(Doubt(before), Ring(self._shape, before), bold, outcome, rows, present, arrival)

    def advance(self, now: float) -> None:
        """Let time pass without points. That ends a doubt, or expired points would stay in the hidden ring."""
        self._hidden = self._doubt = None
        self.shown.advance(now)

    def merge(self, other: State, axes: Ints, present: float) -> None:
        self.shown.merge(other, axes, present)
        if self._doubt and self._hidden:
            self._hidden.merge(other, axes, present)
            self._doubt = self._doubt._replace(hidden=self._hidden.state)

    def _has_leapt(self, before: State, rows: Timed, present: float) -> bool:
        """Whether the clock has crossed a gap into the future, or one that has cost history."""
        after, layout = self.shown.state, self._shape.layout
        step = least_step(layout)
        if not before.clock.readings or after.now - before.now <= step:
            return False
        foretold = before.now <= present + step < after.now
        if not (foretold or layout.half_life or after.expired > before.expired):
            return False
        wary = before.clock.after(rows.times, float(rows.times.max()), before.waiting.times, layout, present, wary=True)
        if (gap := after.now - wary.readings[-1]) <= step:
            return False
        if foretold or gap > (layout.half_life or (layout.retention or 0) / 8):
            return True
        return not _are_many(rows.times[rows.times > wary.readings[-1]])  # a night's pause is not worth two rings

    def _weigh(
        self, doubt: Doubt, wary: Ring, bold: Ring, leapt: Outcome, rows: Timed, present: float, arrival: bool
    ) -> Outcome:
        """Give the wary ring the batch that the bold one has had, and show the one that the evidence favours."""
        allowance, step, stood = self._shape.allowance, least_step(self._shape.layout), wary.state.now
        stayed = wary.add(rows, present, arrival, wary=True)
        near, far = wary.state.now, bold.state.now
        _, landed, lead, witnesses = doubt = _counted(doubt, rows.times, stood, near, far, self._shape.layout)
        crowd = witnesses > max(allowance.waiting, wary.state.size / 2)
        borne_out = far - landed >= step and (lead >= BATCHES or (lead > 0 and crowd))
        likely = lead > 0 and far > landed and not near <= present + step < far
        caught_up = far - near <= step
        believed = bold.state.size >= wary.state.size if caught_up else borne_out or likely
        self.shown, self._hidden = (bold, wary) if believed else (wary, bold)
        self._doubt = doubt._replace(hidden=self._hidden.state)
        if borne_out or caught_up or lead <= -BATCHES or self.borrowed > allowance.cache // 2:
            self._hidden = self._doubt = None
        return leapt if believed else stayed


def _counted(doubt: Doubt, times: Floats, stood: float, near: float, far: float, layout: Layout) -> Doubt:
    """With a batch that took the wary clock from `stood` to `near`, and left the bold one at `far`.

    A point speaks against the leap if it carries on from before it, or if only the wary ring could keep it.
    """
    middle = (near + far) / 2
    beyond = times[(times > middle) & (times <= far)]
    carries_on = (times >= stood - least_step(layout)) & (times <= near)
    saved = (times >= layout.horizon(near)) & (times < min(middle, layout.horizon(far)))
    against = int(np.count_nonzero(carries_on | saved)) > len(beyond)
    if against and not doubt.witnesses:  # the batch that holds the gap has points on both sides
        against = not _are_many(beyond)
    lead = min(doubt.lead, 0) - 1 if against else doubt.lead + bool(len(beyond))
    return Doubt(doubt.hidden, float(beyond.min(initial=min(doubt.landed, far))), lead, doubt.witnesses + len(beyond))


def _are_many(times: Floats) -> bool:
    return len(np.unique(times)) > RECENT


def _started(state: State, times: Floats) -> State:
    """A state without a clock, as if it had been set by the middle one of its first times."""
    times = np.append(state.waiting.times, times[np.abs(times) <= LAST_TIME])
    return state._replace(clock=state.clock.set_to(float(np.quantile(times, 0.5, method="lower"))), live=False)
