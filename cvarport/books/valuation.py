"""A statement of holdings, as shares at the last traded prices."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.books.overlays import Position, overlays, with_futures_as_lines
from cvarport.books.share_counts import current_shares, share_changes
from cvarport.books.stated_values import StatementCheck, claims_in, in_base_currency, require_converted_multipliers
from cvarport.errors import DataError
from cvarport.market.currencies import HOME
from cvarport.market.exchanges import currency_of_market
from cvarport.market.futures import Contract
from cvarport.market.instruments import Instrument, cash_ticker, currency_of_cash, of_kind
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.statement import FIGURES, OtherLine, Statement
from cvarport.market.tickers import bare_codes, name_some, ordinary_code, priced_as, suffix_of
from cvarport.settings import percent

# A stock that has not traded for this long is worth what the statement says, if it says. It is a judgement.
SUSPENDED = pd.Timedelta(days=10)
# Weights that fall short of one by less than this are only rounded, and leave no cash.
WEIGHT_ROUNDING = 1e-9


class Quote(NamedTuple):
    """An instrument's last price, and the day of it."""

    price: float
    date: pd.Timestamp


@dataclass(frozen=True, eq=False)
class Valuation:
    """A statement as it was read and priced.

    Attributes
    ----------
    statement : with its share counts brought past any split, so that it reads the same without the record of that.
    quotes : each instrument's last price in the study's currency, unless the statement's own value is the better guide.
    notes : how the statement was read.
    others : the lines that are neither positions nor spendable `cash`, in the prices' currency.
    """

    statement: Statement
    positions: dict[str, Position]
    cash: float
    quotes: dict[str, Quote]
    notes: tuple[str, ...]
    others: tuple[OtherLine, ...] = ()

    def book(self, instruments: Sequence[Instrument]) -> Book:
        """The valuation as a book over these `instruments`, which must include all that are held."""
        tickers = [instrument.ticker for instrument in instruments]
        held = np.array([self.positions.get(ticker, (0.0, 0.0)) for ticker in tickers])
        price_of = {ticker: quote.price for ticker, quote in self.quotes.items()}
        prices = np.array([price_of.get(ticker, np.nan) for ticker in tickers])
        quantities, exposures = held[:, 0], held[:, 1]
        return Book(tuple(instruments), quantities, prices, exposures, self.cash, self.others)


def value_statement(
    statement: Statement,
    cash: float,
    total: float | None,
    date: pd.Timestamp | None,
    prices: Prices,
    returns: Returns,
    contracts: Mapping[str, Contract],
) -> Valuation:
    """Price a statement at the last closes, with its share counts brought past splits and its values checked.

    `cash` is beside the statement's own. `total` is what weights are of, and `date` the user's word on its day.

    The `contracts` are the futures whose series are among the `returns`.
    """
    today = returns.dates[-1]
    statement = with_futures_as_lines(statement, contracts)
    require_converted_multipliers(statement, contracts, prices, today)
    claims = claims_in(statement, prices, partial(_priced_as, prices=prices, statement=statement), contracts)
    stated_on = date or statement.date
    check = StatementCheck(claims, prices, stated_on, today)
    if local_currencies := check.in_own_currencies():
        statement = in_base_currency(statement, local_currencies, prices, today)
    statement = _matched_to(prices, _in_currency_of(prices, statement, today))
    lines = _checked_positions(statement, total, prices)

    quotes = _with_contracts(_last_quotes(prices, returns), contracts)
    stocks = _StockPricer(statement, quotes, prices, returns, stated_on).value(lines)

    # A line with no recent price is worth what it says. To give today as the date is to vouch for the share counts.
    counts = {ticker: position.quantity for ticker, position in stocks.positions.items()}
    unquoted = stocks.positions.keys() - stocks.quotes.keys()
    check.require_agreement(counts, skipped=unquoted, checks_home_lines=not (date and date >= today))

    stocks = _with_notes_on_estimates(_with_unpriced_set_aside(stocks), lines)
    return _with_cash_and_others(stocks, cash, total or 0.0, prices.currency or HOME, contracts)


