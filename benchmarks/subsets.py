"""Random stocks of a real panel, saved as the files that an analyst would pass."""

import numpy as np
import pandas as pd
from measure import SHARED, scratch

import cvarport

BOOK_VALUE = 200_000_000
# The last day on which enough of each panel's stocks were trading.
ENDS = {"wide371": None, "resources": "2013-12-31"}


def read_panel(name):
    return pd.read_csv(SHARED / f"data/{name}.csv.gz", index_col=0, parse_dates=True)


def save_subset(panel, size, seed):
    """A folder with ``close``, ``volume``, ``universe``, ``holdings`` and ``returns`` files, and the tickers."""
    close, volume = (read_panel(f"{panel}_{part}").loc[: ENDS[panel]] for part in ("close", "volume"))
    eligible = cvarport.clean_prices(cvarport.Prices.from_frames(close, volume)).tickers
    rng = np.random.default_rng(seed)
    tickers = sorted(rng.choice(eligible, min(size, len(eligible)), replace=False).tolist())
    folder = scratch(f"{panel}-{size}-{seed}")
    folder.mkdir(exist_ok=True)
    close[tickers].join(read_panel("indices_close")[["XJO", "GOLD"]].add_prefix("I")).to_csv(folder / "close.csv")
    volume[tickers].to_csv(folder / "volume.csv")
    dollars = BOOK_VALUE * rng.dirichlet(np.full(len(tickers), 4.0))
    columns = {
        "universe": ("group", [f"Group {number % 4}" for number in range(len(tickers))]),
        "holdings": ("shares", (dollars / close[tickers].ffill().iloc[-1].to_numpy()).astype(int)),
        "returns": ("return", rng.uniform(0.02, 0.15, len(tickers))),
    }
    for name, (heading, values) in columns.items():
        dated = {"date": close.index[-1]} if name == "holdings" else {}
        pd.DataFrame({"ticker": tickers, heading: values, **dated}).to_csv(folder / f"{name}.csv", index=False)
    _save_fund(folder, close[tickers].ffill(), pd.Series(columns["holdings"][1], tickers), rng)
    return folder, tickers


def _save_fund(folder, close, shares, rng):
    """``options`` has twenty options beside the holdings, and ``dated`` a month of them with its ``trades``."""
    last, expiry = close.iloc[-1], close.index[-1] + pd.Timedelta(days=60)
    puts = {
        f"{ticker} {expiry:%d%b%y} {last[ticker] * strike:.3f} P": shares[ticker] // 400
        for ticker in shares.index[:10]
        for strike in (0.9, 1.0)
    }
    lines = pd.concat([shares, pd.Series(puts)]).rename_axis("ticker").to_frame("shares")
    lines.assign(date=close.index[-1]).to_csv(folder / "options.csv")
    days = close.index[-21:]
    opening = pd.DataFrame({"date": days[0], "ticker": shares.index, "shares": shares.to_numpy()})
    opening.to_csv(folder / "dated.csv", index=False)
    trades = [
        (day, "buy", ticker, 100, close[ticker][day]) for day in days[1:] for ticker in rng.choice(shares.index, 50)
    ]
    pd.DataFrame(trades, columns=["date", "type", "ticker", "quantity", "price"]).to_csv(
        folder / "trades.csv", index=False
    )
