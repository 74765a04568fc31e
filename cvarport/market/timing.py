"""When a series closes, judged by how it moves with the stocks on the same day and on the days either side."""

import calendar
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.market.currencies import HOME
from cvarport.market.exchange_rates import YAHOO_LATE_FROM, name_of_rate, pair_of, redated
from cvarport.market.exchanges import ASIA_CLOSED, MARKETS, NEW_YORK_CLOSE, SYDNEY_CLOSE, market_for
from cvarport.market.prices import Prices
from cvarport.market.tickers import currency_in_name, market_of, name_some, suffix_of

# In standard errors. Chance gives a correlation this large once in 2,000 tries.
BEYOND_CHANCE = 3.5
# The fewest common days on which a link is judged: a judgement.
FEWEST_DAYS = 30
# Moves are clipped at this many mean absolute moves, so that no one day rules a correlation. A judgement.
CLIP_MEAN_MOVES = 3.0
# Of a link with Sydney's stocks, the share that falls on their next day is 0.55 to 0.75 for New York's funds, metals
# and currencies. Thinly traded stocks follow their own index with a share of up to 0.2.
ABROAD_LAG = 0.4
# Beyond this share the same day has nothing, which no time zone explains.
WHOLE_DAY_LAG = 0.85
# Yahoo's rates follow Sydney's previous day by a third as much as its same day. One that is fixed at Sydney's close
# does not follow it at all.
LATE_RATES_SHARE = 0.3


class Link(NamedTuple):
    """A series' correlation with some stocks' previous, same and next day, signed so that the largest is positive."""

    previous: float
    same: float
    next: float
    error: float

    def is_clear(self, correlation: float) -> bool:
        """Whether one of its correlations is beyond chance."""
        return correlation > BEYOND_CHANCE * self.error

    @property
    def strength(self) -> float:
        """The largest correlation, in standard errors."""
        return max(self.previous, self.same, self.next) / self.error

    @property
    def lag(self) -> float:
        """The share of a day's news by which the series closes after the stocks. Zero if the link could be chance."""
        previous, same, following = (max(correlation, 0.0) for correlation in (self.previous, self.same, self.next))
        if self.strength > BEYOND_CHANCE:
            return (following - previous) / (previous + same + following)
        return 0.0

    @property
    def is_a_day_apart(self) -> bool:
        return abs(self.lag) > WHOLE_DAY_LAG and not self.is_clear(self.same)


NO_LINK = Link(0.0, 0.0, 0.0, 1.0)


def link_between(moves: "pd.Series[float]", stocks: "pd.Series[float]") -> Link:
    """How a series moves with some stocks. Both are from `daily_moves`."""
    both = pd.concat([moves, stocks], axis=1, sort=True)
    of_series, of_stocks = both.iloc[:, 0], both.iloc[:, 1]
    days = len(both.dropna())
    if days < FEWEST_DAYS:
        return NO_LINK
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num([of_series.corr(of_stocks.shift(step)) for step in (1, 0, -1)])
    previous, same, following = correlations * np.sign(correlations[np.abs(correlations).argmax()])
    return Link(previous, same, following, 1 / math.sqrt(days))


def daily_moves(close: pd.DataFrame) -> "pd.Series[float]":
    """On every weekday, the columns' average move since the weekday before, each in units of its own mean move."""
    weekdays = pd.date_range(close.index[0], close.index[-1], unit="s") if len(close) else pd.DatetimeIndex([])
    levels = close.where(close > 0).reindex(weekdays[weekdays.day_of_week < calendar.SATURDAY])
    moves = pd.DataFrame(np.log(levels)).diff()
    return (moves / moves.abs().mean()).clip(-CLIP_MEAN_MOVES, CLIP_MEAN_MOVES).mean(axis=1)


