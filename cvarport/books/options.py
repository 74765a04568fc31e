"""A statement's options as positions, each priced at the volatility that its stated value implies."""

import math
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.books.overlays import Position, positions_as_derivatives
from cvarport.books.valuation import Quote, Valuation
from cvarport.errors import DataError
from cvarport.margins.model import Margins
from cvarport.market.currencies import money
from cvarport.market.instruments import OPTIONS, Instrument
from cvarport.market.options import OptionTerms, PricedOption, is_asx_option_code, read_terms, terms_in
from cvarport.market.prices import Prices
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.market.statement import OtherLine, Statement
from cvarport.market.tickers import name_some
from cvarport.risk.black_scholes import implied_volatility, option_price, side_of

EXCLUSION = "an option, which is measured and never traded"
# A value agrees with its terms if its volatility is within these of our forecast's. A takeover bid can take it that
# low, and the skew of a far put that high. These and the next two are judgements.
LEAST_OF_FORECAST = 0.25
MOST_OF_FORECAST = 2.5
SKEW = 0.25
# As shares of the underlying's price: the spread and the tick; and a year's interest or dividends.
QUOTE_TOLERANCE = 0.001
CARRY = 0.06
# Likewise. An option that is worth nothing needs some value to have a return on.
LEAST_PRICE = 1e-7


class OptionToPrice(NamedTuple):
    """An option to price. One that is not held today may have the `volatility` and `currency` that it last had."""

    terms: OptionTerms
    volatility: float = math.nan
    currency: str = ""


def options_in(statement: Statement, stated: Mapping[str, OptionTerms]) -> dict[str, OptionTerms]:
    """The statement's options whose terms are known, by code. The user's word comes first."""
    lines = positions_as_derivatives(statement)
    options: dict[str, OptionTerms] = {}
    for line in [*lines, *(line for line in statement.others if line.kind in ("derivative", "other"))]:
        if line.terms:
            of_line: OptionTerms | None = read_terms(line.terms)
        else:
            of_line = terms_in(line.name, is_american=line.currency == "USD")
        terms = stated.get(line.code) or of_line
        if not terms:
            continue
        if not _is_same_option(options.setdefault(line.code, terms), terms):
            raise DataError(
                f"The holdings have two options under {line.code}: {options[line.code].description} and "
                f"{terms.description}. Give each its own code."
            )
    return options


def _is_same_option(first: OptionTerms, second: OptionTerms) -> bool:
    """Whether the terms agree in all but the multiplier, which may not be stated."""
    return first._replace(multiplier=1.0) == second._replace(multiplier=1.0)


def with_options_as_lines(statement: Statement, codes: Container[str], priced: Container[str]) -> Statement:
    """Move options from the positions to the other lines. One that has only its code was read as a stock."""
    held = statement.positions
    moved = [code for code in held.index if code in codes or (is_asx_option_code(code) and code not in priced)]
    lines = [
        OtherLine(code, "derivative", row["value"], "", row["shares"], row["weight"], ticker=code, price=row["price"])
        for code, row in zip(moved, held.loc[moved].to_dict("records"), strict=True)
    ]
    if not lines:
        return statement
    return replace(statement, positions=held.drop(moved), others=(*statement.others, *lines))