class _StockPricer:
    """Values one statement's stocks line by line, and keeps track of what that changes.

    A stock whose stated value stands loses its quote, and a share count from before a split is restated.
    """

    def __init__(
        self,
        statement: Statement,
        quotes: Mapping[str, Quote],
        prices: Prices,
        returns: Returns,
        stated_on: pd.Timestamp | None,
    ) -> None:
        self._statement = statement
        self._quotes = dict(quotes)
        self._notes = list(statement.notes)
        self._prices = prices
        self._returns = returns
        self._stated_on = stated_on
        self._today = returns.dates[-1]
        self._trading = set(returns.tickers) - {row.ticker for row in returns.findings if row.code == "not_trading"}

    def value(self, lines: pd.DataFrame) -> Valuation:
        """The valuation of these `lines` alone, with no cash. Lines under a stock's several codes are added up."""
        positions: dict[str, Position] = {}
        for code, line in lines.to_dict("index").items():
            ticker = self._prices.current_code(str(code))
            shares, value = self._position(str(code), ticker, line["shares"], line["value"])
            if shares or abs(value) > 0:
                before = positions.get(ticker, Position(0.0, 0.0))
                positions[ticker] = Position(before.quantity + shares, before.exposure + value)
        return Valuation(self._statement, positions, 0.0, self._quotes, tuple(self._notes))

    def _position(self, code: str, ticker: str, shares: float, value: float) -> Position:
        """One line's position in the `ticker`, which the statement calls `code`. A figure that it lacks is NaN."""
        is_deferred = ticker != code and ordinary_code(code) != code
        if is_deferred:
            self._notes.append(f"{code} is counted as {ticker}, of which it is the deferred-settlement code.")
        elif ticker != code:
            self._notes.append(f"{code} is counted as {ticker}, its new code.")
        quote = self._quotes.get(ticker)
        if quote is None or (not math.isnan(value) and self._is_suspended(ticker, quote)):
            # With no recent price, the statement's own value stands.
            self._quotes.pop(ticker, None)
            return Position(shares, value)
        if math.isnan(shares):
            return Position(round(value / quote.price), value)
        if shares and not is_deferred:
            shares = self._past_splits(code, ticker, shares, value)
        return Position(shares, shares * quote.price)

    def _is_suspended(self, ticker: str, quote: Quote) -> bool:
        return ticker not in self._trading and self._today - quote.date > SUSPENDED

    def _past_splits(self, code: str, ticker: str, stated_shares: float, value: float) -> float:
        """The shares of today that a line's count comes to. If that differs, the statement is restated."""
        price = self._quotes[ticker].price
        history = share_changes(ticker, self._prices, self._returns)
        # A foreign stock's price may be in either currency, so it is no evidence of a split.
        stated_price = math.nan if ticker in self._prices.currencies else value / stated_shares
        shares = current_shares(ticker, stated_shares, stated_price, self._stated_on, price, history, self._today)
        if shares != stated_shares:
            self._statement = _restated(self._statement, code, shares, price)
            self._notes.append(
                f"The {stated_shares:,.0f} {ticker} shares are from before a split or consolidation, and count as "
                f"{shares:,.0f}."
            )
        return shares


def _with_contracts(quotes: dict[str, Quote], contracts: Mapping[str, Contract]) -> dict[str, Quote]:
    """The `quotes`, and one for a contract of each future."""
    return quotes | {
        code: Quote(quotes[series].price * size, quotes[series].date) for code, (series, size) in contracts.items()
    }


def _with_unpriced_set_aside(stocks: Valuation) -> Valuation:
    """A position that has neither a price nor a stated value becomes an other line."""
    positions = {}
    unpriced = []
    for ticker, position in stocks.positions.items():
        if math.isnan(position.exposure):
            unpriced.append(OtherLine(ticker, "unpriced", math.nan, quantity=position.quantity, ticker=ticker))
        else:
            positions[ticker] = position
    return replace(stocks, positions=positions, others=tuple(unpriced))


