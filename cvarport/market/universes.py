"""Named lists of stocks: the built-in ones and the user's own files."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from cvarport.errors import DataError
from cvarport.market.currencies import HOME
from cvarport.market.files.holdings.row_kinds import DESCRIBING_ROLES, Kind, kinds_of, left_out
from cvarport.market.files.lists.records import Record, columns_for, records_in, require_filled
from cvarport.market.files.lists.tables import Table, read_tables
from cvarport.market.prices import Prices
from cvarport.market.settings import BUILT_IN_UNIVERSES
from cvarport.market.tickers import name_some
from cvarport.settings import suggestion

_BUILT_IN = Path(__file__).parent / "builtin"
# In a saved universe, "yes" under this heading marks a stock that is listed only for its name and group.
OUTSIDE_HEADING = "outside the universe"


@dataclass(frozen=True)
class Universe:
    """A list of stocks, with their names and groups.

    A stock of a built-in universe may since have been delisted; one that the user named must exist.

    `notes` name the rows of the file that are not stocks.
    """

    tickers: tuple[str, ...]
    names: dict[str, str] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    built_in: bool = False
    notes: tuple[str, ...] = ()


def load_universe(name: str) -> Universe:
    """A built-in list by its name, or a file with tickers and, optionally, names and groups."""
    built_in = name in BUILT_IN_UNIVERSES
    path = _BUILT_IN / f"{name}.csv" if built_in else Path(name)
    if not path.exists():
        raise DataError(
            f"--universe {name} is neither a file nor one of {', '.join(BUILT_IN_UNIVERSES)}."
            + suggestion(name, BUILT_IN_UNIVERSES)
        )
    rows, notes = _stock_rows(path)
    tickers = tuple(dict.fromkeys(row["ticker"] for row in rows if row["outside"].casefold() != "yes"))
    if not tickers:
        raise DataError(f"{path} lists no tickers.")
    spelling: dict[str, str] = {}
    groups: dict[str, str] = {}
    for row in rows:
        group = spelling.setdefault(row["group"].casefold(), row["group"])
        if group and groups.setdefault(row["ticker"], group) != group:
            raise DataError(f"{row['place']}: {row['ticker']} is already in the group {groups[row['ticker']]}.")
    names = {row["ticker"]: row["name"] for row in rows if row["name"]}
    return Universe(tickers, names, groups, built_in, notes)


def with_known_groups(prices: Prices) -> Prices:
    """An ASX stock without a group gets the one in our lists, unless the user groups those stocks another way."""
    known = {
        ticker: group
        for ticker, group in _built_in_groups().items()
        if ticker in prices.close and prices.currencies.get(ticker, prices.currency) in (None, HOME)
    }
    if any(prices.groups.get(ticker, group).casefold() != group.casefold() for ticker, group in known.items()):
        return prices
    spelling = {group.casefold(): group for group in prices.groups.values()}
    known = {ticker: spelling.get(group.casefold(), group) for ticker, group in known.items()}
    if known.keys() <= prices.groups.keys():
        return prices
    return replace(prices, groups={**known, **prices.groups})


@cache
def _built_in_groups() -> dict[str, str]:
    """Where two lists differ, the first by name is the later one."""
    lists = sorted(path.stem for path in _BUILT_IN.glob("*.csv"))
    return {ticker: group for name in reversed(lists) for ticker, group in load_universe(name).groups.items()}


def _columns_of(table: Table) -> dict[str, int]:
    """The column of each role in a universe file."""
    columns = columns_for(table, ("ticker", "name", "group"))
    if OUTSIDE_HEADING in table.headings:
        return columns | {"outside": table.headings.index(OUTSIDE_HEADING)}
    return columns


def _stock_rows(path: Path) -> tuple[list[Record], tuple[str, ...]]:
    """The rows of a universe file that are stocks, and a note of any that are not."""
    tables = read_tables(path, is_list=True)
    records = [
        record
        for table in tables
        if table.where == tables[0].where
        for record in records_in(table, _columns_of(table), (*DESCRIBING_ROLES, "outside"))
    ]
    stocks = []
    others = []
    for record, (kind, _) in zip(records, kinds_of(records), strict=True):
        if kind is Kind.STOCK:
            require_filled(record, ("ticker",))
            stocks.append(record)
        else:
            others.append(left_out(record, kind))
    if not others:
        return stocks, ()
    return stocks, (f"Left out of the universe in {path.name}: {name_some(others, most=len(others))}.",)
