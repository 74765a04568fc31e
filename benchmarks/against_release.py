"""Whole commands beside the last release: CVARPORT_SHARED=FOLDER python benchmarks/against_release.py [WORD ...]

Its source is taken from git, and runs on the same libraries. Only the jobs with one of the words are timed.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from measure import SHARED, panel, report, scratch
from studies import command, release

HERE = Path(__file__).parents[1]
NO_RANGES = ["--resamples", "0"]


def fund(name, stocks, year):
    """The flags for the most traded stocks that had no split, and their holdings: at each month's end, and the last."""
    close, volume = (
        pd.read_csv(SHARED / f"data/{name}_{table}.csv.gz", index_col=0, parse_dates=True)
        for table in ("close", "volume")
    )
    during = close.loc[str(year)]
    moves = during.ffill().pct_change()
    is_plain = (moves.min() > -0.3) & (moves.max() < 0.6) & (during.notna().mean() > 0.97)
    chosen = (close * volume).loc[str(year)].mean()[is_plain].nlargest(stocks).index
    days = during.groupby(during.index.month).tail(1).index.insert(0, close.loc[str(year - 1)].index[-1])
    shares, rng = 1e6 / close[chosen].ffill().loc[days[0]], np.random.default_rng(0)
    rows = [(day, ticker, round(shares[ticker] * rng.uniform(0.9, 1.1))) for day in days for ticker in chosen]
    holdings = pd.DataFrame(rows, columns=["date", "ticker", "shares"])
    files = {part: scratch(f"{name}_{part}.csv") for part in ("prices", "volumes", "year", "last")}
    close[chosen].to_csv(files["prices"])
    volume[chosen].to_csv(files["volumes"])
    holdings.to_csv(files["year"], index=False)
    holdings.tail(stocks).to_csv(files["last"], index=False)
    data = ["--prices", files["prices"], "--volumes", files["volumes"], "--end", days[-1].date()]
    return [*data, "--holdings", files["year"]], [*data, "--holdings", files["last"]]


def jobs():
    """By name: the command, the flags that only today's code takes, and how many runs to take the best of."""
    (miners_year, miners), (others_year, others) = fund("miners60", 30, 2023), fund("wide371", 30, 2021)
    return {
        "Backtest of `liquid19`": (["backtest", *panel("liquid19")], [], 1),
        "Backtest of `resources`, top 20": (["backtest", *panel("resources"), "--top", 20], [], 1),
        "Backtest of `wide371`, top 30": (["backtest", *panel("wide371"), "--top", 30], [], 1),
        "`run` of `wide371`": (["run", *panel("wide371")], NO_RANGES, 2),
        "`run` of `liquid19`": (["run", *panel("liquid19")], NO_RANGES, 4),
        "`history` of 30 miners for a year": (["history", *miners_year], [], 1),
        "`history` of 30 stocks of `wide371`": (["history", *others_year], [], 1),
        "`risk` of 30 miners": (["risk", *miners], [], 4),
        "`risk` of 30 stocks of `wide371`": (["risk", *others], [], 4),
    }


def timed(source, words, repeats):
    return command(*words, out=words[0], repeats=repeats, PYTHONPATH=str(source))


def main(*wanted):
    old = release()["PYTHONPATH"]
    for source in (HERE, old):  # so that each has its kernels compiled
        timed(source, ["backtest", "--universe", "demo", "--rebalance", 500], 1)
    for name, (words, new_flags, repeats) in jobs().items():
        if not wanted or any(word in name for word in wanted):
            theirs, ours = timed(old, words, repeats), timed(HERE, [*words, *new_flags], repeats)
            report(name, ours, theirs, f"{ours.seconds / theirs.seconds:.2f} of its time")


if __name__ == "__main__":
    main(*sys.argv[1:])
