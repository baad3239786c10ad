"""A grown paving that takes in points."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np

from pavestream.numerics.arrays import Floats, Ints, compact
from pavestream.numerics.threads import CORES, WORTH_SHARING, together
from pavestream.summary.absorb import absorb, is_few
from pavestream.summary.grow import Leaves
from pavestream.summary.jump import build_jump
from pavestream.summary.locate import locate, new_states
from pavestream.summary.tree import Nodes
from pavestream.summary.walk import lay_out

Job = Callable[[], None]

_RANGES = 4  # of leaves for each thread, which starts with its own so that they stay in its cache
_OVERFULL = 6.0  # times the fullest leaf when the paving was grown


class Paving:
    """Leaves, with the frame that they were grown in."""

    def __init__(self, leaves: Leaves, frame: Floats) -> None:
        self.leaves, self.frame = leaves, frame
        routes = lay_out([leaves.tree])
        self._finder = routes, build_jump(routes, frame)

    @property
    def nbytes(self) -> int:
        routes, jump = self._finder
        arrays = (*self.leaves.tree, self.leaves.cells, self.leaves.ranks, self.frame, *routes, *jump)
        return sum(array.nbytes for array in arrays)

    def locate(self, points: Floats) -> Nodes:
        """The leaf of each point."""
        found = np.empty(len(points), np.uint32)
        together([partial(locate, self._finder, points, found, new_states(len(points)))] * _threads(points))
        return found

    def absorb(self, points: Floats, weights: Floats, beside: Job | None = None) -> Ints:
        """Add the points that their leaves have room for, and return the rows of the others.

        The job `beside` is done meanwhile, while the first thread is finding leaves.
        """
        found = np.empty(len(points), np.uint32)
        threads = 1 if is_few(points.size, len(self.leaves.cells)) else _threads(points)
        rows = points, compact(weights), found, new_states(len(points))
        leaves = self.leaves.cells, self.leaves.ranks, self.frame, _OVERFULL * self.leaves.fullest
        claims = np.zeros(_RANGES * threads if threads > 1 else 1, np.int64)

        def take(thread: int) -> Ints:
            if beside and thread == threads - 1:
                beside()
            return absorb(self._finder, leaves, rows, claims, _RANGES * thread)

        refused = together([partial(take, thread) for thread in range(threads)])
        return np.sort(np.concatenate(refused)) if threads > 1 or len(refused[0]) > 1 else refused[0]

    def copy(self) -> "Paving":
        twin = copy.copy(self)
        twin.leaves = self.leaves._replace(cells=self.leaves.cells.copy())
        return twin


def _threads(points: Floats) -> int:
    return min(CORES, points.size // WORTH_SHARING + 1)
