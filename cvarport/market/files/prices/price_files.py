"""Price files and folders, joined into one table."""

import re
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.currencies import HOME
from cvarport.market.exchanges import currency_of_market
from cvarport.market.files.cells.headings import reading_as
from cvarport.market.files.cells.roles import role_of
from cvarport.market.files.prices.bars import SheetBars, read_bars
from cvarport.market.files.prices.currencies import stated_currencies
from cvarport.market.files.prices.joining import join_bars
from cvarport.market.files.prices.layout import NoDatesError
from cvarport.market.files.prices.numbering import Names
from cvarport.market.files.prices.utc_dates import with_local_dates
from cvarport.market.files.text.formats import price_tally
from cvarport.market.files.text.limits import Tally
from cvarport.market.files.text.sheets import EXCEL_SUFFIXES, PARQUET_SUFFIXES, TEXT_SUFFIXES, open_sheets
from cvarport.market.plausibility import require_daily_prices
from cvarport.market.prices import Prices
from cvarport.market.settings import DateOrder, HeadingsGiven
from cvarport.market.tickers import name_some, suffix_of
from cvarport.market.vendor_faults import with_vendor_faults_ruled

# A judgement, which allows a file for each stock or for each day.
MAX_FILES = 50_000
# The share of a stock's days that its adjusted closes must cover. A judgement, which allows for odd gaps.
_LEAST_ADJUSTED_SHARE = 0.9
_UNPRICED_SHEETS = ("open", "high", "low", "dividend", "other")
AnyPath = str | PathLike[str]


def read_prices(
    paths: AnyPath | Iterable[AnyPath],
    volumes: AnyPath | None = None,
    *,
    traded: AnyPath | None = None,
    date_order: DateOrder | None = None,
    adjusted: bool = False,
    headings: HeadingsGiven = (),
) -> Prices:
    """Read daily prices from files or folders: wide, long, one file a stock or one file a day.

    Adjusted close is preferred to close, and volume is taken where it is present. Where a stock has both, its plain
    closes are kept as `Prices.traded`, as they are where it has only closes that fall by the dividends beside them,
    which are then added. Cents and pence become dollars and pounds. Nothing is cleaned or filled.

    Parameters
    ----------
    paths : path, or several
    volumes : path, optional
        A separate file or folder of shares traded.
    traded : path, optional
        A separate file or folder of closes as traded, where those in `paths` are adjusted.
    date_order : {"dmy", "mdy"}, optional
        For a file whose dates all fit both.
    adjusted : bool, default False
        The closes are adjusted for splits, though their headings do not say so.
    headings : mapping or list, optional
        Headings to read as others, such as ``{"DEXUSAL": "AUD/USD"}``.

    Returns
    -------
    Prices

    Examples
    --------
    >>> prices = cvarport.read_prices("data/prices.csv", "data/volumes.csv")
    >>> prices.close.shape
    (701, 8)
    """
    if isinstance(paths, str | PathLike):
        paths = [paths]
    price_paths = [Path(path) for path in paths]
    with reading_as(headings):
        return _read_prices(price_paths, volumes, traded, date_order, adjusted)


def _read_prices(
    paths: list[Path], volumes: AnyPath | None, traded: AnyPath | None, date_order: DateOrder | None, adjusted: bool
) -> Prices:
    source = name_some((path.name or str(path) for path in paths), most=3)
    tables, sheets, notes = _read_all(paths, "close", date_order)
    if "close" not in tables and "adjusted" not in tables:
        ending = ", only volumes." if tables else "."
        raise DataError(f"There are no closing prices in {source}{ending}")
    close, known_adjusted = _prefer_adjusted(tables)
    require_daily_prices(close)
    currency, currencies = stated_currencies(_named_currencies(sheets), close.columns[close.notna().any()])
    all_paths = [Path(path) for path in (*paths, volumes, traded) if path]
    adjusted_tickers = close.columns if adjusted else known_adjusted
    unadjusted = None
    if "close" in tables and known_adjusted:
        unadjusted = _beside(close, tables["close"][known_adjusted])
    prices = Prices(
        close,
        adjusted=frozenset(adjusted_tickers),
        source=source,
        simulated=any(sheet.simulated for sheet in sheets),
        traded=unadjusted,
        currency=currency,
        currencies=currencies,
        series=frozenset(ticker for sheet in sheets for ticker in sheet.series),
        files=tuple(file.resolve() for path in all_paths for file in _files_in(path, notes=[])),
    )
    if traded is not None:
        prices = _with_traded(prices, Path(traded), date_order, notes)
    prices = with_vendor_faults_ruled(prices, tables.get("dividend"), tables.get("split"))
    volume = tables.get("volume")
    if volumes is not None:
        volume = _with_volumes_of(Path(volumes), volume, prices, date_order, notes)
    prices = replace(prices, notes=(*notes, *prices.notes))
    return prices if volume is None else prices.with_volume(volume)


def _with_volumes_of(
    path: Path, beside_prices: pd.DataFrame | None, prices: Prices, order: DateOrder | None, notes: list[str]
) -> pd.DataFrame:
    """The file's volumes, and where it has none, those that came with the prices."""
    tables, _, file_notes = _read_all([path], "volume", order)
    notes += file_notes
    if "volume" not in tables:
        raise DataError(f"There are no volumes in {path}.")
    if beside_prices is None:
        return tables["volume"]
    # Only for its checks, so that a file of the wrong stocks or numbers is still refused.
    prices.with_volume(tables["volume"])
    return tables["volume"].reindex_like(prices.close).fillna(beside_prices)


