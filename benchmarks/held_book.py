"""The held book's figures in docs/method/results.md: CVARPORT_SHARED=FOLDER python benchmarks/held_book.py"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import SHARED

import cvarport
from cvarport.market.cleaning.clean import whole_history

DATA = SHARED / "data"
QUARTER = 63
YEARS = 10


def book_of(returns, value=1e8):
    return (value / len(returns.tickers) / returns.price.ffill().iloc[-1]).round()


def tracking_errors():
    """Each quarter, equal weights in the 20 most traded: the forecast against XMJ, and the quarter that followed."""
    stocks = cvarport.read_prices(DATA / "resources_close.csv.gz", DATA / "resources_volume.csv.gz")
    both = cvarport.read_prices(
        [DATA / "resources_close.csv.gz", DATA / "indices_close.csv.gz"], DATA / "resources_volume.csv.gz"
    )
    later = whole_history(stocks, stocks.dates[-1])
    index = both.close["XMJ"].reindex(later.dates).pct_change()
    rows = []
    for day in later.dates[-1 - QUARTER :: -QUARTER][: 4 * YEARS][::-1]:
        chosen = cvarport.clean_prices(stocks, cvarport.CleaningSettings(end=day), top=20, stop_on_falls=False)
        prices = both.select([*chosen.tickers, "XMJ"])
        held = book_of(chosen)
        study = cvarport.assess(prices, holdings=held, holdings_date=day, benchmark="XMJ", end=day, models="sample")
        active = (later.simple[chosen.tickers].mean(axis=1) - index).loc[day:].iloc[1 : 1 + QUARTER]
        rows.append((day, study.tables["risk"]["tracking_error"].iloc[0], np.sqrt(252 * np.mean(active.dropna() ** 2))))
    return pd.DataFrame(rows, columns=["date", "forecast", "realised"])


def seconds(*arguments):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "cvarport", *map(str, arguments)], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def speed(folder):
    prices = cvarport.read_prices(DATA / "miners60_close.csv.gz", DATA / "miners60_volume.csv.gz")
    held = book_of(cvarport.clean_prices(prices, top=30))
    held.rename_axis("ticker").rename("shares").to_csv(folder / "book.csv")
    source = ["--prices", DATA / "miners60_close.csv.gz", "--volumes", DATA / "miners60_volume.csv.gz"]
    source += ["--tickers", *held.index]
    risk = seconds(
        "risk",
        *source,
        "--holdings",
        folder / "book.csv",
        "--holdings-date",
        prices.dates[-1].date(),
        "--out",
        folder / "risk",
    )
    print(f"30 stocks: risk {risk:.2f} s, run {seconds('run', *source, '--out', folder / 'run'):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        speed(Path(folder))
    table = tracking_errors()
    forecast, realised = np.sqrt((table[["forecast", "realised"]] ** 2).mean())
    print(
        f"Tracking error, {table['date'].min():%Y-%m} to {table['date'].max():%Y-%m}: "
        f"forecast {forecast:.2%}, realised {realised:.2%}"
    )
    print(
        "Realised over forecast, by quarter:",
        (table["realised"] / table["forecast"]).quantile([0.1, 0.5, 0.9]).round(2).to_dict(),
    )
