"""Why a book's CVaR differs from an earlier study's, and how that study's forecast fared."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.books.options import LEAST_PRICE
from cvarport.market.files.runs.earlier import Earlier
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.black_scholes import option_price, side_of
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.forecast import Forecast
from cvarport.risk.replays import Past
from cvarport.risk.tails import FixedTail, Tail

CAUSES = ("price drift", "flows", "trades", "volatility", "correlation", "the rest")
# A holder's return that is further than this from the price's, in logs, comes from a change in the share count.
LARGEST_DIVIDEND_GAP = 0.15
# After such a change, a holding within this share of what it would have grown to was not traded. Both are judgements.
SAME_HOLDING = 0.005
# A floor on growth, so that a total loss does not divide by zero.
LEAST_GROWTH = 1e-12


class Untraded(NamedTuple):
    """The weights that an earlier book would have today, over the forecast's instruments.

    Attributes
    ----------
    drifted : at today's prices, with the cash of then.
    after_flows : the same holdings over today's value, so that the cash has all that came in or went out.
    as_ordered : likewise, after the earlier study's orders if those were placed.
    """

    drifted: Floats
    after_flows: Floats
    as_ordered: Floats
    were_orders_placed: bool


@dataclass(frozen=True, eq=False)
class Changes:
    """The change in a book's CVaR since an earlier study.

    Arrays run over `tickers`, which were held then or are now, with the largest change first.

    Attributes
    ----------
    by_cause : each stock's part of the change in CVaR. Flows are money in or out, dividends included.
    ends, losses : the earlier book, untraded, over each whole run of its horizon since.
    """

    earlier: Earlier
    tickers: list[str]
    weights_then: Floats
    weights: Floats
    by_cause: dict[str, Floats]
    ends: pd.DatetimeIndex
    losses: Floats
    untraded: Untraded

    @property
    def passed_var(self) -> Mask:
        """Which of the `losses` were beyond the earlier study's VaR."""
        return self.losses > self.earlier.figures.var


def changes_since(earlier: Earlier, book: Book, has_shares: bool, forecast: Forecast, past: Past) -> Changes:
    """Split the change in CVaR since the `earlier` study among its causes."""
    weights = forecast.spread(book.tickers, book.weights)
    then = Book.of_weights(forecast.instruments, earlier.weights.reindex(forecast.tickers, fill_value=0.0).to_numpy())
    _, dates, returns, _ = past.since(earlier.date)
    returns = _with_options_as_held(returns, dates, earlier, forecast)
    untraded = _untraded_since(earlier, book, has_shares, forecast, returns)

    steps = _contributions_by_step(earlier, then.weights, untraded, weights, forecast)
    order = np.argsort(-np.abs(steps[-1] - steps[0]), kind="stable")
    is_or_was_held = (then.weights != 0) | (weights != 0)
    order = order[is_or_was_held[order]]
    by_cause = {cause: (after - before)[order] for cause, (before, after) in zip(CAUSES, pairwise(steps), strict=True)}

    losses = _losses_by_period(then, returns, earlier.horizon)
    ends = dates[earlier.horizon - 1 :: earlier.horizon]
    stocks = forecast.tickers
    tickers = [stocks[stock] for stock in order]
    return Changes(earlier, tickers, then.weights[order], weights[order], by_cause, ends, losses, untraded)


def _contributions_by_step(
    earlier: Earlier, weights_then: Floats, untraded: Untraded, weights: Floats, forecast: Forecast
) -> list[Floats]:
    """Each stock's part of the CVaR: in the earlier book, and then after each of the `CAUSES`.

    One thing is brought up to date at a time, so that the causes sum to the whole change.

    A stock that the earlier study did not cover starts from today's volatility and correlations.
    """
    stocks = forecast.tickers
    today = replace(forecast.yardstick, covariance=forecast.covariance_for(weights))
    # Other holdings have another scale on volatility, and that is the trades' doing.
    rescaled = today.tail.multiple(weights) / today.tail.multiple(untraded.after_flows)
    old = earlier.covariance.reindex(index=stocks, columns=stocks).to_numpy()
    old_volatility = np.where(np.isnan(np.diag(old)), today.volatility / rescaled, np.sqrt(np.diag(old)))
    old_correlation = np.where(np.isnan(old), today.correlation, old / np.outer(old_volatility, old_volatility))

    deviation = np.sqrt(earlier.weights.to_numpy() @ earlier.covariance.to_numpy() @ earlier.weights.to_numpy())
    if deviation:
        tail = FixedTail(Tail(0.0, earlier.figures.cvar / deviation))
    else:
        tail = FixedTail(_unscaled_tail(forecast, weights))

    def contributions(weights: Floats, volatility: Floats, correlation: Floats) -> Floats:
        covariance = correlation * np.outer(volatility, volatility)
        return ClosedFormRisk(stocks, earlier.confidence, 0 * weights, covariance, tail).contributions(weights)

    return [
        contributions(weights_then, old_volatility, old_correlation),
        contributions(untraded.drifted, old_volatility, old_correlation),
        contributions(untraded.after_flows, old_volatility, old_correlation),
        contributions(weights, rescaled * old_volatility, old_correlation),
        contributions(weights, today.volatility, old_correlation),
        contributions(weights, today.volatility, today.correlation),
        forecast.yardstick.contributions(weights),
    ]


