"""How each portfolio fares on the worst days in the data, and under a named shock."""

import numpy as np
import pandas as pd

from cvarport.margins.model import Margins
from cvarport.margins.simulation import Simulator
from cvarport.market.returns import Returns
from cvarport.risk.model import sample_cvar
from cvarport.risk.shocks import returns_given
from cvarport.studies.model_run import ModelRun

WORST_PERIODS = 5
Held = dict[tuple[str, str], pd.Series]  # weights, by model and portfolio


def worst_periods(held: Held, returns: Returns) -> pd.DataFrame:
    """The worst days and calendar months for today's weights, rebalanced daily. A month is dated by its last day."""
    rows = []
    for strategy, weights in held.items():
        daily = returns.of_portfolio(weights.to_numpy())
        days = daily.index.to_numpy()
        starts = np.unique(days.astype("datetime64[M]"), return_index=True)[1]
        months = (days[np.r_[starts[1:], days.size] - 1], np.multiply.reduceat(1 + daily.to_numpy(), starts) - 1)
        for period, (dates, gains) in {"day": (days, daily.to_numpy()), "month": months}.items():
            rows += [(*strategy, period, dates[n], -gains[n]) for n in np.argsort(gains, kind="stable")[:WORST_PERIODS]]
    return pd.DataFrame(rows, columns=["model", "portfolio", "period", "date", "loss"])


def shock_losses(
    held: Held, runs: dict[str, ModelRun], margins: Margins, shocks: dict[str, float], confidence: float, seed: int
) -> pd.DataFrame:
    """Each shock by itself, carried through each model's own dependence. `direct_loss` is that on the one stock."""
    rows, simulators = [], {}
    for model, run in runs.items():
        if run.error or not run.dependence:
            continue
        if (law := run.dependence.law) not in simulators:
            simulators[law] = Simulator(margins, law)
        for ticker, move in shocks.items():
            returns = returns_given(simulators[law], run.dependence, margins.tickers.index(ticker), move, seed)
            for (owner, name), weights in held.items():
                if owner == model:
                    losses = -returns @ weights.to_numpy()
                    rows.append(
                        (
                            model,
                            name,
                            ticker,
                            move,
                            0.0 - move * weights[ticker],
                            losses.mean(),
                            sample_cvar(losses, confidence),
                        )
                    )
    return pd.DataFrame(
        rows, columns=["model", "portfolio", "ticker", "shock", "direct_loss", "expected_loss", "tail_loss"]
    )
