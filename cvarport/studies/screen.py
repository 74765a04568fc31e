"""The paper's rule for choosing stocks: enough history and trading, no residual autocorrelation, highest kurtosis."""

import logging
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import stats

from cvarport.errors import DataError
from cvarport.margins.diagnostics import ljung_box
from cvarport.margins.model import fit_margins
from cvarport.margins.settings import MarginSettings
from cvarport.market.cleaning.clean import returns_and_exclusions
from cvarport.market.cleaning.eligibility import RECENT_DAYS
from cvarport.market.plausibility import find_twins
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.tickers import name_some
from cvarport.market.universes import with_known_groups
from cvarport.studies.settings import ScreenSettings
from cvarport.studies.study import Study, as_prices
from cvarport.studies.workers import one_thread

log = logging.getLogger("cvarport")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Screen(Study):
    """The result of `screen`.

    Attributes
    ----------
    tables : dict from str to DataFrame
    selected : list of str
        The top stocks, best first.
    """

    command: ClassVar[str] = "screen"
    settings: ScreenSettings
    returns: Returns
    # Each stock's figures and outcome, best first.
    ranking: pd.DataFrame
    selected: list[str]

    @property
    def chosen_universe(self) -> list[str]:
        return self.selected


def screen(prices: Prices | pd.DataFrame, volumes: pd.DataFrame | None = None, **settings: Any) -> Screen:
    """Test and rank every stock of a long list: ``cvarport screen``.

    Parameters
    ----------
    prices : Prices, or DataFrame of shape (days, stocks)
    volumes : DataFrame of shape (days, stocks), optional
    **settings
        The command's options with underscores.

    Returns
    -------
    Screen

    Examples
    --------
    >>> study = cvarport.screen(cvarport.read_prices("data/prices.csv", "data/volumes.csv"), top=3)
    >>> len(study.selected)
    3
    """
    with one_thread():
        return _screen(with_known_groups(as_prices(prices, volumes)), ScreenSettings(**settings))


def _screen(prices: Prices, settings: ScreenSettings) -> Screen:
    if prices.volume is None and (settings.rank_by == "turnover" or settings.min_turnover):
        raise DataError("--rank-by turnover and --min-turnover need volumes. Pass --volumes.")
    returns, excluded = returns_and_exclusions(prices, settings, stop_on_falls=False)
    eligible = [ticker for ticker in returns.tickers if ticker not in excluded]
    log.info(
        "Fitting ARMA-GARCH-t filters to the %d of %d stocks that are eligible", len(eligible), len(prices.tickers)
    )
    table = _measure(returns, eligible)
    failures = {ticker: row.finding for ticker, row in excluded.items()} | _failures(table.loc[eligible], settings)
    table = table.sort_values(settings.ranked_column, ascending=False, kind="stable")
    for first, second in find_twins(returns.log[table.index.difference(list(failures), sort=False)]):
        failures[second] = f"the same returns as {first}"
    passed = [ticker for ticker in table.index if ticker not in failures]
    if not passed:
        reasons = (f"{ticker} ({why})" for ticker, why in failures.items())
        raise DataError(f"No stock passed the screen: {name_some(reasons, 4)}.")

    selected = passed[: settings.top]
    table.insert(0, "rank", pd.Series(np.arange(len(passed)) + 1, passed, dtype="Int64"))
    table.insert(1, "passed", table.index.isin(passed))
    table.insert(2, "selected", table.index.isin(selected))
    outcome = dict.fromkeys(passed, f"passed, but not in the top {settings.top} by {settings.rank_by}")
    table["reason"] = pd.Series(outcome | dict.fromkeys(selected, "passed every test") | failures)
    table = table.sort_values("rank", kind="stable").rename_axis("ticker").reset_index()
    findings = (*returns.findings, *excluded.values())
    return Screen(
        prices=prices, settings=settings, findings=findings, returns=returns, ranking=table, selected=selected
    )


def _measure(returns: Returns, eligible: list[str]) -> pd.DataFrame:
    """Each stock's figures for the tests and the ranking. Only the `eligible` are fitted."""
    margins = fit_margins(returns.select(eligible), MarginSettings(forecast="static"))
    return pd.DataFrame(
        {
            "returns": returns.log.count(),
            "active_share": (returns.log.tail(RECENT_DAYS).fillna(0) != 0).mean(),
            "traded_value": returns.recent_traded_value(RECENT_DAYS),
            "kurtosis": {ticker: stats.kurtosis(returns.daily[ticker].dropna().to_numpy()) for ticker in eligible},
            "ljung_box_p": {ticker: ljung_box(margins.residuals_of(ticker)) for ticker in eligible},
        },
        index=returns.tickers,
    )


def _failures(table: pd.DataFrame, settings: ScreenSettings) -> dict[str, str]:
    """The first test that each stock fails, in words."""
    failures = {}
    for ticker, traded, p_value in zip(table.index, table["traded_value"], table["ljung_box_p"], strict=True):
        if np.isnan(traded) and (settings.min_turnover or settings.rank_by == "turnover"):
            failures[ticker] = "no volumes, so its turnover is unknown"
        elif traded < settings.min_turnover:
            failures[ticker] = f"illiquid: {traded:,.0f} of value traded a day, below {settings.min_turnover:,.0f}"
        elif p_value < settings.autocorrelation_level:
            failures[ticker] = f"autocorrelated residuals: Ljung-Box p-value {p_value:.2g}"
    return failures
