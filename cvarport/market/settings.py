"""Which prices to use, and which stocks and days of them."""

import datetime as dt
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cvarport.market.currencies import CURRENCIES, main_unit
from cvarport.market.tickers import normalise_ticker
from cvarport.settings import Settings, Words, named_values

DateOrder = Literal["dmy", "mdy"]
BUILT_IN_UNIVERSES = ("asx_mining", "asx_mining_2013", "demo")


def read_day(value: Any) -> Any:
    """A setting's value as a date, from a date, a time or ``YYYY-MM-DD``."""
    if isinstance(value, dt.datetime):
        return value.date()
    try:
        return value if isinstance(value, dt.date) else dt.date.fromisoformat(str(value).replace("/", "-"))
    except ValueError:
        raise ValueError("write the date as YYYY-MM-DD") from None


def _read_currency(value: Any) -> str:
    code = str(value).strip()
    if main_unit(code)[0] not in CURRENCIES:
        raise ValueError("give a currency such as USD, or GBp for pence")
    return code


def _read_currencies(value: Any) -> dict[str, str]:
    codes = {normalise_ticker(name): code for name, code in named_values(value, normalise_ticker).items()}
    if "" in codes:
        raise ValueError("write TICKER=CURRENCY, such as GLEN.L=USD")
    return {ticker: _read_currency(code) for ticker, code in codes.items()}


def read_headings(value: Any) -> tuple[str, ...]:
    """Read the value of ``--headings``.

    As ``OLD=NEW`` words. Either side may have an equals sign or a comma of its own, so they are not split here.
    """
    if hasattr(value, "items"):
        value = [f"{old}={new}" for old, new in value.items()]
    if isinstance(value, str):
        value = [value]
    words = tuple(str(word).strip() for word in value)
    if not all("=" in word.strip("=") for word in words):
        raise ValueError('write HEADING=MEANING, such as "Security ID=ticker" or DEXUSAL=AUD/USD')
    return words


def _read_paths(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


HeadingsGiven = Mapping[str, str] | Sequence[str]
Day = Annotated[dt.date, BeforeValidator(read_day)]
Paths = Annotated[tuple[Path, ...], BeforeValidator(_read_paths)]


class SourceSettings(Settings):
    """Where prices come from, and how they are read"""

    universe: Annotated[str, BeforeValidator(str)] | None = Field(
        default=None, description="asx_mining, asx_mining_2013, demo (simulated, no network), or a file of tickers"
    )
    tickers: Words = Field(default=(), description="the stocks to use; bhp, BHP.AX and ASX:BHP are the same")
    add_tickers: Words = Field(default=(), description="stocks to add to the universe, each as NEW or NEW=GROUP")
    prices: Paths = Field(default=(), description="price files or folders to use instead of Yahoo")
    volumes: Path | None = Field(default=None, description="shares traded each day, laid out like the prices")
    traded_prices: Path | None = Field(default=None, description="closes as traded, if the prices are adjusted ones")
    currency: str | None = Field(
        default=None,
        pattern="^[A-Za-z]{3}$",
        description="the currency of all the price files, such as USD, or GBp or AUc for hundredths "
        "(unset: as each file says, or else its exchange's)",
    )
    currencies: Annotated[dict[str, str], BeforeValidator(_read_currencies)] = Field(
        default={}, description="the currency of single stocks in the price files, such as GLEN.L=USD"
    )
    base_currency: Annotated[str, BeforeValidator(_read_currency)] | None = Field(
        default=None, description="the currency to count in (unset: AUD, unless every stock is in one other)"
    )
    actions: Path | None = Field(default=None, description="file of ticker, date and a split ratio, keep or drop")
    adjusted: bool = Field(default=False, description="the price files are already adjusted for splits")
    adjusted_tickers: Words = Field(default=(), description="as --adjusted, for these stocks only")
    date_order: DateOrder | None = Field(default=None, description="how to read 01/02/2024 when a file leaves it open")
    headings: Annotated[tuple[str, ...], BeforeValidator(read_headings)] = Field(
        default=(), description='read a heading of any file as another, such as "Security ID=ticker" or DEXUSAL=AUD/USD'
    )
    allow_missing: bool = Field(default=False, description="list a named stock with no prices as excluded, and go on")
    offline: bool = Field(default=False, description="use the Yahoo prices stored on this computer, however old")
    refresh: bool = Field(default=False, description="download from Yahoo again, even if today's prices are stored")

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.universe and self.tickers:
            raise ValueError("Give --universe or --tickers, not both")
        if self.offline and self.refresh:
            raise ValueError("Give --offline or --refresh, not both")
        if self.volumes and not self.prices:
            raise ValueError("--volumes needs --prices; Yahoo's prices come with their own volumes")
        if self.traded_prices and not self.prices:
            raise ValueError("--traded-prices needs --prices; Yahoo's prices come with their traded closes")
        return self


class HoldingsFile(Settings):
    """Your portfolio"""

    holdings: Path | None = Field(
        default=None, description="file of shares, dollars or weights, as a broker exports it"
    )
    account: Annotated[str, BeforeValidator(str)] | None = Field(
        default=None, description="which account of a holdings file that has several, or all"
    )


class ForecastFile(Settings):
    """Your own forecasts"""

    expected_returns: Path | None = Field(
        default=None,
        description="file of ticker, annual return and any date, for --min-return, max_return and --frontier",
    )


class CleaningSettings(Settings):
    """Which days and stocks count"""

    start: Day | None = Field(
        default=None, description="first day, inclusive (unset: eight years before the last price)"
    )
    end: Day | None = Field(
        default=None, description="last day, inclusive (unset: the last on which most stocks have a price)"
    )
    keep_thin: bool = Field(default=False, description="keep stocks that seldom trade or have stopped trading")
    min_returns: int = Field(default=250, ge=100, description="fewest returns that a stock needs")
    trust_moves: bool = Field(
        default=False, description="look for no demergers, takeover bids or reused codes: moves under ×3 are real"
    )

    @model_validator(mode="after")
    def _check_dates(self) -> Self:
        if self.start and self.end and self.start >= self.end:
            raise ValueError(f"--start {self.start} must come before --end {self.end}")
        return self
