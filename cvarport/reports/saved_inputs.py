"""The inputs of a study, saved beside its results so that it can be repeated."""

from decimal import Decimal
from pathlib import Path

import pandas as pd

from cvarport.market.prices import Prices
from cvarport.market.statement import FIGURES, Statement
from cvarport.reports.csv_table import write_csv
from cvarport.studies.exposure.inputs import BookInputs


def universe_table(prices: Prices, tickers: list[str]) -> pd.DataFrame:
    rows = [(ticker, prices.names.get(ticker), prices.groups.get(ticker)) for ticker in tickers]
    return pd.DataFrame(rows, columns=["ticker", "name", "group"])


def write_inputs(prices: Prices, folder: Path, selected: list[str] | None = None) -> dict[str, object]:
    """Save the data as read, and return the settings that read them back.

    When a study has `selected` stocks, they are its ``universe.csv``, and those it chose from are ``candidates.csv``.
    """
    tables = {
        "universe": universe_table(prices, prices.candidates),
        "prices": prices.close,
        "volumes": prices.volume,
        "traded_prices": prices.traded,
        "actions": pd.DataFrame(prices.actions) if prices.actions else None,
    }
    saved: dict[str, object] = {}
    for name, table in tables.items():
        if table is not None:
            saved[name] = file = "candidates.csv" if name == "universe" and selected else f"{name}.csv"
            write_csv(table, folder / file, prices.simulated)
    if selected:
        write_csv(universe_table(prices, selected), folder / "universe.csv", prices.simulated)
    if prices.currency:
        saved["currency"] = prices.currency
    adjusted = [ticker for ticker in prices.tickers if ticker in prices.adjusted]
    if 0 < len(adjusted) < len(prices.tickers):
        return saved | {"adjusted": False, "adjusted_tickers": adjusted}
    return saved | {"adjusted": bool(adjusted)}


def write_book_inputs(given: BookInputs, folder: Path, simulated: bool) -> dict[str, object]:
    """Save a benchmark's weights and what was read of an earlier study, and return the settings that read them back."""
    saved: dict[str, object] = {}
    if given.benchmark is not None:
        saved["benchmark"] = "benchmark.csv"
        positions = given.benchmark.to_frame("weight").reindex(columns=list(FIGURES))
        write_csv(Statement(positions).as_table().dropna(axis=1), folder / "benchmark.csv", simulated)
    if given.earlier:
        saved["since"] = "since"
        (folder / "since/tables").mkdir(parents=True)
        for name, table in given.earlier.tables.items():
            write_csv(table, folder / f"since/tables/{name}.csv", simulated)
    return saved


def as_file_table(figures: pd.Series) -> pd.DataFrame:
    """A return above 100% is read back only with its per cent sign."""
    if figures.name == "expected_returns":
        figures = figures.astype(object).mask(figures > 1, figures.map(lambda value: f"{Decimal(repr(value)):%}"))
    return figures.reset_index()
