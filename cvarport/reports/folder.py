"""The output folder. A run's files replace the last run's all together or not at all, and no other file is touched."""

import datetime as dt
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from cvarport.errors import DataError

# Lists the files that we wrote, which are the only ones that a later run may replace.
MANIFEST = ".cvarport.json"
MANIFEST_FORMAT = 1
DEFAULT_PARENT = Path("results")


def check_folder(folder: Path | None, command: str) -> None:
    """Fail before the work is done, not after, if the results could not be saved."""
    target = folder or DEFAULT_PARENT
    with _explained(target):
        existing = next(path for path in (target, *target.absolute().parents) if path.exists())
        if not existing.is_dir():
            raise DataError(f"The results cannot be written to {target}: {existing} is a file. Choose another --out.")
        Path(tempfile.mkdtemp(prefix=".cvarport-", dir=existing)).rmdir()
        if folder:
            _require_closed(folder, _our_files(folder, command))


@contextmanager
def staged(folder: Path | None, command: str) -> Iterator[tuple[Path, Path]]:
    """Yields the output folder and a draft folder to write in. On success the drafts move into place."""
    with _explained(folder or DEFAULT_PARENT):
        is_new = folder is None or not folder.exists()
        folder = folder or _new_folder(command)
        folder.mkdir(parents=True, exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix=".cvarport-", dir=folder))
        try:
            (work / "new").mkdir()
            yield folder, work / "new"
            _publish(work, folder, command)
        finally:
            shutil.rmtree(work, ignore_errors=True)
            if is_new:
                with suppress(OSError):  # only an empty folder goes
                    folder.rmdir()


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, PermissionError) and str(error.filename).endswith((".xlsx", ".csv")):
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


def _our_files(folder: Path, command: str) -> list[str]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        earlier, files = manifest["command"], [str(name) for name in manifest["files"]]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return []
    if earlier != command:
        raise DataError(f"{folder} holds the results of cvarport {earlier}, which would be lost. Choose another --out.")
    return [name for name in files if (folder / name).resolve().is_relative_to(folder.resolve())]


def _require_closed(folder: Path, names: list[str]) -> None:
    for path in (folder / name for name in names):
        locks = (path.with_name(f"~${path.name}"), path.with_name(f".~lock.{path.name}#"))  # Excel's and LibreOffice's
        if path.exists() and (any(lock.exists() for lock in locks) or not os.access(path, os.W_OK)):
            raise _open_elsewhere(path)


def _publish(work: Path, folder: Path, command: str) -> None:
    new = sorted(path.relative_to(work / "new").as_posix() for path in (work / "new").rglob("*") if path.is_file())
    ours = _our_files(folder, command)
    _require_closed(folder, ours + new)
    if foreign := [name for name in new if name not in ours and os.path.lexists(folder / name)]:
        raise DataError(
            f"{folder / foreign[0]} was not written by cvarport and would be replaced. Choose another --out."
        )
    manifest = {"format": MANIFEST_FORMAT, "command": command, "files": new}
    (work / "new" / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    moves = [(folder / name, work / "old" / name) for name in [*ours, MANIFEST] if (folder / name).is_file()]
    moves += [(work / "new" / name, folder / name) for name in [MANIFEST, *new]]
    started = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            started.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(started):
            if not source.exists():
                target.replace(source)
        raise
