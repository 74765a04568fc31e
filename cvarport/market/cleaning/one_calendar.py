"""One calendar for all stocks: the day that a study is as of, and dates that cannot be right."""

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.findings import ALL_STOCKS, Finding
from cvarport.market.prices import Prices
from cvarport.market.tickers import name_some
from cvarport.market.timing import CLIP_MEAN_MOVES
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.numerics.correlation import pairwise_correlation

# The thresholds here are judgements, between passing wrong dates and refusing true ones.
# Stocks whose prices end within this many days of each other were cut off together, not delisted one by one.
TOGETHER_DAYS = 60
# A stock is regularly priced if it has a price on this share of its last days.
REGULAR_SHARE = 0.8
# This many copies of a stock's last price are taken to be a vendor's filling.
FILLED_RUN = 3
# Prices that end more than this before --end get a notice.
LATE_END_WEEKDAYS = 3
# To show a wrong date, a correlation a day apart must be over this, and over so many standard errors.
LEAST_LAGGED_CORRELATION = 0.2
LAGGED_ERRORS = 6.0
# Up to this share of the stocks may be misdated, and only be excluded.
ODD_STOCK_SHARE = 0.02


def last_common_day(prices: Prices) -> tuple[pd.Timestamp, list[str]]:
    """The last day that most of the regularly priced stocks have, and the stocks that run past it."""
    close = prices.close.to_numpy()
    priced = close > 0
    if prices.volume is not None:
        priced &= prices.volume.to_numpy() != 0
    days = np.flatnonzero(priced.any(axis=1))
    if not days.size:
        return prices.dates[-1], []
    stocks = np.flatnonzero(priced.any(axis=0))
    priced = priced[days][:, stocks]
    lasts = _last_rows(priced, close[days][:, stocks])
    firsts = priced.argmax(axis=0)
    starts = np.maximum(firsts, lasts - TOGETHER_DAYS)
    regular = np.array([priced[starts[n] : lasts[n] + 1, n].mean() >= REGULAR_SHARE for n in range(stocks.size)])
    row = days.size - 1
    for last in np.unique(lasts[regular]).tolist():
        running = regular & (lasts > last - TOGETHER_DAYS)
        if 2 * np.count_nonzero(running & (lasts > last)) <= np.count_nonzero(running):
            row = last
            break
    return prices.dates[int(days[row])], prices.close.columns[stocks[lasts > row]].tolist()


def _last_rows(priced: Mask, close: Floats) -> Ints:
    """Each stock's last row with a price, without the copies of it that a vendor may have filled in after."""
    lasts = len(priced) - 1 - priced[::-1].argmax(axis=0)
    differs = priced & (close != close[lasts, np.arange(lasts.size)])
    run_starts = np.where(differs.any(axis=0), len(priced) - differs[::-1].argmax(axis=0), lasts)
    return np.asarray(np.where(lasts - run_starts >= FILLED_RUN, run_starts, lasts))


def end_notice(last: pd.Timestamp, later: list[str], prices: Prices, asked: pd.Timestamp | None) -> list[Finding]:
    """A finding if the study ends before the data do, or well before the day asked for."""
    if later:
        verb = "has" if len(later) == 1 else "have"
        cause = (
            f"the last day that most stocks have. Only {name_some(later, 5)} {verb} "
            f"later prices, up to {prices.close.dropna(how='all').index[-1]:%Y-%m-%d}; renew the others to use them"
        )
    elif asked is not None and np.busday_count(last.date(), asked.date()) > LATE_END_WEEKDAYS:
        cause = f"where the prices end, and not as of {asked:%Y-%m-%d} as asked"
    else:
        return []
    return [Finding(ALL_STOCKS, last, f"This study is as of {last:%Y-%m-%d}, {cause}.", "kept", "earlier_end")]


