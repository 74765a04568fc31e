"""Finished refits of a backtest, kept on disk until it ends so that an interrupted one can resume."""

import hashlib
import logging
import pickle
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cvarport
from cvarport.market.cache import cache_folder, write_atomically

# How long an abandoned backtest can still resume: a judgement, against the disk that it takes.
KEEP_DAYS = 30
SECONDS_A_DAY = 86_400
DIGEST_BYTES = hashlib.sha256().digest_size


class DiskCheckpoints:
    """Refits by key, in the user's cache folder.

    A key stands for a refit's data and settings. The code's own fingerprint is added here.
    """

    def __init__(self) -> None:
        self.folder = cache_folder() / "checkpoints"
        code = hashlib.sha256(" ".join(map(version, ("numpy", "scipy", "numba", "pandas"))).encode())
        for source in sorted(Path(cvarport.__file__).parent.rglob("*.py")):
            code.update(source.read_bytes())
        self._code = code.hexdigest()[:16]
        self._used: set[Path] = set()
        self._warned = False

    def _file(self, key: str) -> Path:
        file = self.folder / f"{self._code}-{key}.pickle"
        self._used.add(file)
        return file

    def get(self, key: str, /) -> Any:
        """The saved refit, or None if it is missing or fails its digest: one changed byte could make it wrong."""
        try:
            saved = self._file(key).read_bytes()
        except OSError:
            return None
        digest, content = saved[:DIGEST_BYTES], saved[DIGEST_BYTES:]
        if hashlib.sha256(content).digest() != digest:
            return None
        return pickle.loads(content)

    def __setitem__(self, key: str, refit: Any, /) -> None:
        content = pickle.dumps(refit)
        try:
            write_atomically(self._file(key), hashlib.sha256(content).digest() + content)
        except OSError as error:
            if not self._warned:
                logging.getLogger("cvarport").warning("This run cannot be resumed: %s: %s", self.folder, error.strerror)
            self._warned = True

    def discard(self) -> None:
        """Remove this run's checkpoints, and any that other runs abandoned long ago."""
        for file in self.folder.glob("*"):
            with suppress(OSError):
                if file in self._used or file.stat().st_mtime < time.time() - KEEP_DAYS * SECONDS_A_DAY:
                    file.unlink()
