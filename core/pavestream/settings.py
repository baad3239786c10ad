"""A stream's optional settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pavestream.errors import InputError
from pavestream.reading import read_numbers
from pavestream.schema import LARGEST_VALUE, MAX_DIM, Schema
from pavestream.summary.budget import least_memory
from pavestream.summary.summary import Summary

DEFAULT_MEMORY = 64 * 2**20
_MOST_MEMORY = 64 * 2**30


@dataclass(frozen=True)
class Settings:
    units: float | tuple[float, ...] | None
    memory: int
    seed: int

    def new_summary(self, schema: Schema) -> Summary:
        units = None if self.units is None else np.full(len(schema.box), self.units)
        return Summary(schema.box, units, self.memory, self.seed)


def read_settings(
    columns: Sequence[str] | None, bounds: Any, units: Any, memory: Any, seed: Any
) -> tuple[Settings, Schema]:
    memory = _whole("memory", memory, least_memory(1), _MOST_MEMORY)
    schema = Schema(max_dim=next(dim for dim in range(MAX_DIM, 0, -1) if least_memory(dim) <= memory))
    if isinstance(columns, str):
        raise InputError(f"columns is a list of names, not the text {columns!r}")
    if columns is not None:
        schema = schema.having(len(columns), list(columns))
    if bounds is not None:
        pairs = _read_bounds(bounds)
        schema = Schema(schema.columns, _same_dim(schema, len(pairs), "bounds"), pairs, schema.max_dim)
    if units is not None:
        values = read_numbers(units, "units")
        if values.ndim != 1 or not ((values > 0) & (values < np.inf)).all():
            raise InputError("units is a positive number, or one for each column")
        if np.ndim(units):
            schema = schema.having(_same_dim(schema, len(values), "units"), None)
        units = tuple(values.tolist()) if np.ndim(units) else float(values[0])
    return Settings(units, memory, _whole("seed", 0 if seed is None else seed, 0, 2**64 - 1)), schema


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if not (isinstance(value, Real) and least <= float(value) <= float(most) and value % 1 == 0):
        raise InputError(f"{name} is a whole number from {least} to {most}, but {value!r} was given")
    return int(value)  # type: ignore[call-overload, no-any-return]


def _same_dim(schema: Schema, dim: int, name: str) -> int:
    if schema.dim not in (None, dim):
        raise InputError(f"{name} has {dim} entries, but the stream has {schema.dim} columns")
    schema.having(dim, None)
    return dim


def _read_bounds(bounds: Any) -> tuple[tuple[float, float], ...]:
    if isinstance(bounds, list | tuple):
        bounds = [(None, None) if pair is None else pair for pair in bounds]
    sides = read_numbers(bounds, "bounds")
    if sides.ndim != 2 or sides.shape[1] != 2:
        raise InputError("bounds is a list of (low, high) pairs, one for each column")
    sides = np.where(np.isnan(sides), [-np.inf, np.inf], sides)
    sides = np.where(np.abs(sides) > LARGEST_VALUE, np.copysign(np.inf, sides), sides)
    for axis, (low, high) in enumerate(sides.tolist()):
        if not low < high:
            raise InputError(f"the bounds of column {axis} are ({low}, {high}), but low must be less than high")
    return tuple((low, high) for low, high in sides.tolist())
