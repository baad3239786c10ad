"""The times of a source as epoch seconds, with what only the whole source can settle: units, and day or month first."""

import math
import re
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from types import NoneType
from typing import Any

import numpy as np

from pavestream import dates
from pavestream.numerics.arrays import Floats
from pavestream_service.errors import BadInputError
from pavestream_service.formats.csv_layout import MISSING
from pavestream_service.formats.table import Part

# As seconds, each of these would lie beyond the year 5000. They are 1973 in milli-, micro- and nanoseconds.
_FINER_UNITS = np.array([1e11, 1e14, 1e17])

# A spreadsheet's numbers for the days of 1990 to 2049. As seconds, they are six hours of the first day of 1970.
_SERIAL_DAYS = (32874, 54789)
_WEEK = 7 * 86400
_SAYS_SECONDS = re.compile(r"seconds|epoch|unix|(?<![a-z])(secs?|s)\W*$", re.IGNORECASE)

_MISSING = frozenset((*MISSING, "nat"))
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?")


def may_be_days(clock: float | None) -> bool:
    """Whether a stream's clock leaves the unit open. One that counts up from 0 passes those numbers as seconds."""
    return clock is None or abs(clock) > _WEEK


class Times:
    """Converts the parts of one source in turn. `whole` reads all its parts anew."""

    def __init__(self, whole: Callable[[], Generator[Part]]) -> None:
        self._whole = whole
        self._rows, self._least, self._most = 0, math.inf, -math.inf
        self._day_first: bool | None = None
        self._digits_are_dates: bool | None = None

    def seconds(self, written: Any) -> Floats:
        """Epoch seconds for the `times` of a `Part`, with NaN where one is missing."""
        seconds = _of_array(written) if isinstance(written, np.ndarray) else self._of_text(written)
        sizes = np.abs(seconds)
        for at in np.flatnonzero((sizes >= _FINER_UNITS[0]) & (sizes < np.inf))[:1]:
            raise BadInputError(f"Data row {self._rows + at + 1}: the time is over 3,000 years from 1970.")
        self._rows += len(seconds)
        return seconds

    def refuse_days(self, column: str) -> None:
        """After the last part: refuse times that could all be a spreadsheet's dates, saved as plain numbers."""
        if _SERIAL_DAYS[0] <= self._least <= self._most < _SERIAL_DAYS[1] and not _SAYS_SECONDS.search(column):
            day = np.datetime64("1899-12-30") + np.timedelta64(int(self._least), "D")
            raise BadInputError(
                f"The times in column {column[:60]!r} may be a spreadsheet's days, where {int(self._least)} is {day},"
                " or seconds since 1970. If they are days, save them as dates. If not, name the column `seconds`."
            )

    def _of_text_array(self, array: Any) -> Floats:
        """Keeps the range of the numbers that were written as text."""
        if array.dtype.kind != "M":
            self._least = np.fmin.reduce(array, initial=self._least)
            self._most = np.fmax.reduce(array, initial=self._most)
        return _of_array(array)

    def _of_text(self, written: Any) -> Floats:
        if isinstance(written, list) and set(map(type, written)) <= {int, float, NoneType}:
            with suppress(OverflowError):
                return _of_array(np.array(written, np.float64))
        if self._digits_are_dates is None:
            first = [cell for cell in _cells(written[:1000]) if not _is_missing(cell)]
            dated = (isinstance(cell, str) and dates.DIGITS_DATE.fullmatch(cell.strip()) for cell in first)
            self._digits_are_dates = all(dated) if first else None
        if not (isinstance(written, list) or self._digits_are_dates):
            from pavestream_service.formats.arrow_columns import plain_times

            if (plain := plain_times(written)) is not None:
                return self._of_text_array(plain)
        cells = _cells(written)
        seconds, numbers = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
        for at, cell in enumerate(cells):
            try:
                if isinstance(cell, str) and (self._digits_are_dates or not _NUMBER.fullmatch(cell.strip())):
                    seconds[at] = self._of_date(cell.strip())
                elif cell is not None:
                    seconds[at], numbers[at] = _of_number(cell), True
            except dates.OpenOrderError:
                cause = "may have the day or the month first, and no other date settles it. Write it year first"
                raise BadInputError(f"Data row {self._rows + at + 1}: {cell!r} {cause}, like 2026-04-03.") from None
            except (ValueError, OverflowError):
                cause = "is not a time like 2026-04-03 14:30:00+02:00, or epoch seconds"
                raise BadInputError(f"Data row {self._rows + at + 1}: {str(cell)[:40]!r} {cause}.") from None
        seconds[numbers] = self._of_text_array(seconds[numbers])
        return seconds

    def _of_date(self, text: str) -> float:
        if _is_missing(text):
            return math.nan
        if self._day_first is None and not text[:4].isdigit():  # a year in front leaves no doubt
            self._day_first = dates.order_of(text)
        try:
            return dates.of_text(text, self._day_first)
        except dates.OpenOrderError:
            with closing(self._whole()) as parts:
                orders = (
                    dates.order_of(cell) for part in parts for cell in _cells(part.times) if isinstance(cell, str)
                )
                self._day_first = next((order for order in orders if order is not None), None)
            return dates.of_text(text, self._day_first)


def _cells(written: Any) -> list[Any]:
    return written if isinstance(written, list) else written.to_pylist()


def _is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in _MISSING)


def _of_number(cell: Any) -> float:
    if type(cell) not in (int, float, str):
        raise ValueError(cell)
    return float(cell.replace(",", ".") if isinstance(cell, str) else cell)


def _of_array(array: Any) -> Floats:
    if array.dtype.kind == "M":
        return dates.of_datetime64(array)
    seconds = np.asarray(array, dtype=np.float64)
    sizes = np.abs(seconds)
    if (sizes >= _FINER_UNITS[0]).any():
        seconds = seconds / 1000.0 ** np.searchsorted(_FINER_UNITS, sizes, "right")
    return seconds
