"""The records that a fund would have, had it checked its book every day: worked out afterwards, from its statements."""

import logging
from bisect import bisect_right
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from cvarport.books.book import Book
from cvarport.books.valuation import statement_of
from cvarport.errors import CvarportError, DataError
from cvarport.market.cleaning.clean import DEFAULT_YEARS, whole_history
from cvarport.market.cleaning.period import LEAD_IN
from cvarport.market.currencies import HOME
from cvarport.market.earned import earned_since
from cvarport.market.files.runs.earlier import Earlier
from cvarport.market.findings import Finding
from cvarport.market.futures import Contract
from cvarport.market.options import OptionTerms
from cvarport.market.prices import Prices
from cvarport.market.record import Run, StoredCovariance, StoredReturns
from cvarport.market.statement import Statement, share_positions
from cvarport.market.tickers import priced_as
from cvarport.market.transactions import TRADES, Transaction, with_dividends_of_held
from cvarport.progress import progress_bar
from cvarport.studies.assessment.book_study import NOW
from cvarport.studies.assessment.study import Assessment, assess_given
from cvarport.studies.history.carrying import BookRoller, later_splits
from cvarport.studies.history.events import ShareEvent
from cvarport.studies.history.ledger import Ledger, checked_fills, ledger_of
from cvarport.studies.history.settings import HistorySettings
from cvarport.studies.history.statement_events import events_in, with_events
from cvarport.studies.inputs import Inputs
from cvarport.studies.settings import AssessSettings
from cvarport.studies.workers import one_thread

# About twenty years. Each day is a whole check of the book, so this bounds the time taken.
MAX_HISTORY_DAYS = 5_000
# The cash with which an empty account is measured. Any amount would do, as it is taken out again afterwards.
TOKEN = 1.0
# A day's record has a year of returns, so few days need to keep them all. This is under a year of trading days, so that
# they overlap.
DAYS_BETWEEN_RETURNS = 200
# Holdings may be dated on a weekend or holiday, but not long after the last price. Five days is a judgement.
LONGEST_CLOSURE = pd.Timedelta(days=5)


class Rebuilt(NamedTuple):
    """A run for each day, and what went into them.

    `events` are those that the statements show, and `holdings` the last day's.
    """

    runs: list[Run]
    ledger: Ledger
    events: list[ShareEvent]
    holdings: Statement
    findings: tuple[Finding, ...]
    notes: list[str]


class _Market(NamedTuple):
    """The whole period's last `closes` and daily `returns`, with hindsight."""

    closes: pd.DataFrame
    returns: StoredReturns


class _Instruments(NamedTuple):
    """All that the fund ever has: futures and options by code, and the stocks that are `held` or in the benchmark."""

    contracts: dict[str, Contract]
    options: dict[str, OptionTerms]
    held: set[str]

    @property
    def followed(self) -> set[str]:
        """The futures' series."""
        return {contract.underlying for contract in self.contracts.values()}


class _Recorded(NamedTuple):
    """What is kept of the days' checks. `last_book` is the last day's."""

    runs: list[Run]
    findings: tuple[Finding, ...]
    notes: list[str]
    last_book: Book


