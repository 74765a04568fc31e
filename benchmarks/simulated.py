"""Seeded prices of any size: a market factor, twenty sectors and fat tails."""

import numpy as np
import pandas as pd


def simulated_prices(stocks, days, seed=0):
    rng = np.random.default_rng(seed)
    sectors = rng.standard_normal((days, 20))[:, rng.integers(20, size=stocks)]
    normal = 0.45 * rng.standard_normal((days, 1)) + 0.4 * sectors + 0.8 * rng.standard_normal((days, stocks))
    returns = normal / np.sqrt(rng.chisquare(8, (days, 1)) / 6) * rng.uniform(0.01, 0.035, stocks)
    dates = pd.bdate_range(end="2024-12-31", periods=days, name="Date")
    return pd.DataFrame(10 * np.exp(returns.cumsum(axis=0)), dates, [f"SIM{n:04}" for n in range(stocks)])
