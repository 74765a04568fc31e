"""The ``demo`` universe: twenty fictional miners, simulated from a fixed seed."""

import numpy as np
import pandas as pd

from cvarport.market.prices import Prices
from cvarport.numerics.arrays import Floats

SEED = 2013
DAYS = 2000
LAST_DAY = "2024-12-31"
# Commodity: (ticker stem, stocks, the share of variance that its own factor explains).
BLOCKS = {
    "Iron ore": ("FE", 4, 0.35),
    "Gold": ("AU", 6, 0.40),
    "Copper": ("CU", 4, 0.20),
    "Coal": ("CO", 3, 0.35),
    "Lithium": ("LI", 3, 0.30),
}
MARKET_SHARE = 0.18
TAIL_DEGREES = 6
THIN = {"SIM-CU4": 0.2, "SIM-AU6": 0.65}  # share of days without a trade; the second is too thin to be eligible
LATE_LISTING = ("SIM-LI3", 1300)
CONSOLIDATION = ("SIM-CO3", 900, 10)


def demo_prices() -> Prices:
    rng = np.random.default_rng(SEED)
    groups = {f"SIM-{stem}{n + 1}": group for group, (stem, count, _) in BLOCKS.items() for n in range(count)}
    names = {ticker: f"Simulated {group.lower()} miner {ticker[-1]}" for ticker, group in groups.items()}
    smallness = np.array([int(ticker[-1]) for ticker in groups])
    returns = _cluster_volatility(_shocks(rng, list(groups.values()))) * (0.012 + 0.004 * smallness) + 0.0002
    dates = pd.bdate_range(end=LAST_DAY, periods=DAYS, name="Date").as_unit("s")
    close = pd.DataFrame(40 / smallness**2 * np.exp(np.cumsum(returns, axis=0)), dates, list(groups))
    activity = rng.lognormal(0, 0.4, close.shape) * (1 + 20 * np.abs(returns))
    volume = pd.DataFrame(4e6 / smallness * activity, dates, list(groups))

    for ticker, idle_share in THIN.items():
        close.loc[rng.random(DAYS) < idle_share, ticker] = np.nan
    ticker, day = LATE_LISTING
    close.loc[dates[:day], ticker] = np.nan
    ticker, day, ratio = CONSOLIDATION
    close.loc[dates[:day], ticker] /= ratio
    volume.loc[dates[:day], ticker] *= ratio
    return Prices(
        close.round(4),
        volume.round().where(close.notna()),
        names=names,
        groups=groups,
        source="the demo universe",
        simulated=True,
    )


def _shocks(rng: np.random.Generator, groups: list[str]) -> Floats:
    """Unit-variance multivariate t, with a market factor and one factor for each commodity."""
    block = np.array([list(BLOCKS).index(group) for group in groups])
    block_share = np.array([BLOCKS[group][2] for group in groups])
    normal = (
        np.sqrt(MARKET_SHARE) * rng.standard_normal((DAYS, 1))
        + np.sqrt(block_share) * rng.standard_normal((DAYS, len(BLOCKS)))[:, block]
        + np.sqrt(1 - MARKET_SHARE - block_share) * rng.standard_normal((DAYS, len(groups)))
    )
    return np.asarray(normal * np.sqrt((TAIL_DEGREES - 2) / rng.chisquare(TAIL_DEGREES, (DAYS, 1))))


def _cluster_volatility(shocks: Floats, alpha: float = 0.06, beta: float = 0.92) -> Floats:
    returns, variance = np.empty_like(shocks), np.ones(shocks.shape[1])
    for day, shock in enumerate(shocks):
        returns[day] = np.sqrt(variance) * shock
        variance = 1 - alpha - beta + alpha * returns[day] ** 2 + beta * variance
    return returns