def _untraded_since(earlier: Earlier, today: Book, has_shares: bool, forecast: Forecast, returns: Floats) -> Untraded:
    """Carry the earlier book to today with no trades.

    `returns` are a holder's, of each day since. Without real amounts on both days, only the weights can drift.
    """
    then = earlier.positions.reindex(forecast.tickers)
    weights = then["weight"].fillna(0.0).to_numpy()
    drifted = Book.of_weights(forecast.instruments, weights).after(returns).weights
    by_weights_alone = Untraded(drifted, drifted, drifted, were_orders_placed=False)
    if not (has_shares and earlier.has_real_amounts):
        return by_weights_alone
    growth = np.prod(1 + returns, axis=0)
    shares_now = forecast.spread(today.tickers, today.quantities)
    values_now = forecast.spread(today.tickers, today.exposures)
    prices_then, prices_now = then["price"].to_numpy(), forecast.last_prices
    by_price = prices_now / prices_then
    has_same_shares = np.abs(np.log(by_price / np.maximum(growth, LEAST_GROWTH))) < LARGEST_DIVIDEND_GAP

    def values_of(shares: Floats) -> Floats:
        grown = np.where(np.isnan(shares * prices_then), weights * earlier.figures.value, shares * prices_then)
        grown = grown * np.where(has_same_shares, by_price, growth)
        is_kept = np.where(has_same_shares, False, np.abs(values_now - grown) <= SAME_HOLDING * np.abs(grown))
        return np.where((shares == shares_now) | is_kept, values_now, grown)

    held = values_of(then["shares"].to_numpy())
    ordered = values_of(then["shares_after"].to_numpy())
    is_target = earlier.book == "target"
    without_orders = np.zeros_like(held) if is_target else held
    were_placed = bool(np.abs(ordered - values_now).sum() < np.abs(without_orders - values_now).sum())
    if is_target and not were_placed:  # no money was ever in it
        return by_weights_alone
    value = held.sum() + earlier.figures.value * (1 - weights.sum())
    as_ordered = ordered if were_placed else held
    return Untraded(held / value, held / today.value, as_ordered / today.value, were_placed)


def _losses_by_period(book: Book, returns: Floats, horizon: int) -> Floats:
    """The untraded book's loss over each whole run of `horizon` days. `returns` are (days, instruments)."""
    growth = 1 + (book.drifting_weights(returns) * returns).sum(axis=1)
    periods = growth.size // horizon
    losses: Floats = 1 - growth[: periods * horizon].reshape(periods, horizon).prod(axis=1)
    return losses


def _with_options_as_held(returns: Floats, dates: pd.DatetimeIndex, earlier: Earlier, forecast: Forecast) -> Floats:
    """Each earlier option goes from its price of then to today's, as its volatility goes steadily between them."""
    returns = returns.copy()
    if not len(dates):
        return returns
    for place in np.flatnonzero(forecast.is_option).tolist():
        instrument = forecast.instruments[place]
        returns[:, place] = 0.0
        if instrument.option and instrument.ticker in earlier.options:
            terms, spot, price, volatility, *_ = instrument.option
            growth = np.cumprod(1 + returns[:, forecast.followed[place]] * (dates <= pd.Timestamp(terms.expiry)))
            years = np.array([terms.years_from(date.date()) for date in dates])
            _, volatility_then = earlier.options[instrument.ticker]
            volatilities = np.linspace(volatility_then, volatility, len(dates) + 1)[1:]
            path = option_price(side_of(terms.right), spot * growth / growth[-1], terms.strike, years, volatilities)
            path = np.append(np.maximum(path[:-1], LEAST_PRICE * spot), price) * instrument.option_price / price
            returns[:, place] = path / np.append(earlier.positions["price"][instrument.ticker], path[:-1]) - 1
    return returns


def _unscaled_tail(forecast: Forecast, weights: Floats) -> Tail:
    """Today's tail without the scale, which counts as volatility."""
    tail = forecast.yardstick.tail
    return Tail(0.0, tail(weights).kappa / tail.multiple(weights))
