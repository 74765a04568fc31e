"""One decision date: everything that can be worked out without knowing the other dates."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.errors import CvarportError
from cvarport.mandates.fund import Fund
from cvarport.mandates.mandate import Mandate, build_mandate
from cvarport.margins.model import Margins
from cvarport.market.instruments import Instrument, of_kind
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.build import build_risk
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.forecast import Forecast
from cvarport.risk.outlook import Outlook
from cvarport.risk.residuals import PortfolioScale
from cvarport.studies.backtest.strategies import Instruction, Silent, Strategy, baseline_decisions
from cvarport.studies.inputs import Inputs
from cvarport.studies.model_run import FailedFit, ModelRun, ReadyModel, fit_model, under_mandate
from cvarport.studies.preparation import NOTIONAL_VALUE, prepare
from cvarport.studies.settings import BacktestSettings


@dataclass(frozen=True, eq=False)
class Task:
    """The inputs of one decision date. `past` ends on it, and is all that the decision sees.

    `ahead` is the returns up to the next decision, each as it was known on its own day. They only carry the
    forecasts forward.
    """

    past: Prices
    ahead: Returns
    settings: BacktestSettings
    portfolios: list[str]
    inputs: Inputs

    def fingerprint(self, books: "dict[Strategy, pd.Series[float]]", silent: Silent) -> str:
        """The key of this date's checkpoint: a hash of its data, settings and books."""
        past = self.past
        labels = (
            sorted(past.adjusted),
            past.actions,
            sorted(past.groups.items()),
            list(books),
            silent,
            sorted(past.outside),
            sorted(past.currencies.items()),
            sorted(past.hours.items()),
        )
        digest = hashlib.sha256(repr((labels, self.settings.deciding_values())).encode())
        data = (past.close, past.volume, past.traded, past.rates, self.ahead.log, self.ahead.span)
        for table in (*data, self.inputs.expected_returns, self.inputs.benchmark, *books.values()):
            digest.update(_table_bytes(table))
        return digest.hexdigest()


def _table_bytes(table: "pd.DataFrame | pd.Series[Any] | None") -> bytes:
    if table is None:
        return b"none"
    labels = [_labels_of(axis) for axis in table.axes]
    return repr(labels).encode() + table.to_numpy(dtype=float).tobytes()


def _labels_of(axis: "pd.Index[Any]") -> bytes | list[Any]:
    return axis.to_numpy().tobytes() if isinstance(axis, pd.DatetimeIndex) else list(axis)


@dataclass(frozen=True, eq=False)
class DaysAhead:
    """Risk up to the next decision, and the eligible stocks' simple returns over those days as they were known.

    A stock `is_silent` on a day without a trade.
    """

    stocks: tuple[Instrument, ...]
    outlook: Outlook
    returns: Floats
    is_silent: Mask

    @property
    def tickers(self) -> list[str]:
        return [stock.ticker for stock in self.stocks]

    def unit_of(self, weights: Floats) -> float:
        """What is invested; or if shorts pay for most of the longs, the whole value."""
        invested = float(weights @ ~of_kind(self.stocks, "future"))
        return invested if invested > np.maximum(weights, 0.0).sum() / 2 else 1.0

    def deviations(self, weights: Floats) -> Floats:
        """The portfolio's standard deviation each day, as its weights drift, for each `unit_of` them."""
        invested = Book.of_weights(self.stocks, weights / self.unit_of(weights))
        return self.outlook.deviations(invested.drifting_weights(self.returns))


@dataclass(frozen=True, eq=False)
class Refit:
    """One date's fits.

    Attributes
    ----------
    mandate : with no book.
    models : each by name, or the error of its fit.
    prices : the eligible stocks' last.
    one_day, scale, ahead : the yardstick, and what carries it forward to the next decision.
    model_forecasts : each model's daily VaR and CVaR of equal weights.
    """

    forecast: Forecast
    mandate: Mandate
    models: dict[str, ReadyModel | CvarportError]
    baselines: dict[Strategy, Instruction | CvarportError]
    prices: Floats
    one_day: ClosedFormRisk
    scale: PortfolioScale
    ahead: DaysAhead
    model_forecasts: dict[str, Floats]


