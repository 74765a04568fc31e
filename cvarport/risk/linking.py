"""How each kind of instrument that is not fitted follows the stocks that are."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from cvarport.margins.clock import Clock, clock_hour
from cvarport.margins.model import (
    FEWEST_TO_FIT,
    LARGEST_VOLATILITY,
    TRAILING_RETURNS,
    Margins,
    silent_days,
    volatility_alone,
)
from cvarport.market.instruments import NO_GROUP, Instrument
from cvarport.market.returns import Returns
from cvarport.market.series import SydneySeries
from cvarport.numerics.arrays import Floats, Mask
from cvarport.numerics.correlation import MIN_COMMON_ROWS, gap_correlation
from cvarport.risk.annual import annual_weights
from cvarport.risk.build import yardstick
from cvarport.risk.exposures import Regression
from cvarport.risk.links import Links
from cvarport.risk.options import Options

# The figures below are judgements. Those of stand-ins lean towards overstating the risk.
# A group with fewer fitted stocks cannot speak for one of its members, so all the stocks do.
FEWEST_PEERS = 2
# A stand-in is at least as volatile as this share of its peers.
CAUTIOUS_QUANTILE = 0.75
# A stand-in's correlation with its peers is kept in this range, so that it is neither a hedge nor a copy of them.
LEAST_CORRELATION = 0.1
MOST_CORRELATION = 0.95
# That correlation is measured on so many days, and for a sound stock is rounded up by so many standard errors.
CORRELATION_DAYS = 2 * TRAILING_RETURNS
CAUTIOUS_ERRORS = 2
# Little is known of two stand-ins, so what their peers do not explain is taken to be linked too.
STAND_IN_CORRELATION = 0.25
# An index is regressed on no more stocks than it has days for, at so many each.
DAYS_A_STOCK = 3
# The most of the drivers' variance that the stocks may explain.
MOST_EXPLAINED = 0.9
# Drivers close at all hours, so their correlations are taken over runs of this many days.
DRIVER_RUN = 5


class _Block(NamedTuple):
    """Some instruments' betas to the fitted stocks, and the daily covariance of their noise."""

    tickers: list[str]
    betas: Floats
    noise: Floats


def link_instruments(
    instruments: Sequence[Instrument],
    margins: Margins,
    history: Returns,
    series: Mapping[str, SydneySeries],
    index: str | None,
) -> Links:
    """Every instrument's betas to the fitted stocks, and its noise, in the order given.

    `series` are the `index` and the drivers, and `history` has the returns of every stock.
    """
    margins = margins.with_default_filter()
    fitted = len(margins.tickers)
    stand_ins, catch_ups = _stand_ins(instruments, margins, history)
    blocks = [
        _Block(margins.tickers, np.eye(fitted), np.zeros((fitted, fitted))),
        stand_ins,
        _futures(instruments, margins),
    ]
    drivers = {ticker: driver for ticker, driver in series.items() if ticker != index}
    if index and index in series:
        blocks.append(_index(index, series[index], margins))
    if drivers:
        blocks.append(_drivers(drivers, margins))
    options = _options(instruments, margins, first_place=sum(len(block.tickers) for block in blocks))
    if options:
        betas, noise = options.linear_part(margins.volatility.to_numpy()[options.underlyings])
        codes = [instrument.ticker for instrument in instruments if instrument.option]
        blocks.append(_Block(codes, betas[:, None] * np.eye(fitted)[options.underlyings], noise))
    return Links(
        [ticker for block in blocks for ticker in block.tickers],
        margins.tickers,
        np.vstack([block.betas for block in blocks]),
        linalg.block_diag(*(block.noise for block in blocks)),
        options,
        catch_ups,
    ).among([instrument.ticker for instrument in instruments])


def _futures(instruments: Sequence[Instrument], margins: Margins) -> _Block:
    """Each future has the returns of its series, which is fitted."""
    all_futures = [instrument for instrument in instruments if instrument.kind == "future"]
    futures = [future for future in all_futures if future.follows != future.ticker]
    betas = np.eye(len(margins.tickers))[[margins.tickers.index(future.follows) for future in futures]]
    return _Block([future.ticker for future in futures], betas, np.zeros((len(futures), len(futures))))


