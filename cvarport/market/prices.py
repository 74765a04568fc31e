"""Prices as read, before any cleaning."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.actions import Action, latest_code
from cvarport.market.currencies import HOME, main_unit
from cvarport.market.exchange_rates import pair_of, rates_on, value_in
from cvarport.market.exchanges import closing_hour
from cvarport.market.labels import tidy_labels
from cvarport.market.statement import Statement
from cvarport.market.tickers import market_of, name_some, normalise_ticker, ordinary_code
from cvarport.numerics.arrays import Mask

# The whole ASX for 30 years is about 5,000 codes and 7,600 days.
MAX_STOCKS = 20_000
MAX_DAYS = 40_000
MAX_CELLS = 150_000_000


@dataclass(frozen=True, eq=False)
class Prices:
    """Daily closes and what is known about them.

    Attributes
    ----------
    close : DataFrame of shape (days, stocks)
        Dates down and tickers across; NaN where there is no price.
    volume : DataFrame of shape (days, stocks), optional
        Shares traded.
    adjusted : frozenset of str
        The tickers whose closes are known to be adjusted for splits.
    actions : tuple
        Rulings that override the cleaning rules, and changes of code.
    names, groups : mapping
        Company name and commodity, by ticker.
    traded : DataFrame of shape (days, stocks), optional
        The closes as traded, for the stocks whose `close` is adjusted. Money is counted at these.
    currency : str, optional
        That money is counted in, such as ``USD``, if it is known. Prices are in a main unit, never in cents or pence.
    currencies : mapping
        By ticker, the currency of each stock that is priced in another.
    rates : DataFrame of shape (days, pairs), optional
        Exchange rates. The column ``AUD/USD`` is the US dollars that one Australian buys.
    splits : tuple
        The splits and consolidations that adjusted closes already allow for.
    files, other_files : tuple of Path
        The files that the prices, and the study's other inputs, were read from. Saving never cuts one down.
    outside : frozenset of str
        The tickers that are never candidates: holdings outside the universe, a benchmark and drivers.
    example_book : Statement, optional
        The demo's holdings.
    notes : tuple of str
        What the user should know about the source.
    series : frozenset of str
        The columns that their file, or their calm, shows to be no stocks.
    has_universe : bool
        Whether the candidates were listed by the user, or have been vetted as stocks.
    presumed : frozenset of str
        The tickers whose currency nobody stated.
    hours : mapping
        The closing hour, in UTC, of each ticker or rate for which it is not that of a market.
    yahoo_named : frozenset of str
        The rates that a file names as Yahoo does, and that may therefore be dated as Yahoo's are.
    """

    close: pd.DataFrame
    volume: pd.DataFrame | None = None
    adjusted: frozenset[str] = frozenset()
    actions: tuple[Action, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, str] = field(default_factory=dict)
    source: str = "a table passed from Python"
    simulated: bool = False
    notes: tuple[str, ...] = ()
    traded: pd.DataFrame | None = None
    currency: str | None = None
    splits: tuple[Action, ...] = ()
    files: tuple[Path, ...] = ()
    other_files: tuple[Path, ...] = ()
    outside: frozenset[str] = frozenset()
    example_book: Statement | None = None
    currencies: Mapping[str, str] = field(default_factory=dict)
    rates: pd.DataFrame | None = None
    series: frozenset[str] = frozenset()
    has_universe: bool = False
    presumed: frozenset[str] = frozenset()
    hours: Mapping[str, float] = field(default_factory=dict)
    yahoo_named: frozenset[str] = frozenset()

    @classmethod
    def from_frames(cls, close: pd.DataFrame, volume: pd.DataFrame | None = None, *, adjusted: bool = False) -> Self:
        """Check and tidy your own tables.

        Parameters
        ----------
        close : DataFrame of shape (days, stocks)
            Daily closes, indexed by date, with a column for each ticker and for any exchange rates.
        volume : DataFrame, optional
            Shares traded, matched by date and ticker.
        adjusted : bool, default False
            The closes are adjusted for splits.

        Returns
        -------
        Prices
        """
        close = tidy_table(close, "prices")
        adjusted_tickers = close.columns if adjusted else ()
        prices = cls(close, adjusted=frozenset(adjusted_tickers))
        return prices if volume is None else prices.with_volume(tidy_table(volume, "volumes"))

    @property
    def tickers(self) -> list[str]:
        return self.close.columns.tolist()

    @property
    def candidates(self) -> list[str]:
        return [ticker for ticker in self.tickers if ticker not in self.outside]

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.close.index)

    @property
    def as_traded(self) -> pd.DataFrame:
        """The closes that money is counted at: as traded where those are known, and otherwise `close`."""
        if self.traded is None:
            return self.close
        factor = (self.traded.where(self.traded > 0) / self.close.where(self.close > 0)).ffill().bfill().fillna(1.0)
        return self.traded.where(self.traded > 0, self.close * factor)

    @property
    def known_as_traded(self) -> set[str]:
        return set() if self.traded is None else set(self.traded.columns[self.traded.notna().any()])

    @property
    def only_adjusted(self) -> list[str]:
        """The adjusted stocks whose traded closes are not known."""
        unknown = self.adjusted - self.known_as_traded
        return [ticker for ticker in self.tickers if ticker in unknown]

    def current_code(self, code: str) -> str:
        """The ticker that has the prices of a stock known by an old or a deferred-settlement code.

        Parameters
        ----------
        code : str

        Returns
        -------
        str
        """
        for ticker in (code, ordinary_code(code)):
            if ticker in self.close:
                return ticker
        return latest_code(ordinary_code(code), self.actions)

    def with_volume(self, volume: pd.DataFrame) -> Self:
        aligned = volume.reindex_like(self.close)
        volumes = aligned.to_numpy(float)
        closes = self.close.to_numpy(float)
        missing = np.isnan(volumes)
        if missing.all():
            raise DataError("The volumes have no stock and date in common with the prices.")
        negative = aligned.columns[np.flatnonzero((volumes < 0).any(axis=0))]
        if negative.size:
            raise DataError(f"The volumes of {name_some(negative)} include negative numbers.")
        if ((volumes == closes) | missing).all():
            raise DataError("The volumes are the same numbers as the prices. Give a file of shares traded.")
        lacking = aligned.columns[missing.all(axis=0) & ~np.isnan(closes).all(axis=0)]
        notes = self.notes
        if lacking.size:
            notes += (f"No volumes for {name_some(lacking)}: cleaned on prices alone.",)
        return replace(self, volume=aligned, notes=notes)

    def select(self, tickers: Sequence[str]) -> Self:
        """Only some of the stocks.

        Parameters
        ----------
        tickers : sequence of str
            In the order wanted. One that is absent gets an empty column, which cleaning lists as excluded.

        Returns
        -------
        Prices
        """
        columns = list(map(self._column_of, tickers))
        return self._each_table(lambda table: table.reindex(columns=columns))

    def _column_of(self, ticker: str) -> str:
        return ticker if ticker in self.close else normalise_ticker(ticker)

    def without(self, tickers: Sequence[str]) -> Self:
        if not tickers:
            return self
        return self._each_table(lambda table: table.drop(columns=list(tickers), errors="ignore"))

    def between(self, first: pd.Timestamp | None, last: pd.Timestamp | None) -> Self:
        rates = None if self.rates is None else self.rates.loc[:last]
        return replace(self._each_table(lambda table: table.loc[first:last]), rates=rates)

    def as_at_first_close(self, drivers: Collection[str]) -> Self:
        """Without the last day's prices from markets that close later, or its rates and `drivers`, which may."""
        if not (self.closes_late.any() or self.currencies or drivers):
            return self
        is_later = np.outer(self.dates == self.dates[-1], self.closes_late | self.close.columns.isin(drivers))
        rates = None if self.rates is None else self.rates[self.rates.index < self.dates[-1]]
        return replace(self._each_table(lambda table: table.mask(is_later)), rates=rates)

    def on_days(self, dates: "pd.Index[Any]") -> Self:
        return self._each_table(lambda table: table.reindex(dates))

    def with_deferred_codes_joined(self) -> Self:
        """Days under a deferred-settlement code fill the gap that they leave in their stock's own prices."""
        ordinary = {code: ordinary_code(code) for code in self.tickers}
        codes = {code: stock for code, stock in ordinary.items() if stock != code and stock in self.close}
        if not codes:
            return self

        def joined(table: pd.DataFrame) -> pd.DataFrame:
            table = table.copy()
            for code, stock in codes.items():
                table[stock] = table[stock].where(self.close[stock].notna() | self.close[code].isna(), table[code])
            return table.drop(columns=list(codes))

        note = f"Joined to their stocks, as deferred-settlement codes: {name_some(codes)}."
        return replace(self._each_table(joined), notes=(*self.notes, note))

    def in_currency(self, code: str) -> Self:
        """The same prices, known to be quoted in `code`, which may be a hundredth such as GBp."""
        currency = main_unit(code)[0]
        if self.currency not in (None, currency):
            raise DataError(f"--currency is {code}, but the prices in {self.source} are in {self.currency}.")
        unstated = [] if self.currency else [ticker for ticker in self.tickers if not pair_of(ticker)]
        quoted = self.quoted_in({ticker: code for ticker in unstated if ticker not in self.currencies})
        return replace(quoted, currency=currency, currencies=self.currencies)

    def quoted_in(self, codes: Mapping[str, str]) -> Self:
        """With these stocks known to be quoted in these units. Hundredths become the main unit."""
        if not codes:
            return self
        units = pd.Series({ticker: main_unit(code)[1] for ticker, code in codes.items()})
        units = units.reindex(self.tickers, fill_value=1.0)
        currencies = {**self.currencies, **{ticker: main_unit(code)[0] for ticker, code in codes.items()}}
        traded = None if self.traded is None else self.traded * units
        return replace(self, close=self.close * units, traded=traded, currencies=currencies)

    def currency_of(self, ticker: str) -> str:
        return self.currencies.get(ticker) or self.currency or HOME

    def rate_of(self, currency: str) -> "pd.Series[float] | None":
        """What one unit of it is worth in `currency`, on each day that has a rate."""
        return value_in(self.currency or HOME, currency, self.rates)

    def rate_on(self, currency: str, date: pd.Timestamp) -> float:
        """NaN if there is no recent rate."""
        if currency == (self.currency or HOME):
            return 1.0
        rates = self.rate_of(currency)
        if rates is None:
            return math.nan
        return float(rates_on(rates, pd.DatetimeIndex([date])).iloc[0])

    def hour_of(self, ticker: str) -> float:
        """When it closes, in UTC."""
        return self.hours.get(ticker) or closing_hour(market_of(ticker), self.currency_of(ticker))

    def as_quoted(self, tickers: Collection[str]) -> Self:
        """With these series left in their own currency, as nobody holds money in them."""
        foreign = {ticker: self.hour_of(ticker) for ticker in tickers if ticker in self.currencies}
        converted = {ticker: currency for ticker, currency in self.currencies.items() if ticker not in foreign}
        if not foreign:
            return self
        return replace(self, currencies=converted, hours={**self.hours, **foreign})

    def with_note(self, note: str) -> Self:
        return self if note in self.notes else replace(self, notes=(*self.notes, note))

    @cached_property
    def closing_hours(self) -> dict[str, float]:
        return {ticker: self.hour_of(ticker) for ticker in self.tickers}

    @property
    def closes_late(self) -> Mask:
        """Whether each stock's market closes after the first of them has."""
        hours = np.array(list(self.closing_hours.values()), dtype=float)
        return np.asarray(hours > hours.min(initial=np.inf))

    def _each_table(self, change: Callable[[pd.DataFrame], pd.DataFrame]) -> Self:
        volume = None if self.volume is None else change(self.volume)
        traded = None if self.traded is None else change(self.traded)
        return replace(self, close=change(self.close), volume=volume, traded=traded)


