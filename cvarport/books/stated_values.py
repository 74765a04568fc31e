"""What a statement says each line is worth, set against what the prices make it."""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.books.share_counts import MAY_BE_A_COST, RECENT
from cvarport.errors import DataError
from cvarport.market.currencies import HOME, main_unit, money
from cvarport.market.exchange_rates import rates_on
from cvarport.market.exchanges import currency_of_market
from cvarport.market.futures import Contract
from cvarport.market.options import DAYS_A_CALENDAR_YEAR
from cvarport.market.prices import Prices
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.market.statement import OtherLine, Statement
from cvarport.market.tickers import suffix_of, unit_of
from cvarport.numerics.arrays import Floats, Mask

# The thresholds below are judgements. They trade refusing a sound statement against passing a faulty one.
# How far apart the two figures may be, in logs. A foreign line or a future can be wrong by its currency, its rate or
# its multiplier, and the US and Australian dollars differ by 0.3 or more. Others are wrong by a unit or a split.
TIGHT_GAP = math.log(1.15)
LOOSE_GAP = math.log(1.35)
# A statement's prices may be a few days old.
DAYS_AROUND = pd.Timedelta(days=6)
# An undated statement may be of any day on which its Australian lines are, in the median, this close to their closes.
DATING_GAP = 0.04
# Past adjusted closes are below the traded ones by the dividends since. This is a year's, for the most generous miners.
LARGEST_YIELD = 0.12
# Of a day's deviations, for each day between the last close and a later statement.
LATER_DEVIATIONS = 3.0
# Cents to the dollar, or pence to the pound.
HUNDREDTHS = 100.0


class Claim(NamedTuple):
    """That `quantity` of the `ticker` is worth `amount`, in the `currency` if the statement names one.

    One that `is_from_price` was multiplied out. A future's `multiplier` is above zero.
    """

    code: str
    ticker: str
    quantity: float
    amount: float
    currency: str | None
    is_from_price: bool = False
    multiplier: float = 0.0


def claims_in(
    statement: Statement, prices: Prices, priced_as: Callable[[str], str], contracts: Mapping[str, Contract]
) -> list[Claim]:
    """A claim for each line of the statement that has a quantity, a figure of its own, and prices."""
    claims = []
    is_all_foreign = all(map(suffix_of, statement.positions.index))
    for code, row in statement.positions.to_dict("index").items():
        claim = Claim(str(code), priced_as(str(code)), row["shares"], row["value"], statement.currency)
        if math.isnan(claim.amount):
            # Beside Australian stocks, a foreign one's price may be in either currency.
            currency = statement.currency if is_all_foreign or not suffix_of(claim.code) else None
            claim = claim._replace(amount=row["shares"] * row["price"], currency=currency, is_from_price=True)
        claims.append(claim)
    for line in statement.others:
        if line.kind == "derivative" and line.code in contracts:
            series, size = contracts[line.code]
            claims.append(Claim(line.code, series, line.quantity, line.exposure, statement.currency, multiplier=size))
        elif line.kind == "foreign" and line.ticker:
            claim = Claim(line.ticker, priced_as(line.ticker), line.quantity, line.value, statement.currency)
            if math.isnan(line.value):
                claim = claim._replace(amount=line.quantity * line.price, currency=line.currency, is_from_price=True)
            claims.append(claim)
    priced = [claim for claim in claims if claim.ticker in prices.close]
    return [claim for claim in priced if abs(claim.quantity) > 0 and abs(claim.amount) > 0]