def moves_by_market(prices: Prices, tickers: Iterable[str]) -> "dict[float, pd.Series[float]]":
    """The `daily_moves` of the tickers that close at each hour, from the earliest."""
    markets: dict[float, list[str]] = {}
    for ticker in tickers:
        markets.setdefault(prices.hour_of(ticker), []).append(ticker)
    return {hour: daily_moves(prices.close[markets[hour]]) for hour in sorted(markets)}


def with_timing_settled(prices: Prices, series: Collection[str]) -> Prices:
    """With each exchange rate on its true day, and a closing hour for whatever no market gives one."""
    unplaced = [ticker for ticker in prices.tickers if not pair_of(ticker) and _has_no_market(ticker, prices, series)]
    placed = [ticker for ticker in prices.tickers if not pair_of(ticker) and ticker not in unplaced]
    if not placed or (prices.rates is None and not unplaced):
        return prices
    markets = moves_by_market(prices, placed)
    # A series in a foreign currency may be the only one that shows a rate's day.
    abroad = [ticker for ticker in unplaced if currency_in_name(ticker) not in ("", HOME)]
    for_rates = moves_by_market(prices, [*placed, *abroad]) if abroad else markets
    prices = _with_rates_redated(prices, for_rates)
    hours = dict(prices.hours)
    for ticker in unplaced:
        link, hour = _link_and_hour(prices.close[[ticker]], markets)
        # A series that is a whole day out is left to be refused as misdated. A stock's suffix says that it is abroad.
        is_misdated = link.is_a_day_apart and not suffix_of(ticker)
        if link is not NO_LINK and hour != prices.hour_of(ticker) and not is_misdated:
            hours[ticker] = hour
    rates = pd.DataFrame() if prices.rates is None else prices.rates
    for name in rates.columns.difference(list(hours)):
        _, hour = _link_and_hour(rates[[name]], for_rates)
        if hour > SYDNEY_CLOSE:
            hours[name] = hour
    return replace(prices, hours=hours)


def _has_no_market(ticker: str, prices: Prices, series: Collection[str]) -> bool:
    """A currency shows the market too, unless it is the one that everything is counted in, or only part of a name."""
    if currency_in_name(ticker):
        return True
    if market_of(ticker) in MARKETS or not (suffix_of(ticker) or ticker in series):
        return False
    currency = prices.currencies.get(ticker, HOME)
    return currency == HOME or market_for("", currency) is None


def _link_and_hour(close: pd.DataFrame, markets: "Mapping[float, pd.Series[float]]") -> tuple[Link, float]:
    """A series' link with the earliest market that it clearly moves with, and the closing hour which that implies."""
    moves = daily_moves(close)
    for hour, stocks in markets.items():
        link = link_between(moves, stocks)
        if link.strength > BEYOND_CHANCE:
            return link, _implied_hour(link, hour)
    return NO_LINK, SYDNEY_CLOSE


def _implied_hour(link: Link, market_hour: float) -> float:
    """When a series closes, given its link with a market that closes at `market_hour`."""
    if market_hour < ASIA_CLOSED:
        return NEW_YORK_CLOSE if link.lag > ABROAD_LAG else SYDNEY_CLOSE
    return SYDNEY_CLOSE if link.lag < -ABROAD_LAG else market_hour


def _with_rates_redated(prices: Prices, markets: "Mapping[float, pd.Series[float]]") -> Prices:
    """Move each exchange rate that is a day out to its true day.

    Yahoo's rates are late only from a known day, so the days before it and from it are judged apart.
    """
    if prices.rates is None:
        return prices
    rates = {name: prices.rates[name].dropna() for name in prices.rates.columns}
    moved: set[str] = set()
    for is_recent in (False, True):
        in_period = {name: (rate.index >= YAHOO_LATE_FROM) == is_recent for name, rate in rates.items()}
        judged = {name: rates[name][days] for name, days in in_period.items() if name not in prices.hours}
        yahoos = prices.yahoo_named if is_recent else ()
        days_out = _days_out(judged, markets, yahoos)
        for name, days in days_out.items():
            rates[name] = redated(rates[name], days, in_period[name])
        moved |= days_out.keys()
        for days in set(days_out.values()):
            moved_alike = {name: judged[name] for name in days_out if days_out[name] == days}
            prices = prices.with_note(_redating_note(moved_alike, days))
    if not moved:
        return prices
    table = pd.concat(rates, axis=1, sort=True).rename_axis("Date")
    columns = {ticker: table[name_of_rate(ticker)] for ticker in prices.tickers if name_of_rate(ticker) in moved}
    return replace(prices, rates=table, close=prices.close.assign(**columns))


