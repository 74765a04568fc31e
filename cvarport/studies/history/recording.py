"""The record that a study of a book leaves."""

import datetime as dt
import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.mandates.mandate import Mandate
from cvarport.market.currencies import HOME
from cvarport.market.earned import RECORD_LOOKBACK, earned_since
from cvarport.market.exchange_rates import rates_on
from cvarport.market.index_dividends import counts_dividends
from cvarport.market.instruments import NO_GROUP, Instrument, cash_ticker
from cvarport.market.prices import Prices
from cvarport.market.record import (
    Record,
    Run,
    StoredBook,
    StoredBreach,
    StoredCovariance,
    StoredLimit,
    StoredLine,
    StoredPosition,
    StoredReturns,
    renames_of,
)
from cvarport.market.statement import OtherLine
from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast
from cvarport.settings import flag
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.settings import CompareSettings, MeasureSettings
from cvarport.studies.study import Study


class RecordedBooks(NamedTuple):
    """The books that a record keeps.

    Attributes
    ----------
    first : the one that a later study's ``--since`` starts from: the book that is held, or else the target.
    held, after : the book before and after the orders, where the study has them.
    """

    first: BookRisk
    held: BookRisk | None
    after: BookRisk | None


class _Coverage(NamedTuple):
    """What a record covers.

    Attributes
    ----------
    instruments : those that can be held, and the benchmark's members.
    benchmark : its weight in each of the forecast's instruments, which is zero if there is no benchmark.
    follows : for each ticker whose returns are kept, the ticker of the prices that it moves with.
    start : the day from which those returns are kept.
    rates : by the ticker of its cash, each currency with no returns otherwise, to give a stock's past local price.
    """

    instruments: list[Instrument]
    benchmark: "pd.Series[float]"
    follows: dict[str, str]
    start: pd.Timestamp
    rates: "dict[str, pd.Series[float]]"


def run_of(study: Study, settings: MeasureSettings, forecast: Forecast, mandate: Mandate, books: RecordedBooks) -> Run:
    """A study's record, for ``--since`` and ``history``. Its returns and covariance wait until they are asked for."""
    coverage = _coverage_of(study, forecast)
    record = _record_of(study, settings, forecast, mandate, books, coverage)
    if books.held is None and isinstance(settings, CompareSettings):
        record = _with_choices_of_target(record, mandate, settings)
    # The study keeps this run, so these two must not keep the study, or its memory would wait for the collector.
    returns = _lazy_returns(coverage, study.prices, forecast, settings.index)
    covariance = _lazy_covariance(forecast, books.first.weights)
    return Run(record, returns, covariance)


def _coverage_of(study: Study, forecast: Forecast) -> _Coverage:
    start = forecast.date - RECORD_LOOKBACK
    if study.given.earlier:
        start = min(start, study.given.earlier.date)
    weights = 0.0 if forecast.benchmark is None else forecast.benchmark
    benchmark = pd.Series(weights, forecast.tickers)
    instruments = list(compress(forecast.instruments, forecast.can_be_held | (benchmark.to_numpy() != 0)))
    with_prices = {*forecast.series, *forecast.history.price.dropna(axis=1, how="all").columns}
    follows = {
        instrument.ticker: instrument.follows
        for instrument in instruments
        if instrument.follows in with_prices and not instrument.option
    }
    currencies = dict.fromkeys(instrument.currency for instrument in instruments if instrument.currency)
    by_ticker = {cash_ticker(currency): study.prices.rate_of(currency) for currency in currencies}
    rates = {ticker: rate for ticker, rate in by_ticker.items() if rate is not None and ticker not in follows}
    return _Coverage(instruments, benchmark, follows | {ticker: ticker for ticker in rates}, start, rates)


def _record_of(
    study: Study,
    settings: MeasureSettings,
    forecast: Forecast,
    mandate: Mandate,
    books: RecordedBooks,
    coverage: _Coverage,
) -> Record:
    prices, statement = study.prices, study.given.statement
    first, held, after = books
    is_notional = statement is not None and statement.is_weights and not settings.portfolio_value
    unmeasured = held.book.unmeasured if held else []
    last_prices = zip(forecast.tickers, forecast.last_prices, strict=True)
    stored_held = _stored_book(held, forecast) if held else None
    # The cost of a withdrawal of nearly everything can leave nothing.
    stored_after = _stored_book(after, forecast) if after and after.book.value > 0 else None
    stored_target = None if first is held else _stored_book(first, forecast, is_held=False)
    index_has_dividends = counts_dividends(settings.index, prices) if settings.index else None
    account = statement.account if statement else ""
    foreign = [instrument for instrument in coverage.instruments if instrument.currency]
    grouped = [instrument for instrument in coverage.instruments if instrument.group != NO_GROUP]
    return Record(
        command=study.command,
        date=forecast.date.date(),
        saved=dt.datetime.now(dt.UTC),
        currency=prices.currency or HOME,
        is_simulated=prices.simulated,
        is_sized=not (is_notional or math.isnan(first.value)),
        horizon=settings.horizon,
        confidence=settings.confidence,
        held=stored_held,
        after=stored_after,
        target=stored_target,
        limits=_stored_limits(mandate, held),
        index=settings.index or "",
        index_has_dividends=index_has_dividends,
        account=account,
        cash_added=settings.cash,
        currencies={instrument.ticker: instrument.currency for instrument in foreign},
        rates={instrument.currency: instrument.rate for instrument in foreign if instrument.rate > 0},
        benchmark={str(ticker): weight for ticker, weight in coverage.benchmark.items() if weight},
        groups={instrument.ticker: instrument.group for instrument in grouped},
        prices={ticker: price for ticker, price in last_prices if price > 0},
        renames=renames_of(prices.actions),
        unmeasured=tuple(line.name for line in unmeasured),
        priced=tuple(coverage.follows),
        priced_from=coverage.start.date(),
    )


