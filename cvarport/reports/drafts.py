"""Draft folders, in which results are written before they move into place, and what a killed run leaves of them."""

import json
import os
import re
import shutil
import socket
import time
import uuid
import zlib
from contextlib import suppress
from pathlib import Path

import psutil

PREFIX = ".cvarport-"
JOURNAL = "moves.json"
# Whether a run on another computer is still alive cannot be seen, so its draft is left this long.
ABANDONED_SECONDS = 86_400
Move = tuple[Path, Path]


def _computer() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


def new_draft(parent: Path) -> Path:
    """Make an empty draft folder, named for this computer and process.

    Not by `tempfile`: on Windows its folders are the owner's alone, and it can retry a refusal for ever.
    """
    draft = parent / f"{PREFIX}{_computer()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    draft.mkdir()
    return draft


def move_all(draft: Path, moves: list[Move]) -> None:
    """Make every move or none. The journal lets the next run undo them if this one is killed half-way."""
    journal = draft / JOURNAL
    names = [[path.relative_to(draft.parent).as_posix() for path in move] for move in moves]
    journal.write_text(json.dumps(names), encoding="utf-8")
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
        journal.unlink()
    except BaseException:
        _undo(moves)
        journal.unlink(missing_ok=True)
        raise


def discard(draft: Path) -> None:
    """Remove a draft folder.

    A draft that still has a journal holds the earlier results, and stays for the next run to put back.
    """
    if not (draft / JOURNAL).exists():
        shutil.rmtree(draft, ignore_errors=True)


def clear_abandoned(folder: Path) -> bool:
    """Put back what killed runs were replacing, and remove their drafts. Says whether there were any."""
    drafts = [draft for draft in folder.glob(f"{PREFIX}*") if draft.is_dir() and _is_abandoned(draft)]
    for draft in drafts:
        with suppress(FileNotFoundError, ValueError):  # killed before its journal was whole, and so before any move
            names = json.loads((draft / JOURNAL).read_text(encoding="utf-8"))
            moves = [(folder / source, folder / target) for source, target in names]
            _undo([move for move in moves if all(path.resolve().is_relative_to(folder.resolve()) for path in move)])
        shutil.rmtree(draft, ignore_errors=True)
    return bool(drafts)


def _undo(moves: list[Move]) -> None:
    for source, target in reversed(moves):
        if not source.exists() and target.exists():
            target.replace(source)


def _is_abandoned(draft: Path) -> bool:
    owner = re.fullmatch(rf"{re.escape(PREFIX)}(\w{{8}})-(\d+)-\w{{8}}", draft.name)
    if owner and owner[1] == _computer() and not psutil.pid_exists(int(owner[2])):
        return True
    if not owner and (draft / "old").exists():
        # One of 0.1.0's has no journal, and may hold the only copy of the results that it was replacing.
        return False
    return time.time() - draft.stat().st_mtime > ABANDONED_SECONDS
