"""What can be asked of any book. ``risk`` and ``run`` take all of these, and ``backtest`` the `FundLimits`."""

import datetime as dt
import math
import re
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from cvarport.mandates.settings import BetaRanges, limit
from cvarport.market.futures import Contract, Contracts
from cvarport.market.options import EXAMPLE, OptionsByCode, OptionTerms, read_terms
from cvarport.market.settings import Day, read_day
from cvarport.market.tickers import normalise_ticker
from cvarport.settings import Settings, named_values, read_percentage, read_words

# A view of a year's return beyond 300% is taken for a slip. The figure is a judgement.
LARGEST_VIEW = 3
# What ``--drivers commodities`` stands for: Yahoo's iron ore, gold, copper and Australian dollar.
MINING_DRIVERS = ("TIO=F", "GC=F", "HG=F", "AUDUSD=X")
_HOW_TO_TRADE = (
    "write TICKER=TRADE in whole shares or contracts, or as a share of the value, such as BHP=-1000 or WGX=+2%"
)


class TriedTrade(NamedTuple):
    """The size of one trade of ``--what-if``: shares, or a share of the book's value. A sale is negative."""

    amount: float
    is_share_of_value: bool


def read_trade(text: str) -> TriedTrade:
    """A trade from text such as ``-1000`` or ``+2%``."""
    trade = TriedTrade(_number(text), text.endswith("%"))
    is_sound = abs(trade.amount) <= 1 if trade.is_share_of_value else trade.amount.is_integer()
    if not is_sound:
        raise ValueError(_HOW_TO_TRADE)
    return trade


def _read_trades(value: Any) -> dict[str, str]:
    trades = {normalise_ticker(name): str(size).strip() for name, size in named_values(value, normalise_ticker).items()}
    for ticker, size in trades.items():
        if not ticker:
            raise ValueError(_HOW_TO_TRADE)
        read_trade(size)
    return trades


def _number(value: Any) -> float:
    """A number or a percentage, or NaN if it is neither."""
    try:
        return float(read_percentage(value))
    except (TypeError, ValueError):
        return math.nan


def _read_shocks(value: Any) -> dict[str, float]:
    shocks = {name: _number(move) for name, move in named_values(value, normalise_ticker).items()}
    if not all(name and -1 < move <= 1 for name, move in shocks.items()):
        raise ValueError("write TICKER=MOVE, such as BHP=-10% or Gold=-15%, with the move between -100% and 100%")
    return shocks


def _read_views(value: Any) -> dict[str, float]:
    views = {name: _number(move) for name, move in named_values(value, str.casefold).items()}
    if not all(name and abs(move) <= LARGEST_VIEW for name, move in views.items()):
        raise ValueError("write NAME=RETURN for a year, such as GC=F=-20%, Gold=5% or FMG-BHP=3%, within 300%")
    return views


def _read_period(text: str) -> tuple[dt.date, dt.date]:
    days = text.split(":")
    if len(days) != 2 or not read_day(days[0]) < read_day(days[1]):
        raise ValueError("write FROM:TO with the earlier day first, such as 2020-02-21:2020-03-23")
    return read_day(days[0]), read_day(days[1])


def _read_periods(value: Any) -> tuple[str, ...]:
    """Each period as FROM:TO, from such text or from a pair of days."""
    periods = value if isinstance(value, list | tuple) else [value]
    texts = []
    for period in periods:
        if isinstance(period, list | tuple):
            texts.append(":".join(str(read_day(day)) for day in period))
        else:
            texts.append(period)
    return tuple(f"{start}:{end}" for start, end in map(_read_period, read_words(texts)))


def names_a_file(benchmark: object) -> bool:
    """Whether a benchmark is a file, and not a ticker. No exchange's suffix is as long as a file's."""
    return isinstance(benchmark, Path) or bool(re.search(r"[/\\]|\.(?!asx$)[a-z]{3,}$|\.gz$", str(benchmark), re.I))


def _read_benchmark(value: Any) -> str:
    if isinstance(value, Path):
        return str(value.absolute())
    return str(value) if names_a_file(value) else normalise_ticker(value)


def _read_drivers(value: Any) -> tuple[str, ...]:
    names: list[str] = []
    for word in read_words(value):
        if word.lower() == "commodities":
            names += MINING_DRIVERS
        else:
            names.append(word)
    return tuple(dict.fromkeys(map(normalise_ticker, names)))


