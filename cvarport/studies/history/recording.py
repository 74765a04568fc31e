"""The record that a study of a book leaves."""

import datetime as dt
import math
from collections.abc import Sequence
from functools import cache
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cvarport.market.currencies import HOME
from cvarport.market.earned import REACH, earned_since
from cvarport.market.index_dividends import counts_dividends
from cvarport.market.instruments import NO_GROUP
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
from cvarport.risk.forecast import Forecast
from cvarport.settings import flag
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.settings import CompareSettings

if TYPE_CHECKING:
    from cvarport.studies.assessment.book_study import BookStudy


def run_of(study: "BookStudy", held: BookRisk | None, after: BookRisk | None) -> Run:
    forecast, prices, given = study.forecast, study.prices, study.given
    start = min(forecast.date - REACH, given.earlier.date if given.earlier else forecast.date)
    benchmark = pd.Series(0.0 if forecast.benchmark is None else forecast.benchmark, forecast.tickers)
    kept = list(compress(forecast.instruments, forecast.can_be_held | (benchmark.to_numpy() != 0)))
    with_prices = {*forecast.series, *forecast.history.price.dropna(axis=1, how="all").columns}
    follows = {one.ticker: one.follows for one in kept if one.follows in with_prices and not one.option}
    unchecked = held.unchecked if held else frozenset()
    limits = [*study.mandate.limits, *(level.limit for level in (held.levels if held else ()))]
    is_notional = given.statement is not None and given.statement.is_weights and not study.settings.portfolio_value
    record = Record(
        command=study.command,
        date=forecast.date.date(),
        saved=dt.datetime.now(dt.UTC),
        currency=prices.currency or HOME,
        is_simulated=prices.simulated,
        is_sized=not (is_notional or math.isnan(study.first_book.value)),
        horizon=study.settings.horizon,
        confidence=study.settings.confidence,
        held=_stored(held, forecast) if held else None,
        # The cost of a withdrawal of nearly everything can leave nothing.
        after=_stored(after, forecast) if after and after.book.value > 0 else None,
        target=None if study.first_book is held else _stored(study.first_book, forecast, is_held=False),
        limits=tuple(
            StoredLimit(option=flag(limit.setting), text=str(limit), is_checked=limit not in unchecked)
            for limit in dict.fromkeys(limits)
            if not (limit.is_default or limit.is_order_rule)
        ),
        index=study.settings.index or "",
        index_has_dividends=counts_dividends(study.settings.index, prices) if study.settings.index else None,
        account=given.statement.account if given.statement else "",
        cash_added=study.settings.cash,
        currencies={one.ticker: one.currency for one in kept if one.currency},
        rates={one.currency: one.rate for one in kept if one.currency and one.rate > 0},
        benchmark={str(ticker): weight for ticker, weight in benchmark.items() if weight},
        groups={one.ticker: one.group for one in kept if one.group != NO_GROUP},
        prices={
            ticker: price for ticker, price in zip(forecast.tickers, forecast.last_prices, strict=True) if price > 0
        },
        renames=renames_of(prices.actions),
        unmeasured=tuple(line.name for line in study.unmeasured),
        priced=tuple(follows),
        priced_from=start.date(),
    )
    if held is None and isinstance(study.settings, CompareSettings):
        fund, typed = study.mandate.fund, study.settings.as_typed()
        settings = {name: typed[name] for name in CompareSettings.of_the_target()}
        eligible = tuple(compress(fund.tickers, fund.is_eligible))
        record = record.model_copy(update={"eligible": eligible, "settings": settings})

    # The study keeps this run, so these two must not keep the study, or its memory would wait for the collector.
    weights, index = study.first_book.weights, study.settings.index

    def returns() -> StoredReturns:
        series = {ticker: one.moves for ticker, one in forecast.series.items()}
        futures = [one.ticker for one in kept if one.kind == "future" and one.ticker != index]
        stocks = [one.ticker for one in kept if one.kind == "stock"]
        return earned_since(start, follows, prices, forecast.history, series, futures, stocks)

    def covariance() -> StoredCovariance:
        places = np.flatnonzero(forecast.can_be_held)
        matrix = forecast.covariance_for(weights)[np.ix_(places, places)]
        return StoredCovariance(tickers=tuple(compress(forecast.tickers, forecast.can_be_held)), rows=matrix.tolist())

    return Run(record, cache(returns), cache(covariance))


def _known(figure: float) -> float | None:
    return float(figure) if math.isfinite(figure) else None


def _stored(assessed: BookRisk, forecast: Forecast, is_held: bool = True) -> StoredBook:
    book = assessed.book
    shares = assessed.risk_shares[forecast.places(book.tickers)]
    positions = {
        one.ticker: StoredPosition(
            quantity=_known(quantity),
            exposure=exposure,
            risk_share=_known(share),
            is_stated=is_held and math.isnan(price),
            is_cash=one.kind == "cash",
            underlying="" if one.option else one.underlying,
            multiplier=one.multiplier,
            option=str(one.option.terms) if one.option else "",
            volatility=one.option.volatility if one.option else None,
        )
        for one, quantity, price, exposure, share in zip(
            book.instruments, book.quantities, book.prices, book.exposures, shares, strict=True
        )
        if exposure
    }
    breaches = []
    for level in assessed.breaches if is_held else ():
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
    next_day = forecast.next_day.yardstick
    is_daily = forecast.settings.horizon == 1
    return StoredBook(
        value=book.value,
        positions=positions,
        cash=book.cash,
        var=assessed.var,
        cvar=assessed.cvar,
        next_var=assessed.var if is_daily else next_day.value_at_risk(assessed.weights),
        next_cvar=assessed.cvar if is_daily else next_day.cvar(assessed.weights),
        tracking_error=assessed.relative.tracking_error if assessed.relative else None,
        breaches=tuple(breaches),
        others=_stored_lines(book.others),
        written_off=tuple(compress(book.tickers, (np.abs(book.quantities) > 0) & (book.exposures == 0))),
    )


def _stored_lines(lines: Sequence[OtherLine]) -> dict[str, StoredLine]:
    """Those of one name are added up. One of unknown value is not in the book's."""
    by_name: dict[str, list[OtherLine]] = {}
    for line in lines:
        if math.isfinite(line.value):
            name = line.name if line.kind == "accrual" else line.code
            by_name.setdefault(name, []).append(line)
    return {
        name: StoredLine(
            kind=own[0].kind, value=sum(one.value for one in own), quantity=_known(sum(one.quantity for one in own))
        )
        for name, own in by_name.items()
    }
