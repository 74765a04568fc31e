"""One decision date: everything that can be worked out without knowing the other dates."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cvarport.allocation.mandate import Mandate
from cvarport.allocation.portfolios import allocate, min_cvar
from cvarport.arrays import Floats
from cvarport.errors import CvarportError
from cvarport.margins.model import Margins, fit_margins
from cvarport.margins.settings import MarginSettings
from cvarport.market.cleaning import clean_prices
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.risk.build import build_risk, yardstick
from cvarport.risk.model import RiskModel
from cvarport.risk.scenario import ScenarioRisk
from cvarport.risk.tails import Tail
from cvarport.studies.model_run import mandate_for, run_model
from cvarport.studies.settings import BacktestSettings

Strategy = tuple[str, str]  # model and portfolio
EQUAL_WEIGHT = ("baseline", "equal_weight")
BASELINES = (EQUAL_WEIGHT, ("baseline", "inverse_volatility"), ("baseline", "historical_min_cvar"))
OPTIMISED = ("min_cvar", "min_concentration")


@dataclass(frozen=True, eq=False)
class Task:
    """`past` ends on the decision date, and is all that the decision sees.

    `ahead` is the returns up to the next decision, each as it was known on its own day. They only carry the
    forecasts forward. `current` is each strategy's weights, when trading is limited or charged for.
    """

    past: Prices
    ahead: Returns
    settings: BacktestSettings
    expected_returns: pd.Series | None = None
    current: dict[Strategy, pd.Series] = field(default_factory=dict)

    def fingerprint(self) -> str:
        past = self.past
        labels = (sorted(past.adjusted), past.actions, sorted(past.groups.items()), list(self.current))
        digest = hashlib.sha256(repr((labels, self.settings.deciding_values())).encode())
        for table in (past.close, past.volume, self.ahead.log, self.ahead.span, self.expected_returns):
            digest.update(b"none" if table is None else _table_bytes(table))
        for weights in self.current.values():
            digest.update(_table_bytes(weights))
        return digest.hexdigest()


def _table_bytes(table: pd.DataFrame | pd.Series) -> bytes:
    labels = [axis.asi8.tobytes() if isinstance(axis, pd.DatetimeIndex) else list(axis) for axis in table.axes]
    return repr(labels).encode() + table.to_numpy(dtype=float).tobytes()


@dataclass(frozen=True, eq=False)
class Outlook:
    """Risk over the days ahead. Row t of each (days, stocks) array is known before day t."""

    tickers: list[str]
    correlation: Floats
    volatility: Floats
    growth: Floats

    def deviations(self, weights: Floats) -> Floats:
        """The portfolio's standard deviation each day, as its weights drift."""
        values = weights * self.growth
        exposure = values / values.sum(axis=1, keepdims=True) * self.volatility
        return np.sqrt(np.einsum("ij,ij->i", exposure @ self.correlation, exposure))


@dataclass(frozen=True, eq=False)
class Refit:
    """`outlook` and `tails` are the yardstick's. `own_forecasts` is each model's VaR and CVaR of equal weights."""

    weights: dict[Strategy, pd.Series] = field(default_factory=dict)
    errors: dict[Strategy, CvarportError] = field(default_factory=dict)
    relaxed: list[Strategy] = field(default_factory=list)
    outlook: Outlook | None = None
    tails: dict[Strategy, Tail] = field(default_factory=dict)
    own_forecasts: dict[str, Floats] = field(default_factory=dict)


def strategies(settings: BacktestSettings) -> list[Strategy]:
    return [*((model, portfolio) for model in settings.models for portfolio in OPTIMISED), *BASELINES]


def refit(task: Task) -> Refit:
    settings = task.settings
    try:
        returns = clean_prices(task.past, settings, stop_on_falls=False)
        margins = fit_margins(returns, settings)
        mandate = mandate_for(task.past, returns, settings, task.expected_returns, settings.portfolio_value)
    except CvarportError as error:
        return Refit(errors=dict.fromkeys(strategies(settings), error))
    common, later = yardstick(margins, settings.for_one_day()), margins.advance(task.ahead)
    outlook = _outlook(later.with_settings(MarginSettings()), common.correlation, len(task.ahead.dates))
    result = Refit(outlook=outlook)
    for model in settings.models:
        _add_model(result, model, task, margins, later, mandate)
    _add_baselines(result, returns, settings)
    result.tails.update({strategy: common.tail(weights.to_numpy()) for strategy, weights in result.weights.items()})
    return result


def _add_model(result: Refit, model: str, task: Task, margins: Margins, later: Margins, mandate: Mandate) -> None:
    settings = task.settings
    run = run_model(model, margins, mandate, settings)
    for name in OPTIMISED:
        portfolio, error = run.portfolios.get(name), run.error
        if run.risk and (held := task.current.get((model, name))) is not None:
            try:
                portfolio = allocate(run.risk, mandate.trading_from(held, settings), settings.seed)[name]
            except CvarportError as refusal:
                portfolio, error = None, refusal
        if portfolio:
            result.weights[model, name] = portfolio.weights
            result.relaxed.extend([(model, name)] * (portfolio.status == "nearest_feasible"))
        elif error:
            result.errors[model, name] = error
    if run.risk and run.dependence:
        one_day = (
            run.risk
            if settings.horizon == 1
            else build_risk(margins, run.dependence, settings.for_one_day(), settings.seed)
        )
        outlook = _outlook(later, run.dependence.correlation.to_numpy(), len(task.ahead.dates))
        result.own_forecasts[model] = _equal_weight_forecasts(one_day, outlook)


def _outlook(later: Margins, correlation: Floats, days: int) -> Outlook:
    returns = np.nan_to_num(later.returns.log.to_numpy()[-days:])
    return Outlook(
        later.tickers, correlation, later.volatility_path[-days - 1 : -1], np.exp(returns.cumsum(axis=0) - returns)
    )


def _equal_weight_forecasts(risk: RiskModel, outlook: Outlook) -> Floats:
    equal = np.full(len(risk.tickers), 1 / len(risk.tickers))
    deviations = outlook.deviations(equal)
    return np.outer(deviations / deviations[0], [risk.value_at_risk(equal), risk.cvar(equal)])


def _add_baselines(result: Refit, returns: Returns, settings: BacktestSettings) -> None:
    """They obey no limits. The historical one uses only days on which every stock was listed."""
    equal, inverse_volatility, historical = BASELINES
    inverse = 1 / returns.daily.std()
    result.weights[equal] = pd.Series(1 / len(inverse), returns.tickers)
    result.weights[inverse_volatility] = inverse / inverse.sum()
    history = ScenarioRisk(returns.tickers, settings.confidence, returns.simple.iloc[1:].dropna().to_numpy())
    try:
        result.weights[historical] = min_cvar(history, Mandate(returns.tickers), settings.seed).weights
    except CvarportError as error:
        result.errors[historical] = error