def _redating_note(rates: "Mapping[str, pd.Series[float]]", days: int) -> str:
    first = min(rate.index[0] for rate in rates.values())
    last = max(rate.index[-1] for rate in rates.values())
    side, fault = ("previous", "late, as Yahoo's are") if days < 0 else ("next", "early")
    return (
        f"From {first:%Y-%m-%d} to {last:%Y-%m-%d}, the rates for {name_some(rates)} move with the stocks' {side} day. "
        f"They are inferred to be a day {fault}, and are redated."
    )


def _days_out(
    rates: "Mapping[str, pd.Series[float]]", markets: "Mapping[float, pd.Series[float]]", yahoos: Collection[str]
) -> dict[str, int]:
    """The weekdays by which to move each rate that is misdated.

    One that the stocks do not settle is set beside the rates that they do, and one of Yahoo's goes with its others.
    """
    moves = {name: daily_moves(rate.to_frame()) for name, rate in rates.items() if len(rate) > FEWEST_DAYS}
    verdicts = {name: _by_stocks(rate, markets, name in yahoos) for name, rate in moves.items()}
    settled = {name: days for name, days in verdicts.items() if days is not None}
    out = dict(settled)
    for name in moves.keys() - settled.keys():
        links = [link_between(moves[name], moves[other].shift(days)) for other, days in settled.items()]
        by_rates = None
        if links:
            strongest = max(links, key=lambda link: link.strength)
            by_rates = _by_later_market(strongest)
        with_yahoos = [days for other, days in settled.items() if name in yahoos and other in yahoos]
        out[name] = min(with_yahoos, default=0) if by_rates is None else by_rates
    return {name: out[name] for name in moves if out[name]}


def _by_stocks(moves: "pd.Series[float]", markets: "Mapping[float, pd.Series[float]]", is_yahoos: bool) -> int | None:
    """The weekdays by which the stocks say to move a rate.

    None if they do not say. Markets that close after Sydney tell a late rate most clearly.
    """
    links = {hour: link_between(moves, stocks) for hour, stocks in markets.items()}
    sydney = links.get(SYDNEY_CLOSE, NO_LINK)
    is_sydneys = sydney.is_clear(sydney.same) and sydney.previous + 2 * sydney.error < LATE_RATES_SHARE * sydney.same
    if is_sydneys and not is_yahoos:
        return 0
    later = [hour for hour in links if hour > ASIA_CLOSED]
    if later:
        hour = max(later, key=lambda hour: links[hour].strength)
        days = _by_later_market(links[hour], is_yahoos)
        # Any rate of New York's close leads London by some hours.
        if days is not None and (days < 1 or hour >= NEW_YORK_CLOSE):
            return days
    if sydney.is_clear(sydney.previous) and sydney.previous > sydney.next:
        return -1
    if sydney.is_clear(sydney.next):
        return 0
    return None


def _by_later_market(link: Link, is_yahoos: bool = False) -> int | None:
    """The weekdays by which a link with a later market says to move a rate; None if it could be chance.

    A rate that is fixed in Europe's afternoon follows New York's previous and same day about equally.
    """
    if link.strength <= BEYOND_CHANCE:
        return None
    late_above = link.same if is_yahoos else 2 * link.same
    if link.previous > max(link.next, late_above):
        return -1
    if link.next > max(link.previous, 2 * link.same):
        return 1
    return 0
