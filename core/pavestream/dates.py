"""Dates as epoch seconds, from their common spellings. One without a time zone is in UTC."""

import functools
import re
from contextlib import suppress
from datetime import UTC, datetime, time
from typing import Any

import numpy as np

from pavestream.numerics.arrays import Floats

LONGEST_TEXT = 80
DIGITS_DATE = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)(\d{6})?")  # as epoch seconds, weeks of 1970

_EPOCH = datetime(1970, 1, 1)
_CLOCK = re.compile(
    r"(?:t|at )?(?<!\d)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*([+-]\d\d(?::?\d\d)?)?(?: utc)?"
)
_ORNAMENTS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b")
_EITHER_ORDER = re.compile(r"(\d\d?)([/-])(\d\d?)\2(\d{4}|(?<=/)\d\d)")  # 24-01-31 may start with the year, too
_DAY_FORMATS = (
    "%Y %m %d",
    "%Y %b %d",
    *(f"{order} {year}" for year in ("%Y", "%y") for order in ("%d %b", "%d %B", "%b %d", "%B %d")),
)


class OpenOrderError(ValueError):
    """A date whose day and month could be either way round."""


def of_text(text: str, day_first: bool | None = None) -> float:
    """`day_first` is for 03/04/2026, and is what `order_of` says of other dates. Raises ValueError."""
    if text.isdigit() and (digits := DIGITS_DATE.fullmatch(text)):
        text = f"{digits[1]}T{digits[2] or '00'}"
    elif len(text) > LONGEST_TEXT or text.isdigit():
        raise ValueError(text)
    try:
        return of_datetime(datetime.fromisoformat(text))
    except ValueError:
        day, clock = _split(text)
    midnight = _midnight(day, _order(day) if day_first is None else day_first)
    return midnight + (_since_midnight(*clock.groups()) if clock else 0)


def order_of(text: str) -> bool | None:
    """Whether the day comes before the month, if this date shows it."""
    return _order(_split(text[:LONGEST_TEXT])[0])


def of_datetime(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def of_datetime64(moments: Any) -> Floats:
    """With NaN for NaT."""
    if np.datetime_data(moments.dtype)[0] not in ("s", "ms", "us", "ns"):
        moments = moments.astype("M8[us]")
    return np.asarray((moments - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    """The day and the time of day."""
    text = text.lower()
    clock = _CLOCK.search(text)
    return (f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text).strip(" ,:_"), clock


@functools.lru_cache(maxsize=4096)
def _order(day: str) -> bool | None:
    parts = _EITHER_ORDER.fullmatch(_plain(day))
    return int(parts[1]) > 12 if parts and max(int(parts[1]), int(parts[3])) > 12 else None


def _plain(day: str) -> str:
    return _ORNAMENTS.sub("", day).strip(" ,.")


@functools.lru_cache(maxsize=4096)
def _midnight(day: str, day_first: bool | None) -> float:
    day, formats = _plain(day), list(_DAY_FORMATS)
    if parts := _EITHER_ORDER.fullmatch(day):
        if day_first is None and int(parts[1]) != int(parts[3]):
            raise OpenOrderError
        formats = [f"{'%d %m' if day_first else '%m %d'} {year}" for year in ("%Y", "%y")]
    elif "." in day:  # with dots, the day comes before the month
        formats += ["%d %m %Y", "%d %m %y"]
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-/.,\s]+", " ", day), spelling).replace(tzinfo=UTC).timestamp()
    raise ValueError(day)


@functools.lru_cache(maxsize=4096)
def _since_midnight(hours: str, rest: str, half: str | None, zone: str | None) -> float:
    """Seconds from midnight in UTC."""
    if half and int(hours) > 12:
        raise ValueError(hours)
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    return datetime.combine(_EPOCH, time.fromisoformat(f"{hour:02}{rest}{zone or 'Z'}")).timestamp()