def check_size(days: int, stocks: int, where: str) -> None:
    """Refuse a table of prices that is too large to work on. `where` begins the message."""
    if stocks > MAX_STOCKS or days > MAX_DAYS or days * stocks > MAX_CELLS:
        raise DataError(
            f"{where}: {stocks:,} stocks by {days:,} days is past the limit of {MAX_STOCKS:,} stocks, "
            f"{MAX_DAYS:,} days and {MAX_CELLS:,} prices. Use fewer stocks or a shorter history."
        )


def tidy_table(frame: pd.DataFrame, what: str) -> pd.DataFrame:
    """A caller's table as numbers by date and ticker, with each date once and in order. `what` names it in errors."""
    if not isinstance(frame, pd.DataFrame) or frame.empty or frame.columns.nlevels > 1:
        raise DataError(f"The {what} must be a DataFrame with dates as its index and one column for each ticker.")
    check_size(len(frame), frame.shape[1], f"The {what}")
    try:
        dates = pd.to_datetime(frame.index.astype(str).str[:10], format="%Y-%m-%d")
    except ValueError:
        dates = None
    if dates is None or dates.hasnans:
        raise DataError(f"The index of the {what} must hold dates, as timestamps or as YYYY-MM-DD.")
    tickers = tidy_labels(frame.columns, what)
    numbers = frame.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    not_numbers = np.argwhere(~np.isfinite(numbers) & frame.notna().to_numpy())
    if len(not_numbers):
        row, column = not_numbers[0]
        raise DataError(
            f"The {what} have {frame.iat[row, column]!r} for {tickers[column]} on {dates[row]:%Y-%m-%d}, not a number."
        )
    by_date = pd.DataFrame(numbers, dates.as_unit("s").rename("Date"), tickers).groupby(level=0)
    highest = by_date.max()
    conflicts = np.argwhere((highest > by_date.min()).to_numpy())
    if len(conflicts):
        row, column = conflicts[0]
        raise DataError(f"The {what} have two different values for {tickers[column]} on {highest.index[row]:%Y-%m-%d}.")
    return highest