def _with_notes_on_estimates(stocks: Valuation, lines: pd.DataFrame) -> Valuation:
    """Note the stocks whose share counts are estimated, and those that are valued as the statement has them."""
    notes = list(stocks.notes)
    estimated = lines.index[lines["shares"].isna() & lines.index.isin(list(stocks.quotes))]
    if estimated.size:
        notes.append(
            f"The holdings give no share counts for {name_some(estimated)}: they are estimated at the last prices."
        )
    unquoted = [ticker for ticker in stocks.positions if ticker not in stocks.quotes]
    if unquoted:
        notes.append(f"Valued as the holdings state, as they have no recent price: {name_some(unquoted)}.")
    return replace(stocks, notes=tuple(notes))


def _with_cash_and_others(
    stocks: Valuation, added_cash: float, total: float, currency: str, contracts: Mapping[str, Contract]
) -> Valuation:
    """Add the statement's cash and other lines to its `stocks`. Priced futures and foreign cash become positions."""
    statement = stocks.statement
    cash, cash_notes = _cash(statement, added_cash, total)
    others = [_valued(line, statement, total, currency) for line in statement.others]
    assets = sum(max(position.exposure, 0.0) for position in stocks.positions.values()) + max(cash, 0.0)
    overlay_prices = {
        ticker: quote.price
        for ticker, quote in stocks.quotes.items()
        if ticker in contracts or currency_of_cash(ticker)
    }
    overlaid = overlays(others, overlay_prices, assets)
    return replace(
        stocks,
        positions=stocks.positions | overlaid.positions,
        cash=cash + overlaid.cash,
        notes=(*stocks.notes, *cash_notes, *overlaid.notes),
        others=(*overlaid.rest, *stocks.others),
    )


def _in_currency_of(prices: Prices, statement: Statement, today: pd.Timestamp) -> Statement:
    """If it is in another currency that has a rate, its amounts are converted and its cash is foreign cash."""
    stated, base = statement.currency, prices.currency or HOME
    if stated is None or stated == base:
        return _with_home_cash(statement, base)
    rate = prices.rate_on(stated, today)
    if math.isnan(rate):
        return statement
    positions = statement.positions.assign(price=math.nan, value=statement.positions["value"] * rate)
    scale = 1.0 if statement.is_weights else rate
    others = [line._replace(value=line.value * rate, exposure=line.exposure * scale) for line in statement.others]
    if statement.cash:
        others.append(OtherLine(cash_ticker(stated), "foreign_cash", statement.cash * rate, stated, statement.cash))
    return _with_home_cash(replace(statement, positions=positions, cash=0.0, currency=base, others=tuple(others)), base)


def _with_home_cash(statement: Statement, base: str) -> Statement:
    """Cash in the study's own currency is not foreign. Such a line is left as it is if it has only a weight."""
    amounts = []
    others = []
    for line in statement.others:
        is_home_cash = line.kind == "foreign_cash" and line.currency == base
        amount = line.value if math.isnan(line.quantity) else line.quantity
        if is_home_cash and not math.isnan(amount):
            amounts.append(amount)
        else:
            others.append(line)
    return replace(statement, cash=statement.cash + math.fsum(amounts), others=tuple(others))


def _matched_to(prices: Prices, statement: Statement) -> Statement:
    """A foreign stock is a position if the prices have it, under their name for it, and otherwise an other line."""
    rows, others = _with_priced_foreign_lines(prices, statement)
    positions: dict[str, list[float]] = {}
    for ticker, (shares, price, value, weight) in rows.items():
        name = _price_column(ticker, prices, statement) if suffix_of(ticker) else ticker
        if name and (name == ticker or name not in rows | positions):
            positions[name] = [shares, price, value, weight]
            continue
        currency = currency_of_market(suffix_of(ticker))
        # A price alone is in the stock's own currency.
        if math.isnan(value) and statement.currency == currency:
            value = shares * price
        others.append(OtherLine(ticker, "foreign", value, currency, shares, weight, ticker=ticker))
    if rows and not positions:
        raise _all_listed_abroad(list(rows), prices, statement)
    table = pd.DataFrame(positions.values(), pd.Index(list(positions), dtype=str, name="ticker"), FIGURES, dtype=float)
    return replace(statement, positions=table, others=tuple(others))


