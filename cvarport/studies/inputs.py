"""What a command takes beside prices and settings, and the stocks that this makes it read."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.earlier import Earlier, read_earlier
from cvarport.market.files.statement_files import read_members
from cvarport.market.labels import ByTicker, tidy_figures
from cvarport.market.prices import Prices, tidy_table
from cvarport.market.statement import Statement, share_positions
from cvarport.market.tickers import bare_codes, is_foreign, name_some, ordinary_code, priced_as
from cvarport.settings import suggestion
from cvarport.studies.settings import MeasureSettings, ModelSettings


@dataclass(frozen=True, eq=False)
class Inputs:
    """`benchmark` has weights that sum to one, if it is not an index, and `groups` are those of its file. Dated
    `expected_returns` have dates down.
    """

    statement: Statement | None = None
    benchmark: "pd.Series[float] | None" = None
    earlier: Earlier | None = None
    expected_returns: "pd.Series[float] | pd.DataFrame | None" = None
    groups: dict[str, str] = field(default_factory=dict)

    @property
    def held(self) -> list[str]:
        return [] if self.statement is None else list(map(ordinary_code, self.statement.positions.index))

    @property
    def held_then(self) -> list[str]:
        return [] if self.earlier is None else list(self.earlier.weights.index[self.earlier.weights != 0])

    @property
    def members(self) -> list[str]:
        return [] if self.benchmark is None else list(self.benchmark.index)

    @property
    def tickers(self) -> list[str]:
        """The stocks that need prices, in the universe or not."""
        return list(dict.fromkeys([*self.held, *self.held_then, *self.members]))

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

    @property
    def downloads(self) -> list[str]:
        """A download is in one currency, so foreign stocks are not asked for beside ASX ones."""
        return [ticker for ticker in self.tickers if not is_foreign(ticker)] or self.tickers

    @property
    def names_in_files(self) -> list[str]:
        """Every name under which price files may have these stocks."""
        others = self.statement.others if self.statement else ()
        tickers = [*self.tickers, *(line.ticker for line in others if line.kind == "foreign")]
        return [*tickers, *(code for ticker in tickers for code in bare_codes(ticker))]

    def named_as_in(self, prices: Prices) -> "Inputs":
        """With the benchmark's members and an earlier study's stocks under the names that the prices give them."""
        earlier = self.earlier and self.earlier.renamed(prices.current_code)
        if self.benchmark is None:
            return replace(self, earlier=earlier)
        names = {one: prices.current_code(priced_as(one, prices.close, prices.currency)) for one in self.members}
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
) -> Inputs:
    since = settings.since if isinstance(settings, MeasureSettings) else None
    expected = None if expected_returns is None else _expected_returns(expected_returns)
    weights = None if benchmark is None else tidy_figures(benchmark, "benchmark's weights")
    groups: dict[str, str] = {}
    if settings.benchmark_file:
        weights, groups = read_members(settings.benchmark_file)
    earlier = read_earlier(since) if since else None
    return Inputs(_as_statement(holdings), _summing_to_one(weights), earlier, expected, groups)


def _expected_returns(given: "ByTicker | pd.DataFrame") -> "pd.Series[float] | pd.DataFrame":
    if not isinstance(given, pd.DataFrame):
        return tidy_figures(given, "expected_returns")
    return tidy_table(given, "expected returns")


def _as_statement(holdings: "Statement | ByTicker | None") -> Statement | None:
    """Shares from `read_holdings` bring their file's cash and date, and the prices of those that are unchanged."""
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
    return weights[weights > 0] / (1.0 if abs(weights.sum() - 1) < 1e-12 else weights.sum())


def split_benchmark(benchmark: "str | PathLike[str] | ByTicker | None") -> "tuple[ByTicker | None, str | None]":
    """Its weights, or else the name that is a setting."""
    if isinstance(benchmark, PathLike):
        return None, str(Path(benchmark).absolute())
    return (None, benchmark) if benchmark is None or isinstance(benchmark, str) else (benchmark, None)


def with_series_marked(prices: Prices, given: Inputs, settings: ModelSettings) -> Prices:
    """With the benchmark and the drivers found, and marked as no candidates. Its file fills in groups."""
    if settings.max_tracking_error is not None and not given.has_benchmark(settings):
        raise DataError("--max-tracking-error needs --benchmark.")
    if settings.max_active_weight is not None and given.benchmark is None:
        raise DataError("--max-active-weight needs a --benchmark that is a file of its stocks' weights.")
    missing = [name for name in settings.series if name not in prices.close or prices.close[name].isna().all()]
    if missing:
        raise DataError(
            f"No prices for {name_some(missing)} in {prices.source}. A benchmark or driver must be among the prices."
            + suggestion(missing[0], prices.tickers)
        )
    spelling = {group.casefold(): group for group in prices.groups.values()}
    groups = {ticker: spelling.get(group.casefold(), group) for ticker, group in given.groups.items()}
    return replace(prices, outside=prices.outside | set(settings.series), groups={**groups, **prices.groups})
