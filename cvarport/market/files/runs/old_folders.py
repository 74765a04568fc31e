"""What the folders of earlier releases have only in their reports' tables and their inputs."""

import csv
import datetime as dt
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.currencies import HOME
from cvarport.market.earned import RECORD_LOOKBACK, earned_since
from cvarport.market.files.cells.roles import text_in
from cvarport.market.files.lists.action_files import read_actions
from cvarport.market.record import (
    Record,
    Run,
    StoredBook,
    StoredBreach,
    StoredCovariance,
    StoredLimit,
    StoredPosition,
    StoredReturns,
    renames_of,
)
from cvarport.settings import FORMAT_1_METHOD

# A judgement, which bounds the memory that a damaged table can take.
MAX_SAVED_TABLE_BYTES = 500 * 2**20
# A share of a book's value, which allows for the rounding of saved weights. A judgement.
_SUM_TOLERANCE = 1e-6
_PRICE_FILES = ("prices", "volumes", "traded_prices", "actions")
_FILES = (*_PRICE_FILES, "universe", "benchmark", "expected_returns", "since")
Row = dict[str, str]


class _Report(NamedTuple):
    """What an old folder's tables say.

    Each of the `books`' figures, and the first one's `positions` by ticker.

    `covariance` names a table, which is of one of so many `days`.
    """

    books: list[Row]
    positions: dict[str, Row]
    covariance: str = "covariance_yardstick"
    days: int = 1


def is_old_folder(folder: Path) -> bool:
    """Whether it has the tables that a record can be rebuilt from."""
    return any((folder / f"tables/{name}.csv").exists() for name in ("risk", "comparison"))


def with_choices(record: Record, folder: Path) -> Record:
    """The record with its eligible stocks and its settings.

    Up to 0.3.0, what a target was chosen from and by is only in the folder's tables and recipe.
    """
    with _explained(folder):
        recipe = _recipe(folder)
        weights = _rows(folder / "tables/weights.csv", optional=True)
        futures = {ticker for ticker, position in record.book.positions.items() if position.underlying}
        eligible = dict.fromkeys(text_in(row["ticker"]) for row in weights if row["ticker"] not in futures)
    if recipe.get("format") == 1:
        recipe = FORMAT_1_METHOD | recipe
    settings = {name: value for name, value in recipe.items() if name not in _FILES}
    return record.model_copy(update={"eligible": tuple(eligible), "settings": settings})


def migrated(folder: Path) -> Run:
    """The run of a folder that 0.1.0 or 0.2.0 saved, rebuilt from its tables and inputs."""
    with _explained(folder):
        recipe = _recipe(folder)
        report = _report(folder) if (folder / "tables/risk.csv").exists() else _first_report(folder, recipe)
        record = _record(folder, recipe, report)
    returns = partial(_returns, folder, recipe, record)
    covariance = partial(_covariance, folder, report)
    return Run(record, cache(returns), cache(covariance), str(folder))


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    """Turn any failure to read an old folder into a `DataError` that names it."""
    try:
        yield
    except FileNotFoundError as error:
        raise DataError(f"{folder} is damaged: there is no {error.filename}.") from None
    except (OSError, ValueError, TypeError, LookupError, ArithmeticError, csv.Error) as error:
        reason = " ".join(str(error).splitlines()[:3])
        raise DataError(f"The tables in {folder} are not as cvarport wrote them: {reason}") from None


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_SAVED_TABLE_BYTES:
        raise DataError(f"{path} is past the limit of {MAX_SAVED_TABLE_BYTES >> 20} MB.")
    return path.read_text(encoding="utf-8-sig")


def _rows(path: Path, optional: bool = False) -> list[Row]:
    if optional and not path.exists():
        return []
    headings, *rows = csv.reader(_text(path).splitlines())
    return [dict(zip(headings, map(_unguarded, row), strict=True)) for row in rows if row]


def _unguarded(cell: str) -> str:
    """A number without its apostrophe.

    An older release put an apostrophe before some negative numbers, as it does before text that looks like a formula.
    """
    return re.sub(r"^'(?=-[\d.]+(e-?\d+)?$)", "", cell)


def _number(row: Row, column: str) -> float | None:
    return float(row[column]) if row.get(column) else None


def _recipe(folder: Path) -> dict[str, Any]:
    path = folder / "recipe.toml"
    return tomllib.loads(_text(path)) if path.exists() else {}


def _by_ticker(rows: Iterable[Row]) -> dict[str, Row]:
    return {text_in(row["ticker"]): row for row in rows}


def _report(folder: Path) -> _Report:
    """The report of a folder that 0.2.0 saved."""
    books = _rows(folder / "tables/risk.csv")
    rows = _rows(folder / "tables/positions.csv")
    return _Report(books, _by_ticker(row for row in rows if row["book"] == books[0]["book"]))