def _with_priced_foreign_lines(prices: Prices, statement: Statement) -> tuple[dict[str, list[float]], list[OtherLine]]:
    """The `FIGURES` of each position and of each foreign line that the prices have; and the other lines left."""
    by_ticker = statement.positions[list(FIGURES)].to_dict("index")
    rows = {str(ticker): list(row.values()) for ticker, row in by_ticker.items()}
    others = []
    for line in statement.others:
        name = _price_column(line.ticker, prices, statement) if line.kind == "foreign" else ""
        figures = [line.quantity, math.nan, line.value, line.weight]
        if not name or np.isnan(figures).all():
            others.append(line)
        elif line.ticker in rows:
            rows[line.ticker] = _with_parcel(line.ticker, rows[line.ticker], figures)
        else:
            rows[line.ticker] = figures
    return rows, others


def _with_parcel(ticker: str, held: list[float], parcel: list[float]) -> list[float]:
    """The `FIGURES` of two parcels of one stock together. A figure that either lacks is not known."""
    together = [first + second for first, second in zip(held, parcel, strict=True)]
    if np.isnan(together).all():
        raise DataError(f"The holdings' rows of {ticker} mix shares, dollars and weights. Use one.")
    return together


def _all_listed_abroad(tickers: list[str], prices: Prices, statement: Statement) -> DataError:
    """The error for a statement that has only foreign stocks, none of which the prices have."""
    currency = prices.currency or HOME
    reason = ""
    if statement.currency not in (None, currency):
        reason = f" The holdings are in {statement.currency}, but the prices are in {currency}."
    return DataError(
        f"{name_some(tickers)} is listed abroad, and has no prices in {prices.source}.{reason} An ASX stock of the "
        "same code is another company. If the prices are those of its own market, pass --currency."
    )


def _price_column(ticker: str, prices: Prices, statement: Statement) -> str:
    """Empty if there is none. A book that is all in the prices' foreign currency may hold companies of any country."""
    names = [priced_as(ticker, prices.close, prices.currency)]
    if prices.currency == statement.currency and prices.currency not in (None, HOME):
        names += bare_codes(ticker)
    return next((name for name in names if name in prices.close), "")


def _priced_as(code: str, prices: Prices, statement: Statement) -> str:
    """Empty for a deferred-settlement code, whose shares are of another size than its stock's were."""
    if suffix_of(code):
        return _price_column(code, prices, statement)
    if code not in prices.close and ordinary_code(code) != code:
        return ""
    return prices.current_code(code)


def _valued(line: OtherLine, statement: Statement, total: float, currency: str) -> OtherLine:
    """The line with its value and exposure in the prices' currency, or NaN if they cannot be."""
    if statement.is_weights and not math.isnan(line.weight):
        return line._replace(value=line.weight * total, exposure=line.exposure * total)
    if statement.currency not in (None, currency):
        return line._replace(value=math.nan, exposure=math.nan)
    return line


def _cash(statement: Statement, added: float, total: float) -> tuple[float, list[str]]:
    """All the cash, and a note if some of it is only what the weights leave."""
    notes = []
    cash = statement.cash + statement.cash_weight * total
    rest = 1 - statement.total_weight
    if statement.is_weights and rest > WEIGHT_ROUNDING:
        notes.append(f"The {percent(rest)} that the weights leave is taken to be cash.")
        cash += rest * total
    return cash + added, notes


