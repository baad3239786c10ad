"""The result of an operation whose exact union has too many leaves.

In many dimensions, no re-paving of a bounded size comes close to two unlike histograms. So the operands are kept,
and answer exactly what they can. The union is re-paved only when its leaves are needed.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from pavestream.errors import InputError
from pavestream.mapped import arithmetic
from pavestream.mapped.algebra import PavedFunction
from pavestream.mapped.overlay import Mapped, NoRoomError
from pavestream.mapped.paving import MappedPaving
from pavestream.numerics.arrays import Floats, frozen, within
from pavestream.query.arguments import read_axes, read_box, read_given
from pavestream.schema import Schema

_MOST_STEPS = 64  # that one result keeps, which bounds its memory and the cost of a look-up


def operate(function: Callable[..., Any], operands: Sequence[Any], tolerance: float | None, most: int) -> Any:
    pavings = [each for each in operands if not isinstance(each, Real)]
    steps = sum(each.steps for each in pavings if isinstance(each, Deferred))
    if len(pavings) == 2 and not steps:
        with suppress(NoRoomError):
            operands = pavings[0]._union(pavings[1], 0.0, most, tolerance)
            return PavedFunction._operate(operands[0], function, operands)
    elif not 0 < steps < _MOST_STEPS:
        return PavedFunction._operate(pavings[0], function, operands, tolerance, most)
    if len(pavings) == 2 and (order := pavings[0]._order_of(pavings[1])):
        operands = pavings[0], pavings[1].marginal(order)
    return Deferred(function, operands, (tolerance, most), steps + 1)


def error_so_far(paving: PavedFunction) -> float:
    """The error behind the answers that a paving has given. Unlike `error`, it re-paves nothing."""
    if isinstance(paving, Deferred) and "_paved" not in vars(paving):
        return sum(map(error_so_far, paving._pavings))
    return paving.error


class Deferred(MappedPaving):
    def __init__(
        self, function: Callable[..., Any], operands: Sequence[Any], limits: tuple[float | None, int], steps: int
    ) -> None:
        self._function, self._operands, self._limits, self.steps = function, operands, limits, steps
        self._pavings: list[MappedPaving] = [each for each in operands if not isinstance(each, Real)]
        self.schema = next((each.schema for each in self._pavings if each.columns), self._pavings[0].schema)
        number = [isinstance(each, Real) for each in operands]
        self._is_linear = (
            (function in (np.add, np.subtract, np.negative) and not any(number))
            or (function is np.multiply and any(number))
            or (function is np.divide and number[1])
        ) and all(0 < abs(float(each)) < np.inf for each in operands if isinstance(each, Real))

    @cached_property
    def _paved(self) -> PavedFunction:
        return PavedFunction._operate(self._pavings[0], self._function, self._operands, *self._limits)

    @property
    def _mapped(self) -> Mapped:  # type: ignore[override]
        return self._paved._mapped

    @property
    def _error(self) -> float:  # type: ignore[override]
        return self._paved.error

    @classmethod
    def _of(cls, mapped: Mapped, schema: Schema, error: float) -> Any:
        return MappedPaving._of(mapped, schema, error)

    @cached_property
    def root(self) -> Floats:
        roots = np.hstack([each.root for each in self._pavings])
        return frozen(np.column_stack([roots.min(axis=1), roots.max(axis=1)]))

    def pdf(self, points: Any) -> Floats:
        queries = self.schema.queries(points)
        inside, values = within(queries, self.root), np.zeros(len(queries))
        values[inside] = self._applied([each.pdf(queries[inside]) for each in self._pavings])
        return values

    def integral(self, lower: Any = None, upper: Any = None) -> float:
        if self._function is np.abs and lower is None and upper is None and (pair := self._subtracted()):
            return pair[0].l1_distance(pair[1], self._limits[1])
        if not self._is_linear:
            return super().integral(lower, upper)
        box = read_box(self.schema, lower, upper)
        return float(self._applied([np.array([each.integral(*box)]) for each in self._pavings])[0])

    def marginal(self, columns: Any) -> Any:
        if not self._is_linear:
            return super().marginal(columns)
        kept = read_axes(self.schema, columns)
        parts = [each if isinstance(each, Real) else each.marginal(kept) for each in self._operands]
        return operate(self._function, parts, *self._limits)

    def slice(self, given: Mapping[Any, float]) -> Any:
        values, free = read_given(self.schema, given, "slice")
        by_axis = {axis: value for axis, value in enumerate(values) if axis not in free}  # an operand may have no names
        with suppress(InputError):  # as when the slice misses one operand's root
            parts = [each if isinstance(each, Real) else each.slice(by_axis) for each in self._operands]
            return operate(self._function, parts, *self._limits)
        return super().slice(given)

    def _subtracted(self) -> list[MappedPaving] | None:
        """The two pavings whose difference is the first operand, if that is so."""
        inner = self._pavings[0]
        if isinstance(inner, Deferred) and inner._function is np.subtract and len(inner._pavings) == 2:
            return inner._pavings
        return None

    def _applied(self, values: list[Floats]) -> Floats:
        return arithmetic.apply(self._function, *arithmetic.arrays(self._operands, values))

    def __reduce__(self) -> tuple[Any, ...]:
        """Exactly if its function is NumPy's, and else re-paved, since a lambda cannot be pickled."""
        if isinstance(self._function, np.ufunc):
            return Deferred, (self._function, self._operands, self._limits, self.steps)
        return MappedPaving.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"MappedPaving(columns={list(self.columns) if self.columns else self.dim}, deferred)"
