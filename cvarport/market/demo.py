"""The ``demo`` universe: twenty fictional miners, simulated from a fixed seed."""

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.market.currencies import HOME
from cvarport.market.exchanges import SYDNEY_CLOSE
from cvarport.market.prices import Prices
from cvarport.market.statement import OtherLine, Statement, share_positions
from cvarport.market.transactions import Kind, Transaction
from cvarport.numerics.arrays import Floats

# Every figure in this file is invented, to look like a small market of miners.
SEED = 2013
DAYS = 2000
LAST_DAY = "2024-12-31"
# Commodity: (ticker stem, stocks, the share of variance that its own factor explains).
BLOCKS = {
    "Iron ore": ("FE", 4, 0.35),
    "Gold": ("AU", 6, 0.40),
    "Copper": ("CU", 4, 0.20),
    "Coal": ("CO", 3, 0.35),
    "Lithium": ("LI", 3, 0.30),
}
# The share of variance that the market factor explains, and the degrees of freedom of the shocks.
MARKET_SHARE = 0.18
TAIL_DEGREES = 6
THIN = {"SIM-CU4": 0.2, "SIM-AU6": 0.65}  # share of days without a trade; the second is too thin to be eligible
# A ticker and the day on which it lists; and one with the day and ratio of its consolidation.
LATE_LISTING = ("SIM-LI3", 1300)
CONSOLIDATION = ("SIM-CO3", 900, 10)
INDEX = "SIM-INDEX"
DRIVER = "SIM-ORE"
# These are only in the demo's book: a New York stock, and a future and a put on the index.
FOREIGN = "SIM-CU5.US"
FUTURE = OtherLine("SIM-FUT", "derivative", 0.0, quantity=-20, ticker="SIM-FUT", underlying=INDEX, multiplier=25.0)
PUT = OtherLine("SIM-PUT", "derivative", 990_000, "", 300, ticker="SIM-PUT", terms=f"{INDEX}:put:8000:2025-03-20:10")
# The share of a day's news that comes after Sydney has closed and before New York does.
OVERNIGHT_SHARE = 0.7
# Millions of dollars. SIM-AU6 shows how a holding with too short a history is measured.
BOOK = {
    "SIM-FE1": 10.2,
    "SIM-FE2": 9,
    "SIM-FE3": 6,
    "SIM-AU1": 9.5,
    "SIM-AU2": 9,
    "SIM-AU3": 7,
    "SIM-AU6": 1.3,
    "SIM-CU1": 9.5,
    "SIM-CU2": 4,
    FOREIGN: 4,
    "SIM-CO1": 9,
    "SIM-CO2": 7,
    "SIM-LI1": 8,
    "SIM-LI3": 3.5,
}
BOOK_CASH = 2.01e6
STATEMENT_DAYS = ("2024-10-31", "2024-11-29", LAST_DAY)
EARLIER_PUT_VALUES = {"2024-10-31": 144_000, "2024-11-29": 315_000}
# The millions that were spent on each stock, and the dollars of every other movement of cash.
STOCK_TRADES = (
    ("2024-11-12", "SIM-FE1", -1.5),
    ("2024-11-19", "SIM-LI3", 2.5),
    ("2024-11-19", "SIM-CU2", 2),
    ("2024-11-20", "SIM-FE3", 3),
    ("2024-12-10", "SIM-AU1", -1),
    ("2024-12-10", "SIM-CU1", 1.5),
)
PAYMENTS: tuple[tuple[str, Kind, str, float], ...] = (
    ("2024-11-18", "deposit", "", 8e6),
    ("2024-11-29", "fee", "", -78_000),
    ("2024-12-05", "dividend", "SIM-FE1", 310_000),
    ("2024-12-16", "withdrawal", "", -1.5e6),
    (LAST_DAY, "fee", "", -82_000),
    (LAST_DAY, "interest", "", 24_000),
)
# As shares of a trade's value.
SLIPPAGE = 0.003
BROKERAGE = 0.001


class _Market(NamedTuple):
    """The whole demo market, with the two parts of its `prices` that other prices may lack."""

    prices: Prices
    volume: pd.DataFrame
    book: Statement


def demo_prices() -> Prices:
    """The twenty miners. A study adds any of the extras that it needs."""
    whole = _simulated().prices
    miners = whole.without(sorted(whole.outside))
    groups = {ticker: whole.groups[ticker] for ticker in miners.tickers}
    names = {ticker: whole.names[ticker] for ticker in miners.tickers}
    return replace(miners, names=names, groups=groups, outside=frozenset(), currency=None, currencies={}, rates=None)


