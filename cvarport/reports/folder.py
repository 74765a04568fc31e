"""The output folder. A run's files replace the last run's all together or not at all, and no other file is touched."""

import datetime as dt
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from cvarport.errors import DataError
from cvarport.market.prices import Prices
from cvarport.reports import drafts
from cvarport.reports.safekeeping import origin_of, require_nothing_lost

# Lists the files that we wrote, which are the only ones that a later run may replace.
MANIFEST = ".cvarport.json"
MANIFEST_FORMAT = 1
DEFAULT_PARENT = Path("results")


def check_folder(folder: Path | None, command: str) -> None:
    """Fail before the work is done, not after, if the results could not be saved."""
    target = folder or DEFAULT_PARENT
    with _explained(target):
        existing = next((path for path in (target, *target.absolute().parents) if path.exists()), None)
        if existing is None:
            raise DataError(f"The results cannot be written to {target}: its drive or network share is not there.")
        if not existing.is_dir():
            raise DataError(f"The results cannot be written to {target}: {existing} is a file. Choose another --out.")
        drafts.new_draft(existing).rmdir()
        _clear_leftovers(folder)
        if folder:
            _require_closed(folder, _read_manifest(folder, command)["files"])


@contextmanager
def staged(folder: Path | None, command: str, prices: Prices) -> Iterator[tuple[Path, Path]]:
    """Write results all or nothing. Yields the output folder, and a draft whose files move into it on success."""
    with _explained(folder or DEFAULT_PARENT):
        _clear_leftovers(folder)
        is_new = folder is None or not folder.exists()
        folder = folder or _new_folder(command)
        folder.mkdir(parents=True, exist_ok=True)
        work = drafts.new_draft(folder)
        try:
            (work / "new").mkdir()
            yield folder, work / "new"
            _publish(work, folder, command, prices)
        finally:
            drafts.discard(work)
            if is_new:
                with suppress(OSError):  # only an empty folder goes
                    folder.rmdir()


def _clear_leftovers(folder: Path | None) -> None:
    if folder:
        drafts.clear_abandoned(folder)
        return
    for earlier in {draft.parent for draft in DEFAULT_PARENT.glob(f"*/{drafts.PREFIX}*")}:
        with suppress(OSError):
            if drafts.clear_abandoned(earlier):
                earlier.rmdir()


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    """Turn a failure of the file system into a message that says what to do."""
    try:
        yield
    except OSError as error:
        if isinstance(error, PermissionError) and Path(str(error.filename)).suffix in (".xlsx", ".csv"):
            raise _open_elsewhere(Path(error.filename)) from None
        raise DataError(f"The results cannot be written to {folder}: {error.strerror}. Choose another --out.") from None


def _open_elsewhere(path: Path) -> DataError:
    return DataError(f"{path} is open in Excel or another program, or is read-only. Close it, or choose another --out.")


def _new_folder(command: str) -> Path:
    DEFAULT_PARENT.mkdir(exist_ok=True)
    stem = f"{command}-{dt.datetime.now():%Y%m%d-%H%M%S}"
    for number in count(1):
        folder = DEFAULT_PARENT / (stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def _read_manifest(folder: Path, command: str) -> dict[str, Any]:
    """What the last run recorded of its output.

    Its ``files`` are those inside the folder. A folder without a sound one has none of ours.
    """
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        earlier = manifest["command"]
        files = [str(name) for name in manifest["files"]]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {"files": []}
    if earlier != command:
        raise DataError(f"{folder} holds the results of cvarport {earlier}, which would be lost. Choose another --out.")
    inside = [name for name in files if (folder / name).resolve().is_relative_to(folder.resolve())]
    return {**manifest, "files": inside}


def _require_closed(folder: Path, names: list[str]) -> None:
    """Refuse files that are open in a spreadsheet or are read-only."""
    for path in (folder / name for name in names):
        locks = (path.with_name(f"~${path.name}"), path.with_name(f".~lock.{path.name}#"))  # Excel's and LibreOffice's
        if path.exists() and (any(lock.exists() for lock in locks) or not os.access(path, os.W_OK)):
            raise _open_elsewhere(path)


def _publish(work: Path, folder: Path, command: str, prices: Prices) -> None:
    """Swap the last run's files for the drafted ones, if nothing of the user's would be lost."""
    draft = work / "new"
    new = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
    earlier = _read_manifest(folder, command)
    ours = earlier["files"]
    _require_closed(folder, ours + new)
    foreign = [name for name in new if name not in ours and os.path.lexists(folder / name)]
    if foreign:
        raise DataError(
            f"{folder / foreign[0]} was not written by cvarport and would be replaced. Choose another --out."
        )
    require_nothing_lost(folder, earlier, draft, ours, [*prices.files, *prices.other_files])
    manifest = {"format": MANIFEST_FORMAT, "command": command, "files": new, "origin": origin_of(prices, folder)}
    (draft / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    moves = [(folder / name, work / "old" / name) for name in [*ours, MANIFEST] if (folder / name).is_file()]
    drafts.move_all(work, moves + [(draft / name, folder / name) for name in [MANIFEST, *new]])
