"""Turning what users pass, be it arrays, lists or tables, into arrays of numbers."""

import reprlib
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from pavestream.errors import InputError
from pavestream.numerics.arrays import Floats

if TYPE_CHECKING:  # it is loaded only for tables, which the commands never pass
    import narwhals.stable.v2 as nw


def fold(name: str) -> str:
    """What the spellings of a name have in common."""
    return name.strip().casefold()


def listed(names: Sequence[str]) -> str:
    """For a message."""
    return ", ".join(repr(name[:60]) for name in names[:20]) + (", ..." if len(names) > 20 else "")


def match_columns(wanted: Sequence[str], given: Sequence[str]) -> list[int]:
    """Where each wanted name stands among the given ones. Letter case and outer spaces matter only to break ties."""
    alike: dict[str, list[int]] = {}
    for index, name in enumerate(given):
        alike.setdefault(fold(name), []).append(index)
    found: list[int] = []
    for name in wanted:
        near = alike.get(fold(name), [])
        matches = [index for index in near if given[index] == name] or [i for i in near if given[i] not in wanted]
        if not matches:
            raise InputError(f"column {name[:200]!r} is missing; the columns given are {listed(given)}")
        if matches[0] in found:
            raise InputError(f"column {name[:200]!r} is asked for twice")
        if len(matches) > 1:
            raise InputError(f"column {name[:200]!r} appears more than once among {listed([given[i] for i in near])}")
        found += matches
    return found


def as_frame(data: Any) -> "nw.DataFrame[Any] | None":
    """None if it is not a table."""
    import narwhals.stable.v2 as nw

    try:
        table = nw.from_native(data, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"the table repeats a column name: {error}") from None
    if not isinstance(table, nw.DataFrame):
        if not (hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema")):
            return None
        table = nw.from_arrow(data, backend="pyarrow")  # such as a record batch
    return table


def read_table(data: Any, wanted: Sequence[str] | None) -> tuple[Floats, list[str] | None] | None:
    """The values and names of a table's wanted columns, or else its numeric ones. None if it is not a table."""
    import narwhals.stable.v2 as nw

    if (table := as_frame(data)) is None:
        return None
    labels = table.columns
    # pandas numbers the columns of a table that has no names; those go by position.
    named = not all(isinstance(label, int) for label in labels)
    if wanted is not None and named:
        labels = [labels[index] for index in match_columns(wanted, [str(label) for label in labels])]
    else:
        labels = [label for label, kind in table.schema.items() if kind.is_numeric() or kind == nw.Boolean]
        if not labels:
            raise InputError("the table has no numeric column")
    values = np.empty((len(table), len(labels)))
    for index, label in enumerate(labels):
        column = table.get_column(label)
        if column.dtype.is_integer():  # Arrow would refuse to cast those above 2^53
            values[:, index] = column.to_numpy()
        elif column.dtype.is_numeric() or column.dtype == nw.Boolean:
            values[:, index] = column.cast(nw.Float64).to_numpy()
        else:
            cells = [None if gone else cell for cell, gone in zip(column, column.is_null(), strict=True)]
            values[:, index] = read_numbers(cells, f"column {label!r}")
    return values, [str(label) for label in labels] if named else None


def read_numbers(data: Any, what: str) -> Floats:
    """An array of float64 in C order, with NaN for None and for masked entries."""
    try:
        array = np.asanyarray(data)
    except ValueError:
        raise InputError(f"{what}: {_first_fault(data)}") from None
    if array.dtype.kind not in "fiub" and (fault := _first_fault(data if isinstance(data, list) else array)):
        raise InputError(f"{what}: {fault}")
    try:
        return np.ascontiguousarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (OverflowError, ValueError, TypeError) as error:
        raise InputError(f"{what}: {error}") from None


def as_rows(values: Floats, dim: int | None) -> Floats:
    """Shape (n, d). A flat list is one point of `dim` columns, or else many points of one."""
    if values.ndim == 1:
        width = dim or 1
        values = values.reshape((-1, width) if width == 1 or not len(values) else (1, -1))
    if values.ndim != 2:
        raise InputError(f"points have shape (n, d), but shape {values.shape} was given")
    return values


def read_weights(data: Any, rows: int) -> Floats:
    """A weight for each row. One weight stands for all rows."""
    weights = read_numbers(data, "weights")
    if np.ndim(data) == 0:
        return np.full(rows, weights[0])
    if weights.shape != (rows,):
        raise InputError(f"{rows} points need {rows} weights, but shape {weights.shape} was given")
    return weights


def _first_fault(rows: Any) -> str | None:
    """Why these are not rows of numbers, all of one length."""
    if isinstance(rows, np.ndarray) and rows.ndim == 0:
        return f"expected an array, a list of rows or a table, not {type(rows.item()).__name__}"
    length = None
    for index, row in enumerate(rows):
        values = row if isinstance(row, list | tuple | np.ndarray) else [row]
        length = len(values) if length is None else length
        if len(values) != length:
            return f"row {index} has {len(values)} values, but row 0 has {length}"
        for value in values:
            if not (value is None or isinstance(value, Real | np.bool_)):
                return f"row {index} holds {reprlib.repr(value)}, which is not a number"
    return None
