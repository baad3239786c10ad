"""The hot path of ingest: adding points to the leaves that they fall in.

A large batch is sorted by leaf, and each leaf is left to one thread, so the number of threads changes nothing.
"""

import math

import numpy as np

from pavestream.numerics.arrays import Floats, Ints, int64
from pavestream.numerics.flags import claim
from pavestream.numerics.jit import allocating_kernel, inline, kernel
from pavestream.numerics.prefetch import prefetch_row
from pavestream.summary.cells import WEIGHT, hull, move_sides
from pavestream.summary.jump import Jump
from pavestream.summary.lattice import coarsest_plane
from pavestream.summary.locate import locate
from pavestream.summary.runs import Runs, Work, add_run, new_work, single_runs, sorted_runs, weight_of
from pavestream.summary.tree import Nodes
from pavestream.summary.walk import Routes

_CELLS_AHEAD = 3  # runs by which loading a cell leads its use


@allocating_kernel
def absorb(
    finder: tuple[Routes, Jump],
    leaves: tuple[Floats, Floats, Floats, float],
    rows: tuple[Floats, Floats, Nodes, Ints],
    claims: Ints,
    first: int,
) -> Ints:
    """Add points to their leaves, and return the rows that call for new leaves.

    `leaves` holds the cells, their ranks, the frame, and the weight at which a leaf is full. `rows` holds the points,
    their weights or one weight for all, and the arguments of `locate`. The leaves fall into a range for each of
    `claims`, which are 0 at first. A call takes those that no other has, from the range `first` on.
    """
    (cells, _, frame, _), (points, weights, found, states) = leaves, rows
    locate(finder, points, found, states)
    order, owners, ends = single_runs(found) if is_few(points.size, len(cells)) else sorted_runs(found, len(cells))
    refused, work, count = np.empty(len(points), np.int64), new_work(len(frame)), 0
    for turn in range(first, first + len(claims)):
        own = turn % len(claims)
        if claim(claims, own):
            start, stop = len(owners) * own // len(claims), len(owners) * (own + 1) // len(claims)
            runs = order, owners[start:stop], ends[start : stop + 1]
            count += _add_runs(leaves, points, weights, runs, work, refused[count:])
    return refused[:count]


@inline
def is_few(values: int, cells: int) -> bool:
    """Whether a batch is too small to be sorted, and so to be shared among threads."""
    return values < 4 * cells


@kernel
def _add_runs(
    leaves: tuple[Floats, Floats, Floats, float],
    points: Floats,
    weights: Floats,
    runs: Runs,
    work: Work,
    refused: Ints,
) -> int:
    """Returns the number of rows that it wrote to `refused`."""
    (cells, ranks, frame, full), (order, owners, ends), count = leaves, runs, 0
    for run, leaf in enumerate(owners):
        at, end = int64(ends[run]), int64(ends[run + 1])
        if at == end:
            continue
        prefetch_row(cells, int64(owners[min(run + _CELLS_AHEAD, len(owners) - 1)]))
        cell, most = cells[leaf], full
        while True:
            at = add_run(cell, points, weights, order, at, end, most, work)
            if at == end:
                break
            row = order[at]
            fits = weight_of(weights, row) <= full - cell[WEIGHT]
            if fits and _stretch(cell, ranks[leaf], frame, points[row]):
                most = full
            elif not fits and _is_repeat(cell, frame, points[row]):
                most = math.inf  # it can never be split
            else:
                refused[count], count, at = row, count + 1, at + 1
    return count


@kernel
def _is_repeat(cell: Floats, frame: Floats, point: Floats) -> bool:
    """Whether a leaf's points and this one are all the same, as far as any split can tell."""
    low, high = hull(cell, len(frame))
    for j in range(len(frame)):
        if not low[j] <= point[j] <= high[j] or coarsest_plane(frame, j, low[j], high[j])[1] > -math.inf:
            return False
    return True


@kernel
def _stretch(cell: Floats, rank: float, frame: Floats, point: Floats) -> bool:
    """Stretch a leaf's hull to a point, unless that lies outside the leaf's box."""
    dim = len(frame)
    low, high = hull(cell, dim)
    for j in range(dim):
        beyond = not low[j] <= point[j] <= high[j]
        if beyond and coarsest_plane(frame, j, min(low[j], point[j]), max(high[j], point[j]))[1] >= rank:
            return False
    for j in range(dim):
        if not low[j] <= point[j] <= high[j]:
            move_sides(cell, dim, j, min(low[j], point[j]), max(high[j], point[j]))
    return True
