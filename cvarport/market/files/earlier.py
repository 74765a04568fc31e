"""The tables of an earlier output folder that a change in risk, and the story of a breach, are told from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.roles import text_in
from cvarport.market.futures import Contract

TABLES = {
    "risk": ["book", "date", "horizon", "confidence", "value", "cash", "var", "cvar"],
    "positions": ["book", "ticker", "shares", "price", "weight", "exposure", "underlying", "multiplier"],
    "covariance_yardstick": [],
}
# A folder has these only if its study had limits, or orders. Older releases wrote fewer of the columns.
OPTIONAL_TABLES = {
    "limits": ["book", "portfolio", "limit", "subject", "side", "breached", "breached_since", "cause"],
    "trades": ["ticker", "shares_target"],
    "trade_limits": ["limit", "subject", "level", "bound"],
}


class StoredLevel(NamedTuple):
    """What tells one level from another from day to day. The `option` is a flag, so the bound may change."""

    option: str
    subject: str
    side: str


class StoredBreach(NamedTuple):
    since: pd.Timestamp
    cause: str


@dataclass(frozen=True, eq=False)
class Earlier:
    """One book as it was measured.

    Attributes
    ----------
    value, cash : NaN if it had no size.
    covariance : over the horizon.
    positions : ``weight``, ``shares`` and ``price`` by ticker, and the ``shares_after`` any orders.
    limits : as they were written, to show which have been changed since.
    breaches_after : those that the orders would leave.
    tables : those that it was read from.
    """

    book: str
    date: pd.Timestamp
    horizon: int
    confidence: float
    value: float
    cash: float
    var: float
    cvar: float
    positions: pd.DataFrame
    covariance: pd.DataFrame
    limits: frozenset[str]
    breaches: dict[StoredLevel, StoredBreach]
    breaches_after: frozenset[StoredLevel]
    tables: dict[str, pd.DataFrame]

    @property
    def contracts(self) -> dict[str, Contract]:
        """The futures that were held."""
        rows = self.tables["positions"].reindex(columns=["ticker", "weight", "underlying", "multiplier"]).fillna("")
        return {
            ticker: Contract(underlying, float(multiplier))
            for ticker, weight, underlying, multiplier in rows.itertuples(index=False)
            if underlying and float(weight)
        }

    @property
    def weights(self) -> "pd.Series[float]":
        return self.positions["weight"]

    def renamed(self, name_of: Callable[[str], str]) -> Self:
        """A stock keeps its old code if the study had the new one too."""
        known = set(self.positions.index)
        names = {old: name_of(old) for old in known if name_of(old) not in known}

        def level(stored: StoredLevel) -> StoredLevel:
            return stored._replace(subject=names.get(stored.subject, stored.subject))

        return replace(
            self,
            positions=self.positions.rename(index=names),
            covariance=self.covariance.rename(index=names, columns=names),
            breaches={level(stored): breach for stored, breach in self.breaches.items()},
            breaches_after=frozenset(map(level, self.breaches_after)),
        )


def read_earlier(folder: Path) -> Earlier:
    """The book that was held then or, from a ``run`` without holdings, its target."""
    try:
        tables = {name: _read(folder / "tables" / f"{name}.csv", columns) for name, columns in TABLES.items()}
        for name, columns in OPTIONAL_TABLES.items():
            path = folder / "tables" / f"{name}.csv"
            if path.exists():
                tables[name] = _read(path, columns)
        return _earlier(tables)
    except FileNotFoundError as error:
        raise DataError(
            f"--since needs the output folder of cvarport risk or run, and there is no {error.filename}. If 0.1.0 "
            "wrote that folder, run its recipe again first."
        ) from None
    except (OSError, ValueError, KeyError, IndexError) as error:
        raise DataError(f"The tables in {folder} are not as cvarport wrote them: {error}") from None


def _read(path: Path, columns: list[str]) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False).map(text_in).rename(columns=text_in)
    return table.filter(columns) if columns else table.set_index(table.columns[0]).rename_axis("ticker")


def _earlier(tables: dict[str, pd.DataFrame]) -> Earlier:
    row = tables["risk"].to_dict("records")[0]
    date = pd.Timestamp(row["date"])
    covariance = tables["covariance_yardstick"].astype(float)
    listed = tables["positions"][tables["positions"]["book"] == row["book"]].set_index("ticker")
    positions = listed.reindex(covariance.index, columns=["weight", "shares", "price"]).replace("", None).astype(float)
    positions["weight"] = listed["weight"].astype(float).reindex(covariance.index, fill_value=0.0)
    if "exposure" in listed:
        # Prices are quoted in each instrument's own unit.
        exposures = listed["exposure"].replace("", None).astype(float).reindex(covariance.index)
        positions["price"] = (exposures / positions["shares"]).fillna(positions["price"])
    positions["shares_after"] = positions["shares"]
    breaches = _breaches(tables.get("limits"), date)
    after = frozenset(breaches)
    if "trades" in tables:
        ordered = tables["trades"].set_index("ticker")["shares_target"].replace("", None).astype(float)
        positions["shares_after"] = ordered.reindex(covariance.index, fill_value=0.0)
        after = frozenset(
            StoredLevel(limit.split()[1], subject, "most" if float(level) > float(bound) else "least")
            for limit, subject, level, bound in tables["trade_limits"].itertuples(index=False)
        )
    limits = frozenset(tables["limits"]["limit"] if "limits" in tables else ())
    value, cash = (float(row.get(name) or "nan") for name in ("value", "cash"))
    figures = int(row["horizon"]), float(row["confidence"]), value, cash, float(row["var"]), float(row["cvar"])
    return Earlier(row["book"], date, *figures, positions, covariance, limits, breaches, after, tables)


def _breaches(limits: pd.DataFrame | None, date: pd.Timestamp) -> dict[StoredLevel, StoredBreach]:
    """Of the book that was held."""
    breaches = {}
    for row in [] if limits is None else limits.to_dict("records"):
        if row["breached"] == "True" and row.get("book", row.get("portfolio")) in ("now", "current"):
            since = pd.Timestamp(row.get("breached_since") or date)
            breaches[StoredLevel(row["limit"].split()[0], row["subject"], row["side"])] = StoredBreach(
                since, row.get("cause", "")
            )
    return breaches