def _stored_limits(mandate: Mandate, held: BookRisk | None) -> tuple[StoredLimit, ...]:
    """The limits that the user set on the holdings, each once."""
    limits = list(mandate.limits)
    if held:
        limits += [level.limit for level in held.levels]
    unchecked = held.unchecked if held else frozenset()
    return tuple(
        StoredLimit(option=flag(limit.setting), text=str(limit), is_checked=limit not in unchecked)
        for limit in dict.fromkeys(limits)
        if not (limit.is_default or limit.is_order_rule)
    )


def _with_choices_of_target(record: Record, mandate: Mandate, settings: CompareSettings) -> Record:
    """With the stocks and settings that decided the target, so that a later study can find it again."""
    fund, typed = mandate.fund, settings.as_typed()
    choices = {name: typed[name] for name in CompareSettings.of_the_target()}
    eligible = tuple(compress(fund.tickers, fund.is_eligible))
    return record.model_copy(update={"eligible": eligible, "settings": choices})


def _lazy_returns(
    coverage: _Coverage, prices: Prices, forecast: Forecast, index: str | None
) -> Callable[[], StoredReturns]:
    def returns() -> StoredReturns:
        series = {ticker: modelled.moves for ticker, modelled in forecast.series.items()}
        for ticker, rates in coverage.rates.items():
            series[ticker] = rates_on(rates, forecast.history.dates).apply(np.log).diff()
        futures = [
            instrument.ticker
            for instrument in coverage.instruments
            if instrument.kind == "future" and instrument.ticker != index
        ]
        stocks = [instrument.ticker for instrument in coverage.instruments if instrument.kind == "stock"]
        return earned_since(coverage.start, coverage.follows, prices, forecast.history, series, futures, stocks)

    return cache(returns)


def _lazy_covariance(forecast: Forecast, weights: Floats) -> Callable[[], StoredCovariance]:
    def covariance() -> StoredCovariance:
        places = np.flatnonzero(forecast.can_be_held)
        matrix = forecast.covariance_for(weights)[np.ix_(places, places)]
        return StoredCovariance(tickers=tuple(compress(forecast.tickers, forecast.can_be_held)), rows=matrix.tolist())

    return cache(covariance)


def _known(figure: float) -> float | None:
    return float(figure) if math.isfinite(figure) else None


def _stored_positions(assessed: BookRisk, forecast: Forecast, is_held: bool) -> dict[str, StoredPosition]:
    book = assessed.book
    risk_shares = assessed.risk_shares[forecast.places(book.tickers)]
    positions = {}
    for instrument, quantity, price, exposure, risk_share in zip(
        book.instruments, book.quantities, book.prices, book.exposures, risk_shares, strict=True
    ):
        if not exposure:
            continue
        underlying, terms, volatility = instrument.underlying, "", None
        if instrument.option:
            underlying, terms, volatility = "", str(instrument.option.terms), instrument.option.volatility
        positions[instrument.ticker] = StoredPosition(
            quantity=_known(quantity),
            exposure=exposure,
            risk_share=_known(risk_share),
            is_stated=is_held and math.isnan(price),
            is_cash=instrument.kind == "cash",
            underlying=underlying,
            multiplier=instrument.multiplier,
            option=terms,
            volatility=volatility,
        )
    return positions


def _stored_breaches(assessed: BookRisk, forecast: Forecast) -> tuple[StoredBreach, ...]:
    breaches = []
    for level in assessed.breaches:
        story = assessed.story_of(level)
        fields = {
            "option": flag(level.limit.setting),
            "limit": str(level.limit),
            "subject": level.subject,
            "side": level.side.name.lower(),
            "measure": level.limit.measure,
            "level": _known(level.value),
            "bound": level.bound,
            "since": (story.since or forecast.date).date(),
            "cause": story.cause,
        }
        breaches.append(StoredBreach.model_validate(fields))
    return tuple(breaches)


def _stored_book(assessed: BookRisk, forecast: Forecast, is_held: bool = True) -> StoredBook:
    """A book as the record keeps it. A target is not held, and so has no breaches."""
    book = assessed.book
    positions = _stored_positions(assessed, forecast, is_held)
    breaches = _stored_breaches(assessed, forecast) if is_held else ()
    next_day = forecast.next_day.yardstick
    next_var, next_cvar = assessed.var, assessed.cvar
    if forecast.settings.horizon != 1:
        next_var, next_cvar = next_day.value_at_risk(assessed.weights), next_day.cvar(assessed.weights)
    tracking_error = assessed.relative.tracking_error if assessed.relative else None
    return StoredBook(
        value=book.value,
        positions=positions,
        cash=book.cash,
        var=assessed.var,
        cvar=assessed.cvar,
        next_var=next_var,
        next_cvar=next_cvar,
        tracking_error=tracking_error,
        breaches=breaches,
        others=_stored_lines(book.others),
        written_off=tuple(compress(book.tickers, (np.abs(book.quantities) > 0) & (book.exposures == 0))),
    )


def _stored_lines(lines: Sequence[OtherLine]) -> dict[str, StoredLine]:
    """The lines that are not instruments, added up by name.

    One of unknown value is left out, as in the book's value.
    """
    by_name: dict[str, list[OtherLine]] = {}
    for line in lines:
        if math.isfinite(line.value):
            name = line.name if line.kind == "accrual" else line.code
            by_name.setdefault(name, []).append(line)
    return {
        name: StoredLine(
            kind=alike[0].kind,
            value=sum(line.value for line in alike),
            quantity=_known(sum(line.quantity for line in alike)),
        )
        for name, alike in by_name.items()
    }
