"""The output folders of ``risk`` and ``run``, among those named and within them."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from cvarport.errors import DataError
from cvarport.market.files.runs.record_files import RECORD, has_record, read_run
from cvarport.market.files.text.limits import require_within
from cvarport.market.record import Run

# Twenty years of five runs a day, and as many other folders again.
MAX_FOLDERS = 50_000
MAX_MANIFEST_BYTES = 10 * 2**20
# With these, a folder is one of ours even if it has lost its manifest.
_OUR_FILES = {"recipe.toml", "tables"}
_OTHER_COMMANDS = ("backtest", "network", "screen", "history")


class Unused(NamedTuple):
    """A folder that gave no run, and why."""

    name: str
    status: Literal["damaged", "other"]
    reason: str


class FoundRuns(NamedTuple):
    """The runs that could be read from some folders, and what was found there but cannot be used."""

    runs: list[Run]
    unused: list[Unused]


def find_runs(named: Iterable[Path]) -> FoundRuns:
    """Read every run in or under the named folders.

    One that cannot be read is listed, and the rest go on. A folder that is named twice is read once.
    """
    folders: list[Path] = []
    unused: list[Unused] = []
    seen: set[Path] = set()
    for top in named:
        if not top.is_dir():
            what = "is a file. For a file of holdings, use --holdings" if top.exists() else "does not exist"
            raise DataError(f"cvarport history takes folders, and {top} {what}.")
        # The records that a history keeps are read only if it is named, as they repeat the folders around it.
        start = top / "records" if _command_of(top) == "history" else top
        waiting = [start]
        while waiting:
            folder = waiting.pop()
            if folder.resolve() not in seen:
                seen.add(folder.resolve())
                waiting += _sort_out(folder, folders, unused)
                require_within(len(seen) + len(waiting), MAX_FOLDERS, "folders", top, "Name only those of the fund.")
    runs = []
    for folder in folders:
        try:
            runs.append(read_run(folder))
        except DataError as error:
            unused.append(Unused(str(folder), "damaged", str(error)))
    return FoundRuns(runs, unused)


def _sort_out(folder: Path, folders: list[Path], unused: list[Unused]) -> list[Path]:
    """Add a folder to `folders` if it has a run, or to `unused`; or else return those within it, in reverse order."""
    try:
        if has_record(folder):
            folders.append(folder)
            return []
        inside = sorted(folder.iterdir(), reverse=True)
        within = [path for path in inside if path.is_dir() and not path.name.startswith(".")]
    except OSError as error:
        unused.append(Unused(str(folder), "damaged", f"{folder} cannot be read: {error.strerror}."))
        return []
    command = _command_of(folder)
    names = {path.name for path in inside}
    if command in _OTHER_COMMANDS:
        unused.append(Unused(str(folder), "other", f"It holds the results of cvarport {command}."))
    elif command or names >= _OUR_FILES:
        reason = f"{folder} has no {RECORD}. Run the recipe in it again to mend it."
        unused.append(Unused(str(folder), "damaged", reason))
    elif within:
        return within
    else:
        unused.append(Unused(str(folder), "other", "It holds no results of cvarport risk or run."))
    return []


def _command_of(folder: Path) -> str:
    """The command that wrote the folder. Empty if it has no sound manifest."""
    try:
        with (folder / ".cvarport.json").open("rb") as file:
            return str(json.loads(file.read(MAX_MANIFEST_BYTES))["command"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return ""