Shocks = Annotated[dict[str, float], BeforeValidator(_read_shocks)]
ViewsByName = Annotated[dict[str, float], BeforeValidator(_read_views)]
Trades = Annotated[dict[str, str], BeforeValidator(_read_trades)]
Tickers = Annotated[tuple[str, ...], BeforeValidator(lambda value: tuple(map(normalise_ticker, read_words(value))))]


class FundLimits(Settings):
    """A benchmark, drivers and futures"""

    benchmark: Annotated[str, BeforeValidator(_read_benchmark)] | None = Field(
        default=None, description="an index or fund among the prices, such as XMJ or ^AXJR, or a file of weights"
    )
    drivers: Annotated[tuple[str, ...], BeforeValidator(_read_drivers)] = Field(
        default=(),
        description="series to measure against and shock, but never buy, such as GC=F; commodities is Yahoo's iron "
        "ore, gold, copper and Australian dollar",
    )
    driver_betas: BetaRanges = limit(
        "driver_limits:DriverBeta", default={}, description="the book's beta to named drivers, such as GC=F=:0.5"
    )
    futures: Contracts = Field(
        default={},
        description="the series and dollars a point of futures other than the SPI 200, such as ARH2=XJR:25",
    )

    @property
    def contracts(self) -> dict[str, Contract]:
        """The futures whose terms the user gave, by code."""
        return {code: Contract(*terms) for code, terms in self.futures.items()}

    @property
    def option_terms(self) -> dict[str, OptionTerms]:
        """The options whose terms the user gave, by code. Only a command that takes holdings has any."""
        return {}

    @property
    def hedges(self) -> tuple[str, ...]:
        """What futures may be sold on. Only a command that chooses a portfolio has any."""
        return ()

    @property
    def benchmark_file(self) -> Path | None:
        return Path(self.benchmark) if self.benchmark and names_a_file(self.benchmark) else None

    @property
    def index(self) -> str | None:
        """The benchmark's ticker, if it is among the prices and is not a file of weights."""
        return None if self.benchmark_file else self.benchmark

    @property
    def series(self) -> list[str]:
        """What is modelled but never held."""
        index = [self.index] if self.index else []
        return list(dict.fromkeys([*index, *self.every_driver]))

    @property
    def every_driver(self) -> list[str]:
        """The drivers that are named, and those that a limit on beta needs."""
        return list(dict.fromkeys([*self.drivers, *self.driver_betas]))

    @property
    def tried_tickers(self) -> list[str]:
        """The tickers of ``--what-if``, in a command that takes it."""
        return []


class HeldLines(FundLimits):
    """Options, and lines that are not measured"""

    options: OptionsByCode = Field(
        default={},
        description=f"the terms of options whose holdings do not give them, such as {EXAMPLE}; a fifth part is the "
        "multiplier",
    )
    allow_unmeasured: bool = Field(
        default=False, description="check the limits without the lines whose risk cannot be measured"
    )

    @property
    def option_terms(self) -> dict[str, OptionTerms]:
        return {code: read_terms(text) for code, text in self.options.items()}


class BookSettings(HeldLines):
    """The book and its stress tests"""

    cash: float = Field(
        default=0.0, ge=-1e13, le=1e13, description="dollars coming in, beside any --holdings; below zero, a withdrawal"
    )
    holdings_date: Day | None = Field(
        default=None, description="the day that the holdings describe, if a split or consolidation leaves it in doubt"
    )
    shock: Shocks = Field(
        default={},
        description="one-day moves of a stock, group, driver or the benchmark, each by itself, such as BHP=-10% "
        "(unset: the target's largest holding falls 10%, unless there is a --joint-shock)",
    )
    joint_shock: Shocks = Field(default={}, description="moves as for --shock, but all on one day")
    replay: Annotated[tuple[str, ...], BeforeValidator(_read_periods)] = Field(
        default=(), description="past periods to replay beside the built-in crises, each as FROM:TO"
    )
    since: Path | None = Field(default=None, description="an earlier output folder to explain the change in CVaR from")

    @property
    def periods(self) -> list[tuple[dt.date, dt.date]]:
        """The first and last days of each ``--replay``."""
        return list(map(_read_period, self.replay))
