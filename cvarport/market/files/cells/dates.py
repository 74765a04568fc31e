"""Dates however they are spelt. Day-first or month-first is settled by the whole column, never cell by cell."""

import calendar
import datetime as dt
import re
import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from cvarport.errors import DataError
from cvarport.market.settings import DateOrder
from cvarport.numerics.arrays import Ints

_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_CLOCK = re.compile(r"[t ]\s*\d{1,2}:\d\d.*$")
_THREE_PARTS = re.compile(r"(\d{1,4}|[a-z]{3,9})[-/. ]+(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(\d{1,4})")
# Seconds since 1970, or milli-, micro- or nanoseconds; from 1979, so that 202502131600 is not one.
_UNIX_TIME = re.compile(r"([3-9]\d{8}|[12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?")
_ISO = re.compile(r"(?:19|20)\d\d-\d\d-\d\d", re.ASCII)
_SYDNEY = ZoneInfo("Australia/Sydney")
_EXCEL_EPOCH = dt.date(1899, 12, 30)
_UNIX_EPOCH = dt.date(1970, 1, 1).toordinal()
_NO_DAY = np.iinfo(np.int64).min
_ORDER_IF_MONTH_FIRST: dict[bool, DateOrder] = {True: "mdy", False: "dmy"}
# Excel's number for a day in 1954.
LEAST_DATE_NUMBER = 20_000
# Bare numbers are dates only if the median step between them is under this many days, which allows quarterly data.
_LONGEST_USUAL_STEP = 100
# As in POSIX, a year of two digits from this one on is in the 1900s.
_CENTURY_PIVOT = 69
# Outside these years, a number is not taken for a date. A judgement.
_FIRST_YEAR = 1900
_LAST_YEAR = 2200


class Readings(NamedTuple):
    """The date that a cell is when the day comes first, and when the month does; None where it cannot be."""

    dmy: dt.date | None
    mdy: dt.date | None


class AmbiguousDatesError(DataError):
    """Day-first and month-first both fit."""


def _date(year: str, month: str, day: str) -> dt.date | None:
    try:
        full_year = int(year)
        if len(year) <= 2:
            century = 2000 if full_year < _CENTURY_PIVOT else 1900
            full_year += century
        date = dt.date(full_year, _MONTHS.get(month[:3]) or int(month), int(day))
    except ValueError:
        return None
    return date if _FIRST_YEAR <= date.year <= _LAST_YEAR and len(year) > 1 else None


@lru_cache(maxsize=100_000)
def readings(cell: str) -> Readings:
    """The dates that a cell could be: written out, as YYYYMMDD, as Excel's day number or as Unix time."""
    if _ISO.fullmatch(cell):
        try:
            day = dt.date.fromisoformat(cell)
        except ValueError:
            return Readings(None, None)
        return Readings(day, day)
    text = _CLOCK.sub("", _WEEKDAY.sub("", cell.strip().lower()[:60])).rstrip(",")
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
    seconds = _UNIX_TIME.fullmatch(text)
    parts = _THREE_PARTS.fullmatch(text)
    date = None
    if re.fullmatch(r"\d{8}(\.0+)?|[12]\.\d+e\+?0?7", text):
        text = f"{float(text):.0f}"
        date = _date(text[:4], text[4:6], text[6:])
    elif re.fullmatch(r"[2-6]\d{4}(\.\d+)?", text):
        date = _EXCEL_EPOCH + dt.timedelta(days=int(text[:5]))
    elif seconds:
        date = dt.datetime.fromtimestamp(int(seconds[1]), _SYDNEY).date()
    elif parts:
        first, second, third = parts.groups()
        if first.isdigit() and len(first) == 4:
            date = _date(first, second, third)
        elif first.isdigit() and second.isdigit():
            return Readings(_date(third, second, first), _date(third, first, second))
        else:
            date = _date(third, second, first) or _date(third, first, second)
    return Readings(date, date)


@lru_cache(maxsize=100_000)
def is_date(cell: str) -> bool:
    """Whether the cell is a date in either order."""
    return any(readings(cell))


