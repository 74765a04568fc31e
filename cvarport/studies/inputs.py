"""What a command takes beside prices and settings, and the stocks that this makes it read."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import pandas as pd

from cvarport.allocation.objectives import Objective
from cvarport.allocation.own_risk import own_objectives
from cvarport.books.options import OptionToPrice, options_in, with_options_as_lines
from cvarport.books.overlays import cash_currencies, contracts_in
from cvarport.errors import DataError
from cvarport.market.currencies import HOME
from cvarport.market.demo import with_demo_extras
from cvarport.market.exchange_rates import yahoo_rates
from cvarport.market.files.holdings.statement_files import read_members
from cvarport.market.files.runs.earlier import Earlier, read_earlier
from cvarport.market.futures import DOLLARS_A_POINT, Contract, spi_contract
from cvarport.market.instruments import currency_of_cash
from cvarport.market.labels import ByTicker, tidy_figures
from cvarport.market.prices import Prices, tidy_table
from cvarport.market.statement import Statement, share_positions
from cvarport.market.tickers import (
    ASX_200_WITH_DIVIDENDS,
    SPI_UNDERLYINGS,
    bare_codes,
    is_index,
    name_some,
    ordinary_code,
    priced_as,
)
from cvarport.settings import suggestion
from cvarport.studies.settings import CompareSettings, MeasureSettings, ModelSettings

# Weights whose sum is this near one already sum to one, but for floating-point error.
SUM_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a study is given beside its prices and settings.

    `benchmark` has weights that sum to one, if it is not an index, and `groups` are those of its file. `earlier` is
    the study of ``--since``. Dated `expected_returns` have dates down.
    """

    statement: Statement | None = None
    benchmark: "pd.Series[float] | None" = None
    earlier: Earlier | None = None
    expected_returns: "pd.Series[float] | pd.DataFrame | None" = None
    groups: dict[str, str] = field(default_factory=dict)
    objectives: dict[str, Objective] = field(default_factory=dict)
    own_strategies: tuple[str, ...] = ()
    # The stocks that the benchmark's file lists with no size.
    unsized_members: tuple[str, ...] = ()
    # Between a history's statements, a future that expires is taken to be rolled, and the options' values are today's.
    is_carried: bool = False

    @property
    def held(self) -> list[str]:
        """The statement's stocks, at home and abroad."""
        if self.statement is None:
            return []
        foreign = [line.ticker for line in self.statement.others if line.kind == "foreign" and line.ticker]
        return [*map(ordinary_code, self.statement.positions.index), *foreign]

    @property
    def held_then(self) -> list[str]:
        """What the earlier study held, but for its options."""
        if self.earlier is None:
            return []
        held = self.earlier.weights.index[self.earlier.weights != 0]
        return [ticker for ticker in held if ticker not in self.earlier.options]

    @property
    def members(self) -> list[str]:
        """The benchmark's stocks, if it is a list of weights."""
        return [] if self.benchmark is None else list(self.benchmark.index)

    @property
    def tickers(self) -> list[str]:
        """The stocks that need prices, in the universe or not."""
        return list(dict.fromkeys([*self.held, *self.held_then, *self.members]))

    def is_rerun(self, settings: ModelSettings) -> bool:
        """Whether neither this study nor the earlier one has a book."""
        has_no_book = isinstance(settings, CompareSettings) and self.statement is None and not settings.cash
        return has_no_book and self.earlier is not None and self.earlier.run.record.held is None

    @property
    def has_undated_returns(self) -> bool:
        return isinstance(self.expected_returns, pd.Series)

    def expected_on(self, date: pd.Timestamp) -> "pd.Series[float] | None":
        """Each stock's latest forecast that had been made by then."""
        if not isinstance(self.expected_returns, pd.DataFrame):
            return self.expected_returns
        known = self.expected_returns.loc[:date]
        if known.empty:
            first = self.expected_returns.index[0]
            raise DataError(f"The first expected returns are dated {first:%Y-%m-%d}, after {date:%Y-%m-%d}.")
        return known.ffill().iloc[-1].dropna()

    def contracts(self, settings: ModelSettings, priced: Container[str]) -> dict[str, Contract]:
        """The futures that are held, were held, are to be tried or may hedge, by code.

        A hedge is made in a contract that is held on its series, if there is one, and otherwise under the series' name.
        """
        stated = settings.contracts
        contracts = dict(self.earlier.contracts) if self.earlier else {}
        held = contracts_in(self.statement, stated, priced) if self.statement else {}
        contracts |= held
        for name in [*settings.tried_tickers, *settings.hedges]:
            contract = held.get(name) or stated.get(name) or spi_contract(name, "", priced)
            is_covered = name in settings.hedges and any(future.underlying == name for future in held.values())
            if contract:
                contracts[name] = contract
            elif (name in settings.hedges or is_index(name)) and not is_covered and name not in self.held:
                sizes = (future.multiplier for future in stated.values() if future.underlying == name)
                contracts[name] = Contract(name, next(sizes, DOLLARS_A_POINT))
        return contracts

    def options(self, settings: ModelSettings, priced: Container[str]) -> dict[str, OptionToPrice]:
        """The options of known terms that are held, were held or are to be tried, by code."""
        stated = settings.option_terms
        options: dict[str, OptionToPrice] = {}
        if self.earlier:
            currencies = self.earlier.run.record.currencies
            for code, (terms, volatility) in self.earlier.options.items():
                options[code] = OptionToPrice(terms, volatility, currencies.get(code, ""))
        tried = {code: stated[code] for code in settings.tried_tickers if code in stated}
        held = options_in(self.statement, stated) if self.statement else {}
        for code, terms in (tried | held).items():
            options[code] = options[code]._replace(terms=terms) if code in options else OptionToPrice(terms)
        return {code: option._replace(terms=option.terms.as_priced(priced)) for code, option in options.items()}

    def with_options_as_lines(self, settings: ModelSettings, priced: Container[str]) -> "Inputs":
        if self.statement is None:
            return self
        return replace(self, statement=with_options_as_lines(self.statement, self.options(settings, priced), priced))

    @property
    def currencies(self) -> list[str]:
        """The currencies that cash is held in, or was."""
        now = cash_currencies(self.statement) if self.statement else []
        then = [currency for currency in map(currency_of_cash, self.held_then) if currency]
        return list(dict.fromkeys([*now, *then]))

    def wanted_prices(self, settings: ModelSettings, in_files: bool) -> list[str]:
        """What to load beside the universe. Files may have a foreign stock, or the SPI's index, under several names."""
        contracts = self.contracts(settings, settings.series)
        listed_then = []
        if self.earlier and self.is_rerun(settings):
            listed_then = [*self.earlier.candidates, *self.earlier.deciding_benchmark]
        options = self.options(settings, settings.series)
        named = [*self.tickers, *listed_then, *settings.tried_tickers]
        stocks = [ticker for ticker in named if ticker not in contracts and ticker not in options]
        every_terms = [option.terms for option in options.values()]
        stocks += [terms.underlying for terms in every_terms if not terms.is_on_series]
        series = [contract.underlying for contract in contracts.values()]
        series += [terms.underlying for terms in every_terms if terms.is_on_series]
        if in_files:
            if set(series) & set(SPI_UNDERLYINGS):
                series += [*SPI_UNDERLYINGS, *ASX_200_WITH_DIVIDENDS]
            without_suffixes = [code for ticker in stocks for code in bare_codes(ticker)]
            return [*stocks, *without_suffixes, *series]
        return [*stocks, *series, *yahoo_rates([HOME, *self.currencies])]

    def named_as_in(self, prices: Prices) -> "Inputs":
        """With the benchmark's members and an earlier study's stocks under the names that the prices give them."""
        earlier = self.earlier.renamed(prices.current_code) if self.earlier else None
        if self.benchmark is None:
            return replace(self, earlier=earlier)
        names = {code: prices.current_code(priced_as(code, prices.close, prices.currency)) for code in self.members}
        groups = {names.get(ticker, ticker): group for ticker, group in self.groups.items()}
        benchmark = self.benchmark.rename(names).groupby(level=0, sort=False).sum()
        return replace(self, benchmark=benchmark, groups=groups, earlier=earlier)

    def has_benchmark(self, settings: ModelSettings) -> bool:
        return self.benchmark is not None or bool(settings.index)