def _first_report(folder: Path, recipe: dict[str, Any]) -> _Report:
    """The report of a folder that 0.1.0 saved.

    0.1.0 saved no date, no VaR of a book and no yardstick. The target and its model stand in for the last two.
    """
    tables = folder / "tables"
    solved = [row for row in _rows(tables / "comparison.csv") if row["portfolio"] == "min_cvar" and row["cvar"]]
    lead = min(solved, key=lambda row: float(row["distance"]))
    dates = (next(iter(row.values())) for row in _rows(folder / "prices.csv"))
    date = max(date for date in dates if date <= str(recipe.get("end", dt.date.max)))
    target = lead | {"book": "target", "date": date} | {name: str(recipe[name]) for name in ("horizon", "confidence")}
    covariance = f"covariance_{lead['model']}"
    days = int(recipe["horizon"])
    now = next(iter(_rows(tables / "trade_summary.csv", optional=True)), None)
    if now is None or now["cash"] == now["value"]:
        of_lead = (lead["model"], lead["portfolio"])
        rows = [row for row in _rows(tables / "weights.csv") if (row["model"], row["portfolio"]) == of_lead]
        return _Report([target], _by_ticker(rows), covariance, days)
    held = _like(target, now) | {"book": "now"}
    return _Report([held, target], _traded(tables, "now", "shares_now"), covariance, days)


def _like(target: Row, figures: Row) -> Row:
    """A book of which only the CVaR was saved, with the target's tail and tracking error."""
    var = float(figures["cvar"]) * float(target["var"]) / (float(target["cvar"]) or 1.0)
    return target | figures | {"var": repr(var), "cash": ""}


def _traded(tables: Path, stage: str, shares: str) -> dict[str, Row]:
    """The positions before or after the orders."""
    orders = {row["ticker"]: row for row in _rows(tables / "trades.csv")}
    return {
        text_in(row["ticker"]): {
            "weight": row[f"weight_{stage}"],
            "risk_share": row[f"risk_share_{stage}"],
            "shares": orders.get(row["ticker"], {}).get(shares, ""),
            "price": orders.get(row["ticker"], {}).get("price", ""),
        }
        for row in _rows(tables / "trade_weights.csv")
    }


def _record(folder: Path, recipe: dict[str, Any], report: _Report) -> Record:
    """The record that the run would have saved."""
    tables = folder / "tables"
    first = report.books[0]
    date = dt.date.fromisoformat(first["date"])
    prices = _figures_in(report.positions, "price")
    levels = _rows(tables / "limits.csv", optional=True)
    held_levels = [row for row in levels if row.get("book", row.get("portfolio")) in ("now", "current")]
    breaches = [_breach(row, date) for row in held_levels if row["breached"] == "True"]
    stages = _stages(tables, recipe, report, breaches, date)
    index, benchmark = _benchmark(recipe, report)
    listed = [row for name in ("benchmark", "universe") for row in _rows(folder / f"{name}.csv", optional=True)]
    is_weights = _holds_only_weights(folder)
    actions = read_actions(folder / "actions.csv", None) if "actions" in recipe else ()
    texts = dict.fromkeys(text_in(row["limit"]) for row in held_levels or levels)
    has_prices = "prices" in recipe and (folder / "prices.csv").exists()
    priced = _priced_tickers(prices, index) if has_prices else ()
    priced_from = date - RECORD_LOOKBACK.to_pytimedelta() if has_prices else None
    return Record(
        command=recipe.get("command", "risk"),
        date=date,
        saved=dt.datetime.fromtimestamp(max(table.stat().st_mtime for table in tables.glob("*.csv")), dt.UTC),
        currency=recipe.get("currency", HOME),
        is_simulated=first.get("data") == "simulated",
        is_sized=bool(first.get("value")) and not (is_weights and "portfolio_value" not in recipe),
        horizon=int(first["horizon"]),
        confidence=float(first["confidence"]),
        held=stages.get("held"),
        after=stages.get("after"),
        target=stages.get("target"),
        limits=tuple(StoredLimit(option=text.split()[0], text=text) for text in texts if "(the default)" not in text),
        index=index,
        benchmark=benchmark,
        groups={text_in(row["ticker"]): text_in(row["group"]) for row in listed if row.get("group")},
        prices=prices,
        renames=renames_of(actions),
        priced=priced,
        priced_from=priced_from,
    )


def _figures_in(positions: dict[str, Row], column: str) -> dict[str, float]:
    """A column's figures by ticker, without blanks and zeros."""
    return {ticker: figure for ticker, row in positions.items() if (figure := _number(row, column))}


def _stages(
    tables: Path, recipe: dict[str, Any], report: _Report, breaches: list[StoredBreach], date: dt.date
) -> dict[str, StoredBook]:
    """Those of the books ``held``, ``after`` and ``target`` that the folder has. `breaches` are its first book's."""
    first = report.books[0]
    book = _book(first, report.positions, breaches)
    if first["horizon"] != "1" and recipe.get("command") == "risk":
        last = _rows(tables / "risk_history.csv")[-1]
        book = book.model_copy(update={name: float(last[name]) for name in ("next_var", "next_cvar")})
    stage = "held" if first["book"] == "now" else "target"
    stages = {stage: book}
    summary = {row["stage"]: row for row in _rows(tables / "trade_summary.csv", optional=True)}
    if "after" in summary:
        value = float(summary["now"]["value"])
        stages.setdefault("held", StoredBook(value=value, positions={}, cash=value, var=0.0, cvar=0.0))
        stages["after"] = _after(tables, summary["after"], report.books[-1], date)
    return stages


