"""Progress on stderr: bars for long loops, and the time so far of any other long step."""

import logging
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO, TypeVar

Item = TypeVar("Item")
# These times are judgements. A step that ends sooner than this shows no clock.
QUIET_SECONDS = 2.0
REDRAW_SECONDS = 0.2
# A log file keeps every redraw, so it gets few.
LOG_FILE_SECONDS = 15.0
# The longest wait for the clock to be erased at the end, in case stderr is blocked.
LAST_WRITE_SECONDS = 5.0
_bar_shown = threading.Event()


def progress_bar(items: Collection[Item], label: str) -> Iterable[Item]:
    """The items, counted by a bar whenever the ``cvarport`` logger reports progress."""
    if logging.getLogger("cvarport").isEnabledFor(logging.INFO):
        return _counted(items, label)
    return items


def _counted(items: Collection[Item], label: str) -> Iterator[Item]:
    from tqdm import tqdm

    interval = REDRAW_SECONDS if sys.stderr.isatty() else LOG_FILE_SECONDS
    _bar_shown.set()
    try:
        yield from tqdm(items, label, unit="", mininterval=interval)
    finally:
        _bar_shown.clear()


class _Steps(logging.Handler):
    """Prints each step, and under one that takes long, how long it has run."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream = stream
        self._clock = ""
        self._restart()

    def _restart(self) -> None:
        self._started = time.monotonic()
        self._next_tick = QUIET_SECONDS

    def _write(self, text: str) -> None:
        erase = f"\r{' ' * len(self._clock)}\r" if self._clock else ""
        self._clock = ""
        print(erase + text, end="", file=self._stream, flush=True)

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed pipe must not cost the results
            self._write(self.format(record) + "\n")
            self._restart()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the lock that `logging` holds around `emit`. With two locks, threads could wait for each other."""
        self.acquire()
        try:
            with suppress(OSError):
                yield
        finally:
            self.release()

    def tick_until(self, finished: threading.Event) -> None:
        while not finished.wait(REDRAW_SECONDS):
            with self._locked():
                self._tick()
        with self._locked():
            self._write("")

    def _tick(self) -> None:
        seconds = time.monotonic() - self._started
        clock = f"  still working, {seconds:.0f} s"
        if _bar_shown.is_set():
            self._clock = ""  # the bar has drawn over it
            self._restart()
        elif seconds >= self._next_tick and self._stream.isatty():
            self._write(clock)
            self._clock = clock
        elif seconds >= self._next_tick:
            self._write(clock + "\n")
            self._next_tick += LOG_FILE_SECONDS


@contextmanager
def showing_progress() -> Iterator[None]:
    """Within this block, print each step that the ``cvarport`` logger reports, and the time of a long one."""
    logger = logging.getLogger("cvarport")
    level = logger.level
    steps = _Steps(sys.stderr)
    finished = threading.Event()
    ticker = threading.Thread(target=steps.tick_until, args=(finished,), daemon=True)
    logger.addHandler(steps)
    logger.setLevel(logging.INFO)
    ticker.start()
    try:
        yield
    finally:
        finished.set()
        ticker.join(LAST_WRITE_SECONDS)
        logger.removeHandler(steps)
        logger.setLevel(level)