def read_inputs(
    settings: ModelSettings,
    holdings: "Statement | ByTicker | None" = None,
    benchmark: "ByTicker | None" = None,
    expected_returns: "ByTicker | pd.DataFrame | None" = None,
    objectives: Mapping[str, Objective] | None = None,
    own_strategies: Iterable[str] = (),
) -> Inputs:
    """Check what the caller gave, and read the files of ``--benchmark`` and ``--since``."""
    since = settings.since if isinstance(settings, MeasureSettings) else None
    expected = None if expected_returns is None else _expected_returns(expected_returns)
    weights = None if benchmark is None else tidy_figures(benchmark, "benchmark's weights")
    groups: dict[str, str] = {}
    unsized: tuple[str, ...] = ()
    if settings.benchmark_file:
        sizes, groups = read_members(settings.benchmark_file)
        weights, unsized = sizes.dropna(), tuple(sizes.index[sizes.isna()])
    earlier = read_earlier(since) if since else None
    return Inputs(
        statement=_as_statement(holdings),
        benchmark=_summing_to_one(weights),
        earlier=earlier,
        expected_returns=expected,
        groups=groups,
        objectives=own_objectives(objectives),
        own_strategies=tuple(own_strategies),
        unsized_members=unsized,
    )


def _expected_returns(forecasts: "ByTicker | pd.DataFrame") -> "pd.Series[float] | pd.DataFrame":
    if not isinstance(forecasts, pd.DataFrame):
        return tidy_figures(forecasts, "expected_returns")
    return tidy_table(forecasts, "expected returns")


