"""What changed between two studies without a book: the stocks, the weights, and the CVaR by its causes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cvarport.allocation.portfolios import one_portfolio
from cvarport.books.distance import share_moved
from cvarport.errors import CvarportError, DataError
from cvarport.mandates.fund import Fund
from cvarport.market.files.runs.earlier import Earlier
from cvarport.market.prices import Prices
from cvarport.risk.forecast import Forecast
from cvarport.studies.comparison.aims import mandate_for, region_of
from cvarport.studies.comparison.views import views_of, with_returns
from cvarport.studies.inputs import Inputs, with_series_marked
from cvarport.studies.model_run import FailedFit, fit_model, portfolio_names, search_of, under_mandate
from cvarport.studies.preparation import prepare
from cvarport.studies.settings import CompareSettings


@dataclass(frozen=True, eq=False)
class Rerun:
    """How the headline portfolio differs from an earlier study's. Every CVaR is on the yardstick.

    Attributes
    ----------
    weights : ``status``, ``weight_before`` and ``weight`` by ticker, with the largest change first.
    moved : the share of the money that is placed differently, with cash and futures.
    changed_settings : each one's value then and now, as typed. None if the earlier settings are not known.
    by_cause : the change in CVaR from ``prices``, ``stocks`` and ``settings``. NaN where a step has no portfolio.
    old_cvar : of the earlier weights today.
    stand_ins : the earlier holdings that have no sound prices today, so that their risk in that is an estimate.
    """

    earlier: Earlier
    weights: pd.DataFrame
    moved: float
    changed_settings: dict[str, tuple[Any, Any]] | None
    by_cause: dict[str, float]
    old_cvar: float
    stand_ins: list[str]

    def with_status(self, status: str) -> list[str]:
        """The tickers that were ``added``, ``dropped`` or ``kept``."""
        return sorted(self.weights.index[self.weights["status"] == status])


class _Choices(NamedTuple):
    """What decides a target, beside the prices and the stocks."""

    settings: CompareSettings
    inputs: Inputs


def rerun_of(
    earlier: Earlier,
    prices: Prices,
    inputs: Inputs,
    settings: CompareSettings,
    forecast: Forecast,
    fund: Fund,
    weights: "pd.Series[float]",
) -> Rerun:
    """Compare today's headline `weights`, of the `fund`, with those of the `earlier` study of ``--since``."""
    stocks = list(compress(fund.tickers, fund.is_eligible))
    today = _Choices(settings, replace(inputs, earlier=None))
    then = _choices_then(earlier, today)
    changed = None if then is None else _differences(then, today)
    studies = _Studies(prices, forecast.date)
    now = fund.yardstick.cvar(weights.to_numpy())
    if then is None or not changed:
        then = today
    by_cause = _split(studies, earlier, then, stocks, today, now)

    held_then = earlier.weights[earlier.weights != 0]
    if not set(inputs.held_then) <= {*stocks, *earlier.contracts}:
        forecast = _forecast_with(earlier, inputs, prices, settings) or forecast
    old = forecast.spread(list(held_then.index), held_then.to_numpy())
    stand_ins = list(compress(forecast.tickers, forecast.has_stand_in & (old != 0)))
    before, after = held_then.drop(list(earlier.contracts)), weights[(weights != 0) & fund.is_stock]
    table = _weight_changes(earlier.candidates, before, stocks, after)
    moved = share_moved(weights.sub(held_then, fill_value=0.0))
    return Rerun(earlier, table, moved, changed, by_cause, forecast.yardstick.cvar(old), stand_ins)


def _choices_then(earlier: Earlier, today: _Choices) -> _Choices | None:
    """The earlier study's choices, on today's data. None if they are not known, or need a model that is not here."""
    record, inputs = earlier.run.record, today.inputs
    stored, names = record.settings, CompareSettings.of_the_target()
    values = {name: getattr(today.settings, name) for name in ("end", "benchmark", "drivers", "futures")}
    values |= {name: stored[name] for name in names if stored.get(name) is not None}
    # A caller's own model is stored by its name alone.
    if stored.get("models") == today.settings.model_names:
        values["models"] = today.settings.models
    if earlier.deciding_benchmark:
        values["benchmark"] = record.index or None
        members = None if record.index else pd.Series(record.benchmark)
        inputs = replace(inputs, benchmark=members)
    try:
        return _Choices(CompareSettings(**values), inputs) if stored else None
    except DataError:
        return None


def _differences(then: _Choices, today: _Choices) -> dict[str, tuple[Any, Any]]:
    """Each setting that changed, with its value then and today."""
    old, new = then.settings, today.settings
    typed_then, typed_today = old.as_typed(), new.as_typed()
    names = [name for name in CompareSettings.of_the_target() if getattr(old, name) != getattr(new, name)]
    changed = {name: (typed_then[name], typed_today[name]) for name in names}
    members_then, members_today = _members(then.inputs), _members(today.inputs)
    if old.index != new.index or members_then != members_today:
        list_today = "another list" if members_today else None
        changed["benchmark"] = old.index or "one list of stocks", new.index or list_today
    return changed


