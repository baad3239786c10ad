"""Turning the times and durations that users pass into seconds."""

import math
import re
import reprlib
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from pavestream import dates
from pavestream.errors import InputError
from pavestream.numerics.arrays import Floats
from pavestream.reading import as_frame, match_columns, read_numbers

LAST_TIME = 1e11  # either side of 1970. Today's date in milliseconds lies far beyond
SHORTEST = 0.001
_TOO_MANY_WILD = 2

_UNITS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_UNITS |= {"h": 3600, "hour": 3600, "d": 86400, "day": 86400, "w": 604800, "week": 604800}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+) ?")


def read_duration(value: Any, what: str) -> float:
    """Seconds, from a number, a timedelta or a text such as "15m" or "1h30m"."""
    seconds = math.nan
    with suppress(ValueError, TypeError, KeyError, OverflowError):
        if isinstance(value, timedelta | np.timedelta64):
            seconds = float(np.timedelta64(value) / np.timedelta64(1, "s"))
        elif isinstance(value, str) and len(value) < 64 and not _AMOUNT.sub("", value):
            seconds = sum(float(n) * (_UNITS.get(u) or _UNITS[u.removesuffix("s")]) for n, u in _AMOUNT.findall(value))
        elif not isinstance(value, bool):
            seconds = float(value)
    if not SHORTEST <= seconds <= LAST_TIME:
        raise InputError(
            f"{what} is from {SHORTEST} to {LAST_TIME:g} seconds, as a number or as a text such as '15m' or '1h30m'"
            f" (ms, s, m, h, d, w), but {reprlib.repr(value)} was given"
        )
    return seconds


def read_time(value: Any, what: str) -> float:
    """One time in epoch seconds. It may be infinite."""
    seconds = _seconds(value, what)
    if math.isnan(seconds) or LAST_TIME < abs(seconds) < math.inf:
        raise InputError(f"{what} is a date or epoch seconds (not milliseconds), but {reprlib.repr(value)} was given")
    return seconds


def read_times(data: Any, rows: int) -> Floats:
    """Epoch seconds for each row, with NaN where there is none. One time stands for all rows."""
    if type(data) is np.ndarray and data.dtype == np.float64:
        times = data
    elif isinstance(data, str | float | int | date):
        times = np.array(_seconds(data, "times"))
    else:
        times = _all_seconds(data)
    if times.ndim == 0:
        return np.full(rows, times)
    if times.shape != (rows,):
        raise InputError(f"{rows} points need {rows} times, but shape {times.shape} was given")
    return np.ascontiguousarray(times)


def check_seconds(times: Floats) -> None:
    """A few wild times are skipped, but a whole batch of them is in another unit."""
    if len(times) >= _TOO_MANY_WILD and abs(times[0]) > LAST_TIME and (np.abs(times) > LAST_TIME).all():
        raise InputError(f"times are dates or epoch seconds (not milliseconds), but they begin with {times[0]:.0f}")


def split_times(points: Any, times: Any) -> tuple[Any, Any]:
    """If `times` names a column of a table: the table without that column, and the column."""
    if not isinstance(times, str) or (table := as_frame(points)) is None:
        return points, times
    try:
        label = table.columns[match_columns([times], [str(label) for label in table.columns])[0]]
    except InputError:
        with suppress(InputError):
            return points, _seconds(times, "times")
        raise
    return table.drop(label).to_native(), table.get_column(label).to_native()


def _all_seconds(data: Any) -> Floats:
    series = nw.from_native(data, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        if series.dtype == nw.Datetime:
            data = series.dt.timestamp("us").cast(nw.Float64).to_numpy() / 1e6
        elif series.dtype.is_numeric():
            data = series.to_numpy()
        else:
            data = [None if gone else cell for cell, gone in zip(series.to_list(), series.is_null(), strict=True)]
    try:
        array = np.asanyarray(data)
    except ValueError:
        raise InputError("times is one time, or one for each row") from None
    if array.dtype.kind == "M":
        return dates.of_datetime64(array)
    if array.dtype.kind in "fiu":
        return read_numbers(array, "times").reshape(array.shape)
    return np.array([_seconds(value, "times") for value in array.ravel().tolist()]).reshape(array.shape)


def _seconds(value: Any, what: str) -> float:
    with suppress(ValueError, OverflowError):
        if value is None or (isinstance(value, str) and not value.strip()):
            return math.nan
        if isinstance(value, str):
            with suppress(ValueError):
                if not dates.DIGITS_DATE.fullmatch(value.strip()):
                    return float(value)
            return dates.of_text(value.strip())
        if isinstance(value, np.datetime64):
            return float(dates.of_datetime64(value))
        if isinstance(value, datetime):  # pandas' missing time is one, and differs from itself
            return math.nan if value != value else dates.of_datetime(value)
        if isinstance(value, date):
            return dates.of_datetime(datetime.combine(value, time()))
        if isinstance(value, Real | Decimal) and not isinstance(value, bool):
            return float(value)
    raise InputError(f"{what}: {reprlib.repr(value)} is neither epoch seconds nor a clear date, such as ISO 8601's")
