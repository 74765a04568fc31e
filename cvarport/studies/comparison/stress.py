"""How each portfolio fares on the worst days in the data, and under a named shock."""

from typing import TypeAlias

import numpy as np
import pandas as pd

from cvarport.allocation.registry import MIN_CVAR
from cvarport.books.valuation import Holdings
from cvarport.margins.model import Margins
from cvarport.margins.simulation import Simulator
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats
from cvarport.risk.sample import sample_cvar
from cvarport.risk.shocks import returns_given, with_shared_far_tails
from cvarport.studies.model_run import ModelRun
from cvarport.studies.settings import CompareSettings

WORST_PERIODS = 5
DEFAULT_SHOCK = -0.1
Portfolios: TypeAlias = dict[tuple[str, str], Floats]  # weights, by model and portfolio


def stress_tables(
    runs: dict[str, ModelRun],
    headline: str,
    trade_model: str,
    holdings: Holdings | None,
    margins: Margins,
    settings: CompareSettings,
) -> dict[str, pd.DataFrame]:
    portfolios = {
        (model, name): portfolio.weights.to_numpy()
        for model, run in runs.items()
        for name, portfolio in run.portfolios.items()
    }
    if holdings and holdings.shares.any():
        portfolios[trade_model, "current"] = holdings.book.weights
    shocks = settings.shock or {margins.tickers[portfolios[headline, MIN_CVAR].argmax()]: DEFAULT_SHOCK}
    return {
        "stress_history": _worst_periods(portfolios, margins.returns),
        "stress_shock": _shock_losses(portfolios, runs, margins, shocks, settings),
    }


def _worst_periods(portfolios: Portfolios, returns: Returns) -> pd.DataFrame:
    """The worst days and calendar months for today's weights, rebalanced daily. A month is dated by its last day."""
    rows = []
    for strategy, weights in portfolios.items():
        daily = returns.of_portfolio(weights)
        days = daily.index.to_numpy()
        starts = np.unique(days.astype("datetime64[M]"), return_index=True)[1]
        months = (days[np.r_[starts[1:], days.size] - 1], np.multiply.reduceat(1 + daily.to_numpy(), starts) - 1)
        for period, (dates, gains) in {"day": (days, daily.to_numpy()), "month": months}.items():
            rows += [(*strategy, period, dates[n], -gains[n]) for n in np.argsort(gains, kind="stable")[:WORST_PERIODS]]
    return pd.DataFrame(rows, columns=["model", "portfolio", "period", "date", "loss"])


def _shock_losses(
    portfolios: Portfolios,
    runs: dict[str, ModelRun],
    margins: Margins,
    shocks: dict[str, float],
    settings: CompareSettings,
) -> pd.DataFrame:
    """Each shock by itself, carried through each model's own dependence. `direct_loss` is that on the one stock."""
    fitted = {model: run.dependence for model, run in runs.items() if run.dependence and not run.error}
    simulators = {law: Simulator.of_law(margins, law) for law in {dependence.law for dependence in fitted.values()}}
    if settings.extrapolation == "bounded":
        simulators = {law: with_shared_far_tails(simulator) for law, simulator in simulators.items()}
    rows = []
    for model, dependence in fitted.items():
        for ticker, move in shocks.items():
            stock = margins.tickers.index(ticker)
            returns = returns_given(simulators[dependence.law], dependence, stock, move, settings.seed)
            for (owner, name), weights in portfolios.items():
                if owner == model:
                    losses = -returns @ weights
                    rows.append(
                        {
                            "model": model,
                            "portfolio": name,
                            "ticker": ticker,
                            "shock": move,
                            "direct_loss": 0.0 - move * weights[stock],
                            "expected_loss": losses.mean(),
                            "tail_loss": float(sample_cvar(losses, settings.confidence)),
                        }
                    )
    return pd.DataFrame(rows)