def _options(instruments: Sequence[Instrument], margins: Margins, first_place: int) -> Options | None:
    """The options among the instruments, if any. They are numbered from `first_place`."""
    priced = tuple(instrument.option for instrument in instruments if instrument.option)
    if not priced:
        return None
    underlyings = np.array([margins.tickers.index(option.terms.underlying) for option in priced])
    one_day = yardstick(margins)
    alone = np.eye(len(margins.tickers))[underlyings]
    deviations = one_day.volatility[underlyings] * [one_day.tail.multiple(weights) for weights in alone]
    places = first_place + np.arange(len(priced))
    return Options(priced, places, underlyings, deviations, margins.returns.dates[-1].date())


def _stand_ins(
    instruments: Sequence[Instrument], margins: Margins, history: Returns
) -> tuple[_Block, dict[str, float]]:
    """The stocks that are not fitted, and the catch-ups of any that have stopped trading.

    Each follows its group's fitted stocks, or all of them if those are too few.
    """
    group_of = {instrument.ticker: instrument.group for instrument in instruments if instrument.kind == "stock"}
    sound = {row.ticker for row in margins.returns.findings if row.code in ("outside", "less_traded")}
    tickers = [ticker for ticker in group_of if ticker not in margins.fits]
    betas = np.empty((len(tickers), len(margins.tickers)))
    deviations = np.empty(len(tickers))
    catch_ups = {}
    for place, ticker in enumerate(tickers):
        peers = np.array([group_of.get(other) == group_of[ticker] for other in margins.tickers])
        if group_of[ticker] == NO_GROUP or peers.sum() < FEWEST_PEERS:
            peers = np.array([other in group_of for other in margins.tickers])
        stock = history.select([ticker]).on_days(margins.returns.dates)
        betas[place], deviations[place], catch_up = _stand_in(margins, peers, stock, ticker in sound)
        if catch_up > 1:
            catch_ups[ticker] = catch_up
    correlation = STAND_IN_CORRELATION + (1 - STAND_IN_CORRELATION) * np.eye(len(tickers))
    return _Block(tickers, betas, correlation * np.outer(deviations, deviations)), catch_ups


def _stand_in(margins: Margins, peers: Mask, stock: Returns, is_sound: bool) -> tuple[Floats, float, float]:
    """The betas, the noise and the catch-up of a stock that follows an equal-risk index of its `peers`.

    If it `is_sound`, being only outside the study, it keeps its own volatility and its correlation is rounded up by
    two standard errors. Otherwise each is the greater of its own and its peers'.
    """
    volatility = margins.volatility.to_numpy()
    scale = margins.volatility_scale[-1]
    with_index = margins.yardstick_correlation @ peers
    spread = math.sqrt(peers @ with_index)
    daily = stock.daily.iloc[:, 0]
    measured, common_days = _correlation_with_peers(margins, peers, stock)
    if is_sound and daily.count() >= FEWEST_TO_FIT:
        correlation = measured + CAUTIOUS_ERRORS / math.sqrt(max(common_days, 1))
        deviation = scale * volatility_alone(stock.tickers[0], daily.to_numpy(), margins.settings)
        days = 1
    else:
        correlation = max(measured, float(with_index[peers].mean() / spread))
        deviation = _cautious_deviation(stock, volatility[peers], scale)
        days = silent_days(stock.price.iloc[:, 0].to_numpy())
    correlation = min(max(correlation, LEAST_CORRELATION), MOST_CORRELATION)
    deviation = min(deviation, LARGEST_VOLATILITY)
    betas = correlation * deviation / spread * peers / volatility
    catch_up = min(days, (LARGEST_VOLATILITY / deviation) ** 2)
    return betas, deviation * math.sqrt(1 - correlation**2), catch_up


