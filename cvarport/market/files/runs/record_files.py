"""``record.jsonl``: three lines of JSON, so that a reader of many can stop after the first of each."""

from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from cvarport.errors import DataError
from cvarport.market.files.runs.old_folders import is_old_folder, migrated
from cvarport.market.record import RECORD_FORMAT, Record, Run, Stored, StoredCovariance, StoredReturns

RECORD = "record.jsonl"
# In megabytes, for each line. A study of 3,000 stocks needs under half of these.
LINES: dict[type[Stored], int] = {Record: 10, StoredReturns: 500, StoredCovariance: 500}
Part = TypeVar("Part", bound=Stored)


class _Version(Stored):
    format: int


def has_record(folder: Path) -> bool:
    """Whether `read_run` has something to read there: a record, or an older release's tables."""
    return (folder / RECORD).exists() or is_old_folder(folder)


def write_run(run: Run, folder: Path) -> None:
    """Save the record, the returns and the covariance in the folder, a line each."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = [part.model_dump_json() + "\n" for part in (run.record, run.returns(), run.covariance())]
    (folder / RECORD).write_text("".join(lines), encoding="utf-8", newline="")


def read_run(folder: Path) -> Run:
    """A folder's run, whose returns and covariance are read on first use.

    A folder that 0.2.0 saved has no record, and is migrated from its tables.
    """
    path = folder / RECORD
    if not path.exists():
        return migrated(folder)
    line = _line(path, Record)
    if _parsed(line, _Version, path).format > RECORD_FORMAT:
        raise DataError(f"{path} was written by a newer cvarport. Upgrade to read it.")
    returns = partial(_read, path, StoredReturns)
    covariance = partial(_read, path, StoredCovariance)
    return Run(_parsed(line, Record, path), cache(returns), cache(covariance), str(folder))


def _read(path: Path, part: type[Part]) -> Part:
    return _parsed(_line(path, part), part, path)


def _line(path: Path, wanted: type[Stored]) -> bytes:
    try:
        with path.open("rb") as file:
            for part, megabytes in LINES.items():
                line = file.readline(megabytes * 2**20 + 1)
                if len(line) > megabytes * 2**20:
                    raise DataError(f"{path} has a line past the limit of {megabytes} MB.")
                if part is wanted:
                    break
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    return line


def _parsed(line: bytes, part: type[Part], path: Path) -> Part:
    try:
        return part.model_validate_json(line)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        reason = "it is cut short, or is not JSON" if problem["type"] == "json_invalid" else problem["msg"]
        if where:
            reason = f"{where}: {reason}"
        raise DataError(f"{path} is damaged ({reason}). Run the recipe beside it again to mend it.") from None
