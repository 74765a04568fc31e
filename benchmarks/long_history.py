"""The time and memory of a long history: CVARPORT_SHARED=FOLDER python benchmarks/long_history.py [YEARS]

The fund buys the 30 stocks of `miners60` that have the most prices, and holds them to the last day.
"""

import resource
import sys
import time

import pandas as pd
from measure import SHARED, scratch

import cvarport


def main(years):
    files = [SHARED / f"data/miners60_{name}.csv.gz" for name in ("close", "volume")]
    prices = cvarport.read_prices(*files)
    first = prices.dates[-1] - pd.DateOffset(years=years)
    moves = prices.close[first:].ffill().pct_change()
    # Without rulings, a history stops at what may be a split.
    is_plain = (moves.min() > -0.3) & (moves.max() < 0.9)
    stocks = prices.close.loc[:, is_plain].count().nlargest(30).index.tolist()
    shares = (1e6 / prices.close[stocks].ffill()[:first].iloc[-1]).round().dropna()
    start = time.perf_counter()
    study = cvarport.history(prices=prices.select(stocks), holdings={first: shares}, end=prices.dates[-1].date())
    cvarport.save(study, scratch("history"))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{len(shares)} stocks, {len(study.days):,} days: {time.perf_counter() - start:.0f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
