"""Points that still have their times."""

from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Bools, Floats, Ints, frozen
from pavestream.numerics.jit import kernel
from pavestream.numerics.search import BLOCK, Places, count_below


class Timed(NamedTuple):
    points: Floats
    weights: Floats
    times: Floats

    @classmethod
    def room_for(cls, rows: int, dim: int) -> "Timed":
        return cls(np.empty((rows, dim)), np.empty(rows), np.empty(rows))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def pick(self, rows: slice | Bools | Ints) -> "Timed":
        if isinstance(rows, slice):
            return Timed(self.points[rows], self.weights[rows], self.times[rows])
        chosen = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Timed(*(array.take(chosen, axis=0) for array in self))

    def followed_by(self, other: "Timed") -> "Timed":
        return Timed(*map(np.concatenate, zip(self, other, strict=True)))

    def by_slot(self, edges: Floats) -> list[tuple[int, "Timed"]]:
        """The rows of each slot that has some, in their order. Slot -1 lies before the first edge."""
        if not len(self.times):
            return []
        first, last = np.searchsorted(edges, [self.times.min(), self.times.max()], "right").tolist()
        if first == last:
            return [(first - 1, self)]
        edges = edges[first:last]
        slots, ends = np.empty(len(self.times), np.uint32), np.zeros(len(edges) + 2, np.int64)
        in_order = _find_slots(frozen(self.times), edges, slots, ends[1:])
        filled, ends, rows = np.flatnonzero(ends[1:]).tolist(), ends.cumsum(), self
        if not in_order:
            points, weights, times = (frozen(np.ascontiguousarray(array)) for array in self)
            rows = Timed.room_for(*points.shape)
            _scatter(points, weights, times, slots, ends.copy(), (rows.points, rows.weights, rows.times))
        sides = ends.tolist()
        return [(first + slot - 1, rows.pick(slice(sides[slot], sides[slot + 1]))) for slot in filled]


@kernel
def _find_slots(times: Floats, edges: Floats, slots: Places, counts: Ints) -> bool:
    """Write how many edges each time has reached, count the times in each slot, and say if the slots never fall."""
    slot, start, sorted_so_far = 0, 0, 1
    while sorted_so_far < len(times) and times[sorted_so_far] >= times[sorted_so_far - 1]:
        sorted_so_far += 1
    while start < sorted_so_far:
        stop = np.searchsorted(times[:sorted_so_far], edges[slot]) if slot < len(edges) else sorted_so_far
        slots[start:stop] = slot
        counts[slot] += stop - start
        slot, start = slot + 1, stop
    for start in range(sorted_so_far, len(times), BLOCK):
        count_below(edges, times[start : start + BLOCK], slots[start:])
    in_order, last = True, slots[sorted_so_far - 1]
    for slot in slots[sorted_so_far:]:
        counts[slot] += 1
        in_order, last = in_order & (slot >= last), slot
    return in_order


@kernel
def _scatter(
    points: Floats, weights: Floats, times: Floats, slots: Places, places: Ints, out: tuple[Floats, Floats, Floats]
) -> None:
    """Copy each row to the next place of its slot."""
    to_points, to_weights, to_times = out
    for i in range(len(times)):
        slot = np.uint64(slots[i])
        at = np.uint64(places[slot])
        places[slot] += 1
        to_weights[at], to_times[at] = weights[i], times[i]
        for j in range(points.shape[1]):
            to_points[at, j] = points[i, j]
