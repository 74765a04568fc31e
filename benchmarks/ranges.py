"""The weights' ranges: how often they hold the true optimum, and what they add to a command's time.

CVARPORT_SHARED=FOLDER python benchmarks/ranges.py [coverage] [time]
"""

import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from measure import SHARED
from scipy import optimize

import cvarport

DAYS = 1500
HISTORIES = {8: 120, 20: 60, 60: 24}


def simulated(stocks, seed, alpha):
    """Prices with a market, five groups and Student-t news, and the next day's true covariance.

    Each volatility is a GARCH with this `alpha`, so zero makes it constant.
    """
    rng = np.random.default_rng([stocks, seed])
    loadings = np.zeros((stocks, 6))
    loadings[:, 0] = rng.uniform(0.3, 0.65, stocks)
    loadings[np.arange(stocks), 1 + rng.integers(5, size=stocks)] = rng.uniform(0.2, 0.55, stocks)
    correlation = loadings @ loadings.T
    np.fill_diagonal(correlation, 1.0)
    news = rng.multivariate_normal(np.zeros(stocks), correlation, DAYS) * np.sqrt(4 / rng.chisquare(6, (DAYS, 1)))
    usual, beta = rng.uniform(0.015, 0.04, stocks) ** 2, 0.97 - alpha
    variance, returns = usual, []
    for day in news:
        returns.append(np.sqrt(variance) * day)
        variance = (1 - alpha - beta) * usual + alpha * returns[-1] ** 2 + beta * variance
    tickers = [f"S{number:02}" for number in range(stocks)]
    close = pd.DataFrame(20 * np.exp(np.cumsum(returns, axis=0)), pd.bdate_range("2015-01-01", periods=DAYS), tickers)
    return close, correlation * np.outer(np.sqrt(variance), np.sqrt(variance))


def true_optimum(covariance):
    """Under the default cap, by SciPy."""
    size = len(covariance)
    covariance = covariance / covariance.mean()
    limits = [
        {"type": "eq", "fun": lambda w: w.sum() - 1},
        {"type": "ineq", "fun": lambda w: 1.5 / size - w * (covariance @ w) / (w @ covariance @ w)},
    ]
    start = np.diag(covariance) ** -0.5
    found = optimize.minimize(
        lambda w: w @ covariance @ w,
        start / start.sum(),
        bounds=[(0, 1)] * size,
        constraints=limits,
        options={"ftol": 1e-12, "maxiter": 500},
    )
    return found.x


def share_inside(stocks, histories, alpha):
    """Of the true weights, and the ranges' mean width."""
    inside, widths = [], []
    for seed in range(histories):
        close, covariance = simulated(stocks, seed, alpha)
        table = cvarport.compare(close, models="t_copula_margins", seed=seed, trust_moves=True).tables["weight_ranges"]
        truth = true_optimum(covariance)
        inside += list((table["lower"] - 1e-6 <= truth) & (truth <= table["upper"] + 1e-6))
        widths += list(table["upper"] - table["lower"])
    return np.mean(inside), np.mean(widths)


def coverage():
    for alpha in (0.0, 0.03, 0.06, 0.1):
        for stocks, histories in HISTORIES.items():
            inside, width = share_inside(stocks, histories, alpha)
            print(f"alpha {alpha}, {stocks} stocks: {inside:.1%} inside, {width:.1%} wide")


def seconds(*options):
    data = SHARED / "data"
    files = ["--prices", data / "wide371_close.csv.gz", "--volumes", data / "wide371_volume.csv.gz"]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [sys.executable, "-m", "cvarport.pipeline", *files, *options, "--out", folder]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start


def added_time():
    jobs = [f"--top {stocks}" for stocks in (8, 20, 60, 100, 240, 371)]
    jobs += [f"--top 40 {more}" for more in ("--max-holdings 12", "--cash 1000000", "--horizon 10", "--max-short 5%")]
    for job in jobs:
        runs = [[seconds(*job.split(), "--resamples", count) for count in ("0", "100")] for _ in range(3)]
        without, with_ranges = np.min(runs, axis=0)
        print(f"{job}: {without:.2f} s, and {with_ranges / without - 1:+.0%} with the ranges")


if __name__ == "__main__":
    for name, job in {"coverage": coverage, "time": added_time}.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            job()
