"""What every study takes and gives."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import pandas as pd

import cvarport
from cvarport.errors import DataError
from cvarport.market.conversion import with_currencies, with_rates_read, without_rate_columns
from cvarport.market.findings import Finding
from cvarport.market.labels import ByTicker, tidy_groups
from cvarport.market.prices import Prices
from cvarport.market.record import Run
from cvarport.market.statement import Statement
from cvarport.market.tickers import name_some
from cvarport.settings import Settings
from cvarport.studies.inputs import Inputs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study:
    """`prices`, `settings` and what else was `given` are what repeats it. `findings` are those of cleaning."""

    command: ClassVar[str]

    prices: Prices
    settings: Settings
    findings: tuple[Finding, ...]
    given: Inputs = field(default_factory=Inputs)

    @property
    def chosen_universe(self) -> list[str] | None:
        """The stocks that the study selects for another to use, if that is its job."""
        return None

    @property
    def holdings_after(self) -> Statement | None:
        return None

    @property
    def records(self) -> dict[str, Run]:
        """What later studies read, by the folder within the results that each is saved in."""
        return {}

    @property
    def exit_status(self) -> int:
        return 0

    # Users and Jupyter ask the object itself, so these two reach forward to the reports, through the public API.

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return cvarport.tables(self)

    def _repr_html_(self) -> str:
        return cvarport.summary(self, html=True)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with tables {', '.join(self.tables)}>"


def as_prices(
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None,
    groups: "ByTicker | None" = None,
    series: Collection[str] = (),
) -> Prices:
    if not isinstance(prices, Prices):
        prices = Prices.from_frames(prices, volumes)
    elif volumes is not None:
        raise DataError("Pass volumes with a DataFrame of prices; a Prices object carries its own.")
    prices = without_rate_columns(with_rates_read(prices.with_deferred_codes_joined()), series)
    prices = with_currencies(prices, series)
    if groups is None:
        return prices
    tidy = tidy_groups(groups)
    if tidy.keys().isdisjoint(prices.tickers):
        raise DataError(f"The groups must map tickers to groups' names, and none of {name_some(tidy)} has prices.")
    return replace(prices, groups={ticker: tidy[ticker] for ticker in prices.tickers if ticker in tidy})