def with_demo_extras(prices: Prices, wanted: Collection[str]) -> Prices:
    """If these are the demo's prices, with those of its index, driver and foreign stock that are `wanted`."""
    extras = [ticker for ticker in (INDEX, DRIVER, FOREIGN) if ticker in wanted and ticker not in prices.close]
    if prices.example_book is None or not extras:
        return prices
    market = _simulated()
    whole = market.prices.on_days(prices.dates)
    volume = None if prices.volume is None else prices.volume.join(market.volume[extras].reindex(prices.dates))
    prices = replace(
        prices, close=prices.close.join(whole.close[extras]), volume=volume, outside=prices.outside | set(extras)
    )
    if FOREIGN not in extras:
        return prices
    names = {**prices.names, FOREIGN: whole.names[FOREIGN]}
    groups = {**prices.groups, FOREIGN: whole.groups[FOREIGN]}
    return replace(prices, names=names, groups=groups, currency=HOME, currencies=whole.currencies, rates=whole.rates)


def demo_transactions() -> list[Transaction]:
    """How the demo's book came to be. Each trade is filled a little worse than the close, and pays brokerage."""
    close = _simulated().prices.close.ffill()
    transactions = [
        Transaction(pd.Timestamp(day), kind, ticker, amount=amount) for day, kind, ticker, amount in PAYMENTS
    ]
    for day, ticker, millions in STOCK_TRADES:
        date, last = pd.Timestamp(day), close[ticker][day]
        shares = round(1e6 * millions / last)
        price = round(last * (1 + np.sign(shares) * SLIPPAGE), 4)
        amount = round(-shares * price - BROKERAGE * abs(shares) * price, 2)
        side: Kind = "buy" if shares > 0 else "sell"
        transactions.append(Transaction(date, side, ticker, shares, price, amount))
    return sorted(transactions, key=lambda transaction: transaction.date)


def demo_statements() -> list[Statement]:
    """The demo's book at three month ends, worked back from the last through its transactions."""
    market, transactions = _simulated(), demo_transactions()
    book, index = market.book, market.prices.close[INDEX]
    statements = [replace(book, date=pd.Timestamp(LAST_DAY))]
    for before, day in reversed(list(pairwise(map(pd.Timestamp, STATEMENT_DAYS)))):
        during = [transaction for transaction in transactions if before < transaction.date <= day]
        shares = statements[0].positions["shares"].copy()
        for transaction in during:
            if abs(transaction.quantity) > 0:
                shares[transaction.ticker] -= transaction.quantity
        on_future = FUTURE.quantity * FUTURE.multiplier * (index[day] - index[before])
        cash = round(statements[0].cash - sum(transaction.amount for transaction in during) - on_future, 2)
        others = (FUTURE, PUT._replace(value=EARLIER_PUT_VALUES[f"{before:%Y-%m-%d}"]))
        statements.insert(0, replace(book, positions=share_positions(shares), cash=cash, date=before, others=others))
    return statements


def _simulated() -> _Market:
    """The whole demo market: the miners, the extras, the exchange rate and the example book."""
    rng = np.random.default_rng(SEED)
    groups = {f"SIM-{stem}{n + 1}": group for group, (stem, count, _) in BLOCKS.items() for n in range(count)}
    names = {ticker: f"Simulated {group.lower()} miner {ticker[-1]}" for ticker, group in groups.items()}
    smallness = np.array([int(ticker[-1]) for ticker in groups])
    returns = _cluster_volatility(_shocks(rng, list(groups.values()))) * (0.012 + 0.004 * smallness) + 0.0002
    close, volume = _miners(rng, returns, smallness, list(groups))

    commodities = np.array(list(groups.values()))
    foreign, foreign_volume, rate = _foreign(returns[:, commodities == "Copper"].mean(axis=1))
    extras = _series(returns, smallness, commodities) | {FOREIGN: foreign}
    close = close.round(4).assign(**extras)
    last_prices = close.assign(**{FOREIGN: foreign / rate})[list(BOOK)].ffill().iloc[-1]
    shares = (1e6 * pd.Series(BOOK) / last_prices).round()
    book = Statement(share_positions(shares), BOOK_CASH, others=(FUTURE, PUT))
    volume = volume.assign(**{FOREIGN: foreign_volume}).round().reindex_like(close).where(close.notna())
    prices = Prices(
        close,
        volume,
        names=names | {FOREIGN: "Simulated copper miner 5, in New York"},
        groups=groups | {FOREIGN: "Copper"},
        source="the demo universe",
        simulated=True,
        currency=HOME,
        outside=frozenset(extras),
        example_book=book,
        currencies={FOREIGN: "USD"},
        rates=pd.DataFrame({"AUD/USD": rate}, close.index),
        hours={"AUD/USD": SYDNEY_CLOSE},
    )
    return _Market(prices, volume, book)