def misdated_stocks(log_returns: pd.DataFrame, strict: bool) -> dict[str, Finding]:
    """Find stocks dated a day out: they move with others' next or previous day far more than with their same day.

    With `strict` that is refused, but for the odd stock of a long list, which is only excluded.
    """
    values = _standardised(log_returns.to_numpy())
    early, late = _lagged_against_others(values)
    # The sum of the other stocks shows a weaker link than any one of them does.
    early_on_sum, late_on_sum = _lagged_against_sum(values)
    early |= early_on_sum
    late |= late_on_sum
    # Where some lead and others follow, the smaller set is taken to be the misdated one.
    if not early.any() or 0 < late.sum() < early.sum():
        fewer, side = late, "after"
    else:
        fewer, side = early, "before"
    tickers = list(log_returns.columns[fewer])
    fault = f"move a day {side} other stocks', so one set of dates is a day out, or they trade in another time zone"
    if strict and len(tickers) > ODD_STOCK_SHARE * fewer.size:
        raise DataError(f"The prices of {name_some(tickers)} {fault}. Correct the dates, or leave those stocks out.")
    last = log_returns.index[-1]
    return {ticker: Finding(ticker, last, f"its prices {fault}", "excluded", "misdated") for ticker in tickers}


def _lagged_against_others(values: Floats) -> tuple[Mask, Mask]:
    """The stocks that move a day before at least two others, and those a day after. Of a pair, one other will do."""
    count = values.shape[1]
    correlations, common_days = pairwise_correlation(np.hstack([values[:-1], values[1:]]))
    # Each stock's day, down, with each stock's next day, across.
    lagged, common = correlations[:count, count:], common_days[:count, count:]
    np.fill_diagonal(lagged, 0.0)
    pairs = _is_lagged(lagged, np.zeros(1), common)
    # Few stocks get this far, and only theirs need the same day's correlations.
    suspects = np.flatnonzero(pairs.any(axis=0) | pairs.any(axis=1))
    among = np.ix_(suspects, suspects)
    pairs[among] = _is_lagged(lagged[among], pairwise_correlation(values[:, suspects])[0], common[among])
    partners = 2 if count > 2 else 1
    return pairs.sum(axis=1) >= partners, pairs.sum(axis=0) >= partners


def _lagged_against_sum(values: Floats) -> tuple[Mask, Mask]:
    """The stocks that move a day before the sum of all the others, and those a day after it."""
    seen = ~np.isnan(values)
    filled = np.where(seen, values, 0.0)
    rest = filled.sum(axis=1, keepdims=True) - filled
    days = seen.sum(axis=0)
    same_day = _by_column(filled, seen, rest)
    early = _is_lagged(_by_column(filled[:-1], seen[:-1], rest[1:]), same_day, days)
    late = _is_lagged(_by_column(filled[1:], seen[1:], rest[:-1]), same_day, days)
    return early, late


def _standardised(log: Floats) -> Floats:
    """In units of each stock's mean move, with the wildest days cut back."""
    with np.errstate(divide="ignore", invalid="ignore"):
        usual = np.nansum(np.abs(log), axis=0) / (~np.isnan(log)).sum(axis=0)
        return np.asarray(np.clip(log / usual, -CLIP_MEAN_MOVES, CLIP_MEAN_MOVES))


def _is_lagged(lagged: Floats, same_day: Floats, days: Floats | Ints) -> Mask:
    beyond_chance = np.maximum(LEAST_LAGGED_CORRELATION, LAGGED_ERRORS / np.sqrt(np.maximum(days, 1)))
    return np.asarray((lagged > beyond_chance) & (lagged > 2 * np.abs(same_day)))


def _by_column(first: Floats, seen: Mask, second: Floats) -> Floats:
    """The correlation of each column, which is zero where not `seen`, with its counterpart. Means are negligible."""
    second = second * seen
    scale = np.sqrt(np.vecdot(first.T, first.T) * np.vecdot(second.T, second.T))
    return np.asarray(np.vecdot(first.T, second.T) / np.where(scale > 0, scale, np.inf))
