"""The lines of a statement that are positions without being stocks: futures, and foreign cash."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from cvarport.market.futures import Contract, expiry_of, spi_contract
from cvarport.market.instruments import cash_ticker
from cvarport.market.statement import OtherLine, Statement
from cvarport.market.tickers import name_some

# Funds keep small balances in many currencies. Up to this share of the book, those that have no rate are cash.
# It is a judgement: their currency risk is then not measured.
SMALL_FOREIGN_CASH = 0.05


class Position(NamedTuple):
    """The shares or contracts held of one instrument, and their exposure. What is not known is NaN."""

    quantity: float
    exposure: float


class Overlays(NamedTuple):
    """The futures and foreign cash of a statement, as positions.

    `cash` is what the lines add to the book's own, and `rest` are the lines that are still not positions.
    """

    positions: dict[str, Position]
    cash: float
    rest: list[OtherLine]
    notes: list[str]


def positions_as_derivatives(statement: Statement) -> list[OtherLine]:
    """A bare line for each position, as a future or an option that has only its code was read as a stock."""
    return [OtherLine(ticker, "derivative", math.nan, ticker=ticker) for ticker in statement.positions.index]


def contracts_in(statement: Statement, stated: Mapping[str, Contract], priced: Container[str]) -> dict[str, Contract]:
    """The statement's futures, by code, whether or not their series have prices. The user's word comes first."""
    lines = positions_as_derivatives(statement)
    contracts = {}
    for line in [*lines, *(line for line in statement.others if line.kind == "derivative")]:
        saved = Contract(line.underlying, line.multiplier) if line.underlying else None
        spi = spi_contract(line.ticker, line.name, priced)
        if spi and line.multiplier > 0:
            spi = spi._replace(multiplier=line.multiplier)
        contract = stated.get(line.code) or saved or spi
        is_sized = line in lines or not (math.isnan(line.quantity) and math.isnan(line.exposure))
        if contract and is_sized:
            contracts[line.code] = contract
    return contracts


def with_futures_as_lines(statement: Statement, codes: Container[str]) -> Statement:
    """Move futures from the positions to the other lines. One known only by ``--futures`` was read as a stock."""
    held = statement.positions
    lines = [
        OtherLine(str(code), "derivative", 0.0, "", row["shares"], 0.0, _notional(row, statement), str(code))
        for code, row in held.iterrows()
        if code in codes
    ]
    return replace(statement, positions=held.drop([line.ticker for line in lines]), others=(*statement.others, *lines))


def with_expired_set_aside(
    statement: Statement, codes: Container[str], today: pd.Timestamp, latest: pd.Timestamp
) -> Statement:
    """Mark expired futures as lines that are not measured. They hedge nothing, but may have been rolled.

    `latest` is the latest day that the inputs know of, which settles a contract's decade.
    """
    as_lines = with_futures_as_lines(statement, codes)
    others, notes = [], []
    for line in as_lines.others:
        is_future = line.kind == "derivative" and line.code in codes
        expiry = expiry_of(line.code, line.name, latest.date()) if is_future else None
        if expiry and expiry < today.date():
            notes.append(
                f"{line.code} expired on {expiry}, so it is not counted as a hedge. If it was rolled, give the new "
                "contract."
            )
            value = 0.0 if math.isnan(line.value) else line.value
            line = OtherLine(f"{line.code} (expired on {expiry})", "other", value, "", line.quantity, line.weight)
        others.append(line)
    if not notes:
        return statement
    return replace(as_lines, others=tuple(others), notes=(*statement.notes, *notes))


def _notional(row: "pd.Series[float]", statement: Statement) -> float:
    column = "weight" if statement.is_weights else "value"
    return float(row[column])


def cash_currencies(statement: Statement) -> list[str]:
    """The currencies that the statement may have cash in."""
    currencies = [line.currency for line in statement.others if line.kind == "foreign_cash" and line.currency]
    if statement.currency and statement.cash:
        currencies.append(statement.currency)
    return list(dict.fromkeys(currencies))


def overlays(lines: Sequence[OtherLine], prices: Mapping[str, float], assets: float) -> Overlays:
    """Turn the lines that are priced futures or foreign cash into positions.

    `prices` are of a contract, or of a unit of a currency. `assets` is about the size of the book.
    """
    positions: dict[str, Position] = {}
    rest, notes, cash = [], [], 0.0
    for line in lines:
        ticker, quantity = _ticker_and_quantity(line, prices)
        if ticker not in prices or math.isnan(quantity):
            rest.append(line)
            continue
        quantity += positions.get(ticker, Position(0.0, 0.0)).quantity
        positions[ticker] = Position(quantity, quantity * prices[ticker])
        if line.kind == "derivative" and abs(line.value) > 0:
            notes.append(f"A future has no value, so the {line.value:,.2f} stated for {line.name} is counted as cash.")
            cash += line.value
    balances = [line for line in rest if line.kind == "foreign_cash"]
    if balances and sum(abs(line.value) for line in balances) <= SMALL_FOREIGN_CASH * assets:
        currencies = name_some(dict.fromkeys(line.currency for line in balances))
        notes.append(f"Small balances in {currencies} are counted as cash, as the prices have no rate for them.")
        cash += math.fsum(line.value for line in balances)
        rest = [line for line in rest if line.kind != "foreign_cash"]
    held = {ticker: position for ticker, position in positions.items() if position.quantity}
    return Overlays(held, cash, rest, notes)


def _ticker_and_quantity(line: OtherLine, prices: Mapping[str, float]) -> tuple[str, float]:
    """What a line would be a position in, or nothing; and its contracts or units of currency, or NaN."""
    if line.kind == "derivative":
        ticker, amount = line.code, line.exposure
    elif line.kind == "foreign_cash":
        ticker, amount = cash_ticker(line.currency), line.value
    else:
        ticker, amount = "", line.value
    if math.isnan(line.quantity):
        return ticker, amount / prices.get(ticker, math.nan)
    return ticker, line.quantity
