"""Adding rows to cells a run at a time: all that go to one cell, which is then loaded once."""

import numpy as np

from pavestream.numerics.arrays import Floats, index, int64
from pavestream.numerics.jit import allocating_kernel, inline, kernel
from pavestream.numerics.prefetch import prefetch_row
from pavestream.numerics.products import TILE, add_lower_products
from pavestream.summary.cells import WEIGHT, add_weight, grain_of, moments, place
from pavestream.summary.tree import Nodes
from pavestream.summary.vector_add import AHEAD, MAX_DIM, add_short_rows

_TOGETHER = 32  # long rows whose products are summed at once

# (order, owners, ends): run r is the rows order[ends[r] : ends[r + 1]], which go to cell owners[r].
Runs = tuple[Nodes, Nodes, Nodes]
Work = tuple[Floats, Floats]


@allocating_kernel
def sorted_runs(found: Nodes, cells: int) -> Runs:
    """One run for each cell, in the order of the rows, by a counting sort."""
    order, ends = np.empty(len(found) + AHEAD, np.uint32), np.zeros(cells + 1, np.uint32)
    places, total = ends[1:], index(0)
    for cell in found:
        places[cell] += index(1)
    for cell in range(cells):
        places[cell], total = total, index(total + places[cell])
    for row in range(len(found)):
        order[places[found[row]]] = row
        places[found[row]] += index(1)
    order[len(found) :] = 0
    return order, np.arange(cells).astype(np.uint32), ends


@allocating_kernel
def single_runs(found: Nodes) -> Runs:
    """A run for each row, which is quicker where most cells get one row or none."""
    order = np.zeros(len(found) + AHEAD, np.uint32)
    for row in range(len(found) + 1):
        order[row] = row
    return order, found, order[: len(found) + 1]


@inline
def weight_of(weights: Floats, row: int) -> float:
    """One weight may stand for all."""
    return float(weights[index(row if len(weights) > 1 else 0)])


@allocating_kernel
def new_work(dim: int) -> Work:
    """Scratch for `add_run`."""
    shape = _TOGETHER if dim > MAX_DIM else 0, dim + -dim % TILE
    return np.zeros(shape), np.zeros(shape)


@inline
def add_run(
    cell: Floats, points: Floats, weights: Floats, order: Nodes, start: int, end: int, most: float, work: Work
) -> int:
    """Add the rows order[start:end] while they lie in the hull and the cell weighs at most `most`.

    Returns the place of the first that was not added.
    """
    if points.shape[1] <= MAX_DIM:
        at: int = add_short_rows(cell, points, weights, order, start, end, most - cell[WEIGHT])
    else:
        at = start + _add_long_rows(cell, points, weights, order[start:], end - start, most - cell[WEIGHT], work)
    if len(weights) > 1:
        for row in order[start:at]:
            add_weight(cell, weights[row], grain_of(weights[row]))
    elif at > start:
        add_weight(cell, (at - start) * weights[0], grain_of(weights[0]))
    return at


@kernel
def _add_long_rows(
    cell: Floats, points: Floats, weights: Floats, order: Nodes, count: int, room: float, work: Work
) -> int:
    """As `add_short_rows` does, for the first `count` rows of `order`."""
    (positions, weighted), dim, done = work, points.shape[1], 0
    sums, products = moments(cell, dim)
    while done < count:
        size = 0
        for row in order[done : min(done + _TOGETHER, count)]:
            prefetch_row(points, int64(order[done + size + 4]))
            weight, position = weight_of(weights, row), positions[size]
            if weight > room or not place(cell, points[row], dim, position):
                count = done + size
                break
            for j in range(dim):
                weighted[size, j] = weight * position[j]
                sums[j] += weighted[size, j]
            size, room = size + 1, room - weight
        if size:
            add_lower_products(weighted[:size], positions[:size], dim, products)
        done += size
    return done
