"""The inputs of a study, saved beside its results so that it can be repeated."""

from decimal import Decimal
from pathlib import Path

import pandas as pd

from cvarport.market.exchanges import SYDNEY_CLOSE
from cvarport.market.prices import Prices
from cvarport.market.statement import FIGURES, Statement
from cvarport.market.universes import OUTSIDE_HEADING
from cvarport.reports.csv_table import write_csv
from cvarport.studies.inputs import Inputs


def universe_table(prices: Prices, tickers: list[str]) -> pd.DataFrame:
    """These stocks with their names and groups, as a universe file lists them."""
    rows = [(ticker, prices.names.get(ticker), prices.groups.get(ticker)) for ticker in tickers]
    return pd.DataFrame(rows, columns=["ticker", "name", "group"])


def _candidates_and_others(prices: Prices) -> pd.DataFrame:
    """The candidates and then, marked as outside, each other stock that has a group: a limit may count it."""
    candidates = prices.candidates
    others = sorted(prices.groups.keys() - set(candidates))
    table = universe_table(prices, [*candidates, *others])
    if others:
        table[OUTSIDE_HEADING] = ["no"] * len(candidates) + ["yes"] * len(others)
    return table


def write_inputs(prices: Prices, folder: Path, selected: list[str] | None = None) -> dict[str, object]:
    """Save the data as read, and return the settings that read them back.

    When a study has `selected` stocks, they are its ``universe.csv``, and those it chose from are ``candidates.csv``.
    """
    tables = {
        "universe": _candidates_and_others(prices),
        "prices": prices.close,
        "volumes": prices.volume,
        "traded_prices": prices.traded,
        "actions": pd.DataFrame(prices.actions) if prices.actions else None,
    }
    saved: dict[str, object] = {}
    for name, table in tables.items():
        if table is not None:
            file = "candidates.csv" if name == "universe" and selected else f"{name}.csv"
            saved[name] = file
            write_csv(table, folder / file, prices.simulated)
    if selected:
        write_csv(universe_table(prices, selected), folder / "universe.csv", prices.simulated)
    if prices.currency:
        saved["currency"] = prices.currency
    if prices.currencies:
        foreign = [f"{ticker}={prices.currencies[ticker]}" for ticker in prices.tickers if ticker in prices.currencies]
        saved["currencies"] = foreign
    if prices.rates is not None:
        saved["prices"] = ["prices.csv", "rates.csv"]
        # The Reserve Bank's name for a rate says that it is of Sydney's close.
        bank_names = {
            pair: f"A$1={pair[4:]}" for pair in prices.rates.columns if prices.hours.get(pair) == SYDNEY_CLOSE
        }
        write_csv(prices.rates.rename(columns=bank_names), folder / "rates.csv", prices.simulated)
    adjusted = [ticker for ticker in prices.tickers if ticker in prices.adjusted]
    if 0 < len(adjusted) < len(prices.tickers):
        return saved | {"adjusted": False, "adjusted_tickers": adjusted}
    return saved | {"adjusted": bool(adjusted)}


def write_given(given: Inputs, folder: Path, simulated: bool) -> dict[str, object]:
    """Save what the study took beside its prices, and return the settings that read it back."""
    saved: dict[str, object] = {}
    if given.expected_returns is not None:
        saved["expected_returns"] = "expected_returns.csv"
        write_csv(_returns_table(given.expected_returns), folder / "expected_returns.csv", simulated)
    if given.statement:
        saved["holdings"] = "holdings.csv"
        write_csv(given.statement.as_table(), folder / "holdings.csv", simulated)
    if given.benchmark is not None:
        saved["benchmark"] = "benchmark.csv"
        positions = given.benchmark.to_frame("weight").reindex(columns=list(FIGURES))
        table = Statement(positions).as_table().dropna(axis=1)
        if given.groups:
            table["group"] = table["ticker"].map(given.groups)
        write_csv(table, folder / "benchmark.csv", simulated)
    if given.earlier:
        saved["since"] = "since"
    return saved


def _returns_table(returns: "pd.Series[float] | pd.DataFrame") -> pd.DataFrame:
    """Expected returns as their file lists them."""
    if isinstance(returns, pd.DataFrame):
        long = returns.rename_axis("date").reset_index().melt("date", var_name="ticker", value_name="expected_returns")
        table = long.dropna()[["ticker", "expected_returns", "date"]]
    else:
        table = pd.DataFrame({"ticker": returns.index, "expected_returns": returns.to_numpy()})
    return table.assign(expected_returns=[_as_written(value) for value in table["expected_returns"].tolist()])


def _as_written(annual_return: float) -> float | str:
    """A return above 100% is read back only with its per cent sign."""
    if abs(annual_return) > 1:
        return f"{Decimal(repr(annual_return)):%}"
    return annual_return