def rebuilt(
    prices: Prices,
    statements: Sequence[Statement],
    transactions: Sequence[Transaction],
    inputs: Inputs,
    settings: HistorySettings,
) -> Rebuilt:
    """Check the book on every trading day, as ``risk`` would have.

    Between statements, the book is carried from day to day through the transactions. With none it starts empty.
    """
    daily = AssessSettings(**settings.for_each_day, jobs=settings.jobs)
    books = [*statements, as_if_held(transactions)]
    transactions = with_dividends_of_held(transactions, {ticker for book in books for ticker in book.positions.index})
    instruments = _instruments_of(books, prices, inputs, daily)
    market = _market(prices, instruments, daily)
    calendar = pd.DatetimeIndex(market.closes.index)
    by_day, notes = _by_trading_day(statements or [_empty_before(transactions[0], calendar)], calendar)
    transactions = _on_statement_closes(transactions, by_day)
    has_cash = any(statement.cash for statement in statements)

    as_traded = _ledger(transactions, has_cash, instruments, prices, in_todays_shares=False)
    events = events_in(by_day, prices, market.closes, market.returns, as_traded, instruments.contracts)
    if events:
        prices = with_events(prices, events)
        market = _market(prices, instruments, daily)
    ledger = _ledger(transactions, has_cash, instruments, prices, in_todays_shares=True)
    notes += checked_fills(ledger, market.closes)
    lines = {line.code: line for statement in statements for line in statement.others if line.code not in prices.close}
    roller = BookRoller(prices, market.closes, market.returns, ledger, instruments.contracts, lines, events)

    days = _days(calendar, list(by_day), transactions, settings)
    recent = _needed_from(days[0], prices, instruments.held | instruments.followed)
    is_sized = not any(statement.is_weights for statement in statements)
    recorded = _record_days(days, _daily_studies(days, by_day, roller, recent, inputs, daily), by_day, is_sized)
    holdings = statement_of(recorded.last_book, days[-1])
    notes = list(dict.fromkeys([*notes, *recorded.notes]))
    return Rebuilt(recorded.runs, ledger, events, holdings, recorded.findings, notes)


def _instruments_of(
    statements: Sequence[Statement], prices: Prices, inputs: Inputs, settings: AssessSettings
) -> _Instruments:
    """What the statements hold. A future has the terms that the first of them gives it, and an option the last's."""
    each = [replace(inputs, statement=statement) for statement in statements]
    contracts: dict[str, Contract] = {}
    for dated in reversed(each):
        contracts.update(dated.contracts(settings, prices.close))
    contracts = {code: contract for code, contract in contracts.items() if contract.underlying in prices.close}
    held = set(inputs.members)
    held.update(priced_as(ticker, prices.close, prices.currency) for dated in each for ticker in dated.held)
    options = {code: option.terms for dated in each for code, option in dated.options(settings, prices.close).items()}
    held |= {terms.underlying for terms in options.values() if not terms.is_on_series}
    return _Instruments(contracts, options, held)


def _record_days(
    days: list[pd.Timestamp], studies: Iterator[Assessment], stated_days: Container[pd.Timestamp], is_sized: bool
) -> _Recorded:
    """Keep each day's run, findings and notes, and let its study go."""
    runs: list[Run] = []
    findings: dict[object, Finding] = {}
    notes: list[str] = []
    before: Assessment | None = None
    for number, (day, study) in enumerate(zip(progress_bar(days, "Days"), studies, strict=True), 1):
        if day in stated_days:
            notes += study.valuation.notes
        # An exclusion is dated on each day that it holds.
        findings |= {_subject(row): row for row in study.findings if row.date > days[0]}
        # A stock that has been sold, or is no longer eligible, drops out of the later days' returns.
        if before and not set(before.run.record.priced) <= set(study.run.record.priced):
            runs[-1] = _kept(before, keeps_all=True, is_sized=is_sized)
        keeps_all = (len(days) - number) % DAYS_BETWEEN_RETURNS == 0
        runs.append(_kept(study, keeps_all, is_sized))
        before = study
    return _Recorded(runs, tuple(findings.values()), notes, _book_of(study))


def _daily_studies(
    days: list[pd.Timestamp],
    by_day: Mapping[pd.Timestamp, Statement],
    roller: BookRoller,
    prices: Prices,
    inputs: Inputs,
    settings: AssessSettings,
) -> Iterator[Assessment]:
    """Each day's check in turn. The first day has a statement, and any other without one has the book carried to it."""
    study = _assessed(prices, by_day[days[0]], replace(inputs, earlier=None), settings, days[0])
    yield study
    for day in days[1:]:
        statement = by_day.get(day)
        if statement is None:
            statement = roller.carried(_book_of(study), study.forecast.date, day)
        of_day = replace(inputs, earlier=_earlier(study), is_carried=day not in by_day)
        study = _assessed(prices, statement, of_day, settings, day)
        yield study


def as_if_held(transactions: Sequence[Transaction]) -> Statement:
    """A share of everything that they trade, which says what needs prices."""
    tickers = dict.fromkeys((trade.ticker for trade in transactions if trade.type in TRADES), 1.0)
    return Statement(share_positions(pd.Series(tickers, pd.Index(list(tickers), dtype=str), dtype=float)))


