"""The state of a stream."""

import copy

import numpy as np

from pavestream.numerics.arrays import Floats, Ints, frozen, within
from pavestream.numerics.blas import one_blas_thread
from pavestream.summary.budget import share
from pavestream.summary.cells import LOW, cell_size, select_axes
from pavestream.summary.dependence import group_axes
from pavestream.summary.frame import choose_frame, thinned
from pavestream.summary.grow import Leaves, grow
from pavestream.summary.paving import Job, Paving
from pavestream.summary.rows import Rows
from pavestream.summary.sample import Sample
from pavestream.summary.totals import Totals

_CHUNK = 1 << 17  # rows handled at once, which bounds scratch memory
_SURVEYED = 8192  # rows of the sample from which the frame is chosen
_ONES = np.broadcast_to(1.0, _CHUNK)  # which take the memory of one


class Summary:
    """A function of the batches given to it and the seed, and of nothing else.

    A point within the bounds is either in a leaf of the paving or pending. It is pending when its leaf is
    overfull or when it falls in space that no leaf covers. Once enough are pending, the paving is grown anew
    over its leaves and those points. Until the first growth every point is pending, so small streams are exact.
    """

    def __init__(self, bounds: Floats, units: Floats | None, memory: int, seed: int) -> None:
        self.bounds, self.units, self.dim = bounds, units, len(bounds)
        self.budget = share(memory, self.dim)
        self.totals = Totals(self.dim)
        self.paved = 0  # points within the bounds
        self.faded = 0  # how many fewer they are worth, under a half-life
        self.sample = Sample(self.dim, self.budget.sample, seed)
        self.pending = self._no_rows()
        self.paving: Paving | None = None
        self.span: tuple[float, float] | None = None  # the time covered, if this is a merge of buckets

    @property
    def nbytes(self) -> int:
        totals = self.totals.mean_parts.nbytes + self.totals.lower_covariance.nbytes
        return totals + self.sample.rows.nbytes + self.pending.nbytes + (self.paving.nbytes if self.paving else 0)

    @property
    def resolved(self) -> int:
        """How many points the paving should tell apart: more than its rows, where a few stand for many repeats."""
        return self.paved - self.faded if self.faded else max(self.paved, self.sample.rows.size)

    @property
    def cells(self) -> Floats:
        return self.paving.leaves.cells if self.paving else np.empty((0, cell_size(self.dim)))

    def add(self, points: Floats, weights: Floats | None, any_outside: bool) -> None:
        """Take in finite points (n, d) with positive weights, both read-only."""
        for start in range(0, len(points), _CHUNK):
            rows = slice(start, start + _CHUNK)
            self._add_chunk(points[rows], None if weights is None else weights[rows], any_outside)

    def _add_chunk(self, points: Floats, weights: Floats | None, any_outside: bool) -> None:
        every = inner = points, _ONES[: len(points)] if weights is None else weights
        if any_outside:
            inside = within(points, self.bounds)
            inner = frozen(points[inside]), frozen(every[1][inside])

        def keep_totals_and_sample() -> None:
            self.sample.add(inner[0], None if weights is None else inner[1])
            self.totals.add(*every)

        self.pave(*inner, keep_totals_and_sample)

    def merge(self, other: "Summary", axes: Ints) -> None:
        """Take in a snapshot of a summary with the same bounds, whose axis axes[j] is this one's axis j."""
        self.totals.merge(other.totals, axes)
        self.sample.merge(other.sample, axes)
        points, weights = other.pending.view()
        self.pave(frozen(points.take(axes, axis=1)), frozen(weights))
        if other.paving:
            self.paved += other.paved - len(points)
            self.regrow(np.concatenate([self.cells, select_axes(other.cells, self.dim, axes)]))

    def snapshot(self) -> "Summary":
        """A copy for reading, which later updates leave alone. It shares the rows, which never change."""
        twin = copy.copy(self)
        twin.totals, twin.pending = copy.deepcopy(self.totals), copy.copy(self.pending)
        twin.sample = copy.copy(self.sample)
        twin.sample.rows, twin.sample.random = copy.copy(self.sample.rows), copy.deepcopy(self.sample.random)
        twin.paving = self.paving and self.paving.copy()
        return twin

    @one_blas_thread
    def grown(self, cells: Floats) -> tuple[Leaves, Floats, Ints]:
        """Leaves over `cells` and the pending points, their frame, and the groups of axes. Changes nothing."""
        points, weights = self.pending.view()
        columns = thinned(*self.sample.rows.view(), _SURVEYED)
        groups = group_axes(columns)
        if self.paving and len(points):  # a long stream's sample is slow to show that the data have changed
            columns = np.hstack([columns, thinned(points, weights, _SURVEYED // 8)])
        everything = points, cells[:, LOW : LOW + self.dim], cells[:, LOW + self.dim : LOW + 2 * self.dim]
        frame = choose_frame(
            columns, everything, groups, self.bounds, self.units, self.paving.frame if self.paving else None
        )
        return grow(points, weights, cells, frame, self.budget.leaves, self.resolved), frame, groups

    def pave(self, points: Floats, weights: Floats, beside: Job | None = None) -> None:
        """Put points into the paving alone. The job `beside` may use a spare core, and is done before any regrowth."""
        step = 2 * self.pending.capacity  # which bounds how often a refused point is tried again
        if beside and not (self.paving and len(points)):
            beside()
            beside = None
        for start in range(0, len(points), step):
            self._pave_some(points[start : start + step], weights[start : start + step], None if start else beside)

    def _pave_some(self, points: Floats, weights: Floats, beside: Job | None) -> None:
        while len(points):
            if self.paving:
                refused, beside = self.paving.absorb(points, weights, beside), None
                self.paved += len(points) - len(refused)
                if not len(refused):
                    return
                points, weights = frozen(points.take(refused, axis=0)), frozen(weights[refused])
            taken = min(len(points), self.pending.room)
            self.pending.append(points[:taken], weights[:taken])
            self.paved += taken
            if not self.pending.room:
                self.regrow(self.cells)
            points, weights = points[taken:], weights[taken:]

    def regrow(self, cells: Floats) -> None:
        self.paving, self.pending = Paving(*self.grown(cells)[:2]), self._no_rows()

    def _no_rows(self) -> Rows:
        return Rows(self.budget.pending, np.empty((0, self.dim)), np.empty(0))