def _correlation_with_peers(margins: Margins, peers: Mask, stock: Returns) -> tuple[float, int]:
    """The stock's recent rank correlation with its peers' average, or zero with too few days; and those days."""
    index = margins.one_day_residuals.loc[:, peers].mean(axis=1)
    both = pd.concat([stock.one_day.iloc[:, 0], index], axis=1).dropna().tail(CORRELATION_DAYS)
    if len(both) < MIN_COMMON_ROWS:
        return 0.0, len(both)
    return float(np.nan_to_num(both.corr("spearman").to_numpy()[0, 1])), len(both)


def _cautious_deviation(stock: Returns, peer_volatilities: Floats, scale: float) -> float:
    """The greater of the stock's recent volatility and its peers'."""
    recent = stock.daily.iloc[:, 0].dropna().tail(TRAILING_RETURNS).to_numpy()
    deviation = float(np.quantile(peer_volatilities, CAUTIOUS_QUANTILE))
    if recent.size:
        deviation = max(math.sqrt(np.mean(recent**2)) * max(1.0, scale), deviation)
    return deviation


def _index(ticker: str, index: SydneySeries, margins: Margins) -> _Block:
    """The index, by least squares on the annual covariance's days, so it keeps its variance and covariances there.

    A book that is the index then has no tracking error, as it would under a volatility forecast of the index's own.
    """
    log = _on_stocks_clock(ticker, index, margins).to_numpy()
    seen = ~np.isnan(log)
    weights = annual_weights(margins)[seen]
    roots = np.sqrt(weights / weights.sum())
    index_returns = log[seen] * roots
    stocks = np.nan_to_num(margins.returns.log.to_numpy()[seen]) * roots[:, None]
    closeness = np.abs(index_returns @ stocks) / np.maximum(np.linalg.norm(stocks, axis=0), 1e-12)
    used = np.argsort(-closeness, kind="stable")[: index_returns.size // DAYS_A_STOCK]
    betas = np.zeros(stocks.shape[1])
    betas[used] = np.linalg.lstsq(stocks[:, used], index_returns)[0]
    variance = np.sum((index_returns - stocks @ betas) ** 2) * margins.volatility_scale[-1] ** 2
    return _Block([ticker], betas[None], np.array([[variance]]))


def _on_stocks_clock(ticker: str, index: SydneySeries, margins: Margins) -> "pd.Series[float]":
    """Its one-day log returns, as if it were one more stock and left the others' clock alone."""
    hour = clock_hour([margins.by_date.closing_hours[stock] for stock in margins.tickers])
    if index.hour == hour:
        return index.one_day.reindex(margins.returns.dates)
    both = index.beside(margins.by_date, ticker)
    clock = Clock.fit(both, hour)
    if clock:
        both = clock.synchronised(both)
    return both.one_day[ticker]


def _drivers(drivers: Mapping[str, SydneySeries], margins: Margins) -> _Block:
    """The drivers, linked so that on the yardstick each stock's regression on each is its measured response."""
    moves = pd.DataFrame({ticker: driver.moves for ticker, driver in drivers.items()}).reindex(margins.returns.dates)
    deviations = moves.std().to_numpy()
    covariance = gap_correlation(moves.rolling(DRIVER_RUN).sum().to_numpy()) * np.outer(deviations, deviations)
    with_stocks = np.array([responses(margins.returns, moves[ticker]) for ticker in moves]) * deviations[:, None] ** 2
    volatility = margins.volatility.to_numpy()
    betas = np.linalg.solve(margins.yardstick_correlation * np.outer(volatility, volatility), with_stocks.T).T
    explained = betas @ with_stocks.T
    # Responses over years need not fit today's volatilities. A smaller variance makes room, and keeps them as they are.
    share = min(1.0, MOST_EXPLAINED / linalg.eigvalsh(explained, covariance)[-1])
    return _Block(list(drivers), share * betas, share * covariance - share**2 * explained)


def responses(stocks: Returns, moves: "pd.Series[float]") -> Floats:
    """Each stock's beta to one driver by itself."""
    returns = stocks.log.fillna(0.0).where(stocks.simple.notna()).to_numpy()
    return np.nan_to_num(Regression(returns, moves.to_frame()).betas[:, 0])