def _benchmark(recipe: dict[str, Any], report: _Report) -> tuple[str, dict[str, float]]:
    """The benchmark's ticker, if it is an index, and its weights."""
    members = _figures_in(report.positions, "benchmark_weight")
    name = str(recipe.get("benchmark", ""))
    if not name or name.endswith(".csv"):
        return "", members
    return name, {name: 1.0}


def _holds_only_weights(folder: Path) -> bool:
    """Whether the holdings were given with no shares and no dollars."""
    stocks = [row for row in _rows(folder / "holdings.csv", optional=True) if row.get("type") == "stock"]
    return bool(stocks) and not any(row.get("shares") or row.get("value") for row in stocks)


def _priced_tickers(prices: dict[str, float], index: str) -> tuple[str, ...]:
    if index and index not in prices:
        return (*prices, index)
    return tuple(prices)


def _book(figures: Row, positions: dict[str, Row], breaches: list[StoredBreach]) -> StoredBook:
    value = _number(figures, "value") or 1.0
    held = {
        ticker: StoredPosition(
            quantity=_number(row, "shares"),
            exposure=float(row["weight"]) * value,
            risk_share=_number(row, "risk_share"),
            is_stated=not row.get("price"),
        )
        for ticker, row in positions.items()
        if float(row["weight"])
    }
    cash = value - sum(position.exposure for position in held.values())
    if figures.get("cash") and abs(float(figures["cash"]) - cash) > _SUM_TOLERANCE * value:
        raise ValueError("the positions and the cash do not add up to the value")
    var, cvar = float(figures["var"]), float(figures["cvar"])
    next_var = next_cvar = None
    if figures["horizon"] == "1":
        next_var, next_cvar = var, cvar
    return StoredBook(
        value=value,
        positions=held,
        cash=cash,
        var=var,
        cvar=cvar,
        next_var=next_var,
        next_cvar=next_cvar,
        tracking_error=_number(figures, "tracking_error"),
        breaches=tuple(breaches),
    )


def _after(tables: Path, figures: Row, target: Row, date: dt.date) -> StoredBook:
    """The book that the orders would leave."""
    breaches = []
    for row in _rows(tables / "trade_limits.csv"):
        side = "most" if float(row["level"]) > float(row["bound"]) else "least"
        if "(the default)" not in row["limit"]:
            breaches.append(_breach(row | {"limit": row["limit"].removeprefix("breaks "), "side": side}, date))
    return _book(_like(target, figures), _traded(tables, "after", "shares_target"), breaches)


def _breach(row: Row, date: dt.date) -> StoredBreach:
    limit = text_in(row["limit"])
    return StoredBreach.model_validate(
        {
            "option": limit.split()[0],
            "limit": limit,
            "subject": text_in(row["subject"]),
            "side": row["side"],
            "measure": row.get("measure", ""),
            "level": _number(row, "level"),
            "bound": _number(row, "bound") or 0.0,
            "since": date,
        }
    )


def _covariance(folder: Path, report: _Report) -> StoredCovariance:
    with _explained(folder):
        headings, *rows = csv.reader(_text(folder / f"tables/{report.covariance}.csv").splitlines())
        return StoredCovariance(
            tickers=tuple(map(text_in, headings[1:])),
            rows=[[report.days * float(_unguarded(cell)) for cell in row[1:]] for row in rows],
        )


def _returns(folder: Path, recipe: dict[str, Any], record: Record) -> StoredReturns:
    """The recent returns, from the prices that the folder kept, cleaned by today's rules."""
    from cvarport.market.cleaning.clean import whole_history
    from cvarport.market.loading import load_prices
    from cvarport.market.series import sydney_series
    from cvarport.market.settings import CleaningSettings

    files: dict[str, Any] = {name: folder / f"{name}.csv" for name in _PRICE_FILES if name in recipe}
    options = {name: recipe[name] for name in ("adjusted", "adjusted_tickers", "currency") if name in recipe}
    prices = load_prices(**files, **options)
    date = pd.Timestamp(record.date)
    indices = [record.index] if record.index else []
    cleaning = CleaningSettings(trust_moves=recipe.get("trust_moves", False))
    stocks = prices.without([index for index in indices if index not in record.book.positions])
    history = whole_history(stocks, date, cleaning)
    series = {
        name: sydney_series(prices, name, history.dates, history.dates).moves
        for name in indices
        if name not in history.tickers
    }
    return earned_since(date - RECORD_LOOKBACK, {ticker: ticker for ticker in record.priced}, prices, history, series)
