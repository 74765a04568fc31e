"""Each mandate's time over the plain study's: CVARPORT_SHARED=FOLDER python benchmarks/cliffs.py [STOCKS ...]

The book is $100 million in equal parts of the most traded stocks of wide371. Times are of `compare` with one model.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from forecasts import prices_of
from measure import timed

import cvarport

VALUE = 100e6


def mandates(tickers):
    """By name: the options, and the kind of book."""
    size = len(tickers)
    even, hedge = 1 / size, {"hedge": "XJO", "max_cvar": 0.008}
    tracking = {"benchmark": "XJO", "max_tracking_error": 0.05}
    return {
        "Plain": {},
        "Least order $500,000": {"min_order": 5e5},
        "Least order $50,000, with weights": {"min_order": 5e4, "max_weight": 2 * even},
        "A third of the holdings": {"max_holdings": size // 3},
        "20 holdings, 20% turnover": {"max_holdings": min(20, size - 8), "max_turnover": 0.2},
        "Least position": {"min_position": 0.8 * even},
        "Least position and order": {"min_position": 0.8 * even, "min_order": 2e5, "max_risk_share": 1},
        "Holds shorts": {"book": "shorts"},
        "Holds shorts, and may": {"book": "shorts", "max_short": 0.05, "max_gross": 1.4},
        "Shorts, with half the holdings": {"max_short": 0.05, "max_holdings": size // 2},
        "Holds a future, with half the holdings": {"book": "future", "max_holdings": size // 2},
        "Turnover 5%": {"max_turnover": 0.05},
        "Turnover 2%, and a breach": {"max_turnover": 0.02, "max_risk_share": 1.3 * even},
        "Largest order": {"max_order_adv": 0.02},
        "Withdrawal, with no turnover": {"cash": -0.1 * VALUE, "max_turnover": 0},
        "Groups": {"group_weights": {"*": (0.2, 0.3)}, "group_risk_shares": {"*": (None, 0.3)}},
        "CVaR budget": {"max_cvar": 0.01},
        "Hedge": hedge,
        "Tracking error": tracking,
        "Budget against tracking": {**tracking, "max_cvar": 0.007},
        "Hedge against tracking": {**tracking, **hedge},
        "Cure": {"cure": True, "max_risk_share": 1.6 * even, "max_cvar": 0.013},
        "Weights out of reach": {"max_weight": 0.9 * even},
        "An account of $50,000": {"book": "small", "max_weight": 0.1},
    }


def book_of(kind, last, index):
    weights = pd.Series(1 / len(last), last.index)
    if kind == "shorts":
        weights.iloc[-len(last) // 10 :] *= -1
        weights /= weights.sum()
    shares = (weights * (5e4 if kind == "small" else VALUE) / last).round()
    return pd.concat([shares, pd.Series({"APH5": -round(0.2 * VALUE / 25 / index)})]) if kind == "future" else shares


def study_of(size, panel="wide371"):
    """A function from a mandate's options to its study."""
    everything, index = prices_of(panel), prices_of("indices").close["XJO"]
    tickers = cvarport.compare(everything, top=size, models="sample", max_risk_share=1).margins.tickers
    close, volume = everything.close[tickers], everything.volume[tickers]
    groups = {ticker: f"Group {number % 4}" for number, ticker in enumerate(tickers)}

    def study(book="long", **options):
        needs_index = book == "future" or options.keys() & {"hedge", "benchmark"}
        prices = close.assign(XJO=index) if needs_index else close
        held = book_of(book, close.ffill().iloc[-1], index.dropna().iloc[-1])
        volumes = volume.reindex_like(prices)
        common = {"holdings_date": close.index[-1], "groups": groups, "models": "c_vine", "jobs": 1}
        return cvarport.compare(prices, volumes, holdings=held, **common, **options)

    return study, mandates(tickers)


def main(sizes):
    columns = {}
    for size in sizes:
        study, options = study_of(size)
        repeats = 2 if size <= 60 else 0
        study()
        seconds = pd.Series({name: timed(partial(study, **one), repeats)[0] for name, one in options.items()})
        columns[f"{size} stocks, {seconds['Plain']:.2g} s"] = np.round(seconds / seconds["Plain"], 1)
    print(pd.DataFrame(columns).to_string())


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [20, 60, 240])