class StatementCheck:
    """Checks a statement's claims against the prices.

    `date` is the statement's, if it is known, and `today` the study's.
    """

    def __init__(self, claims: list[Claim], prices: Prices, date: pd.Timestamp | None, today: pd.Timestamp) -> None:
        self._prices = prices
        self._date = date
        self._today = today
        self._claims = claims
        closes = prices.as_traded if claims else prices.close
        self._closes = {claim.ticker: closes[claim.ticker][closes[claim.ticker] > 0] for claim in claims}

    def in_own_currencies(self) -> set[str]:
        """The currencies in which all the lines' values, of which the statement names none, fit only as they are."""
        base = self._prices.currency or HOME
        verdicts: dict[str, list[bool]] = {}
        for claim in self._claims:
            local = self._prices.currency_of(claim.ticker)
            if claim.currency is None and local != base and not (claim.is_from_price or claim.multiplier):
                as_is = self._gap(claim._replace(currency=local), claim.quantity)
                converted = self._gap(claim._replace(currency=base), claim.quantity)
                verdicts.setdefault(local, []).append(as_is <= TIGHT_GAP and as_is < converted / 2)
        return {currency for currency, fits in verdicts.items() if all(fits)}

    def require_agreement(self, counts: Mapping[str, float], skipped: Container[str], checks_home_lines: bool) -> None:
        """Refuse the first claim that is too far from the prices.

        `counts` are the shares of today, where a split has changed them.
        """
        for claim in self._claims:
            is_strict = self._is_strict(claim)
            if claim.ticker in skipped:
                continue
            # A parcel has only its part of the stock's shares.
            claimed = sum(other.quantity for other in self._claims if other.code == claim.code)
            count = claim.quantity
            if claimed and counts.get(claim.ticker):
                count = counts[claim.ticker] * (claim.quantity / claimed)
            tolerance = TIGHT_GAP if is_strict else LOOSE_GAP
            if (is_strict or checks_home_lines) and self._gap(claim, count) > tolerance:
                raise self._disagreement(claim, count)

    def _is_strict(self, claim: Claim) -> bool:
        """Whether it is a future or a foreign line, which must agree to within `TIGHT_GAP`."""
        return bool(claim.multiplier or suffix_of(claim.code) or claim.ticker in self._prices.currencies)

    def _gap(self, claim: Claim, count: float) -> float:
        """The claim's least log distance from the prices, on any day that it could be of. Zero if none has a price."""
        gaps = self._gaps(claim, count)
        # Whatever its date, a figure that agrees with the last close is no sign of a fault.
        if gaps[self._today - DAYS_AROUND : self._today].tail(1).le(TIGHT_GAP / 2).any():
            return 0.0
        if self._date is None and self._is_strict(claim):
            gaps = gaps[self._likely_days(pd.DatetimeIndex(gaps.index))]
        elif self._date is not None and self._date > self._prices.dates[-1] and len(gaps):
            days = (self._date - gaps.index[-1]).days * DAYS_A_YEAR / DAYS_A_CALENDAR_YEAR
            deviation = float(np.log(self._closes[claim.ticker].tail(DAYS_A_YEAR)).diff().std())
            gaps = gaps.tail(1) - LATER_DEVIATIONS * deviation * math.sqrt(days)
        elif self._date is not None:
            gaps = gaps[self._date - DAYS_AROUND : self._date + DAYS_AROUND / 2]
        return float(gaps.min()) if len(gaps) else 0.0

    def _gaps(self, claim: Claim, count: float) -> "pd.Series[float]":
        """That distance on each day with a close, under the kindest reading of what the statement leaves open."""
        prices, closes = self._prices, self._closes[claim.ticker]
        days = pd.DatetimeIndex(closes.index)
        local = self._currency_of(claim)
        rates = [rate for currency in self._readings(claim) for rate in self._rates(local, currency, days)]
        # Brokers often write pence beside GBP. That can be told from pounds only if the prices state their own unit.
        is_unit_known = claim.currency is None or claim.ticker not in prices.presumed
        if claim.is_from_price and is_unit_known and unit_of(claim.ticker) != unit_of(claim.ticker).upper():
            rates.append(np.full(len(days), HUNDREDTHS))
        worth = closes.to_numpy() * (claim.multiplier or 1.0)
        stated = np.log(
            [abs(claim.amount / (shares * worth * rate)) for rate in rates for shares in {count, claim.quantity}]
        )
        if claim.ticker in prices.only_adjusted:
            dividends = LARGEST_YIELD * (prices.dates[-1] - days).days.to_numpy() / DAYS_A_CALENDAR_YEAR
            stated -= np.clip(stated, 0.0, dividends)
        least: Floats = np.fmin.reduce(np.abs(stated))
        return pd.Series(least, days).dropna()

    def _currency_of(self, claim: Claim) -> str:
        """The currency of the claim's prices. A future's dollars a point are the study's."""
        if claim.multiplier:
            return self._prices.currency or HOME
        return self._prices.currency_of(claim.ticker)

    def _readings(self, claim: Claim) -> set[str]:
        """The currencies that the claim's amount could be in."""
        if claim.currency:
            return {claim.currency}
        return {self._prices.currency or HOME, self._currency_of(claim)}

    def _rates(self, local: str, stated: str, days: pd.DatetimeIndex) -> list[Floats]:
        """What one of the prices' currency is worth in the statement's: each day, and as our own files convert it."""
        if local == stated:
            return [np.ones(len(days))]
        rates = replace(self._prices, currency=stated).rate_of(local)
        if rates is None:
            return [np.full(len(days), np.nan)]
        return [rates_on(rates, dates).to_numpy() for dates in (days, pd.DatetimeIndex([self._today] * len(days)))]

    def _likely_days(self, days: pd.DatetimeIndex) -> Mask:
        """The days that an undated statement may be of: recent ones, or those that its Australian lines point to."""
        is_recent = np.asarray(days > self._today - RECENT)
        at_home = [self._gaps(claim, claim.quantity) for claim in self._claims if not self._is_strict(claim)]
        if not at_home:
            return is_recent
        typical = pd.concat(at_home, axis=1, sort=True).median(axis=1)[self._today - RECENT :]
        fitting = pd.Series(True, typical.index[typical <= DATING_GAP])
        is_near = fitting.reindex(days, method="nearest", tolerance=DAYS_AROUND / 2).notna().to_numpy()
        return is_near if is_near.any() else is_recent

    def _disagreement(self, claim: Claim, count: float) -> DataError:
        prices, ticker = self._prices, claim.ticker
        closes = self._closes[ticker][: self._date or self._today]
        day, close = self._today, math.nan
        if len(closes):
            day, close = closes.index[-1], closes.iloc[-1]
        local = self._currency_of(claim)
        stated = claim.currency or prices.currency or HOME
        rate = float(self._rates(local, stated, pd.DatetimeIndex([day]))[0][0])
        ours = abs(count * close * (claim.multiplier or 1.0) * rate)
        at_rate = "" if local == stated else f", and {rate:.4g} {stated} for one {local}"
        mismatch = (
            f"The holdings make {abs(claim.quantity):,.0f} {claim.code} worth {money(abs(claim.amount), stated)}, but "
            f"{prices.source} makes that {money(ours, stated)}, at {local} {close:g} on {day:%Y-%m-%d}{at_rate}."
        )
        cause = self._likely_cause(claim, abs(claim.amount) / ours, rate, stated)
        if claim.is_from_price:
            cause += f" {MAY_BE_A_COST}"
        return DataError(f"{mismatch} {cause}")

    def _likely_cause(self, claim: Claim, ratio: float, rate: float, stated: str) -> str:
        """Advice on a disagreement, from the fault that best explains its size.

        `ratio` is the statement's figure over ours, and `rate` what ours was converted at.
        """
        ticker, local = claim.ticker, self._currency_of(claim)
        unit = unit_of(ticker) if ticker in self._prices.presumed else local
        in_quoted_unit = 1.0 if unit == unit.upper() else HUNDREDTHS
        if claim.multiplier:
            size = claim.multiplier * ratio
            return f"If it is {size:.3g} dollars a point, pass --futures {claim.code}={ticker}:{size:.3g}."
        causes = {
            HUNDREDTHS: f"If its prices are in {local} and not hundredths, pass --currencies {ticker}={local}; if the "
            f"holdings' price is in hundredths, head it so, or pass --currencies {ticker}={unit or local}.",
            1 / HUNDREDTHS: f"If its prices are in hundredths, say so in their heading, as in {ticker} (cents).",
            in_quoted_unit / rate: f"One of the two may be in another currency: see --currencies {ticker}={stated}.",
        }
        causes |= self._if_upside_down(local, stated)
        nearest = min(causes, key=lambda expected: abs(math.log(ratio / expected)))
        if abs(math.log(ratio / nearest)) < TIGHT_GAP:
            return causes[nearest]
        return (
            "Check the ticker and the currency, and whether the prices are adjusted for a later split. If the holdings "
            "are of another day, pass --holdings-date."
        )

    def _if_upside_down(self, local: str, stated: str) -> dict[float, str]:
        """By what each rate between the two currencies would multiply our figure, were it turned over."""
        if local == stated or self._prices.rates is None:
            return {}
        ratios: dict[float, list[str]] = {}
        for pair, last in self._prices.rates.ffill().iloc[-1].items():
            first, second = str(pair).split("/")
            if {first, second} & {local, stated}:
                power = -2 if first == local or second == stated else 2
                ratios.setdefault(round(last**power, 1) or 0.01, []).append(f"{pair} ({last:.4g})")
        return {
            ratio: f"The rate {' or '.join(pairs)} may be upside down: AUD/USD is the USD that one AUD buys."
            for ratio, pairs in ratios.items()
        }


