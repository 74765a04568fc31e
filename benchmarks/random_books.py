"""Seeded books, and mandates of two or three features each, for the laws of orders."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

import cvarport
from cvarport.market.statement import OtherLine, share_positions

INDEX, FOREIGN, FUTURE = "XJO", "FAR.US", "APH5"
KINDS = ("long", "short", "futures", "foreign", "frozen", "no cash", "all cash")
SUSPENDED_DAYS = 30
# What `risk` checks too. The rest are of the orders, or of the search.
LIMITS = {
    *("max_weight", "min_weight", "max_risk_share", "stock_weights", "group_weights", "group_risk_shares"),
    *("max_holdings", "min_position", "max_cvar", "max_tracking_error", "max_short", "max_gross", "max_adv"),
    *("benchmark", "horizon"),
}


@dataclass(frozen=True)
class Case:
    """`looser` has, for one of the mandate's features, options that ask less."""

    seed: int
    kind: str
    prices: cvarport.Prices
    book: cvarport.Statement
    value: float
    options: dict
    looser: dict
    frozen: tuple

    def __str__(self):
        shown = {name: value for name, value in self.options.items() if name != "models"}
        return f"seed {self.seed}, {self.kind}, ${self.value:,.0f}, {shown}"


@cache
def simulated(seed, stocks):
    """Closes and volumes of three groups of stocks that trade from $2 million to $200 million a day, and an index."""
    rng, days = np.random.default_rng([seed, stocks]), 420
    tickers = [f"S{number:02}" for number in range(stocks)]
    shocks = 0.55 * rng.standard_t(6, (days, 1)) + 0.45 * rng.standard_t(6, (days, 3))[:, np.arange(stocks) % 3]
    returns = (shocks + 0.7 * rng.standard_t(6, (days, stocks))) * rng.uniform(0.009, 0.028, stocks)
    dates = pd.bdate_range(end="2024-12-31", periods=days, name="Date")
    close = pd.DataFrame(10 ** rng.uniform(-0.3, 1.8, stocks) * np.exp(returns.cumsum(axis=0)), dates, tickers)
    volume = (10 ** rng.uniform(6.3, 8.3, stocks) * rng.lognormal(0, 0.3, close.shape) / close).round()
    return close, volume, 7000 * np.exp((returns.mean(axis=1) + rng.normal(0, 0.002, days)).cumsum())


@cache
def _real_panel():
    from forecasts import prices_of

    return prices_of("resources"), prices_of("indices").close["XMJ"]


@cache
def real(seed, stocks):
    """Some of the most traded stocks of `resources`, for two years that end on a random day."""
    (prices, index), rng = _real_panel(), np.random.default_rng([seed, stocks])
    days = prices.close.index.intersection(index.dropna().index)
    end = rng.integers(1000, len(days))
    close, volume = (table.loc[days[end - 500 : end]] for table in (prices.close, prices.volume))
    is_sound = (close.notna().mean() > 0.98) & (np.log(close.ffill()).diff().abs().max() < 0.3) & close.iloc[-1].notna()
    chosen = rng.permutation((close * volume).mean()[is_sound].nlargest(2 * stocks).index)[:stocks]
    return close[chosen], volume[chosen], index[close.index].to_numpy()


def random_case(seed, market=simulated, with_options=False):
    rng = np.random.default_rng(seed)
    kind, value = KINDS[seed % len(KINDS)], 10 ** rng.uniform(np.log10(5e3), 9)
    close, volume, index = market(int(rng.integers(6)), int(rng.choice([8, 12, 20])))
    close, volume, stocks = close.copy(), volume.copy(), list(close)
    weights = pd.Series(rng.dirichlet(np.full(len(stocks), rng.choice([1, 5]))), stocks)
    weights.iloc[3:] *= rng.random(len(stocks) - 3) < 0.75
    weights *= 1.0 if kind == "no cash" else rng.choice([1.0, 0.98, 0.8])
    weights *= (
        (kind != "all cash") / max(weights.sum(), 1e-9) * (1.0 if kind == "no cash" else rng.choice([0.999, 0.9]))
    )
    last, others, frozen = close.iloc[-1].copy(), (), ()
    if kind == "short":
        weights.iloc[:2] = -rng.uniform(0.02, 0.12, 2)
        weights[weights > 0] *= (0.98 - weights.iloc[:2].sum()) / weights[weights > 0].sum()
    elif kind == "frozen":
        frozen = (stocks[0],)
        close.iloc[-SUSPENDED_DAYS:, 0] = volume.iloc[-SUSPENDED_DAYS:, 0] = np.nan
        last.iloc[0] = close.iloc[-SUSPENDED_DAYS - 1, 0]
    elif kind == "foreign":
        rate = 0.7 * np.exp(rng.normal(0, 0.005, len(close)).cumsum())
        close, volume = (table.rename(columns={stocks[0]: FOREIGN}) for table in (close, volume))
        close[FOREIGN] *= rate
        close["AUDUSD=X"] = rate
        weights, last = (figures.rename({stocks[0]: FOREIGN}) for figures in (weights, last))
    elif kind == "futures":
        contracts = -max(round(rng.uniform(0.05, 0.4) * value / 25 / index[-1]), int(value > 25 * index[-1]))
        others = (OtherLine(FUTURE, "derivative", 0.0, quantity=contracts, ticker=FUTURE),) if contracts else ()
    shares = (weights * value / last).round()
    cash = 0.11 if kind == "no cash" else max(round(value - shares @ last, 2), 0.0)
    book = cvarport.Statement(share_positions(shares[shares != 0]), cash, others=others)

    turnover = (close * volume).tail(60).mean().median()
    features = _features(rng, list(weights.index), value, turnover, volatility=np.log(index[1:] / index[:-1]).std())
    names = [*rng.choice(list(features), rng.choice([2, 3]), replace=False)]
    names += {"futures": ["hedge"], "frozen": ["share"]}.get(kind, []) if rng.random() < 0.4 else []
    options = {"models": "sample", "risk": str(rng.choice(["fitted", "gaussian"]))}
    options |= {"max_risk_share": 1} if rng.random() < 0.5 else {}
    looser = {}
    for name in names:
        stated, less = features[name]
        options |= stated
        looser = less or ({} if looser.keys() & stated.keys() else looser)
    if kind == "all cash" or (options.get("buy_only") and options.get("cash", 0) < 0):
        options.pop("cash", None)
    frozen += tuple(one for one in options.get("no_trade", ()) if one in book.positions.index)
    if with_options:
        lines = _options(np.random.default_rng([seed, 1]), close.iloc[:, 2], index[-1], value)
        book, frozen = replace(book, others=(*others, *lines)), (*frozen, *(line.code for line in lines))
    if book.others or options.keys() & {"hedge", "benchmark"}:
        close[INDEX] = index
    groups = {ticker: ("Gold", "Coal", "Tin")[number % 3] for number, ticker in enumerate(weights.index)}
    prices = replace(cvarport.Prices.from_frames(close, volume.reindex_like(close)), groups=groups)
    return Case(seed, kind, prices, book, value, options, looser, frozen)


