"""How one strategy did."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cvarport.market.returns import DAYS_A_YEAR
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.annual import lasting_deviation
from cvarport.risk.sample import sample_cvar, tail_probabilities
from cvarport.studies.backtest import statistics
from cvarport.studies.backtest.strategies import Strategy
from cvarport.studies.backtest.walk import Leg, Walk
from cvarport.studies.settings import BacktestSettings

# A calendar year has a CVaR only with this many days, and this many in its tail. Both are judgements.
FEWEST_DAYS_FOR_CVAR = 100
FEWEST_TAIL_DAYS = 2
# A lower volatility is floating-point noise, and gives no Sharpe ratio.
LEAST_VOLATILITY = 1e-12


@dataclass(frozen=True, eq=False)
class Performance:
    """Daily simple returns, before and after costs. `dividends` is the part of them that is known to be those."""

    days: pd.DatetimeIndex
    gross: Floats
    net: Floats
    settings: BacktestSettings
    dividends: Floats | float = 0.0

    @cached_property
    def wealth(self) -> Floats:
        return np.cumprod(1 + self.net)

    @property
    def drawdown(self) -> Floats:
        return 1 - self.wealth / np.maximum(np.maximum.accumulate(self.wealth), 1)

    @property
    def realised_cvar(self) -> float:
        return float(sample_cvar(-self.gross, self.settings.confidence))

    @property
    def annual_return(self) -> float:
        return float(self.wealth[-1] ** (DAYS_A_YEAR / len(self.days)) - 1)

    @property
    def annual_volatility(self) -> float:
        return float(self.net.std(ddof=1) * np.sqrt(DAYS_A_YEAR))

    @property
    def sharpe(self) -> float:
        """The return beyond what cash earns, over the volatility."""
        excess = float(self.net.mean() - _interest(0.0, self.settings))
        return excess * DAYS_A_YEAR / self.annual_volatility if self.annual_volatility > LEAST_VOLATILITY else np.nan

    @property
    def without_dividends(self) -> "Performance":
        return Performance(self.days, self.gross - self.dividends, self.net - self.dividends, self.settings)

    @property
    def yearly_cvars(self) -> dict[int, float]:
        """The realised CVaR of each calendar year. NaN for a year with too few days."""
        fewest = max(FEWEST_DAYS_FOR_CVAR, round(FEWEST_TAIL_DAYS / (1 - self.settings.confidence)))
        cvars = {}
        for year in self.days.year.unique().tolist():
            losses = -self.gross[self.days.year == year]
            cvars[year] = float(sample_cvar(losses, self.settings.confidence)) if losses.size >= fewest else np.nan
        return cvars

    def return_gap(self, reference: "Performance") -> Floats:
        """The annual return less the reference's, and its 95% interval, from the daily differences in log growth."""
        ours = np.log1p(self.net) * DAYS_A_YEAR
        theirs = np.log1p(reference.net) * DAYS_A_YEAR
        gap, half_width = statistics.mean_and_half_width(ours - theirs)
        return np.asarray(np.exp(theirs.mean()) * np.expm1([gap, gap - half_width, gap + half_width]))

    def against(self, benchmark: "Performance", has_close: Mask, is_staggered: bool) -> tuple[float, float]:
        """The tracking error and the information ratio. Returns run from one close of the benchmark to the next."""
        ours = np.append(1.0, self.wealth[has_close])
        theirs = np.append(1.0, benchmark.wealth[has_close])
        active = ours[1:] / ours[:-1] - theirs[1:] / theirs[:-1]
        a_year = DAYS_A_YEAR * has_close.mean()
        error = float(lasting_deviation(active, is_staggered) * np.sqrt(a_year))
        if not error:
            return error, np.nan
        return error, float(active.mean() * a_year / error)


@dataclass(frozen=True, eq=False)
class StrategyResult:
    """One strategy over the whole backtest: its returns, forecasts, trading and tests.

    `var` and `cvar` were forecast the evening before each day. `risk_shares` are of the realised CVaR, by stock.
    """

    performance: Performance
    legs: list[Leg]
    var: Floats
    cvar: Floats
    invested: Floats
    hedged: Floats
    turnover: float
    forced_turnover: float
    annual_cost: float
    risk_shares: Floats
    forecast_tests: dict[str, float]

    @property
    def failed_refits(self) -> int:
        return sum(leg.event is not None and leg.event.event == "refit_failed" for leg in self.legs)

    @property
    def status(self) -> str:
        """Either ``ok``, or what went wrong: failed refits if there were any, or else the first event."""
        if self.failed_refits:
            return "some_refits_failed"
        return next((leg.event.event for leg in self.legs if leg.event), "ok")


def score_strategy(strategy: Strategy, walk: Walk, settings: BacktestSettings) -> StrategyResult:
    """Join one strategy's holding periods, and measure the whole."""
    legs = [step.legs[strategy] for step in walk.steps]
    gains = np.vstack([leg.period.gains for leg in legs])
    invested = np.concatenate([leg.period.invested for leg in legs])
    traded = np.concatenate([leg.period.traded for leg in legs])
    costs = np.concatenate([leg.period.costs + leg.period.borrow_fees for leg in legs])
    var, cvar = np.vstack([leg.forecasts for leg in legs]).T
    hedged = np.concatenate([leg.period.hedged for leg in legs])
    # A future's price has the interest on its exposure in it, which its seller earns.
    performance = after_costs(walk.days, gains.sum(axis=1) + _interest(invested - hedged, settings), costs, settings)
    performance = replace(performance, dividends=np.concatenate([leg.period.dividends for leg in legs]))
    losses = -performance.gross
    contributions = -tail_probabilities(losses, settings.confidence) @ gains
    years = len(losses) / DAYS_A_YEAR
    return StrategyResult(
        performance,
        legs,
        var,
        cvar,
        invested,
        hedged,
        turnover=traded.sum() / 2 / years,
        forced_turnover=sum(leg.period.forced for leg in legs) / years,
        annual_cost=costs.sum() / years,
        risk_shares=contributions / (contributions.sum() or np.inf),
        forecast_tests=statistics.forecast_tests(losses, var, cvar, settings.confidence, settings.seed),
    )


def after_costs(days: pd.DatetimeIndex, gross: Floats, costs: Floats, settings: BacktestSettings) -> Performance:
    """The performance of `gross` returns. The cost of each trade is charged on the day after it."""
    return Performance(days, gross, (1 - costs) * (1 + gross) - 1, settings)


def with_fixed_cash(result: StrategyResult, settings: BacktestSettings) -> Performance:
    """The same stocks with the average cash always held. That pays for refits and shorts, and for no reviews."""
    periods = [leg.period for leg in result.legs]
    share = float(result.invested.mean())
    scale = share / np.where(result.invested > 0, result.invested, 1.0)
    gains = scale * np.concatenate([period.gains.sum(axis=1) for period in periods])
    borrow_fees = scale * np.concatenate([period.borrow_fees for period in periods])
    of_refits = np.concatenate([np.where(np.arange(period.costs.size) == 0, period.costs, 0.0) for period in periods])
    return after_costs(result.performance.days, gains + _interest(share, settings), of_refits + borrow_fees, settings)


def _interest(invested: Floats | float, settings: BacktestSettings) -> Floats | float:
    """The daily return on the cash, which is whatever share is not `invested`."""
    return (1 - invested) * float((1 + settings.cash_rate) ** (1 / DAYS_A_YEAR) - 1)
