"""Books with ASX 200 options against their forecasts: CVARPORT_SHARED=FOLDER python benchmarks/option_books.py [EVERY]

Each evening the books buy or sell 30-day options at the real XVI, and the next evening are valued at the new one.
"""

import sys

import numpy as np
import pandas as pd
from measure import SHARED
from scipy.stats import norm

import cvarport
from cvarport.market.statement import OtherLine, Statement, share_positions

LIFE = 30
WINDOW = 1000
# Each option's side, and its strike over the index.
OPTIONS = {"PUT95": (-1, 0.95), "PUT100": (-1, 1.0), "CALL100": (1, 1.0), "CALL102": (1, 1.02)}
# The dollars in each index, and those of XJO that each option is on.
BOOKS = {
    "XMJ, with puts 5% below": {"XMJ": 1, "PUT95": 1},
    "XJO, with puts at the money": {"XJO": 1, "PUT100": 1},
    "XJO, less calls 2% above": {"XJO": 1, "CALL102": -1},
    "Sold puts": {"PUT100": -1},
    "A sold straddle": {"PUT100": -1, "CALL100": -1},
}


def price(side, spot, strike, days, volatility):
    spread = volatility * np.sqrt(days / 365)
    upper = np.log(spot / strike) / spread + spread / 2
    return side * (spot * norm.cdf(side * upper) - strike * norm.cdf(side * (upper - spread)))


def one_day(close, volatility, day, after):
    """Each book's VaR, CVaR and loss."""
    spot, expiry = close["XJO"][day], day + pd.Timedelta(days=LIFE)
    worth = dict.fromkeys(close, 1.0)
    gain = dict(close.loc[after] / close.loc[day] - 1)
    lines = []
    for code, (side, moneyness) in OPTIONS.items():
        strike = round(moneyness * spot, 2)
        now = price(side, spot, strike, LIFE, volatility[day])
        later = price(side, close["XJO"][after], strike, (expiry - after).days, volatility[after])
        worth[code], gain[code] = now / spot, (later - now) / spot
        terms = f"XJO:{'call' if side > 0 else 'put'}:{strike}:{expiry.date()}:1"
        lines.append(OtherLine(code, "derivative", now, quantity=1.0, ticker=code, terms=terms))
    held = Statement(share_positions(pd.Series(1.0, close.columns)), others=tuple(lines))
    risk = cvarport.assess(close[:day].tail(WINDOW), holdings=held, models="sample", trust_moves=True).yardstick
    for name, book in BOOKS.items():
        weights = {code: size * worth[code] for code, size in book.items()}
        loss = -sum(size * gain[code] for code, size in book.items())
        yield name, risk.value_at_risk(weights), risk.cvar(weights), loss


def main(every):
    def read(name):
        return pd.read_csv(SHARED / f"data/{name}_close.csv.gz", index_col=0, parse_dates=True)

    close = read("indices")[["XJO", "XMJ"]].dropna()
    volatility = read("xjo_companions")["XVI"].reindex(close.index) / 100
    days = [
        (day, after)
        for day, after in zip(close.index, close.index[1:], strict=False)
        if volatility[[day, after]].count() == 2
    ]
    rows = [row for day, after in days[::every] for row in one_day(close, volatility, day, after)]
    for name, own in pd.DataFrame(rows, columns=["book", "var", "cvar", "loss"]).groupby("book", sort=False):
        passed = own[own["loss"] > own["var"]]
        ratio = (passed["loss"] / passed["cvar"]).mean()
        print(f"{name}: {len(passed) / len(own):.1%} of {len(own):,} days, with losses of {ratio:.2f} times the CVaR")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
