"""Checking what queries are given, other than points."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from pavestream.errors import InputError
from pavestream.numerics.arrays import Floats
from pavestream.reading import match_columns, read_numbers

Axis = str | int  # a column's name, or its index


class Columns(Protocol):
    """A schema, or what a server has said of one."""

    @property
    def columns(self) -> tuple[str, ...] | None: ...
    @property
    def dim(self) -> int | None: ...


def name_of(schema: Columns, axis: int) -> str:
    return repr(schema.columns[axis] if schema.columns else int(axis))


def brief(schema: Columns) -> str:
    """For a repr: the first names, or else the number of columns."""
    names, more = list(schema.columns or ())[:8], len(schema.columns or ()) - 8
    return f"{names} and {more} more" if more > 0 else repr(names or schema.dim)


def read_axes(schema: Columns, axes: Any) -> list[int]:
    """One axis or several, none of them twice."""
    dim, found = schema.dim or 0, list[int]()
    for axis in axes if np.iterable(axes) and not isinstance(axes, str) else [axes]:
        if isinstance(axis, str) and schema.columns:
            index = match_columns([axis], schema.columns)[0]
        elif isinstance(axis, Integral) and not isinstance(axis, bool) and -dim <= int(axis) < dim:
            index = int(axis) % dim
        else:
            names = "its name or " if schema.columns else ""
            raise InputError(f"a column is given by {names}an index from 0 to {dim - 1}, but {axis!r} was given")
        if index in found:
            raise InputError(f"column {name_of(schema, index)} is given twice")
        found.append(index)
    return found


def read_values(schema: Columns, values: Any, what: str) -> Floats:
    """A value for each column, from a list or from a mapping by column; NaN where there is none."""
    out = np.full(schema.dim or 0, np.nan)
    if values is None:
        return out
    axes = list(range(len(out)))
    if isinstance(values, Mapping):
        axes, values = read_axes(schema, list(values)), list(values.values())
    numbers = read_numbers(values, what)
    if numbers.shape != (len(axes),):
        raise InputError(f"{what} needs one number for each of {len(axes)} columns, but has shape {numbers.shape}")
    given = np.array(values, dtype=object).ravel()
    for at in np.flatnonzero(np.isnan(numbers)).tolist():
        if given[at] is not None:
            raise InputError(f"{what} is NaN for column {name_of(schema, axes[at])}; None leaves a column open")
    out[axes] = numbers
    return out


def read_marginal(schema: Columns, columns: Any) -> list[int]:
    if not (axes := read_axes(schema, columns)):
        raise InputError("a marginal needs at least one column")
    return axes


def read_given(schema: Columns, given: Any, what: str = "conditional") -> tuple[Floats, list[int]]:
    """The value at which each column is held, or NaN, and the columns that stay free."""
    if not isinstance(given, Mapping):
        raise InputError(f"a {what} takes a mapping from columns to values, not {type(given).__name__}")
    values = read_values(schema, given, "given")
    if not (free := np.flatnonzero(np.isnan(values)).tolist()):
        raise InputError(f"a {what} must leave at least one column free")
    return values, free


def read_box(schema: Columns, lower: Any, upper: Any) -> tuple[Floats, Floats]:
    """Infinite on open sides."""
    start, stop = read_values(schema, lower, "lower"), read_values(schema, upper, "upper")
    for axis in np.flatnonzero(start > stop)[:1]:
        raise InputError(f"column {name_of(schema, axis)} has lower {start[axis]}, which is above upper {stop[axis]}")
    return np.where(np.isnan(start), -np.inf, start), np.where(np.isnan(stop), np.inf, stop)


def read_shares(shares: Any, what: str) -> Floats:
    values = read_numbers(shares, what)
    if not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"{what} lies between 0 and 1, but {shares!r} was given")
    return values


def read_share(share: Any, what: str, *, ends: bool = True) -> float:
    """One share. `ends` says whether it may be 0 or 1."""
    if np.ndim(share) or ((value := float(read_shares(share, what)[0])) in (0, 1) and not ends):
        raise InputError(f"{what} is one number between 0 and 1, but {share!r} was given")
    return value


def read_count(count: Any, what: str, least: int, most: int) -> int:
    if not (np.ndim(count) == 0 and least <= (value := read_numbers(count, what)[0]) <= most and value % 1 == 0):
        raise InputError(f"{what} is a whole number from {least} to {most}, but {count!r} was given")
    return int(value)


def read_seed(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed is a whole number from 0, or a NumPy generator, but {seed!r} was given") from None