def refit(task: Task) -> Refit | CvarportError:
    """Fit the yardstick and every model on one date. An error that stops them all is returned, and not raised."""
    settings = task.settings
    try:
        forecast, fund, _ = prepare(task.past, task.inputs, settings)
        fund = replace(fund, value=settings.portfolio_value or NOTIONAL_VALUE)
        mandate = build_mandate(fund, settings, settings.invested_share(fund.value), on_yardstick=True)
        _ = mandate.terms  # a limit that lacks its figures fails the whole refit
    except CvarportError as error:
        return error
    margins, fund = forecast.margins, mandate.fund
    one_day = forecast.next_day.yardstick_of(margins.tickers)
    later = margins.advance(task.ahead)
    models: dict[str, ReadyModel | CvarportError] = {}
    model_forecasts = {}
    for model in settings.models:
        fitted = fit_model(model, margins, settings)
        if isinstance(fitted, FailedFit):
            models[str(model)] = fitted.error
            continue
        models[str(model)] = under_mandate(fitted.risk, forecast, mandate, task.inputs.objectives, settings)
        model_forecasts[str(model)] = _equal_weight_forecasts(fitted, fund, margins, later, task)
    default_filtered = later.with_default_filter()
    return Refit(
        forecast,
        mandate,
        models,
        baseline_decisions(margins.returns, fund.is_stock, settings),
        _last_prices(fund, forecast, settings),
        one_day,
        PortfolioScale(default_filtered, one_day.covariance),
        _days_ahead(default_filtered, fund, one_day.correlation, len(task.ahead.dates)),
        model_forecasts,
    )


def _last_prices(fund: Fund, forecast: Forecast, settings: BacktestSettings) -> Floats:
    """The prices at which orders are sized.

    A fund of no given size is taken to be large enough that a whole contract is no obstacle.
    """
    prices = forecast.last_prices[forecast.places(fund.tickers)]
    return prices if settings.portfolio_value else np.where(fund.is_stock, prices, 1.0)


def scale_ahead(scale: PortfolioScale, weights: Floats, days: int) -> Floats:
    """How a portfolio's own scale on volatility moves against the market's, from the decision on."""
    path = scale.over_market(weights)[-days - 1 : -1]
    return np.asarray(path / path[0])


def _days_ahead(later: Margins, fund: Fund, correlation: Floats, days: int) -> DaysAhead:
    log = later.by_date.log.to_numpy()[-days:]
    outlook = Outlook(correlation, later.volatility_path[-days - 1 : -1])
    return DaysAhead(fund.instruments, outlook, np.expm1(np.nan_to_num(log)), np.isnan(log))


def _equal_weight_forecasts(fitted: ModelRun, fund: Fund, margins: Margins, later: Margins, task: Task) -> Floats:
    """One model's own VaR and CVaR of equal weights on each day ahead, (days, 2)."""
    risk = fitted.risk
    if task.settings.horizon > 1:
        risk = build_risk(margins, fitted.dependence, task.settings.for_one_day(), task.settings.seed)
    equal = fund.is_stock / np.count_nonzero(fund.is_stock)
    days = len(task.ahead.dates)
    deviations = _days_ahead(later, fund, fitted.dependence.correlation.to_numpy(), days).deviations(equal)
    if isinstance(risk, ClosedFormRisk) and task.settings.risk != "gaussian":
        deviations = deviations * scale_ahead(PortfolioScale(later, risk.covariance), equal, days)
    return np.outer(deviations / deviations[0], [risk.value_at_risk(equal), risk.cvar(equal)])
