"""The user's cache folder, which several runs may share."""

import os
import uuid
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Where downloads and checkpoints are kept: ``CVARPORT_CACHE``, or else the user's cache folder."""
    return Path(os.environ.get("CVARPORT_CACHE") or platformdirs.user_cache_dir("cvarport", appauthor=False))


def write_atomically(target: Path, content: bytes) -> None:
    """Write a file so that a reader sees the old one or the new one, never part of either."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_suffix(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
