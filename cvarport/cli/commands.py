"""A command's options, and its study from them."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

import cvarport
from cvarport.errors import DataError
from cvarport.market.settings import SourceSettings
from cvarport.reports.registry import COMMANDS
from cvarport.settings import Settings, flag
from cvarport.studies.history.settings import FolderList
from cvarport.studies.settings import ModelSettings

if TYPE_CHECKING:
    from cvarport.market.prices import Prices
    from cvarport.studies.study import Study

log = logging.getLogger("cvarport")


class OutputSettings(Settings):
    """Output"""

    out: Path | None = Field(default=None, description="folder for the results (unset: a new one under results/)")
    full: bool = Field(default=False, description="print everything, not only the answer")


@cache
def options_of(name: str) -> type[OutputSettings]:
    """All that a command takes: where its data and results are, and its study's settings."""
    command = COMMANDS[name]
    parts: Any = (OutputSettings, *command.files, command.settings, SourceSettings)
    options: type[OutputSettings] = create_model("Options", __base__=parts)
    return options


def takes_folders(name: str) -> bool:
    """Whether the command reads earlier runs' folders.

    Such a command joins many days, so its holdings are of several dates too.
    """
    return FolderList in COMMANDS[name].files


def run_and_save(name: str, options: OutputSettings) -> tuple["Study", Path, str]:
    """Run a command's study and save its results. Returns the study, its folder and what to print."""
    from cvarport.market.files.cells.headings import reading_as
    from cvarport.reports.output import save_and_summarise

    command = COMMANDS[name]
    with reading_as(_values(options, SourceSettings)["headings"]):
        arguments = _inputs(name, options)
        if command.resumable:
            from cvarport.cli.checkpoints import DiskCheckpoints

            arguments["checkpoints"] = DiskCheckpoints()
        study = command.load().study(**arguments, **_values(options, command.settings))
    log.info("Writing the results")
    folder, summary = save_and_summarise(study, options.out, options.full)
    # Only now: if saving fails, the same command finds every refit done.
    if command.resumable:
        arguments["checkpoints"].discard()
    return study, folder, summary


def _inputs(name: str, options: OutputSettings) -> dict[str, Any]:
    """The study's arguments that come from files: the prices, and what the other files hold."""
    files = _files_given(name, options)
    account = files.pop("account", None)
    has_books = "holdings" in files or "transactions" in files
    if account and not has_books:
        raise DataError("--account needs --holdings.")
    source = _values(options, SourceSettings)
    date_order = source["date_order"]

    arguments: dict[str, Any] = {}
    transaction_paths = list(files.pop("transactions", ()))
    if transaction_paths:
        from cvarport.market.files.transactions.transaction_files import read_transactions

        arguments["transactions"] = read_transactions(transaction_paths, date_order, account)

    if takes_folders(name):
        if "folders" in files:
            _warn_of_unused_sources(source, has_transactions=bool(transaction_paths))
        if "folders" in files or not (has_books or source["universe"] == "demo"):
            return files | arguments

    paths_read = [*transaction_paths, *files.values()]
    if "expected_returns" in files:
        arguments["expected_returns"] = cvarport.read_expected_returns(files["expected_returns"], date_order=date_order)
    statements: list[Any] = [None]
    if "holdings" in files and takes_folders(name):
        from cvarport.market.files.holdings.dated_holdings import files_of, read_statements

        statements = arguments["holdings"] = read_statements(files["holdings"], date_order, account)
        paths_read += files_of(files["holdings"])
    elif "holdings" in files:
        arguments["holdings"] = cvarport.read_statement(files["holdings"], date_order=date_order, account=account)
        statements = [arguments["holdings"]]
    if transaction_paths:
        from cvarport.studies.history.rebuild import as_if_held

        statements = [*statements, as_if_held(arguments["transactions"].transactions)]
    return {"prices": _prices(name, options, statements, paths_read), **arguments}


def _files_given(name: str, options: OutputSettings) -> dict[str, Any]:
    """The command's options about files, without those that were left empty."""
    files: dict[str, Any] = {}
    for part in COMMANDS[name].files:
        files |= {option: value for option, value in _values(options, part).items() if value}
    return files


def _warn_of_unused_sources(source: dict[str, Any], has_transactions: bool) -> None:
    """Earlier runs' folders need no source of prices. Transactions are still read in its layout."""
    still_used = ("date_order", "headings") if has_transactions else ()
    unused = [flag(option) for option, value in source.items() if value and option not in still_used]
    if unused:
        log.warning("%s: no effect, as each folder has its own prices.", ", ".join(unused))


def _prices(name: str, options: OutputSettings, statements: list[Any], paths_read: list[Any]) -> "Prices":
    """The universe's prices, with any others that the statements and settings need. They list every file read."""
    source = _values(options, SourceSettings)
    if isinstance(options, ModelSettings):
        source["series"] = options.series
        if source["universe"] or source["tickers"] or source["prices"] or not COMMANDS[name].needs_universe:
            source["also"] = _other_tickers(options, statements, has_price_files=bool(source["prices"]))
        if options.benchmark_file:
            paths_read = [*paths_read, options.benchmark_file]
    log.info("Loading the prices")
    prices: Prices = cvarport.load_prices(**source)
    return replace(prices, other_files=(*prices.other_files, *paths_read))


def _other_tickers(options: ModelSettings, statements: list[Any], has_price_files: bool) -> list[str]:
    """What needs prices beside the universe, for each of the statements. A study with no book has one of None."""
    from cvarport.studies.inputs import read_inputs

    given = read_inputs(options)
    tickers: list[str] = []
    for statement in statements:
        tickers.extend(replace(given, statement=statement).wanted_prices(options, has_price_files))
    return tickers


def _values(options: Settings, part: type[Settings]) -> dict[str, Any]:
    """The options that belong to one settings class, by name."""
    return {name: getattr(options, name) for name in part.model_fields}