def _market(prices: Prices, instruments: _Instruments, settings: AssessSettings) -> _Market:
    quoted = prices.as_quoted(prices.outside - instruments.held)
    whole = whole_history(quoted, prices.dates[-1], settings)
    itself = {ticker: ticker for ticker in whole.tickers}
    returns = earned_since(whole.dates[0], itself, quoted, whole, {}, instruments.followed, prices.candidates)
    return _Market(whole.price.ffill(), returns)


def _ledger(
    transactions: Sequence[Transaction],
    has_cash: bool,
    instruments: _Instruments,
    prices: Prices,
    in_todays_shares: bool,
) -> Ledger:
    """The ledger of the transactions, under the prices' names.

    Where closes are adjusted for later splits, the books are `in_todays_shares`.
    """

    def named(transaction: Transaction) -> Transaction:
        ticker = transaction.ticker
        if ticker:
            ticker = prices.current_code(priced_as(ticker, prices.close, prices.currency))
        ratio = later_splits(prices, ticker, transaction.date) if in_todays_shares else 1.0
        return transaction._replace(
            ticker=ticker, quantity=transaction.quantity * ratio, price=transaction.price / ratio
        )

    def rate_on(currency: str, date: pd.Timestamp) -> float:
        return 1.0 if currency == (prices.currency or HOME) else prices.rate_on(currency, date)

    multipliers = {code: contract.multiplier for code, contract in instruments.contracts.items()}
    sizes, currencies = {}, {}
    for code, terms in instruments.options.items():
        sizes[code] = terms.multiplier if terms.multiplier > 0 else terms.usual_multiplier
        currencies[code] = prices.currencies.get(terms.underlying, "")
    return ledger_of(
        list(map(named, transactions)), has_cash, multipliers, sizes, {**currencies, **prices.currencies}, rate_on
    )


def _empty_before(first: Transaction, calendar: pd.DatetimeIndex) -> Statement:
    """An empty account, at the last close before the `first` transaction."""
    earlier = calendar[calendar < first.date]
    if earlier.empty or first.date > calendar[-1]:
        raise DataError(
            f"The first transaction is of {first.date:%Y-%m-%d}, but the prices run from {calendar[0]:%Y-%m-%d} to "
            f"{calendar[-1]:%Y-%m-%d}. Add prices."
        )
    return replace(as_if_held([]), date=earlier[-1])


def _subject(finding: Finding) -> object:
    """What makes two days' findings the same one."""
    return finding.ticker if finding.action == "excluded" else (finding.ticker, finding.date, finding.action)


def _earlier(study: Assessment) -> Earlier:
    """The day before, as ``--since`` would read it.

    It holds on to nothing else of that study, or each day would keep all the days before it.
    """
    covariance = study.run.covariance()
    return Earlier(Run(study.run.record, covariance=partial(StoredCovariance.model_copy, covariance)))


def _needed_from(first_day: pd.Timestamp, prices: Prices, held: set[str]) -> Prices:
    """The prices less those that no day's study reads, as cleaning them each day would take most of the time."""
    # The spare month covers a last day with no trades.
    start = first_day - pd.DateOffset(years=DEFAULT_YEARS, months=1)
    closes = prices.close.loc[:first_day, prices.close.columns.isin(held)]
    is_valued_at_an_older_price = closes.notna().any() & closes.loc[start:].isna().all()
    if is_valued_at_an_older_price.any():
        return prices
    return prices.between(start - LEAD_IN, None)


def _assessed(
    prices: Prices, statement: Statement, inputs: Inputs, settings: AssessSettings, day: pd.Timestamp
) -> Assessment:
    """One day's check of the book.

    An account with nothing in it is measured with a token of cash, which its record leaves out.
    """
    inputs = replace(inputs, statement=statement)
    has_value = (statement.positions["value"] != 0) & (statement.positions["shares"] != 0)
    is_empty = not (has_value.any() or statement.others or statement.cash_weight or round(statement.cash, 2))
    cash = TOKEN if is_empty else 0.0
    settings = settings.model_copy(update={"end": day.date(), "cash": cash})
    try:
        with one_thread(), _quietly():
            return assess_given(prices, inputs.named_as_in(prices), settings, with_stresses=False)
    except CvarportError as error:
        raise type(error)(f"The book of {day:%Y-%m-%d} cannot be measured. {error}") from None


