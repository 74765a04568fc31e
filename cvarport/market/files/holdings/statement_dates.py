"""The day that a file of holdings describes."""

import re

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.cells.dates import AmbiguousDatesError, is_date, read_dates
from cvarport.market.files.holdings.holding_lines import Line
from cvarport.market.files.lists.tables import Table
from cvarport.market.settings import DateOrder
from cvarport.market.tickers import name_some

_DATE = re.compile(
    r"\b(\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d)|\d\d?(?:st|nd|rd|th)?[-/. ](?:\d\d?|[a-z]{3,9})[-/., ]+\d{2,4}\b|"
    r"[a-z]{3,9} \d\d?(?:st|nd|rd|th)?,? \d{4}\b|20\d{6}\b)",
    re.I,
)
_AS_AT = re.compile(r"\bas[ _]?(at|of)\b|valuation|period|report date|(holdings?|positions?) (date|on|at)", re.I)
_OTHER_DATE = re.compile(r"inception|opened|since|birth|listed|distribution|dividend|account n", re.I)


def statement_date(
    tables: list[Table], lines: list[Line], order: DateOrder | None, notes: list[str]
) -> pd.Timestamp | None:
    """The day of the holdings, from a column or else from a title. None if it is not stated, or is ambiguous.

    Holdings on two dates are refused, as they would be added together.
    """
    where = tables[0].where
    texts = list(dict.fromkeys(line.record["date"] for line in lines if is_date(line.record["date"])))
    stated = texts or _titled_dates(tables)
    try:
        days = sorted(set(read_dates(stated, order, lambda _: where)))
    except AmbiguousDatesError:
        _require_one_day(stated, where)
        notes.append(f"{where}: the date {stated[0]} could be day-first or month-first, so it is not used.")
        return None
    _require_one_day([str(day) for day in days], where)
    return pd.Timestamp(str(days[0])) if days else None


def _require_one_day(days: list[str], where: str) -> None:
    if len(days) > 1:
        raise DataError(
            f"{where} has holdings on more than one date: {name_some(days, most=3)}. Keep the rows of one date or, if "
            "these are the days that parcels were bought, head them Purchase date. cvarport history takes several "
            "dates, if they are in a column headed Date."
        )


def _titled_dates(tables: list[Table]) -> list[str]:
    """The date above the first table, and any that stands above a later one."""
    titles = [" ".join(cells) for _, cells in tables[0].titles]
    dated = [title for title in titles if _last_date(title) and not _OTHER_DATE.search(title)]
    best = sorted(dated, key=lambda title: not _AS_AT.search(title))[:1]
    # A later table's title was read as one of the last rows of the table before it.
    last_rows = [cells for table in tables[:-1] for _, cells in table.rows[-3:]]
    between = [" ".join(cells) for cells in last_rows if sum(map(bool, cells)) < 3]
    return [_last_date(title) for title in [*best, *filter(_AS_AT.search, between)] if _last_date(title)]


def _last_date(title: str) -> str:
    """The last date in a title, as a period ends on the day that it describes. Empty if there is none."""
    return next(filter(is_date, reversed(_DATE.findall(title))), "")
