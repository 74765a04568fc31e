"""What every study takes and gives."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import pandas as pd

import cvarport
from cvarport.errors import DataError
from cvarport.market.findings import Finding
from cvarport.market.labels import ByTicker, tidy_figures, tidy_groups
from cvarport.market.prices import Prices
from cvarport.market.statement import Statement, share_positions
from cvarport.market.tickers import name_some
from cvarport.settings import Settings
from cvarport.studies.exposure.inputs import BookInputs


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """`tables` are the results by name; `prices`, `settings`, `inputs` and `statement` are what repeats them."""

    command: ClassVar[str]
    tables: dict[str, pd.DataFrame]
    prices: Prices
    settings: Settings
    inputs: "dict[str, pd.Series[float]]" = field(default_factory=dict, kw_only=True)
    statement: Statement | None = field(default=None, kw_only=True)
    findings: tuple[Finding, ...] = field(default=(), kw_only=True)
    given: BookInputs = field(default=BookInputs(None, None, None), kw_only=True)

    @property
    def chosen_universe(self) -> list[str] | None:
        """The stocks that the study selects for another to use, if that is its job."""
        return None

    @property
    def holdings_after(self) -> Statement | None:
        return None

    @property
    def exit_status(self) -> int:
        return 0

    def _repr_html_(self) -> str:
        # Jupyter asks the object itself, so this one call reaches forward to the reports, through the public API.
        return cvarport.summary(self, html=True)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with tables {', '.join(self.tables)}>"


def as_prices(prices: Prices | pd.DataFrame, volumes: pd.DataFrame | None, groups: "ByTicker | None" = None) -> Prices:
    if not isinstance(prices, Prices):
        prices = Prices.from_frames(prices, volumes)
    elif volumes is not None:
        raise DataError("Pass volumes with a DataFrame of prices; a Prices object carries its own.")
    prices = prices.with_deferred_codes_joined()
    if groups is None:
        return prices
    tidy = tidy_groups(groups)
    if tidy.keys().isdisjoint(prices.tickers):
        raise DataError(f"The groups must map tickers to groups' names, and none of {name_some(tidy)} has prices.")
    return replace(prices, groups={ticker: tidy[ticker] for ticker in prices.tickers if ticker in tidy})


def labelled_inputs(**figures: "ByTicker | None") -> "dict[str, pd.Series[float]]":
    """The caller's numbers for each stock, named for their column in a file."""
    return {
        name: tidy_figures(given, name).rename_axis("ticker").rename(name)
        for name, given in figures.items()
        if given is not None
    }


def as_statement(holdings: "Statement | ByTicker | None") -> Statement | None:
    """Shares from `read_holdings` bring their file's cash and date, and the prices of those that are unchanged."""
    if holdings is None or isinstance(holdings, Statement):
        return holdings
    shares = tidy_figures(holdings, "holdings")
    positions = share_positions(shares)
    origin: Statement | None = holdings.attrs.get("statement") if isinstance(holdings, pd.Series) else None
    if origin is None:
        return Statement(positions)
    stated = origin.positions.reindex(positions.index)
    return replace(origin, positions=positions.fillna(stated[stated["shares"] == shares]))