def are_dates(cells: Sequence[str]) -> bool:
    """Whether a column holds dates. Volumes can each look like one, but do not follow one another closely."""
    dated = list(filter(is_date, cells))
    if len(set(dated)) < 2 or not dated[-1].replace(".", "", 1).isdigit():
        return bool(dated)
    either = (both.dmy or both.mdy for both in map(readings, dated))
    days = [day.toordinal() for day in either if day]
    return bool(np.median(np.abs(np.diff(days))) < _LONGEST_USUAL_STEP)


@lru_cache(maxsize=100_000)
def _day_numbers(cell: str) -> bytes:
    """Both readings, as NumPy stores dates."""
    dmy, mdy = readings(cell)
    day_first = dmy.toordinal() - _UNIX_EPOCH if dmy else _NO_DAY
    month_first = mdy.toordinal() - _UNIX_EPOCH if mdy else _NO_DAY
    return struct.pack("qq", day_first, month_first)


class Spellings:
    """Texts and their `days` under each order, which are NaT where there are none. Many columns can share them."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        dmy, mdy = np.frombuffer(b"".join(map(_day_numbers, texts)), "datetime64[D]").reshape(-1, 2).T
        self.days: dict[DateOrder, np.ndarray] = {"dmy": dmy, "mdy": mdy}
        self._never_dmy = np.isnat(dmy)
        self._never_mdy = np.isnat(mdy)

    def evident_order(self, column: Ints | slice = slice(None)) -> set[DateOrder]:
        """The orders that some text of the column proves, as 31/01/2024 proves day-first."""
        never_dmy = self._never_dmy[column]
        fits_one_order = never_dmy != self._never_mdy[column]
        are_month_first = set(never_dmy[fits_one_order].tolist())
        return {_ORDER_IF_MONTH_FIRST[is_month_first] for is_month_first in are_month_first}

    def read(self, column: Ints, order: DateOrder | None, place: Callable[[int], str]) -> np.ndarray:
        """The day of each text in the column. `order` is used where they leave it open; `place` says where one is."""
        evident = self.evident_order(column)
        # A column that proves both orders is read day-first, so that its first month-first date is the fault.
        days = self.days[min(evident, default=order or "dmy")][column]
        faulty = np.isnat(days)
        if not evident and order is None:
            faulty |= days != self.days["mdy"][column]
        if faulty.any():
            number = int(column[faulty.argmax()])
            raise self._fault(self.texts[number], column, place(number))
        if np.is_busday(days).all():
            return days
        return _sydney_days([self.texts[number] for number in column], days)

    def _fault(self, text: str, column: Ints, place: str) -> DataError:
        """The error for a text that is no date, is in the other order than its column, or fits both."""
        both = readings(text)
        if not any(both):
            return DataError(f"{place}: {text!r} is not a date.")
        if not both.dmy:
            other = self.texts[column[self._never_mdy[column].argmax()]]
            return DataError(f"{place}: {text} is month-first but {other} is day-first. Use one order.")
        return AmbiguousDatesError(
            f"{place}: {text} could be {both.dmy:%d %B} or {both.mdy:%d %B}, and every date fits "
            "both readings. Pass --date-order dmy or --date-order mdy."
        )


def read_dates(cells: Sequence[str], order: DateOrder | None, place: Callable[[int], str]) -> np.ndarray:
    """The day of each cell. `order` is used if the cells leave it open; `place` says where one is, for errors."""
    return Spellings(cells).read(np.arange(len(cells)), order, place)


def _sydney_days(cells: Sequence[str], days: np.ndarray) -> np.ndarray:
    """Bars stamped in UTC fall on Sunday when it is Monday in Sydney; then all are moved to their Sydney dates."""
    if not all(cell.strip().upper().endswith(("Z", "+00:00")) for cell in cells):
        return days
    try:
        stamps = [dt.datetime.fromisoformat(cell.strip()) for cell in cells]
    except ValueError:
        return days
    sydney = np.array([stamp.astimezone(_SYDNEY).date() for stamp in stamps], "datetime64[D]")
    return sydney if np.is_busday(sydney).sum() > np.is_busday(days).sum() else days
