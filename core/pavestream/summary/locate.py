"""Finding the leaves of a batch, on one thread or on several at once."""

import numpy as np

from pavestream.numerics.arrays import Floats, Ints
from pavestream.numerics.flags import claim, read_flag, set_flag
from pavestream.numerics.jit import allocating_kernel
from pavestream.summary.jump import Jump, first_stops
from pavestream.summary.tree import Nodes
from pavestream.summary.walk import BLOCK, Routes, walk

_PIECE = 4096  # rows that a thread claims at a time
_LOCATED = 2  # a piece is 0 at first, and 1 once it is claimed


def new_states(rows: int) -> Ints:
    return np.zeros(-(-rows // _PIECE), np.int64)


@allocating_kernel
def locate(finder: tuple[Routes, Jump], points: Floats, found: Nodes, states: Ints) -> None:
    """Write each point's leaf. Threads that call this with the same `states` share the work.

    None ever waits for another: at worst two search one piece, and write the same leaves.
    """
    routes, jump = finder
    size = BLOCK * (4 if points.shape[1] <= 3 else 1)  # as many as stay in the nearest cache
    scratch, entries = np.empty((3, size + 1), np.uint32), np.empty((2, size))
    for again in (False, True):
        for piece in range(len(states)):
            if not (read_flag(states, piece) != _LOCATED if again else claim(states, piece)):
                continue
            for start in range(piece * _PIECE, min((piece + 1) * _PIECE, len(points)), size):
                block, leaves = points[start : start + size], found[start : start + size]
                first_stops(jump, block, entries, scratch[0])
                walk(routes, block, scratch)
                for i in range(len(block)):
                    leaves[i] = scratch[2, i]
            set_flag(states, piece, _LOCATED)