def _members(inputs: Inputs) -> dict[Any, float]:
    """The benchmark's weights by ticker, rounded so that two readings of one list are equal."""
    return {} if inputs.benchmark is None else inputs.benchmark.round(12).to_dict()


def _split(
    studies: "_Studies",
    earlier: Earlier,
    then: _Choices,
    stocks: list[str],
    today: _Choices,
    now: float,
) -> dict[str, float]:
    """The change in CVaR by its causes: prices, stocks and settings.

    The earlier study is run again on today's prices, and then on today's stocks.

    Where a step cannot be made, as when a dropped stock has no prices, its cause is measured on other stocks.
    """
    old_stocks, before = earlier.candidates, earlier.figures.cvar
    has_same_stocks = set(old_stocks) == set(stocks)
    on_new_stocks = now if then is today else studies.cvar(stocks, then)
    on_new_prices = on_new_stocks if has_same_stocks else studies.cvar(old_stocks, then)

    of_prices = on_new_prices - before
    kept = [ticker for ticker in old_stocks if ticker in stocks]
    if math.isnan(of_prices) and earlier.date < studies.date:
        effects = (studies.cvar(some, then) - studies.cvar(some, then, earlier.date) for some in (kept, stocks))
        of_prices = _first_known(effects)
    elif math.isnan(of_prices):
        of_prices = 0.0
    of_settings = now - on_new_stocks
    if math.isnan(of_settings):
        of_settings = _first_known(studies.cvar(some, today) - studies.cvar(some, then) for some in (old_stocks, kept))
    if has_same_stocks:
        return {"prices": now - before - of_settings, "stocks": 0.0, "settings": of_settings}
    return {"prices": of_prices, "stocks": now - before - of_prices - of_settings, "settings": of_settings}


def _first_known(figures: Iterable[float]) -> float:
    return next((figure for figure in figures if not math.isnan(figure)), math.nan)


@dataclass(frozen=True, eq=False)
class _Studies:
    """The studies between the earlier one and today's. All have today's groups and expected returns."""

    prices: Prices
    date: pd.Timestamp

    def cvar(self, stocks: list[str], choices: _Choices, end: pd.Timestamp | None = None) -> float:
        """The CVaR of the headline portfolio of these stocks. NaN if there is none, or a stock has no prices."""
        if len(stocks) < 2 or not set(stocks) <= set(self.prices.tickers):
            return math.nan
        # The stocks are already those that were chosen.
        settings = choices.settings.model_copy(update={"top": None, "end": (end or self.date).date()})
        try:
            return _headline_cvar(
                _choosing_from(stocks, self.prices, choices.inputs, settings), choices.inputs, settings
            )
        except CvarportError:
            return math.nan


def _choosing_from(stocks: list[str], prices: Prices, inputs: Inputs, settings: CompareSettings) -> Prices:
    """The prices with only these stocks as candidates."""
    return with_series_marked(replace(prices, outside=frozenset(prices.tickers) - set(stocks)), inputs, settings)


def _headline_cvar(prices: Prices, inputs: Inputs, settings: CompareSettings) -> float:
    portfolio_names(inputs, settings, has_returns=True)
    forecast, fund, _ = prepare(prices, inputs, settings, quietly=True)
    views = views_of(fund, forecast, settings)
    if views:
        fund = with_returns(fund, forecast, views.expected)
    mandate = mandate_for(fund, settings, on_yardstick=views is not None)
    model = settings.models[settings.model_names.index(settings.preferred_model)]
    fitted = fit_model(model, forecast.margins, settings)
    if isinstance(fitted, FailedFit):
        return math.nan
    risk, objectives = under_mandate(fitted.risk, forecast, mandate, inputs.objectives, settings)
    portfolio = one_portfolio(settings.portfolio, risk, region_of(mandate), search_of(settings), objectives)
    return mandate.fund.yardstick.cvar(portfolio.weights.to_numpy())


def _forecast_with(earlier: Earlier, inputs: Inputs, prices: Prices, settings: CompareSettings) -> Forecast | None:
    """A forecast with the earlier stocks fitted, as today's has only stand-ins for those that were dropped."""
    settings = settings.model_copy(update={"top": None})
    try:
        chosen = _choosing_from(earlier.candidates, prices, inputs, settings)
        return prepare(chosen, inputs, settings, quietly=True).forecast
    except CvarportError:
        return None


def _weight_changes(
    old_stocks: list[str], before: "pd.Series[float]", stocks: list[str], after: "pd.Series[float]"
) -> pd.DataFrame:
    """The table of `Rerun.weights`. A stock's status is its place in the two lists, whether or not it is held."""
    tickers = pd.Index(list(dict.fromkeys([*stocks, *after.index, *old_stocks, *before.index])))
    was, stays = tickers.isin([*old_stocks, *before.index]), tickers.isin([*stocks, *after.index])
    table = pd.DataFrame({"status": np.select([~was, ~stays], ["added", "dropped"], "kept")}, tickers)
    table = table.assign(weight_before=before, weight=after).fillna(0.0)
    return table.iloc[np.argsort(-(table["weight"] - table["weight_before"]).abs().to_numpy(), kind="stable")]