def _checked_positions(statement: Statement, total: float | None, prices: Prices) -> pd.DataFrame:
    """The statement's positions, with a value for each that it allows. Refuses amounts that cannot be valued."""
    positions = statement.positions
    currency = prices.currency or HOME
    if statement.currency not in (None, currency):
        has_balances = statement.cash or any(line.value and not line.is_unmeasured for line in statement.others)
        if has_balances or positions["shares"].isna().any():
            raise DataError(
                f"The holdings' amounts are in {statement.currency}, but the prices are in {currency}. Give share "
                "counts and --cash, or add the exchange rate to the prices."
            )
        positions = positions.assign(price=math.nan, value=math.nan)
    by_weight = positions["shares"].isna() & positions["value"].isna()
    if (by_weight.any() or statement.cash_weight) and not total:
        raise DataError("The holdings are weights. Pass --portfolio-value, so that they can be counted in shares.")
    at_own_price = positions["shares"] * positions["price"].where(positions["price"] > 0)
    of_total = positions["weight"].where(by_weight) * (total or math.nan)
    return positions.assign(value=at_own_price.fillna(positions["value"]).fillna(of_total))


def _restated(statement: Statement, ticker: str, shares: float, price: float) -> Statement:
    positions = statement.positions.copy()
    positions.loc[ticker, ["shares", "price", "value"]] = shares, price, shares * price
    return replace(statement, positions=positions)


def _last_quotes(prices: Prices, returns: Returns) -> dict[str, Quote]:
    """Each stock's last traded price and its day. An eligible stock's is the last that cleaning accepted."""
    today = returns.dates[-1]
    listed = prices.between(None, today).as_traded
    # Without volumes a repeated price is no trade, but it is still that day's price.
    accepted = returns.price.ffill()
    confirmed = accepted.where(returns.price.notna() | (listed.reindex_like(accepted) == accepted))
    last = _last_above_zero(listed.drop(columns=confirmed.columns, errors="ignore")) | _last_above_zero(confirmed)
    quotes = {ticker: last[ticker] for ticker in prices.tickers if ticker in last}
    for ticker in quotes.keys() & prices.currencies.keys():
        day = quotes[ticker].date
        quotes[ticker] = Quote(float(listed[ticker][day]) * prices.rate_on(prices.currencies[ticker], today), day)
    return {ticker: quote for ticker, quote in quotes.items() if quote.price > 0}


def _last_above_zero(table: pd.DataFrame) -> dict[str, Quote]:
    quotes = {}
    for ticker, column in zip(table.columns, table.to_numpy().T, strict=True):
        priced_rows = np.flatnonzero(column > 0)
        if priced_rows.size:
            row = int(priced_rows[-1])
            quotes[ticker] = Quote(float(column[row]), table.index[row])
    return quotes


def statement_of(book: Book, date: pd.Timestamp) -> Statement:
    """A statement that reads back as the same book."""
    held = pd.DataFrame({"shares": book.quantities, "price": book.prices, "value": book.values}, book.tickers)
    positions = held[(book.exposures != 0) & of_kind(book.instruments, "stock")].reindex(columns=list(FIGURES))
    others = []
    for instrument, quantity, exposure in zip(book.instruments, book.quantities, book.exposures, strict=True):
        if exposure and instrument.kind == "cash":
            others.append(OtherLine(instrument.ticker, "foreign_cash", exposure, instrument.currency, quantity))
        elif exposure and instrument.kind == "future":
            line = OtherLine(
                instrument.ticker, "derivative", 0.0, quantity=quantity, exposure=exposure, ticker=instrument.ticker
            )
            others.append(line._replace(underlying=instrument.follows, multiplier=instrument.multiplier))
        elif exposure and instrument.option:
            line = OtherLine(
                instrument.ticker, "derivative", exposure, instrument.currency, quantity, ticker=instrument.ticker
            )
            others.append(line._replace(terms=str(instrument.option.terms)))
    for line in book.others:
        if line.kind == "unpriced":
            positions.loc[line.ticker, "shares"] = line.quantity
        else:
            others.append(line._replace(weight=math.nan))
    return Statement(positions.sort_index().rename_axis("ticker"), book.cash, date=date, others=tuple(others))
