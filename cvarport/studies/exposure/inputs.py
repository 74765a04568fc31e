"""The holdings, benchmark and earlier study that a command takes, and the stocks that they make it read."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import pandas as pd

from cvarport.books.valuation import Holdings, value_holdings
from cvarport.errors import DataError
from cvarport.market.files.earlier import Earlier, read_earlier
from cvarport.market.files.statement_files import read_statement
from cvarport.market.labels import ByTicker, tidy_figures
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.statement import Statement
from cvarport.market.tickers import name_some, ordinary_code
from cvarport.settings import suggestion
from cvarport.studies.settings import ExposureSettings, ModelSettings


@dataclass(frozen=True, eq=False)
class BookInputs:
    """`benchmark` has weights that sum to one, if it is not an index."""

    statement: Statement | None
    benchmark: "pd.Series[float] | None"
    earlier: Earlier | None

    @property
    def held_then(self) -> list[str]:
        return [] if self.earlier is None else list(self.earlier.weights.index[self.earlier.weights != 0])

    @property
    def tickers(self) -> list[str]:
        """The stocks that need prices, in the universe or not."""
        held = [] if self.statement is None else list(self.statement.positions.index)
        members = [] if self.benchmark is None else list(self.benchmark.index)
        return list(dict.fromkeys([*map(ordinary_code, held), *self.held_then, *members]))


def book_inputs(statement: Statement | None, benchmark: "ByTicker | None", settings: ModelSettings) -> BookInputs:
    weights = None if benchmark is None else tidy_figures(benchmark, "benchmark's weights")
    if settings.benchmark_file:
        positions = read_statement(settings.benchmark_file).positions
        weights = next((positions[name] for name in ("weight", "value") if positions[name].notna().all()), None)
        if weights is None:
            raise DataError(f"The benchmark {settings.benchmark_file} needs a weight, or a value, for each stock.")
    if weights is not None:
        if (weights < 0).any() or not weights.sum() > 0:
            raise DataError("The benchmark's weights cannot be negative, or all zero.")
        weights = weights[weights > 0] / (1.0 if abs(weights.sum() - 1) < 1e-12 else weights.sum())
    since = settings.since if isinstance(settings, ExposureSettings) else None
    return BookInputs(statement, weights, read_earlier(since) if since else None)


def split_benchmark(benchmark: "str | PathLike[str] | ByTicker | None") -> "tuple[ByTicker | None, str | None]":
    """Its weights, or else the name that is a setting."""
    if isinstance(benchmark, PathLike):
        return None, str(Path(benchmark).absolute())
    return (None, benchmark) if benchmark is None or isinstance(benchmark, str) else (benchmark, None)


def has_benchmark(weights: "pd.Series[float] | None", settings: ModelSettings) -> bool:
    """It is either `weights`, or an index that the settings name."""
    return weights is not None or bool(settings.index)


def split_series(prices: Prices, given: BookInputs, settings: ModelSettings) -> tuple[Prices, Prices]:
    """All the prices, with the benchmark and the drivers marked as no candidates; and the stocks' alone."""
    if settings.max_tracking_error is not None and not has_benchmark(given.benchmark, settings):
        raise DataError("--max-tracking-error needs --benchmark.")
    if settings.max_active_weight is not None and given.benchmark is None:
        raise DataError("--max-active-weight needs a --benchmark that is a file of its stocks' weights.")
    if missing := [name for name in settings.series if name not in prices.close or prices.close[name].isna().all()]:
        raise DataError(
            f"No prices for {name_some(missing)} in {prices.source}. A benchmark or driver must be among the prices."
            + suggestion(missing[0], prices.tickers)
        )
    prices = replace(prices, outside=prices.outside | set(settings.series))
    return prices, prices.without(settings.series)


def valued(
    statement: Statement, total: float | None, prices: Prices, returns: Returns, settings: ExposureSettings
) -> Holdings:
    date = pd.Timestamp(settings.holdings_date) if settings.holdings_date else None
    if held := sorted(set(statement.positions.index) & set(settings.series)):
        raise DataError(f"{name_some(held)} is held, so it cannot also be the benchmark or a driver.")
    return value_holdings(statement, settings.cash, total, date, prices, returns)