class OptionPricer:
    """Prices a statement's options by Black–Scholes, and refuses a value that does not fit its terms.

    `stated_on` is the day of the holdings' values. Those that we worked out ourselves are `trusted`.
    """

    def __init__(self, prices: Prices, margins: Margins, stated_on: pd.Timestamp | None, trusted: bool) -> None:
        self._prices = prices
        self._margins = margins.with_default_filter()
        self._today = margins.returns.dates[-1]
        self._stated_on = min(stated_on or self._today, self._today)
        self._trusted = trusted

    def valued(self, valuation: Valuation, options: Mapping[str, OptionToPrice]) -> tuple[Valuation, list[Instrument]]:
        """With each option that can be measured as a position, and an instrument for each, held or not."""
        positions, quotes, notes = dict(valuation.positions), dict(valuation.quotes), list(valuation.notes)
        instruments, at_forecast, measured = [], [], set()
        for code, (terms, last_volatility, last_currency) in options.items():
            lines = [line for line in valuation.others if line.code == code]
            obstacle = self._obstacle(terms, lines)
            if obstacle:
                if lines:
                    notes.append(f"{code} {obstacle}.")
                if (lines and math.isnan(last_volatility)) or terms.underlying not in self._margins.tickers:
                    continue
                # Its lines stay unmeasured, but the earlier book's risk and profit still need the instrument.
                lines = []
            else:
                measured.add(code)
            if lines and not self._trusted:
                # A book must have the same figures with --since as without.
                last_volatility = math.nan
            instrument, quantity = self._priced(code, terms, lines, last_volatility)
            if last_currency and not (lines or instrument.currency):
                # Only its lines told the currency of an option on an index.
                rate = self._prices.rate_on(last_currency, self._today)
                if math.isnan(rate):
                    continue
                instrument = instrument._replace(currency=last_currency, rate=rate)
            instruments.append(instrument)
            quotes[code] = Quote(instrument.option_price, self._today)
            if quantity:
                positions[code] = Position(quantity, quantity * instrument.option_price)
            is_shown = quantity or not lines
            if is_shown and instrument.option and not instrument.option.is_implied and math.isnan(last_volatility):
                at_forecast.append(code)
        others = tuple(line for line in valuation.others if line.code not in measured)
        if at_forecast:
            notes.append(f"Priced at our forecast of volatility, as no value implies one: {name_some(at_forecast)}.")
        return replace(valuation, positions=positions, quotes=quotes, notes=tuple(notes), others=others), instruments

    def _obstacle(self, terms: OptionTerms, lines: list[OtherLine]) -> str:
        """Why it cannot be measured, if it cannot."""
        if terms.expiry <= self._today.date():
            return f"expired on {terms.expiry}, so it is not measured. If it was rolled, give the new option"
        if terms.underlying not in self._prices.close:
            return f"is an option on {terms.underlying}. To measure it, add that to the prices"
        if terms.underlying not in self._margins.tickers or terms.underlying in self._margins.suspended:
            return f"is an option on {terms.underlying}, which has too few recent prices to measure it"
        if math.isnan(self._rate(terms, lines, self._today)):
            return "is in a currency that has no rate among the prices, so it is not measured"
        if any(math.isnan(line.quantity) and not abs(line.value) > 0 for line in lines):
            return "has neither a number of contracts nor a value, so it is not measured"
        return ""

    def _currency(self, terms: OptionTerms, lines: list[OtherLine]) -> str:
        of_lines = next((line.currency for line in lines if line.currency and terms.is_on_series), "")
        return self._prices.currencies.get(terms.underlying, of_lines)

    def _rate(self, terms: OptionTerms, lines: list[OtherLine], date: pd.Timestamp) -> float:
        currency = self._currency(terms, lines)
        return self._prices.rate_on(currency, date) if currency else 1.0

    def _spot(self, underlying: str, date: pd.Timestamp) -> float:
        """The last close up to that day that cleaning accepted, in its own currency."""
        closes = self._margins.by_date.price[underlying].dropna()
        day = closes.index[max(int(closes.index.searchsorted(date, side="right")) - 1, 0)]
        if underlying in self._prices.currencies:
            closes = self._prices.as_traded[underlying]
        return float(closes[day])

    def _priced(
        self, code: str, terms: OptionTerms, lines: list[OtherLine], volatility: float
    ) -> tuple[Instrument, float]:
        """The instrument, and the contracts that are held."""
        rate = self._rate(terms, lines, self._today)
        spot = self._spot(terms.underlying, min(self._today, pd.Timestamp(terms.expiry)))
        terms = terms._replace(multiplier=_multiplier(terms, lines, rate))
        side, years = side_of(terms.right), terms.years_from(self._today.date())
        stated = self._stated_price(terms, lines)
        if stated > 0:
            volatility = self._implied(code, terms, lines, stated)
        elif math.isnan(volatility):
            volatility = self._forecast(terms)
        price = float(option_price(side, spot, terms.strike, years, volatility))
        if stated > 0 and self._stated_on == self._today:
            price = stated
        elif lines and all(line.value == 0 for line in lines) and not self._trusted:
            self._require_agreement(code, terms, lines, 0.0, spot, years)
        option = PricedOption(terms, spot, max(price, LEAST_PRICE * spot), volatility, years, stated > 0)
        currency = self._currency(terms, lines)
        instrument = Instrument(
            code, "option", OPTIONS, EXCLUSION, math.nan, currency, rate, terms.multiplier, terms.underlying, option
        )
        return instrument, _contracts_held(lines, instrument.option_price)

    def _stated_price(self, terms: OptionTerms, lines: list[OtherLine]) -> float:
        """The price of a unit that the lines state, in the strike's currency. NaN if a line does not say."""
        contracts = sum(abs(line.quantity) for line in lines)
        to_money = terms.multiplier * self._rate(terms, lines, self._stated_on)
        if not contracts:
            return math.nan
        points = []
        for line in lines:
            if math.isnan(line.value):
                points.append(abs(line.quantity) * line.price)
            else:
                points.append(abs(line.value) / to_money)
        return math.fsum(points) / contracts

    def _forecast(self, terms: OptionTerms) -> float:
        """A year's volatility, without the scale, which lasts only for days."""
        daily = self._margins.volatility[terms.underlying] / self._margins.volatility_scale[-1]
        return float(daily) * math.sqrt(DAYS_A_YEAR)

    def _implied(self, code: str, terms: OptionTerms, lines: list[OtherLine], price: float) -> float:
        """The volatility that the `price` implies on the day of the holdings."""
        spot, years = self._spot(terms.underlying, self._stated_on), terms.years_from(self._stated_on.date())
        if not self._trusted:
            self._require_agreement(code, terms, lines, price, spot, years)
        return implied_volatility(price, side_of(terms.right), spot, terms.strike, years)

    def _require_agreement(
        self, code: str, terms: OptionTerms, lines: list[OtherLine], price: float, spot: float, years: float
    ) -> None:
        """Refuse a stated `price` that no likely volatility and carry could give."""
        forecast, scale = self._forecast(terms), max(float(self._margins.volatility_scale[-1]), 1.0)
        volatilities = np.array([LEAST_OF_FORECAST * forecast, forecast, MOST_OF_FORECAST * scale * forecast + SKEW])
        side = side_of(terms.right)
        carried = spot * np.exp(CARRY * years * side * np.array([-1, 0, 1]))
        least, expected, most = option_price(side, carried, terms.strike, years, volatilities)
        if least - QUOTE_TOLERANCE * spot <= price <= most + QUOTE_TOLERANCE * spot:
            return
        size = sum(abs(line.quantity) for line in lines) * terms.multiplier * self._rate(terms, lines, self._stated_on)
        stated, ours = (money(size * each, self._prices.currency) for each in (price, expected))
        raise DataError(
            f"The holdings value {code} at {stated}, but as a {terms.right} on {terms.underlying} at {terms.strike:g} "
            f"to {terms.expiry}, with a multiplier of {terms.multiplier:g} and {terms.underlying} at {spot:.6g}, it is "
            f"worth about {ours}. Check its terms and its number of contracts. --options overrules them, and "
            "--holdings-date says which day the value is of."
        )


