"""What one decision is to achieve: the limits over every stock that counts, and the portfolios wanted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvarport.allocation.fund_objectives import LeastActiveCVaR, MostReturn
from cvarport.allocation.objectives import Objective
from cvarport.allocation.registry import MAX_RETURN, MIN_ACTIVE_CVAR, OBJECTIVES
from cvarport.books.book import Book
from cvarport.errors import DataError
from cvarport.mandates.build import build_mandate, figures_for
from cvarport.mandates.mandate import Mandate
from cvarport.margins.model import Margins
from cvarport.market.prices import Prices
from cvarport.numerics.arrays import Floats
from cvarport.risk.build import yardstick
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import RiskModel
from cvarport.risk.satellites import Satellites, satellites_of
from cvarport.settings import suggestion
from cvarport.studies.exposure.books import ADV_DAYS
from cvarport.studies.exposure.coverage import NO_GROUP, Coverage
from cvarport.studies.exposure.inputs import has_benchmark
from cvarport.studies.exposure.limits import KEPT, with_fund_limits
from cvarport.studies.settings import BacktestSettings, CompareSettings


@dataclass(frozen=True, eq=False)
class Remit:
    """The mandate's stocks are the eligible ones, and then the holdings that cannot be traded.

    Those are the first of the `satellites`. `benchmark` has weights over the eligible stocks and all the satellites.
    """

    mandate: Mandate
    yardstick: ClosedFormRisk
    satellites: Satellites
    benchmark: Floats | None
    expected_returns: Floats | None
    settings: CompareSettings | BacktestSettings

    def widened(self, risk: RiskModel) -> RiskModel:
        """From the eligible stocks' risk to the mandate's."""
        kept = self.satellites.first(len(self.mandate.tickers) - len(risk.tickers))
        return kept.around(risk, self.settings.horizon, self.settings.seed)

    def objectives(self, risk: RiskModel) -> dict[str, Objective]:
        """Those beyond the registered ones, from the eligible stocks' risk."""
        found: dict[str, Objective] = {}
        if self.benchmark is not None:
            whole = self.satellites.around(risk, self.settings.horizon, self.settings.seed)
            found[MIN_ACTIVE_CVAR] = LeastActiveCVaR(whole, self.benchmark, self.mandate.equal_weights)
        if self.expected_returns is not None and self.settings.max_cvar:
            found[MAX_RETURN] = MostReturn(self.expected_returns - self.settings.cash_rate)
        return found

    def expected_return(self, weights: Floats) -> float:
        if self.expected_returns is None:
            return np.nan
        return float(weights @ self.expected_returns + (1 - weights.sum()) * self.settings.cash_rate)


def portfolio_names(
    settings: CompareSettings | BacktestSettings,
    benchmark: "pd.Series[float] | None",
    expected_returns: "pd.Series[float] | None",
) -> list[str]:
    """The optimised portfolios that these inputs allow."""
    names = list(OBJECTIVES)
    if has_benchmark(benchmark, settings):
        names.append(MIN_ACTIVE_CVAR)
    if expected_returns is not None and settings.max_cvar:
        names.append(MAX_RETURN)
    return names


def require_portfolio(wanted: str, names: list[str]) -> None:
    needs = {MIN_ACTIVE_CVAR: "needs --benchmark.", MAX_RETURN: "needs --expected-returns and --max-cvar."}
    if wanted not in names:
        unknown = f"is not a portfolio.{suggestion(wanted, [*OBJECTIVES, *needs])}"
        raise DataError(f"--portfolio {wanted} {needs.get(wanted, unknown)}")


def remit_for(
    prices: Prices,
    margins: Margins,
    coverage: Coverage | None,
    book: Book | None,
    expected_returns: "pd.Series[float] | None",
    settings: CompareSettings | BacktestSettings,
    invested: float = 1.0,
) -> Remit:
    """`book` has the eligible stocks and then any others held, which `coverage` must have in that order."""
    eligible = margins.tickers
    tickers = book.tickers if book else eligible
    kept = tickers[len(eligible) :]
    value = book.value if book else settings.portfolio_value
    if expected_returns is not None:
        expected_returns = expected_returns.combine_first(pd.Series(0.0, kept))
    mandate = build_mandate(
        tickers,
        settings,
        budget=invested,
        universe=prices.tickers,
        groups=(dict.fromkeys(kept, NO_GROUP) if prices.groups else {}) | dict(prices.groups),
        liquidity=margins.returns.recent_traded_value(ADV_DAYS) / value if value else None,
        expected_returns=expected_returns,
        exempt=kept,
    )
    if book:
        mandate = mandate.trading_from(book.labelled_weights, settings)
    if book and kept:
        mandate = mandate.keeping(np.isin(tickers, kept), book.weights, KEPT)
    satellites = coverage.satellites if coverage else satellites_of([], [], np.eye(0), len(eligible))
    of_mandate = coverage.yardstick_of(len(tickers)) if coverage else yardstick(margins, settings)
    mandate = with_fund_limits(mandate, of_mandate, coverage, settings, exempt=kept)
    returns = None
    if expected_returns is not None and (settings.max_cvar or set(tickers) <= set(expected_returns.dropna().index)):
        returns = figures_for(expected_returns, tickers, "max_return needs --expected-returns")
    return Remit(mandate, of_mandate, satellites, coverage.benchmark if coverage else None, returns, settings)