def in_base_currency(statement: Statement, currencies: set[str], prices: Prices, today: pd.Timestamp) -> Statement:
    """Convert a statement that names no currency into the study's.

    Its stocks and cash in these `currencies` are valued in their own. That says nothing of its other lines.
    """
    rates = {currency: prices.rate_on(currency, today) for currency in currencies}

    def rate_of_stock(code: str) -> float:
        return rates.get(prices.currencies.get(code) or currency_of_market(suffix_of(code)), 1.0)

    def converted(line: OtherLine) -> OtherLine:
        by_kind = {"foreign": rate_of_stock(line.ticker), "foreign_cash": rates.get(line.currency, 1.0)}
        return line._replace(value=line.value * by_kind.get(line.kind, 1.0))

    positions, amounts = statement.positions.copy(), ["price", "value"]
    positions[amounts] = positions[amounts].mul(list(map(rate_of_stock, positions.index)), axis=0)
    note = (
        f"The holdings name no currency. Their values agree with the prices in {' and '.join(sorted(currencies))}, and "
        f"are inferred to be in that for its own stocks and cash. Any other amount is in {prices.currency or HOME}."
    )
    others = tuple(map(converted, statement.others))
    return replace(statement, positions=positions, others=others, notes=(*statement.notes, note))


def require_converted_multipliers(
    statement: Statement, contracts: Mapping[str, Contract], prices: Prices, today: pd.Timestamp
) -> None:
    """Refuse a foreign future whose ``--futures`` size is the broker's own figure.

    A contract's dollars a point are the study's, where a broker's multiplier is in the future's own currency.
    """
    base = prices.currency or HOME
    for line in statement.others:
        # A line with an underlying is from one of our own files.
        if line.code not in contracts or line.underlying:
            continue
        series, size = contracts[line.code]
        local = line.currency or main_unit(unit_of(series))[0] or statement.currency or base
        if local != base and size == line.multiplier:
            rate = prices.rate_on(local, today)
            advice = f"Multiply it by the {base} that one {local} buys."
            if not math.isnan(rate):
                advice = f"At {rate:.4g} {base} for one {local}, pass --futures {line.code}={series}:{size * rate:.6g}."
            raise DataError(
                f"The holdings make {line.code} {local} {size:g} a point, but --futures gives that in {base}. {advice}"
            )
