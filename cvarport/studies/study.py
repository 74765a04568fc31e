"""What every study takes and gives."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import pandas as pd

import cvarport
from cvarport.errors import DataError
from cvarport.market.conversion import unconvertible
from cvarport.market.findings import Finding
from cvarport.market.labels import ByTicker, tidy_groups
from cvarport.market.prices import Prices
from cvarport.market.record import Run
from cvarport.market.statement import Statement
from cvarport.market.stocks_only import stocks_and_series
from cvarport.market.tickers import name_some
from cvarport.market.universes import with_known_groups
from cvarport.settings import Settings
from cvarport.studies.inputs import Inputs, with_series_marked
from cvarport.studies.settings import DecisionSettings, ModelSettings


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study:
    """The base of every command's result.

    `prices`, `settings` and what else was `given` are what repeats it. `findings` are those of cleaning.
    """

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

    # Users and Jupyter ask the object itself, so these two call the reports, a later layer, through the public API.

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return cvarport.tables(self)

    def _repr_html_(self) -> str:
        return cvarport.summary(self, html=True)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with tables {', '.join(self.tables)}>"


def prices_for(
    each_date: Sequence[Inputs],
    settings: ModelSettings,
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None,
    groups: "ByTicker | None",
) -> Prices:
    """The prices of a study with these inputs, of which a history has one for each date."""
    wanted = {ticker for inputs in each_date for ticker in inputs.wanted_prices(settings, in_files=True)}
    followed = {future.underlying for inputs in each_date for future in inputs.contracts(settings, ()).values()}
    options = [option.terms for inputs in each_date for option in inputs.options(settings, ()).values()]
    followed |= {terms.underlying for terms in options if terms.is_on_series}
    prices = as_prices(prices, volumes, groups, {*settings.series, *followed}, wanted)
    # Nothing is bought when a book is only measured, so a stock that it does not hold need not stop that.
    unneeded = [ticker for ticker in unconvertible(prices) if ticker not in {*wanted, *settings.series}]
    if unneeded and not isinstance(settings, DecisionSettings):
        prices = prices.without(unneeded).with_note(
            f"Left out, as they are not held and there is no rate for their currency: {name_some(unneeded)}."
        )
    for inputs in each_date:
        prices = with_series_marked(prices, inputs.named_as_in(prices), settings)
    return with_known_groups(prices)


def as_prices(
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None,
    groups: "ByTicker | None" = None,
    series: Collection[str] = (),
    wanted: Collection[str] = (),
) -> Prices:
    """A caller's prices, volumes and groups as one `Prices`.

    Of the columns that are not stocks, only the `series` and those `wanted` for futures and holdings are kept.
    """
    if not isinstance(prices, Prices):
        prices = Prices.from_frames(prices, volumes)
    elif volumes is not None:
        raise DataError("Pass volumes with a DataFrame of prices; a Prices object carries its own.")
    prices = stocks_and_series(prices.with_deferred_codes_joined(), series, wanted)
    if groups is None:
        return prices
    tidy = tidy_groups(groups)
    if tidy.keys().isdisjoint(prices.tickers):
        raise DataError(f"The groups must map tickers to groups' names, and none of {name_some(tidy)} has prices.")
    return replace(prices, groups={ticker: tidy[ticker] for ticker in prices.tickers if ticker in tidy})