def _miners(
    rng: np.random.Generator, returns: Floats, smallness: Floats, tickers: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The miners' closes and volumes, with the faults of real data: idle days, a late listing and a consolidation."""
    dates = pd.bdate_range(end=LAST_DAY, periods=DAYS, name="Date").as_unit("s")
    close = pd.DataFrame(40 / smallness**2 * np.exp(np.cumsum(returns, axis=0)), dates, tickers)
    activity = rng.lognormal(0, 0.4, close.shape) * (1 + 20 * np.abs(returns))
    volume = pd.DataFrame(4e6 / smallness * activity, dates, tickers)
    for ticker, idle_share in THIN.items():
        close.loc[rng.random(DAYS) < idle_share, ticker] = np.nan
    ticker, day = LATE_LISTING
    close.loc[dates[:day], ticker] = np.nan
    ticker, day, ratio = CONSOLIDATION
    close.loc[dates[:day], ticker] /= ratio
    volume.loc[dates[:day], ticker] *= ratio
    return close, volume


def _series(returns: Floats, smallness: Floats, commodities: np.ndarray) -> dict[str, Floats]:
    """An index weighted by size, and an ore price that closes overnight and so leads its miners by a day."""
    noise = np.random.default_rng([SEED, 1]).standard_normal((2, DAYS))
    index = returns @ (smallness**-2.0 / np.sum(smallness**-2.0)) + 0.002 * noise[0]
    miners = returns[:, commodities == "Iron ore"].mean(axis=1)
    ore = 0.6 * np.append(miners[1:], 0.0) + 0.014 * noise[1]
    return {INDEX: np.round(5000 * np.exp(np.cumsum(index)), 1), DRIVER: np.round(100 * np.exp(np.cumsum(ore)), 2)}


def _foreign(copper: Floats) -> tuple[Floats, Floats, Floats]:
    """A New York miner's closes and volumes, and the US dollars that one Australian buys."""
    rng = np.random.default_rng([SEED, 2])
    shared = (1 - OVERNIGHT_SHARE) * copper + OVERNIGHT_SHARE * np.append(copper[1:], 0.0)
    returns = 1.2 * shared + 0.012 * rng.standard_t(TAIL_DEGREES, DAYS)
    rate = 0.7 * np.exp(np.cumsum(0.1 * (copper - copper.mean()) + 0.005 * rng.standard_normal(DAYS)))
    return np.round(30 * np.exp(np.cumsum(returns)), 2), rng.lognormal(14, 0.4, DAYS), np.round(rate, 4)


def _shocks(rng: np.random.Generator, groups: list[str]) -> Floats:
    """Unit-variance multivariate t, with a market factor and one factor for each commodity."""
    block = np.array([list(BLOCKS).index(group) for group in groups])
    block_share = np.array([BLOCKS[group][2] for group in groups])
    normal = (
        np.sqrt(MARKET_SHARE) * rng.standard_normal((DAYS, 1))
        + np.sqrt(block_share) * rng.standard_normal((DAYS, len(BLOCKS)))[:, block]
        + np.sqrt(1 - MARKET_SHARE - block_share) * rng.standard_normal((DAYS, len(groups)))
    )
    return np.asarray(normal * np.sqrt((TAIL_DEGREES - 2) / rng.chisquare(TAIL_DEGREES, (DAYS, 1))))


def _cluster_volatility(shocks: Floats, alpha: float = 0.06, beta: float = 0.92) -> Floats:
    """GARCH(1, 1) returns of unit long-run variance, from shocks of shape (days, stocks)."""
    returns = np.empty_like(shocks)
    variance = np.ones(shocks.shape[1])
    for day, shock in enumerate(shocks):
        returns[day] = np.sqrt(variance) * shock
        variance = 1 - alpha - beta + alpha * returns[day] ** 2 + beta * variance
    return returns
