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
    command = COMMANDS[name]
    files: dict[str, Any] = {}
    for part in command.files:
        files |= {option: value for option, value in _values(options, part).items() if value}
    account = files.pop("account", None)
    has_books = "holdings" in files or "transactions" in files
    if account and not has_books:
        raise DataError("--account needs --holdings.")
    source = _values(options, SourceSettings)
    order = source["date_order"]
    arguments: dict[str, Any] = {}
    paths_read = list(files.pop("transactions", ()))
    if paths_read:
        from cvarport.market.files.transactions.transaction_files import read_transactions

        arguments["transactions"] = read_transactions(paths_read, order, account)
    if takes_folders(name) and ("folders" in files or not (has_books or source["universe"] == "demo")):
        still_used = ("date_order", "headings") if paths_read else ()
        idle = [flag(option) for option, value in source.items() if value and option not in still_used]
        if idle and "folders" in files:
            log.warning("%s: no effect, as each folder has its own prices.", ", ".join(idle))
        return files | arguments
    paths_read += files.values()
    statements: list[Any] = [None]
    if "expected_returns" in files:
        arguments["expected_returns"] = cvarport.read_expected_returns(files["expected_returns"], date_order=order)
    if "holdings" in files and takes_folders(name):
        from cvarport.market.files.holdings.dated_holdings import files_of, read_statements

        statements = read_statements(files["holdings"], order, account)
        paths_read += files_of(files["holdings"])
    elif "holdings" in files:
        statements = [cvarport.read_statement(files["holdings"], date_order=order, account=account)]
    if "holdings" in files:
        arguments["holdings"] = statements if takes_folders(name) else statements[0]
    if "transactions" in arguments:
        from cvarport.studies.history.rebuild import as_if_held

        statements = [*statements, as_if_held(arguments["transactions"].transactions)]
    if isinstance(options, ModelSettings):
        from cvarport.studies.inputs import read_inputs

        source["series"] = options.series
        if source["universe"] or source["tickers"] or source["prices"] or not command.needs_universe:
            given = read_inputs(options)
            source["also"] = []
            for statement in statements:
                inputs = replace(given, statement=statement)
                source["also"].extend(inputs.wanted_prices(options, bool(source["prices"])))
        if options.benchmark_file:
            paths_read.append(options.benchmark_file)
    log.info("Loading the prices")
    prices = cvarport.load_prices(**source)
    return {"prices": replace(prices, other_files=(*prices.other_files, *paths_read)), **arguments}


def _values(options: Settings, part: type[Settings]) -> dict[str, Any]:
    """The options that belong to one settings class, by name."""
    return {name: getattr(options, name) for name in part.model_fields}
