"""A command's options, and its study from them."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

import cvarport
from cvarport.errors import DataError
from cvarport.market.settings import DateOrder, SourceSettings
from cvarport.reports.registry import COMMANDS
from cvarport.settings import Settings
from cvarport.studies.settings import ModelSettings

if TYPE_CHECKING:
    from cvarport.studies.study import Study

log = logging.getLogger("cvarport")


class OutputSettings(Settings):
    """Output"""

    out: Path | None = Field(default=None, description="folder for the results (unset: a new one under results/)")


@cache
def options_of(name: str) -> type[OutputSettings]:
    """All that a command takes: where its data and results are, and its study's settings."""
    command = COMMANDS[name]
    parts: Any = (OutputSettings, *command.files, command.settings, SourceSettings)
    options: type[OutputSettings] = create_model("Options", __base__=parts)
    return options


def run_and_save(name: str, options: OutputSettings) -> tuple["Study", Path, str]:
    """The study, its folder and its summary."""
    from cvarport.cli.checkpoints import DiskCheckpoints
    from cvarport.reports.output import save_and_summarise

    command = COMMANDS[name]
    files = {option: value for part in command.files for option, value in _values(options, part).items() if value}
    account = files.pop("account", None)
    if account and "holdings" not in files:
        raise DataError("--account needs --holdings.")
    source = _values(options, SourceSettings)
    arguments = {option: _read(option, path, source["date_order"], account) for option, path in files.items()}
    if command.resumable:
        arguments["checkpoints"] = DiskCheckpoints()
    read = list(files.values())
    if isinstance(options, ModelSettings):
        from cvarport.studies.inputs import read_inputs

        source["series"] = options.series
        if source["universe"] or source["tickers"] or source["prices"] or not command.needs_universe:
            given = read_inputs(options, arguments.get("holdings"))
            source["also"] = given.wanted_prices(options, in_files=bool(source["prices"]))
        read += filter(None, [options.benchmark_file])
    log.info("Loading the prices")
    prices = cvarport.load_prices(**source)
    prices = replace(prices, other_files=(*prices.other_files, *read))
    study = command.load().study(prices, **arguments, **_values(options, command.settings))
    log.info("Writing the results")
    folder, summary = save_and_summarise(study, options.out)
    # Only now: if saving fails, the same command finds every refit done.
    if command.resumable:
        arguments["checkpoints"].discard()
    return study, folder, summary


def _read(option: str, path: Path, date_order: DateOrder | None, account: str | None) -> Any:
    if option == "holdings":
        return cvarport.read_statement(path, date_order=date_order, account=account)
    return cvarport.read_expected_returns(path, date_order=date_order)


def _values(options: Settings, part: type[Settings]) -> dict[str, Any]:
    return {name: getattr(options, name) for name in part.model_fields}
