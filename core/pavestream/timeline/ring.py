"""Keeping points by their time."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Bools, Floats, Ints
from pavestream.summary.cells import select_axes
from pavestream.summary.totals import Totals
from pavestream.timeline.clock import WITNESSES, Clock
from pavestream.timeline.layout import FINE
from pavestream.timeline.pack import is_crowded, pack
from pavestream.timeline.part import Part, join, loose_part
from pavestream.timeline.rows import Timed
from pavestream.timeline.shape import Shape
from pavestream.timeline.state import State
from pavestream.times import LAST_TIME


class Outcome(NamedTuple):
    kept: Bools | None  # the rows that were taken in, unless all
    late: int
    ahead: int
    mistimed: int


class Ring:
    """A function of the batches given to it, their arrival and the seed. One writer at a time replaces its `state`."""

    def __init__(self, shape: Shape, state: State | None = None) -> None:
        self.shape, self._layout = shape, shape.layout
        self.state = state or State.empty(len(shape.bounds))
        self._stage = self.state.staged  # the staged rows, and room for more. A row never changes once written
        self.floor = -math.inf  # no point held is older

    @property
    def nbytes(self) -> int:
        return self.state._replace(staged=self._stage).nbytes

    def add(self, rows: Timed, present: float, arrival: bool, wary: bool = False) -> Outcome:
        """Take in rows that arrived at the time `present`. With `arrival`, that is their one time.

        If it is `wary`, the clock does not leap.
        """
        state, layout = self.state, self._layout
        earliest, latest = _extremes(rows.times)
        if max(-earliest, latest) > LAST_TIME:
            return self._add_credible(rows, present, arrival, wary)
        if (
            state.foretells(present)
            and state.expired < WITNESSES
            and state.clock.contradicted(rows.times, layout, present)
        ):
            state = self._put_back(min(present, float(np.quantile(rows.times, 0.5, method="lower"))))
        before = state.clock.readings
        if state.live and arrival:
            clock = state.clock.set_to(latest)._replace(punctual=True)
            if clock.readings[-1] > latest:  # the machine's clock has been put back
                earliest = latest = clock.readings[-1]
                rows = rows._replace(times=np.full(len(rows.times), latest))
        else:
            clock = state.clock.after(rows.times, latest, state.waiting.times, layout, present, wary)
            if clock.readings and not wary:
                clock = self._following_crowd(state, clock, rows.times, present)
        now = clock.readings[-1] if clock.readings else -math.inf
        live = (arrival and (state.live or now == latest)) or bool(state.live and before and now <= present)
        horizon = layout.horizon(now) if clock.readings else now
        kept, expired, late, ahead = None, 0, 0, 0
        if earliest < horizon:
            kept = rows.times >= horizon
            rows = rows.pick(kept)
            expired, earliest = len(kept) - len(rows.times), rows.times.min(initial=math.inf)
        if before and earliest < (opened := layout.index(before[-1]) * layout.width):
            late = int(np.count_nonzero(rows.times < opened))
        state = state._replace(
            clock=clock, live=live, size=state.size + len(rows.times), expired=state.expired + expired
        )
        if latest > now:
            early, rows = rows.pick(rows.times > now), rows.pick(rows.times <= now)
            since = np.full(len(early.times), now) if clock.readings else early.times
            state = state._replace(waiting=state.waiting.followed_by(early), since=np.append(state.since, since))
            ahead = len(since) if clock.readings else 0
        if clock.readings:
            state = self._drop_expired(self._staged(self._release(state, present), rows, float(earliest)))
        self.state = state
        return Outcome(kept, late, ahead, 0)

    def advance(self, now: float) -> None:
        """Let time pass without points."""
        self.state = self._drop_expired(self.state._replace(clock=self.state.clock.set_to(now)))

    def merge(self, other: State, axes: Ints, present: float) -> None:
        """Take in the state of a ring with the same layout and bounds, whose axis axes[j] is this one's axis j."""
        waiting, staged = (
            rows._replace(points=rows.points.take(axes, axis=1)) for rows in (other.waiting, other.staged)
        )
        state = self.state
        if not other.clock.readings:
            self.add(waiting, present, arrival=False)
            return
        clock = max(state.clock, other.clock, key=lambda clock: clock.readings[-1:])
        backfill = bool(state.clock.readings) and other.now <= present
        state = state._replace(
            clock=clock._replace(punctual=state.clock.punctual or other.clock.punctual),
            live=state.live and (other.live or backfill),
            waiting=state.waiting.followed_by(waiting),
            since=np.append(state.since, other.since),
            size=state.size + other.size,
            expired=state.expired + other.expired,
        )
        state = self._file(self._release(state, present), staged, [_on_axes(part, axes) for part in other.parts])
        self.state = self._drop_expired(state)

    def _add_credible(self, rows: Timed, present: float, arrival: bool, wary: bool) -> Outcome:
        """Leave out the rows whose times cannot be epoch seconds."""
        kept = np.abs(rows.times) <= LAST_TIME
        mistimed = len(kept) - int(kept.sum())
        outcome = self.add(rows.pick(kept), present, arrival, wary) if kept.any() else Outcome(None, 0, 0, 0)
        if outcome.kept is not None:
            kept[kept.copy()] = outcome.kept
        return outcome._replace(kept=kept, mistimed=mistimed)

    def _put_back(self, now: float) -> State:
        """The stream's first points set its clock wrong. They count as of the first credible time."""
        state, half_life = self._flush(self.state), self._layout.half_life
        part = join(state.parts, state.parts[-1].latest, half_life)._replace(earliest=now, latest=now)
        since = np.full(len(state.since), now)
        state = state._replace(parts=(), guide=None, clock=Clock((now,)), since=since, moves=state.moves + 1)
        self.floor = -math.inf
        return self._file(state, state.staged, [part])

    def _following_crowd(self, state: State, clock: Clock, times: Floats, present: float) -> Clock:
        """More points than can wait bear each other out, unless they lie in the future or would expire others."""
        now, layout, room = clock.readings[-1], self._layout, self.shape.allowance.waiting
        if layout.half_life or len(times) + len(state.since) <= room or times.max() <= now:
            return clock
        earliest = min(float(times.min()), state.extent[0] if state.size else now)
        limit = min(present, earliest + (layout.retention or math.inf))
        times = np.append(state.waiting.times, times[times > now])
        crowd = np.sort(times[(times > now) & (times <= limit)])
        return clock.set_to(crowd[-WITNESSES]) if len(crowd) > max(room, WITNESSES) else clock

    def _release(self, state: State, present: float) -> State:
        """Stage the waiting rows that the clock has reached.

        One counts as of when it came if it has waited for the retention, or long in the future, or has no room.
        """
        if not len(state.since):
            return state
        times, now = state.waiting.times, state.now
        since = np.minimum(state.since, now)
        moved = since < now - (self._layout.retention or math.inf)
        moved |= (since < now - FINE * self._layout.width) & (times > present)
        if moved.any():
            moved &= ~np.isin(times, state.clock.recent)
        moved[np.flatnonzero(times > now)[: -self.shape.allowance.waiting]] = True
        moved &= times > now
        leaving = moved | (times <= now)
        if not leaving.any():
            return state._replace(since=since)
        rows = state.waiting._replace(times=np.where(moved, since, times)).pick(leaving)
        moves = state.moves + bool(moved.any() or self._layout.half_life)
        state = state._replace(waiting=state.waiting.pick(~leaving), since=since[~leaving], moves=moves)
        return self._staged(state, rows, float(rows.times.min()))

    def _staged(self, state: State, rows: Timed, earliest: float) -> State:
        most, count, held = self.shape.allowance.staged, len(rows.times), len(state.staged.times)
        if not count:
            return state
        if count > most // 2:  # enough to be worth sorting by themselves
            for start in range(0, count, 4 * most):
                state = self._file(state, rows.pick(slice(start, start + 4 * most)))
            return state
        if held + count > most:
            state, held = self._flush(state), 0
        if held + count > len(self._stage.times):
            wanted = most if state.parts and 16 * count > most else min(4 * (held + count), most)
            self._stage = Timed.room_for(wanted, rows.points.shape[1])
            for array, values in zip(self._stage, state.staged, strict=True):
                array[:held] = values
        for array, values in zip(self._stage, rows, strict=True):
            array[held : held + count] = values
        staged = self._stage.pick(slice(held + count))
        return state._replace(staged=staged, oldest_staged=min(state.oldest_staged, earliest))

    def _flush(self, state: State) -> State:
        self._stage = Timed.room_for(0, len(self.shape.bounds))
        return self._file(state, state.staged)._replace(staged=self._stage, oldest_staged=math.inf)

    def _drop_expired(self, state: State) -> State:
        if not self._layout.retention:
            return state
        floor = self.floor = self._layout.floor(state.now)
        if state.guide and state.guide.earliest < floor:
            state = state._replace(guide=None)
        if state.oldest_staged < floor:
            return self._flush(state)
        if state.parts and state.parts[0].earliest < floor:
            gone = [part.size for part in state.parts if part.earliest < floor]
            return state._replace(
                parts=state.parts[len(gone) :], size=state.size - sum(gone), expired=state.expired + sum(gone)
            )
        return state

    def _file(self, state: State, rows: Timed, others: Sequence[Part] = ()) -> State:
        """Sort rows and parts into the slots as they are now, which also rolls old parts up."""
        edges, half_life, room = self._layout.edges(state.now), self._layout.half_life, self.shape.allowance.slot
        guide = state.guide if state.guide and state.guide.earliest >= edges[0] else None
        slots: dict[int, list[Part]] = defaultdict(list)
        held = [*state.parts, *others]
        for slot, part in zip(
            np.searchsorted(edges, [part.earliest for part in held], "right").tolist(), held, strict=True
        ):
            slots[slot - 1].append(part)
        settled = {id(part) for part in state.parts}
        for slot, each in rows.by_slot(edges):
            slots[slot].append(loose_part(*each, half_life))
        gone, parts = sum(part.size for part in slots.pop(-1, [])), []
        for _, (part, *more) in sorted(slots.items()):
            if id(part) not in settled or more:
                if more or not is_crowded(part, room):  # packing makes a copy too
                    part = join([part, *more], max(each.latest for each in (part, *more)), half_life)
                if is_crowded(part, room):
                    part, guide = pack(part, self.shape, room, guide)
            parts.append(part)
        return state._replace(parts=tuple(parts), guide=guide, size=state.size - gone, expired=state.expired + gone)


def _extremes(times: Floats) -> tuple[float, float]:
    return (float(times[0]),) * 2 if len(times) == 1 else (float(times.min()), float(times.max()))


def _on_axes(part: Part, axes: Ints) -> Part:
    if packed := part.packed:
        totals = Totals(len(axes))
        totals.merge(packed.totals, axes)
        cells, points = select_axes(packed.cells, len(axes), axes), packed.points.take(axes, axis=1)
        packed = packed._replace(totals=totals, cells=cells, points=points)
    return part._replace(points=part.points.take(axes, axis=1), packed=packed)
