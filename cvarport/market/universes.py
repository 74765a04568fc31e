"""Named lists of stocks: the built-in ones and the user's own files."""

from dataclasses import dataclass, field
from pathlib import Path

from cvarport.errors import DataError
from cvarport.market.files.records import read_records
from cvarport.market.settings import BUILT_IN_UNIVERSES
from cvarport.settings import suggestion


@dataclass(frozen=True)
class Universe:
    """A stock of a built-in universe may since have been delisted; one that the user named must exist."""

    tickers: tuple[str, ...]
    names: dict[str, str] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    built_in: bool = False


def load_universe(name: str) -> Universe:
    """A built-in list by its name, or a file with tickers and, optionally, names and groups."""
    built_in = name in BUILT_IN_UNIVERSES
    path = Path(__file__).parent / "builtin" / f"{name}.csv" if built_in else Path(name)
    if not path.exists():
        raise DataError(
            f"--universe {name} is neither a file nor one of {', '.join(BUILT_IN_UNIVERSES)}."
            + suggestion(name, BUILT_IN_UNIVERSES)
        )
    rows = read_records(path, ("ticker",), ("name", "group")).rows
    if not rows:
        raise DataError(f"{path} lists no tickers.")
    spelling: dict[str, str] = {}
    groups: dict[str, str] = {}
    for row in rows:
        group = spelling.setdefault(row["group"].casefold(), row["group"])
        if group and groups.setdefault(row["ticker"], group) != group:
            raise DataError(f"{row['place']}: {row['ticker']} is already in the group {groups[row['ticker']]}.")
    names = {row["ticker"]: row["name"] for row in rows if row["name"]}
    return Universe(tuple(dict.fromkeys(row["ticker"] for row in rows)), names, groups, built_in)
