"""What following the decisions would have earned. This is the only part that uses hindsight."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvarport.arrays import Floats
from cvarport.market.eligibility import FRESH_DAYS
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns


@dataclass(frozen=True, eq=False)
class Account:
    """One strategy's record. Daily arrays start on the day after the first decision.

    Attributes
    ----------
    gains : (days, stocks), each holding's part of the day's simple return, before costs.
    costs : (days,), trading costs as a share of value, charged on the day after each trade.
    held : (decisions, stocks), the weights after trading.
    turnover : the sum over rebalances of half the buys plus sells. The first purchase is neither counted nor charged.
    """

    gains: Floats
    costs: Floats
    held: Floats
    turnover: float

    @property
    def gross(self) -> Floats:
        return self.gains.sum(axis=1)

    @property
    def net(self) -> Floats:
        return (1 - self.costs) * (1 + self.gross) - 1


class Ledger:
    """The market from the first decision on. `suspended` and `delisted` are (decisions, stocks)."""

    def __init__(self, prices: Prices, realised: Returns, decisions: list[pd.Timestamp], cost_bps: float) -> None:
        rows = realised.dates.get_indexer(decisions)
        self.tickers, self.decisions, self.dates = realised.tickers, decisions, realised.dates[rows[0] + 1 :]
        self.starts, self.cost = rows - rows[0], cost_bps / 10_000
        self.returns = np.nan_to_num(realised.simple.to_numpy()[rows[0] + 1 :])
        traded = realised.price.notna()
        quoted = prices.close > 0 if prices.volume is None else (prices.close > 0) & (prices.volume != 0)
        # A price that only repeats can be dealt at, unless it has been repeating for a week.
        open_ = (quoted.loc[realised.dates] & (traded.rolling(FRESH_DAYS, 1).sum() > 0)).to_numpy()[rows]
        trades_again = traded[::-1].cummax()[::-1].to_numpy()[rows]
        self.last_trade = traded[::-1].idxmax()
        self.delisted = ~open_ & ~trades_again & (self.last_trade < realised.dates[-FRESH_DAYS]).to_numpy()
        self.suspended = ~open_ & ~self.delisted

    def follow(self, targets: Floats) -> Account:
        """Trade towards each row of `targets` at that day's close; in between, the weights drift."""
        gains, costs, held = np.empty(self.returns.shape), np.zeros(len(self.dates)), np.empty(targets.shape)
        weights, turnover = np.zeros(len(self.tickers)), 0.0
        for number, (start, stop) in enumerate(zip(self.starts, [*self.starts[1:], len(self.dates)], strict=True)):
            frozen, gone = self.suspended[number], self.delisted[number]
            wanted = np.where(frozen | gone, 0.0, targets[number])
            held[number] = np.where(gone, 0.0, weights)
            if wanted.any():
                held[number] = np.where(frozen, weights, wanted / wanted.sum() * (1 - weights[frozen].sum()))
            if weights.any():
                traded = np.abs(held[number] - weights).sum()
                costs[start], turnover = self.cost * traded, turnover + traded / 2
            returns = self.returns[start:stop]
            values = held[number] * np.vstack([np.ones(weights.size), np.cumprod(1 + returns, axis=0)])
            drifting = values / (values.sum(axis=1, keepdims=True) + 1 - held[number].sum())
            gains[start:stop], weights = drifting[:-1] * returns, drifting[-1]
        return Account(gains, costs, held, turnover)

    def events(self, ever_held: np.ndarray) -> list[dict[str, object]]:
        """Each delisting and suspension that caught a holding. `ever_held` is (decisions, stocks)."""
        before = np.vstack([np.zeros_like(ever_held[:1]), ever_held[:-1]])
        found = []
        for number, column in np.argwhere(before & self.suspended):
            detail = "could not be traded; kept, and bears its return on reopening"
            found.append((self.decisions[number], self.tickers[column], "suspended", detail))
        ended = (self.last_trade < self.dates[-FRESH_DAYS]).to_numpy()
        for column in np.flatnonzero(ended & ((before & self.delisted).any(axis=0) | ever_held[-1])):
            detail = "never trades again; taken to exit at this day's price"
            found.append((self.last_trade.iloc[column], self.tickers[column], "delisted", detail))
        return [dict(zip(("date", "ticker", "event", "detail"), row, strict=True)) for row in found]