def _named_currencies(sheets: list[SheetBars]) -> dict[str, set[str]]:
    named: dict[str, set[str]] = {}
    for sheet in sheets:
        for currency, tickers in sheet.currencies.items():
            named.setdefault(currency, set()).update(tickers)
    return named


def _beside(close: pd.DataFrame, traded: pd.DataFrame) -> pd.DataFrame | None:
    """The traded closes on the dates and stocks of `close`. None if the two have no value in common."""
    aligned = traded.reindex_like(close)
    return aligned if aligned.notna().to_numpy().any() else None


def _with_traded(prices: Prices, path: Path, order: DateOrder | None, notes: list[str]) -> Prices:
    tables, sheets, file_notes = _read_all([path], "close", order)
    notes += file_notes
    if "close" not in tables:
        raise DataError(f"There are no traded closes in {path}.")
    for currency, tickers in _named_currencies(sheets).items():
        for ticker in tickers:
            stated = prices.currencies.get(ticker) or prices.currency
            priced_in = stated or currency_of_market(suffix_of(ticker)) or HOME
            if priced_in != currency:
                raise DataError(f"The traded closes in {path} are in {currency}, but the prices are in {priced_in}.")
    traded = _beside(prices.close, tables["close"])
    if traded is None:
        raise DataError(f"The traded closes in {path} have no stock and date in common with the prices.")
    if prices.traded is not None:
        traded = traded.fillna(prices.traded)
    return replace(prices, traded=traded)


def _read_all(
    paths: list[Path], plain_field: str, order: DateOrder | None
) -> tuple[dict[str, pd.DataFrame], list[SheetBars], list[str]]:
    """Read files and folders. Returns a table for each field, the sheets that they came from, and notes."""
    notes: list[str] = []
    files = list(dict.fromkeys(file for path in paths for file in _files_in(path, notes)))
    if not 0 < len(files) <= MAX_FILES:
        raise DataError(f"Give between 1 and {MAX_FILES:,} price files, not {len(files):,}.")
    tally = price_tally()
    tally.require_room(sum(file.stat().st_size for file in files if file.exists()), name_some(paths))
    names = Names()
    sheets = [bars for file in files for bars in _read_file(file, plain_field, names, notes, tally)]
    tables = with_local_dates(join_bars(sheets, names, order), notes)
    return tables, sheets, notes + [note for sheet in sheets for note in sheet.notes]


def _files_in(path: Path, notes: list[str]) -> list[Path]:
    """The file itself, or those under a folder that could hold prices."""
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    skipped: list[Path] = []
    depth = len(path.parts)
    for file in sorted(path.rglob("*")):
        if file.is_file() and not any(part.startswith((".", "~$")) for part in file.parts[depth:]):
            readable = file.suffix.lower() in TEXT_SUFFIXES + EXCEL_SUFFIXES + PARQUET_SUFFIXES
            if readable and file.stem.lower() != "readme":
                files.append(file)
            else:
                skipped.append(file)
    if not files:
        others = f", only {name_some((file.name for file in skipped), most=3)}. Unpack any archive." if skipped else "."
        raise DataError(f"The folder {path} has no CSV, text, Excel or Parquet files" + others)
    if skipped:
        notes.append(f"Not read as prices: {name_some(file.name for file in skipped)}.")
    return files


def _read_file(path: Path, plain_field: str, names: Names, notes: list[str], tally: Tally) -> list[SheetBars]:
    """The bars of each sheet that has prices. A sheet's name may say which field it holds."""
    bars = []
    with open_sheets(path, tally) as sheets:
        for sheet in sheets:
            words = set(re.split(r"[^a-z]+", sheet.name.lower()))
            only_volumes = words & {"volume", "volumes"} and not words & {"price", "prices", "close"}
            if len(sheets) > 1 and (role_of(sheet.name) in _UNPRICED_SHEETS or words & {"return", "returns"}):
                notes.append(f"{sheet.where}: ignored, as its name says that it does not hold closing prices.")
                continue
            named_field = plain_field
            if only_volumes:
                named_field = "volume"
            elif role_of(sheet.name) == "adjusted":
                named_field = "adjusted"
            try:
                bars.append(read_bars(sheet, named_field, names, tally))
            except NoDatesError:
                if sheet is sheets[-1] and not bars:
                    raise
                notes.append(f"{sheet.where}: ignored, as it has no column of dates.")
    return bars


def _prefer_adjusted(tables: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, list[str]]:
    """The closes to use, and the stocks for which they are adjusted.

    A stock takes all its prices from one field: joining adjusted to raw prices would make a false return.
    """
    if "adjusted" not in tables:
        return tables["close"], []
    close, adjusted = tables.get("close"), tables["adjusted"]
    known = adjusted.columns[adjusted.notna().any()]
    if close is None:
        return adjusted, list(known)
    partial = known[adjusted[known].count() < _LEAST_ADJUSTED_SHARE * adjusted[known].fillna(close).count()]
    if partial.size:
        raise DataError(
            f"{name_some(partial)} has adjusted closes for only part of its history, and they cannot be joined to "
            "unadjusted ones. Use one kind throughout."
        )
    return pd.concat([adjusted[known], close.drop(columns=known)], axis=1)[close.columns], list(known)
