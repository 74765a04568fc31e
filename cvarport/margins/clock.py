"""Returns on one clock, for stocks whose markets close at different hours (after Burns, Engle and Mezrich 1998).

New York's close of Monday reaches Sydney on Tuesday, so by date their returns hardly seem linked. Here each foreign
stock is priced as at Sydney's close: its last close, plus the move that the markets open since then predict for it.
A day's return is the change in that price. Over any run of days it sums to about the true return, and the stocks of
the clock's own market are left as they are.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from cvarport.market.exchanges import ASIA_CLOSED, SAME_HOURS
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats, Mask

# These figures are judgements. They trade following a stock's links closely against fitting noise.
# A stock's peers are weighted by this power of their correlation with it, so that the closest few count.
CLOSENESS = 6
# A lower correlation counts as this, so that every market's weights have a sum above zero.
LEAST_LINK = 0.01
# Those correlations are of sums over this many days, so that markets with different hours overlap.
LINK_DAYS = 3
# How many past days of its peers predict a stock's next return.
PEER_LAGS = 2
# In deviations. No one day may rule a regression.
LARGEST_REGRESSED_MOVE = 4.0
# A stock with fewer returns has nothing predicted, as its slopes would be mostly noise.
FEWEST_REGRESSED_DAYS = 60


@dataclass(frozen=True, eq=False)
class Clock:
    """The regressions that price each foreign stock as at one hour.

    `lead_betas` is (lags, stocks, stocks): the part of each column's next return that each row's return predicts.

    The stocks that are `a_day_behind` close after the clock, which therefore has their close of the day before.
    """

    a_day_behind: Mask
    lead_betas: Floats

    @classmethod
    def fit(cls, returns: Returns, clock: float | None = None) -> "Clock | None":
        """Regress each foreign stock on the markets that have closed since its own did.

        None if all the stocks close at about the hour of the `clock`, which is by default their `clock_hour`.
        """
        hours = np.array([returns.closing_hours.get(ticker, 0.0) for ticker in returns.tickers])
        clock = clock_hour(hours.tolist()) if clock is None else clock
        # How old each stock's last close is when the clock strikes.
        ages = np.where(np.abs(hours - clock) < SAME_HOURS, 0.0, (clock - hours) % 24)
        if not ages.any():
            return None
        a_day_behind = (ages > 0) & (hours > clock)
        log, span = _as_known(returns, a_day_behind)
        known = np.where(span == 1, log, np.nan)
        deviations = np.nanstd(known, axis=0)
        standard = np.clip(known / deviations, -LARGEST_REGRESSED_MOVE, LARGEST_REGRESSED_MOVE)
        filled = np.nan_to_num(standard)
        links = np.corrcoef(sliding_window_view(filled, LINK_DAYS, axis=0).sum(axis=-1), rowvar=False)
        lead_betas = np.zeros((PEER_LAGS, hours.size, hours.size))
        for stock in np.flatnonzero(ages).tolist():
            portfolios = _peers(stock, ages, links[stock])
            slopes = _slopes(filled @ portfolios.T, standard[:, stock])
            lead_betas[:, :, stock] = slopes @ portfolios * deviations[stock] / deviations
        return cls(a_day_behind, lead_betas)

    def synchronised(self, returns: Returns) -> Returns:
        """The returns as they would be if every market closed at the clock's hour."""
        log, span = _as_known(returns, self.a_day_behind)
        filled = np.nan_to_num(log)
        predicted = np.sum([_lagged(filled, lag) @ self.lead_betas[lag] for lag in range(PEER_LAGS)], axis=0)
        at_last_trade = pd.DataFrame(np.where(np.isnan(log), np.nan, predicted)).ffill().shift().fillna(0.0).to_numpy()
        dates, tickers = returns.log.index, returns.log.columns
        return replace(
            returns,
            log=pd.DataFrame(log + predicted - at_last_trade, dates, tickers),
            span=pd.DataFrame(span, dates, tickers),
            closing_hours={},
        )


def clock_hour(hours: Collection[float]) -> float:
    """The closing hour that all are priced at: the first if an Asian market is among them, and otherwise the last."""
    return min(hours) if min(hours) < ASIA_CLOSED else max(hours)


def _as_known(returns: Returns, a_day_behind: Mask) -> tuple[Floats, Floats]:
    """Each day's log returns and their spans, between the last closes that the clock had seen."""
    log, span = returns.log.to_numpy(), returns.span.to_numpy()
    # A move abroad on a holiday at home is seen a day before the rest of the return that it is part of.
    early = np.nan_to_num(returns.on_holidays.reindex(index=returns.dates, columns=returns.tickers).to_numpy(float))
    delayed = _lagged(log - early, 1, np.nan)
    is_alone = np.isnan(delayed) & (early != 0)
    delayed = np.where(is_alone, 0.0, delayed) + early
    delayed_span = np.where(is_alone, 1.0, _lagged(span, 1, np.nan))
    return np.where(a_day_behind, delayed, log), np.where(a_day_behind, delayed_span, span)


def _lagged(table: Floats, days: int, fill: float = 0.0) -> Floats:
    """The table moved so many `days` later, with `fill` in its first rows."""
    return np.pad(table, ((days, 0), (0, 0)), constant_values=fill)[: len(table)]


def _peers(stock: int, ages: Floats, links: Floats) -> Floats:
    """A portfolio for each market that has closed since the stock's did, and last the stock itself, as rows."""
    markets = np.where(ages < ages[stock] - SAME_HOURS, np.round(ages / SAME_HOURS), np.nan)
    closeness = np.maximum(np.nan_to_num(links), LEAST_LINK) ** CLOSENESS
    rows = [closeness * (markets == market) for market in np.unique(markets[~np.isnan(markets)])]
    portfolios = [row / row.sum() for row in rows]
    itself = np.arange(ages.size) == stock
    return np.array([*portfolios, itself])


def _slopes(portfolios: Floats, stock_returns: Floats) -> Floats:
    """The regression of the stock's next return on the portfolios' last few, (lags, portfolios)."""
    terms = np.hstack([_lagged(portfolios, lag + 1) for lag in range(PEER_LAGS)])
    seen = ~np.isnan(stock_returns)
    slopes = np.linalg.lstsq(terms[seen], stock_returns[seen])[0]
    if np.count_nonzero(seen) < FEWEST_REGRESSED_DAYS:
        slopes *= 0.0
    return np.asarray(slopes.reshape(PEER_LAGS, -1))
