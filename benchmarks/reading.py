"""Reading prices in each layout, beside `pandas.read_csv` on the same files, which checks and joins nothing."""

import numpy as np
import pandas as pd
from measure import SHARED, report, scratch, timed

import cvarport

FIELDS = ["Open", "High", "Low", "Close", "Volume"]


def with_ranges(bars, rng):
    """The panels have only closes and volumes, so each day gets an open near the last close, a high and a low."""
    close = bars["Close"]
    before = close.groupby(bars["Ticker"]).shift().fillna(close)
    opening = before * np.exp(rng.normal(0, 0.003, len(bars)))
    reach = 1 + rng.exponential(0.005, len(bars))
    ranges = {"Open": opening, "High": np.maximum(opening, close) * reach, "Low": np.minimum(opening, close) / reach}
    return bars.assign(**ranges).round(3).astype({"Volume": int})[["Ticker", "Date", *FIELDS]]


def real_bars(panel, stocks, days, seed):
    """The last `days` of a random choice of a panel's stocks, with a row for each stock and day."""
    rng = np.random.default_rng(seed)
    close, volume = (pd.read_csv(SHARED / f"data/{panel}_{name}.csv.gz", index_col=0) for name in ("close", "volume"))
    close = close.tail(days).dropna(axis=1, how="all").sample(stocks, axis=1, random_state=rng)
    bars = pd.DataFrame({"Close": close.stack(), "Volume": volume.reindex_like(close).stack()}).dropna()
    return with_ranges(bars.rename_axis(["Date", "Ticker"]).sort_index().reset_index(), rng)


def exchange_bars(stocks, days, seed):
    """Simulated stocks from a cent to a hundred dollars, which trade on nine days in ten."""
    rng = np.random.default_rng(seed)
    letters = np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    codes = np.unravel_index(np.sort(rng.choice(26**3, stocks, replace=False)), (26, 26, 26))
    tickers = letters[codes[0]] + letters[codes[1]] + letters[codes[2]]
    dates = pd.bdate_range(end="2024-05-31", periods=days).strftime("%Y-%m-%d")
    close = np.exp(rng.uniform(-4, 4.5, stocks) + rng.normal(0, 0.02, (days, stocks)).cumsum(axis=0)) + 0.002
    bars = pd.DataFrame(
        {"Close": close.ravel(), "Volume": 1 + rng.lognormal(12, 2, close.size)},
        pd.MultiIndex.from_product([dates, tickers], names=["Date", "Ticker"]),
    )
    return with_ranges(bars[rng.random(len(bars)) < 0.9].reset_index(), rng)


def write_days(bars, folder):
    """As the ASX's end-of-day files: code, date, open, high, low, close and volume."""
    folder.mkdir()
    for date, rows in bars.groupby("Date"):
        day = date.replace("-", "")
        rows.assign(Date=day).to_csv(folder / f"{day}.csv", index=False, header=False)
    return folder


def write_stocks(bars, folder):
    """As Yahoo's downloads, whose adjusted closes are nearly all different."""
    folder.mkdir()
    for ticker, rows in bars.groupby("Ticker"):
        table = rows.drop(columns="Ticker")
        table.insert(5, "Adj Close", table["Close"] * np.linspace(0.8, 1, len(table)))
        table.to_csv(folder / f"{ticker}.AX.csv", index=False, float_format="%.6f")
    return folder


def write_long(bars, file):
    bars.to_csv(file, index=False)
    return file


def write_wide(bars, file):
    bars.pivot(index="Date", columns="Ticker", values="Close").to_csv(file)
    return file


def race(job, path, bars, repeats=4, header="infer", **choice):
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    ours, prices = timed(lambda: cvarport.load_prices(prices=[str(path)], **choice), repeats)
    theirs, _ = timed(lambda: [pd.read_csv(file, header=header) for file in files], repeats)
    written = bars.pivot(index="Date", columns="Ticker", values="Close")[prices.tickers]
    same = np.allclose(prices.as_traded, written, rtol=1e-12, atol=0, equal_nan=True)
    quality = "closes as written" if same else "CLOSES DIFFER"
    report(f"{job}, beside `pandas.read_csv`", ours, theirs, quality)


def layouts(seed=0):
    bars = real_bars("wide371", 200, 2000, seed)
    size = "200 stocks × 2,000 days"
    race(f"A file a day, {size}", write_days(bars, scratch("days")), bars, header=None)
    race(f"A file a stock, {size}", write_stocks(bars, scratch("stocks")), bars)
    race(f"Long CSV, {size}", write_long(bars, scratch("long.csv")), bars)
    race(f"Wide CSV, {size}", write_wide(bars, scratch("wide.csv")), bars)


def whole_exchange(seed=0):
    bars = exchange_bars(2590, 1116, seed)
    wanted = list(bars["Ticker"].drop_duplicates().sample(24, random_state=seed))
    job = f"24 stocks from 1,116 daily files of {len(bars) / 1e6:.1f} million rows"
    race(job, write_days(bars, scratch("exchange")), bars, repeats=1, header=None, tickers=wanted)
