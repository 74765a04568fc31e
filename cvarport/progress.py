"""Progress bars, shown on stderr whenever the ``cvarport`` logger reports progress."""

import logging
import sys
from collections.abc import Collection, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def progress_bar(items: Collection[Item], label: str) -> Iterable[Item]:
    if not logging.getLogger("cvarport").isEnabledFor(logging.INFO):
        return items
    from tqdm import tqdm

    # A log file keeps every redraw, so it gets few.
    bar: Iterable[Item] = tqdm(items, desc=label, unit="", mininterval=0.2 if sys.stderr.isatty() else 15)
    return bar
