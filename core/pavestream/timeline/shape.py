"""What a timed stream's settings come to, once its columns are known."""

from typing import NamedTuple

from pavestream.numerics.arrays import Floats
from pavestream.summary.budget import least_memory, share
from pavestream.summary.cells import cell_size
from pavestream.timeline.layout import Layout

_LEAST_CELLS = 4
_FEW_CELLS = 32  # fewer tell less than the rows of the sample that would take their room
_LEAST_ROWS = 24


class Room(NamedTuple):
    """For one part."""

    cells: int
    sample: int  # rows
    loose: int  # rows, while nothing is packed
    spare: int  # loose rows beside what is packed


class Allowance(NamedTuple):
    slot: Room
    merged: Room  # for the closed slots of a range
    staged: int  # rows
    waiting: int  # rows
    view: int  # the memory of the summary that a range is merged into
    ring: int  # bytes, of the slots and the points that are in none yet
    cache: int  # bytes


class Shape(NamedTuple):
    layout: Layout
    bounds: Floats
    units: Floats | None
    seed: int
    allowance: Allowance


def allow(memory: int, dim: int, layout: Layout) -> Allowance:
    """Half of the memory goes to the slots, 1/16 to points that are in none yet, and the rest to merges and fits."""
    row, view = 8 * (dim + 1), share(memory // 2, dim)
    each = memory // 2 // (layout.slots + 2)  # the guide takes the room of two
    packed = each - 8 * dim * (dim + 2)
    cells = packed // 2 // (cell := 8 * cell_size(dim))
    spared = max(cells - _LEAST_CELLS, 0) * 3 // 5 if cells < _FEW_CELLS else 0
    slot = Room(
        cells=min(cells - spared, view.leaves),
        sample=min((packed * 2 // 5 + spared * cell) // row, view.sample),
        loose=min(each // row, view.pending),
        spare=min(packed // 10 // row, view.pending),
    )
    staged = memory // max(20 * (row + 8), 512)
    merged = Room(view.leaves, view.sample, view.pending, 0)
    return Allowance(slot, merged, staged, staged // 8, memory // 2, memory * 9 // 16, memory * 7 // 16)


def fits(memory: int, dim: int, layout: Layout) -> bool:
    room = allow(memory, dim, layout).slot
    return least_memory(dim) <= memory // 2 and room.cells >= _LEAST_CELLS and room.sample >= _LEAST_ROWS