def _book_of(study: Assessment) -> Book:
    """The day's book, without any token of cash."""
    book = study.books[NOW].book
    return replace(book, cash=0.0) if study.settings.cash else book


@contextmanager
def _quietly() -> Iterator[None]:
    """The bar shows the days, and not each day's steps."""
    logger = logging.getLogger("cvarport")
    level = logger.level
    logger.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(level)


def _kept(study: Assessment, keeps_all: bool, is_sized: bool) -> Run:
    """The day's run, with its returns only if it `keeps_all`. Nothing in it holds on to the day's study."""
    record = study.run.record
    update: dict[str, Any] = {"is_afterwards": True, "is_sized": is_sized}
    if record.cash_added:
        update |= {"cash_added": 0.0, "held": record.book.model_copy(update={"value": 0, "cash": 0, "breaches": ()})}
    record = record.model_copy(update=update)
    if not keeps_all:
        return Run(record.without_returns(), name=str(record.date))
    return Run(record, partial(StoredReturns.model_copy, study.run.returns()), name=str(record.date))


def _by_trading_day(
    statements: Sequence[Statement], calendar: pd.DatetimeIndex
) -> tuple[dict[pd.Timestamp, Statement], list[str]]:
    """The statements by the last close up to their dates, and a note of any that replaces another."""
    by_day: dict[pd.Timestamp, Statement] = {}
    notes = []
    for statement in statements:
        assert statement.date is not None  # `history` refuses holdings that have no date
        if not calendar[0] <= statement.date <= calendar[-1] + LONGEST_CLOSURE:
            raise DataError(
                f"There are holdings of {statement.date:%Y-%m-%d}, but the prices run from {calendar[0]:%Y-%m-%d} to "
                f"{calendar[-1]:%Y-%m-%d}. Add prices, or take that date out."
            )
        day = calendar[calendar <= statement.date][-1]
        if day in by_day:
            notes.append(
                f"The holdings of {statement.date:%Y-%m-%d} replace those of {by_day[day].date:%Y-%m-%d}, as there "
                "was no trading between them."
            )
        by_day[day] = statement
    return by_day, notes


def _on_statement_closes(
    transactions: Sequence[Transaction], by_day: Mapping[pd.Timestamp, Statement]
) -> list[Transaction]:
    """A statement of a weekend or holiday has that day's transactions in it, so they go back to its close with it."""
    closes = {date: day for day, statement in by_day.items() for date in pd.date_range(day, statement.date or day)}
    return [transaction._replace(date=closes.get(transaction.date, transaction.date)) for transaction in transactions]


def _days(
    calendar: pd.DatetimeIndex,
    stated: list[pd.Timestamp],
    transactions: Sequence[Transaction],
    settings: HistorySettings,
) -> list[pd.Timestamp]:
    """The trading days of the history.

    They run from the last statement by the start, to the last of all or, if transactions go on past it, the last price.
    """
    start = pd.Timestamp(settings.start or stated[0])
    first = stated[max(bisect_right(stated, start) - 1, 0)]
    next_days = calendar[calendar > stated[-1]]
    goes_on = bool(len(next_days)) and any(transaction.date >= next_days[0] for transaction in transactions)
    default_end = calendar[-1] if goes_on else stated[-1]
    last = pd.Timestamp(settings.end or default_end)
    days = calendar[(calendar >= first) & (calendar <= last)]
    if len(days) < 2:
        count = "is one" if len(days) else "are none"
        raise DataError(
            f"A history needs two trading days, and there {count} from the holdings of "
            f"{first:%Y-%m-%d} to {last:%Y-%m-%d}. Give holdings on several dates, or a later --end."
        )
    if len(days) > MAX_HISTORY_DAYS:
        raise DataError(f"{len(days):,} trading days is past the limit of {MAX_HISTORY_DAYS:,}. Pass --start or --end.")
    return list(days)