def _as_statement(holdings: "Statement | ByTicker | None") -> Statement | None:
    """A statement from any form of holdings.

    Shares from `read_holdings` bring their file's cash and date, and the prices of those that are unchanged.
    """
    if holdings is None or isinstance(holdings, Statement):
        return holdings
    shares = tidy_figures(holdings, "holdings")
    positions = share_positions(shares)
    origin: Statement | None = holdings.attrs.get("statement") if isinstance(holdings, pd.Series) else None
    if origin is None:
        return Statement(positions)
    stated = origin.positions.reindex(positions.index)
    return replace(origin, positions=positions.fillna(stated[stated["shares"] == shares]))


def _summing_to_one(weights: "pd.Series[float] | None") -> "pd.Series[float] | None":
    if weights is None:
        return None
    if (weights < 0).any() or not weights.sum() > 0:
        raise DataError("The benchmark's weights cannot be negative, or all zero.")
    # Weights that were saved must read back exactly.
    total = 1.0 if abs(weights.sum() - 1) < SUM_TOLERANCE else weights.sum()
    return weights[weights > 0] / total


def split_benchmark(benchmark: "str | PathLike[str] | ByTicker | None") -> "tuple[ByTicker | None, str | None]":
    """A caller's benchmark as (weights, None), or as (None, the ticker or path that is a setting)."""
    if isinstance(benchmark, PathLike):
        return None, str(Path(benchmark).absolute())
    if benchmark is None or isinstance(benchmark, str):
        return None, benchmark
    return benchmark, None


def with_series_marked(prices: Prices, inputs: Inputs, settings: ModelSettings) -> Prices:
    """With the benchmark, drivers and futures' series found, and marked as no candidates. Its file fills in groups."""
    if settings.max_tracking_error is not None and not inputs.has_benchmark(settings):
        raise DataError("--max-tracking-error needs --benchmark.")
    if settings.max_active_weight is not None and inputs.benchmark is None:
        raise DataError("--max-active-weight needs a --benchmark that is a file of its stocks' weights.")
    prices = with_demo_extras(prices, [*settings.series, *inputs.wanted_prices(settings, in_files=True)])
    contracts = inputs.contracts(settings, prices.close)
    options = inputs.options(settings, prices.close)
    _require_named_series(prices, contracts, options, settings)
    if inputs.unsized_members:
        prices = prices.with_note(
            f"Left out of the benchmark, as it gives no size: {name_some(inputs.unsized_members)}."
        )
    spelling = {group.casefold(): group for group in prices.groups.values()}
    groups = {ticker: spelling.get(group.casefold(), group) for ticker, group in inputs.groups.items()}
    underlyings = {contract.underlying for contract in [*contracts.values(), *settings.contracts.values()]}
    underlyings |= {option.terms.underlying for option in options.values() if option.terms.is_on_series}
    underlyings &= set(prices.tickers)
    return replace(
        prices, outside=prices.outside | set(settings.series) | underlyings, groups={**groups, **prices.groups}
    )


def _require_named_series(
    prices: Prices, contracts: dict[str, Contract], options: dict[str, OptionToPrice], settings: ModelSettings
) -> None:
    """Refuse a series that the settings need and that has no prices. A future that is only held may go unmeasured."""
    named = [contracts[code].underlying for code in [*settings.hedges, *settings.tried_tickers] if code in contracts]
    named += [contracts[code].underlying for code in settings.futures if code in contracts]
    named += [options[code].terms.underlying for code in settings.tried_tickers if code in options]
    wanted = dict.fromkeys([*settings.series, *named])
    missing = [name for name in wanted if name not in prices.close or prices.close[name].isna().all()]
    if missing:
        raise DataError(
            f"No prices for {name_some(missing)} in {prices.source}. A benchmark or driver must be among the prices, "
            f"as must what a future or an option is on.{suggestion(missing[0], prices.tickers)}"
        )
