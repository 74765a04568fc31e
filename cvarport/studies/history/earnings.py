"""What each instrument earned between two books: by being held, through an event, and by its trades."""

import datetime as dt
import math
from collections.abc import Mapping

from cvarport.market.instruments import cash_ticker
from cvarport.market.options import read_terms
from cvarport.market.record import Record, StoredBook, StoredPosition
from cvarport.market.transactions import Transaction
from cvarport.risk.black_scholes import option_price, side_of
from cvarport.studies.history.events import Holding, ShareEvent
from cvarport.studies.history.paths import Path, ReturnPaths
from cvarport.studies.history.spans import Doubt, Earning, Matter

# An underlying's price that is this many times the strike, or as many times less, is in other units. A judgement.
FURTHEST_STRIKE = 4.0


def by_holding(
    ticker: str, then: StoredPosition, path: Path | None, end: Record, days: int, contract_price: float
) -> Earning:
    """What a position earned over a span, had it not been traded.

    An option has no `path`, but a `contract_price` at the `end`.
    """

    def all_at_once(gain: float, *matters: Matter) -> Earning:
        doubts = tuple(Doubt(ticker, end.date, matter) for matter in matters)
        first_day = gain if days == 1 or not gain else math.nan
        return Earning(by_price=gain, first_day=first_day, doubts=doubts)

    now = end.book.positions.get(ticker)
    if ticker in end.book.written_off:
        return all_at_once(-then.exposure)
    # A suspended stock that is written down has lost that, though its price has not moved.
    if now and then.quantity and now.quantity and (then.is_stated or now.is_stated):
        return all_at_once(then.quantity * now.exposure / now.quantity - then.exposure)
    if then.option:
        if math.isnan(contract_price):
            return all_at_once(0.0, "no_return")
        return all_at_once(_count(then) * contract_price - then.exposure)
    if path is None:
        if then.quantity and ticker in end.prices:
            return all_at_once(then.quantity * end.prices[ticker] - then.exposure, "two_prices")
        return all_at_once(0.0, "no_return")
    growth, paid = path.earned()
    doubts = [
        Doubt(ticker, date, "left_out") for date, move in zip(path.dates, path.moves, strict=True) if move is None
    ]
    doubts += [Doubt(ticker, date, "doubtful_fall") for date in path.doubtful if date in path.dates]
    first_day = then.exposure * (sum(path.earned(days=1)) - 1)
    return Earning(then.exposure * (growth - 1), then.exposure * paid, first_day, tuple(doubts), path.has_dividends)


def _count(position: StoredPosition) -> float:
    return position.quantity or math.nan


def option_price_at(code: str, then: StoredPosition, currency: str, end: Record, paths: ReturnPaths) -> float:
    """The price of an option's contract at the `end`. A foreign one has a `currency`.

    One that the later run does not know is revalued on its underlying, if that has a price. One that has expired
    is worth what it paid on that day, in its own currency.
    """
    now, terms = end.book.positions.get(code), read_terms(then.option)
    if now:
        return now.exposure / _count(now)
    if code in end.prices:
        return end.prices[code]
    rate = end.rates.get(currency, math.nan) if currency else 1.0
    is_converted = terms.underlying in end.currencies
    spot = end.prices.get(terms.underlying, math.nan) / (rate if is_converted else 1.0)
    # A run that hedges under the index's own name has a contract's price there.
    if not terms.strike / FURTHEST_STRIKE < spot < terms.strike * FURTHEST_STRIKE:
        return math.nan
    if terms.expiry < end.date:
        # The underlying's returns are in the study's currency, so they include the rate's.
        rate_growth = _growth(paths.of(cash_ticker(currency), terms.expiry, end.date)) if is_converted else 1.0
        spot *= rate_growth / _growth(paths.of(terms.underlying, terms.expiry, end.date))
    price = option_price(side_of(terms.right), spot, terms.strike, terms.years_from(end.date), then.volatility or 0.0)
    return float(price) * terms.multiplier * rate


def _growth(path: Path | None) -> float:
    return path.earned()[0] if path else 1.0


def written_back(then: StoredBook, now: StoredBook) -> dict[str, Earning]:
    """The holdings that were worth nothing, and have a value again."""
    return {ticker: Earning(now.positions[ticker].exposure) for ticker in then.written_off if ticker in now.positions}


def through_event(earning: Earning, event: ShareEvent, holdings: Mapping[str, Holding], days: int) -> Earning:
    """The `earning` with a share event allowed for. The gain is what the shares have become, less what they were."""
    holding = holdings[event.ticker]
    received = holding.shares_before * event.ratio * holdings[event.successor or event.ticker].price
    kept = holding.shares_before * holding.price if event.kind == "demerger" else 0.0
    gain = kept + received - holding.shares_before * holding.price_before
    first_day = earning.first_day
    if days == 1:
        first_day = gain + earning.dividends
    elif not holding.moves:
        first_day = math.nan
    else:
        first_date, first_move = holding.moves[0]
        if first_date == event.date and event.successor:
            first_day = math.nan
        elif first_date == event.date:
            first_day = holding.shares_before * holding.price_before * (event.ratio * (1 + first_move) - 1)
    doubts = tuple(doubt for doubt in earning.doubts if doubt.date != event.date)
    return earning._replace(by_price=gain, first_day=first_day, doubts=doubts)


def with_currency(earning: Earning, exposure: float, rate_growth: float) -> Earning:
    """The `earning` with its gain from the exchange rate set apart.

    The exchange rate's part is what it did to the value that the holding ended with in its own currency.
    """
    return earning._replace(by_currency=(exposure + earning.by_price) * (1 - 1 / rate_growth))


def with_trade(
    earning: Earning, trade: Transaction, holding: Holding, is_future: bool, event: ShareEvent | None
) -> Earning:
    """The `earning` with one trade added: its gain against that day's close, and from there to the end.

    Shares that have no price are taken to be worth nothing at the end, as after a round trip none are left.
    """
    date = trade.date.date()
    last = holding.price if holding.price > 0 else 0.0
    at_end = last
    if event and not event.successor and date < event.date:  # the shares were split after the trade
        at_end = last * event.ratio
    close = last / (_growth_after(date, holding) or 1.0)
    paid = trade.amount
    if is_future:
        price = close if math.isnan(trade.price) else trade.price
        paid -= trade.quantity * price
    return earning._replace(
        trading=earning.trading + trade.quantity * close + paid,
        since_trading=earning.since_trading + trade.quantity * (at_end - close),
    )


def _growth_after(date: dt.date, holding: Holding) -> float:
    return math.prod(1 + move for day, move in holding.moves if day > date and not math.isnan(move))
