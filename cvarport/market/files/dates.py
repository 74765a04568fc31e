"""Dates however they are spelt. Day-first or month-first is settled by the whole column, never cell by cell."""

import calendar
import datetime as dt
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from cvarport.errors import DataError
from cvarport.market.settings import DateOrder

_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_CLOCK = re.compile(r"[t ]\s*\d{1,2}:\d\d.*$")
_THREE_PARTS = re.compile(r"(\d{1,4}|[a-z]{3,9})[-/. ]+(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(\d{1,4})")
# Seconds since 1970, or milli-, micro- or nanoseconds; from 1979, so that 202502131600 is not one.
_UNIX_TIME = re.compile(r"([3-9]\d{8}|[12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?")
_SYDNEY = ZoneInfo("Australia/Sydney")
_EXCEL_EPOCH = dt.date(1899, 12, 30)


class Readings(NamedTuple):
    """The date that a cell is when the day comes first, and when the month does; None where it cannot be."""

    dmy: dt.date | None
    mdy: dt.date | None


class AmbiguousDatesError(DataError):
    """Day-first and month-first both fit."""


def _date(year: str, month: str, day: str) -> dt.date | None:
    try:
        full_year = int(year) + (0 if len(year) > 2 else 2000 if int(year) < 69 else 1900)
        date = dt.date(full_year, _MONTHS.get(month[:3]) or int(month), int(day))
    except ValueError:
        return None
    return date if 1900 <= date.year <= 2200 and len(year) > 1 else None


@lru_cache(maxsize=100_000)
def readings(cell: str) -> Readings:
    text = _CLOCK.sub("", _WEEKDAY.sub("", cell.strip().lower()[:60])).rstrip(",")
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
    date = None
    if re.fullmatch(r"\d{8}(\.0+)?|[12]\.\d+e\+?0?7", text):
        text = f"{float(text):.0f}"
        date = _date(text[:4], text[4:6], text[6:])
    elif re.fullmatch(r"[2-6]\d{4}(\.\d+)?", text):
        date = _EXCEL_EPOCH + dt.timedelta(days=int(text[:5]))
    elif seconds := _UNIX_TIME.fullmatch(text):
        date = dt.datetime.fromtimestamp(int(seconds[1]), _SYDNEY).date()
    elif parts := _THREE_PARTS.fullmatch(text):
        first, second, third = parts.groups()
        if first.isdigit() and len(first) == 4:
            date = _date(first, second, third)
        elif first.isdigit() and second.isdigit():
            return Readings(_date(third, second, first), _date(third, first, second))
        else:
            date = _date(third, second, first) or _date(third, first, second)
    return Readings(date, date)


def is_date(cell: str) -> bool:
    return any(readings(cell))


def are_dates(cells: Sequence[str]) -> bool:
    """Whether a column holds dates. Volumes can each look like one, but do not follow one another closely."""
    dated = [(cell, both.dmy or both.mdy) for cell in cells if any(both := readings(cell))]
    if not dated or not dated[-1][0].replace(".", "", 1).isdigit():
        return bool(dated)
    steps = np.abs(np.diff([day.toordinal() for _, day in dated if day]))
    return not steps.size or bool(np.median(steps) < 100)


def evident_order(cells: Sequence[str]) -> set[DateOrder]:
    """The orders that some cell proves, as 31/01/2024 proves day-first."""
    return {"dmy" if both.dmy else "mdy" for both in map(readings, cells) if bool(both.dmy) != bool(both.mdy)}


def read_dates(cells: Sequence[str], order: DateOrder | None, place: Callable[[int], str]) -> np.ndarray:
    """The day of each cell. `order` is used where the cells leave it open; `place` says where a cell is."""
    options = [readings(cell) for cell in cells]
    evident = evident_order(cells)
    for index, both in enumerate(options):
        if not any(both):
            raise DataError(f"{place(index)}: {cells[index]!r} is not a date.")
        if len(evident) == 2 and not both.dmy:
            other = next(cell for cell in cells if not readings(cell).mdy)
            raise DataError(f"{place(index)}: {cells[index]} is month-first but {other} is day-first. Use one order.")
        if not evident and order is None and both.dmy != both.mdy:
            raise AmbiguousDatesError(
                f"{place(index)}: {cells[index]} could be {both.dmy:%d %B} or {both.mdy:%d %B}, and every date fits "
                "both readings. Pass --date-order dmy or --date-order mdy."
            )
    chosen = next(iter(evident), order or "dmy")
    days = np.array([getattr(both, chosen) for both in options], dtype="datetime64[D]")
    return days if np.is_busday(days).all() else _sydney_days(cells, days)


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
