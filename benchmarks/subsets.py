"""Random stocks of a real panel, saved as the files that an analyst would pass."""

import numpy as np
import pandas as pd
from measure import SHARED, scratch

import cvarport

BOOK_VALUE = 10_000_000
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
    return folder, tickers
