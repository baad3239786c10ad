"""The values that a column can take.

The density spreads a rounded value over its step, and a point mass over its column's resolution. Boxes and samples
undo that: a box holds the whole of each such value within it, and a draw is the value itself.
"""

import math
from typing import NamedTuple

import numpy as np

from pavestream.estimate import terms
from pavestream.estimate.lookup import Factor
from pavestream.estimate.model import FEWEST_IN_ATOM
from pavestream.numerics.arrays import Floats, Ints
from pavestream.numerics.jit import inline, kernel
from pavestream.numerics.search import BLOCK, Places, count_below
from pavestream.summary.cells import EPSILON
from pavestream.summary.lattice import GAP, LOWER, ORIGIN, STEP, UPPER

_TOLERANCE = 1e-3  # of a step that is not whole, as its multiples are not exact


class _Values(NamedTuple):
    frame: Floats
    decimals: Floats  # (d,) a power of ten by which to round, which gives 0.3 and not 3 times 0.1; or 0
    atoms: Floats  # of one axis after another
    borders: Floats  # halfway from each atom to the next
    starts: Ints  # (d + 1,) of each axis's atoms


def atoms_of(factors: list[Factor], frame: Floats) -> dict[int, Floats]:
    """For each axis that has any, the values to which terms are tied, in order."""
    atoms = {}
    for factor in factors:
        fields = terms.fields_of(factor.terms, len(factor.axes))
        widths = (fields[terms.HIGH] - fields[terms.LOW]) / fields[terms.SCALE]
        tied = widths <= 2.001 * _reach(frame[factor.axes, GAP], fields[terms.ANCHOR])
        for j in np.flatnonzero(tied.any(axis=0) & (frame[factor.axes, STEP] == 0)):
            atoms[int(factor.axes[j])] = np.unique(fields[terms.ANCHOR, tied[:, j], j])
    return atoms


def off_grid(sample: Floats, frame: Floats) -> dict[int, Floats]:
    """For each rounded axis that has any, the values off its grid that fill most of their step, as a cap may."""
    found = {}
    for axis in np.flatnonzero(frame[:, STEP]).tolist():
        column, (step, origin) = sample[:, axis], frame[axis, [STEP, ORIGIN]]
        with np.errstate(over="ignore", invalid="ignore"):
            steps = (column - origin) / step
            values, counts = np.unique(column[np.abs(steps - np.rint(steps)) > _TOLERANCE], return_counts=True)
        values, counts = values[counts >= FEWEST_IN_ATOM], counts[counts >= FEWEST_IN_ATOM]
        if len(values):
            before, upto = np.searchsorted(np.sort(column), [values - step / 2, values + step / 2])
            if len(values := values[2 * counts > upto - before]):
                found[axis] = values
    return found


class Grain:
    def __init__(self, frame: Floats, atoms: dict[int, Floats]) -> None:
        self.frame, step = frame, frame[:, STEP]
        tenths = (step % 1 != 0) & (step > 1e-9) & (step < 1e9)
        decimals = np.where(tenths, 10.0 ** (6 - np.log10(np.where(tenths, step, 1)).astype(int)), 0.0)
        listed = [atoms.get(axis, step[:0]) for axis in range(len(frame))]
        joined = np.concatenate([step[:0], *listed])
        self._values = _Values(
            frame, decimals, joined, joined[:-1] / 2 + joined[1:] / 2, np.cumsum([0, *map(len, listed)])
        )

    def rounded(self, points: Floats, axes: Ints) -> Floats:
        """(n, k) draws on these axes, changed in place, and moved within the bounds."""
        _round(self._values, axes, points, np.empty(BLOCK), np.empty(BLOCK, np.uint32))
        return points

    def widened(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The sides of a closed box, moved off the values that they touch."""
        sides = np.array([lower, upper])
        _widen(self._values, sides, np.empty(2), np.empty(2, np.uint32))
        return sides[0], sides[1]


@kernel
def _round(values: _Values, axes: Ints, points: Floats, column: Floats, places: Places) -> None:
    for start in range(0, len(points), BLOCK):
        rows = points[start : start + BLOCK]
        for k, axis in enumerate(axes):
            lower, upper, grainy = values.frame[axis, LOWER], values.frame[axis, UPPER], _is_grainy(values, axis)
            size = len(rows) if grainy or lower > -math.inf or upper < math.inf else 0
            for i in range(size):
                rows[i, k] = column[i] = min(max(rows[i, k], lower), upper)
            if grainy:
                _place(values, axis, column[:size], places)
                for i in range(size):
                    nearest, reach = _nearest(values, axis, column[i], places[i])
                    rows[i, k] = (
                        min(max(nearest, lower), upper) if abs(column[i] - nearest) <= 1.001 * reach else column[i]
                    )


@kernel
def _widen(values: _Values, sides: Floats, ends: Floats, places: Places) -> None:
    for axis in range(sides.shape[1]):
        step, origin = values.frame[axis, STEP], values.frame[axis, ORIGIN]
        slack = 0.0 if step % 1 == origin % 1 == 0 else _TOLERANCE * step
        for side in range(2):
            ends[side] = min(max(sides[side, axis], -1e306), 1e306)
        _place(values, axis, ends, places)
        for side in range(2 * _is_grainy(values, axis)):
            end, outward = ends[side], 2 * side - 1
            nearest, reach = _nearest(values, axis, end, places[side])
            if abs(end - nearest) < reach and math.isfinite(sides[side, axis]):
                sides[side, axis] = nearest + (outward if (end - nearest) * outward >= -slack else -outward) * reach


@inline
def _place(values: _Values, axis: int, points: Floats, places: Places) -> None:
    """Find the nearest of an axis's atoms to each point."""
    first, stop = values.starts[axis], values.starts[axis + 1]
    count_below(values.borders[first : max(stop - 1, first)], points, places)


@inline
def _is_grainy(values: _Values, axis: int) -> bool:
    return bool(values.frame[axis, STEP] > 0 or values.starts[axis + 1] > values.starts[axis])


@inline
def _nearest(values: _Values, axis: int, point: float, at: int) -> tuple[float, float]:
    """The nearest value, and how far it is spread. `at` is from `_place`."""
    step, origin, decimals = values.frame[axis, STEP], values.frame[axis, ORIGIN], values.decimals[axis]
    atoms = values.atoms[values.starts[axis] : values.starts[axis + 1]]
    if not step:
        return atoms[at], max(values.frame[axis, GAP] / 2, abs(atoms[at]) * EPSILON)
    if len(atoms) and abs(point - atoms[at]) <= step / 2:
        return atoms[at], step / 2
    value = origin + step * np.rint((point - origin) / step)
    return np.rint(value * decimals) / decimals if decimals and abs(value) < 1e9 * step else value, step / 2


def _reach(gap: Floats, values: Floats) -> Floats:
    return np.maximum(gap / 2, np.abs(values) * EPSILON)