def _options(rng, stock, level, value):
    """One or two, bought or sold: on the index at this `level`, or on the `stock`."""
    lines = []
    for code in ("OPTION-A", "OPTION-B")[: rng.integers(1, 3)]:
        underlying, spot, most = (INDEX, level, 0.5) if rng.random() < 0.7 else (stock.name, stock.iloc[-1], 0.1)
        expiry = stock.index[-1] + pd.Timedelta(days=rng.integers(10, 200))
        terms = f"{underlying}:{rng.choice(['put', 'put', 'call'])}:{spot * rng.uniform(0.92, 1.08):.3g}:{expiry:%F}:1"
        units = rng.choice([1, 1, -1]) * rng.uniform(0.1, 1) * most * value / spot
        lines.append(OtherLine(code, "derivative", np.nan, quantity=units, ticker=code, terms=terms))
    return lines


def _features(rng, stocks, value, turnover, volatility):
    """By name: the options, and any that ask less."""
    even = 1 / len(stocks)

    def bound(name, low, high, more=1.3, **fixed):
        drawn = float(f"{rng.uniform(low, high):.3g}")
        return {name: drawn, **fixed}, {name: drawn * more}

    most = rng.uniform(0.25, 0.45)
    holdings = int(rng.integers(len(stocks) // 3 + 1, len(stocks)))
    return {
        "weight": bound("max_weight", 1.1 * even, 3 * even),
        "floor": bound("min_weight", 0.1 * even, 0.6 * even, more=0.5),
        "share": bound("max_risk_share", 1.1 * even, 3 * even),
        "stock": ({"stock_weights": {stocks[2]: (0.12, None)}}, {"stock_weights": {stocks[2]: (0.08, None)}}),
        "group": ({"group_weights": {"Gold": (None, most)}}, {"group_weights": {"Gold": (None, most + 0.1)}}),
        "group share": ({"group_risk_shares": {"*": (None, most + 0.12)}}, {"group_risk_shares": {"*": (None, 0.7)}}),
        "holdings": ({"max_holdings": holdings}, {"max_holdings": holdings + 1}),
        "position": bound("min_position", 0.3 * even, 0.8 * even, more=0.6),
        "cvar": bound("max_cvar", volatility, 2.4 * volatility),
        "hedge": bound("max_cvar", 0.7 * volatility, 2 * volatility, hedge=INDEX),
        "tracking": bound("max_tracking_error", 0.04, 0.15, benchmark=INDEX),
        "shorts": bound("max_short", 0.02, 0.1),
        "gross": bound("max_gross", 1.1, 1.5, max_short=0.1),
        "size": bound("max_adv", 3 * even * value / turnover, 12 * even * value / turnover),
        "turnover": bound("max_turnover", 0.02, 0.3),
        "only the flow": ({"max_turnover": 0, "cash": round(rng.choice([-0.1, 0.1]) * value)}, {"max_turnover": 0.05}),
        "largest order": bound("max_order_adv", 0.02 * value / turnover, 0.1 * value / turnover),
        "least order": ({"min_order": round(rng.uniform(0.003, 0.03) * value)}, {}),
        "brokerage": ({"min_brokerage": 15}, {}),
        "buffer": ({"cash_buffer": 0.03}, {}),
        "subscription": ({"cash": round(rng.uniform(0.02, 0.3) * value)}, {}),
        "withdrawal": ({"cash": -round(rng.uniform(0.02, 0.25) * value)}, {}),
        "buy only": ({"buy_only": True}, {"buy_only": False}),
        "no trade": ({"no_trade": [stocks[1]]}, {"no_trade": []}),
        "cure": ({"cure": True, "max_weight": round(rng.uniform(1.3, 2.5) * even, 3)}, {}),
        "cure of risk": ({"cure": True, "max_cvar": round(rng.uniform(1.4, 2.2) * float(volatility), 4)}, {}),
        "no headroom": ({"headroom": 0}, {}),
    }