def _contracts_held(lines: list[OtherLine], contract_price: float) -> float:
    """The net contracts of one option's lines. A line that gives no number of them is counted by its value."""
    quantities = np.abs([line.quantity for line in lines])
    by_value = np.abs([line.value for line in lines]) / contract_price
    # A sale may be marked on only one of its figures.
    is_sold = [line.quantity < 0 or line.value < 0 for line in lines]
    return float(np.where(np.isnan(quantities), by_value, quantities) @ np.where(is_sold, -1.0, 1.0))


def _multiplier(terms: OptionTerms, lines: list[OtherLine], rate: float) -> float:
    """A contract's size: the terms' or a line's, or else the power of ten that turns its price into its value."""
    stated = [terms.multiplier, *(line.multiplier for line in lines)]
    sizes = [(abs(line.value), abs(line.quantity) * line.price * rate) for line in lines]
    implied = [10.0 ** round(math.log10(value / points)) for value, points in sizes if value > 0 and points > 0]
    return next(size for size in (*stated, *implied, terms.usual_multiplier) if size > 0)


def lacks_terms(line: OtherLine, stated: Container[str]) -> bool:
    """Whether it looks like an option, and neither it nor the `stated` codes give its terms."""
    if line.terms or line.code in stated:
        return False
    words = set(f"{line.name} {line.code}".upper().replace("-", " ").split())
    has_word = not words.isdisjoint({"PUT", "PUTS", "CALL", "CALLS", "OPTION", "OPTIONS", "OPT", "P", "C"})
    return line.kind == "derivative" and (has_word or is_asx_option_code(line.code))
