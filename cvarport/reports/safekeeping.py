"""The check that saving a study loses no data: not a file that it read, nor prices that exist nowhere else."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.prices import Prices

PRICE_FILES = ("prices.csv", "volumes.csv", "traded_prices.csv", "rates.csv")


def origin_of(prices: Prices, folder: Path) -> dict[str, Any]:
    """For the manifest: what the saved prices could be rebuilt from."""
    if prices.simulated and not prices.files:
        return {"simulated": True}
    if any(_is_inside(file, folder) for file in prices.files):
        return {}
    try:
        return {"files": {os.path.relpath(file, folder.resolve()): _stamp(file) for file in prices.files}}
    except ValueError:  # on another drive
        return {}


def require_nothing_lost(
    folder: Path, manifest: Mapping[str, Any], draft: Path, names: Iterable[str], read: Collection[Path]
) -> None:
    """Refuse to replace a file that the run read, or the only copy of some prices, with less.

    `names` are the files of `folder` that those of `draft` are about to replace, or that will go.
    """
    inside = {file.resolve() for file in read if _is_inside(file, folder)}
    # A run that takes its prices from here shows that this is where they are kept.
    prices_were_read = any(file.name in PRICE_FILES for file in inside)
    rebuildable = _can_rebuild(manifest.get("origin", {}), folder) and not prices_were_read
    for name in names:
        old = folder / name
        was_read = old.resolve() in inside
        at_risk = was_read or (name in PRICE_FILES and not rebuildable)
        if at_risk and old.is_file() and not _holds_all_of(draft / name, old, name in PRICE_FILES):
            what = "which this run read" if was_read else "which may be the only copy of those prices"
            fate = "cut down" if (draft / name).exists() else "removed"
            raise DataError(f"{old}, {what}, would be {fate}. Choose another --out, or move that file away.")


def _is_inside(file: Path, folder: Path) -> bool:
    return file.resolve().is_relative_to(folder.resolve())


def _stamp(file: Path) -> list[int] | None:
    """A file's size and time of change, by which to tell that it is the same. None if it cannot be seen."""
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns]


def _can_rebuild(origin: Mapping[str, Any], folder: Path) -> bool:
    files = origin.get("files", {})
    unchanged = all(stamp is not None and _stamp(folder / name) == stamp for name, stamp in files.items())
    return bool(origin.get("simulated") or (files and unchanged))


def _holds_all_of(new: Path, old: Path, is_panel: bool) -> bool:
    """Whether the `new` file keeps what the `old` has: each filled cell of a panel, or else each row."""
    if not new.exists():
        return False
    if new.read_bytes() == old.read_bytes():
        return True
    try:
        before, after = (pd.read_csv(file, index_col=0, dtype=str, keep_default_na=False) for file in (old, new))
    except ValueError:  # the user has saved it in a form that we would not keep
        return False
    if is_panel:
        kept = (after != "").reindex(index=before.index, columns=before.columns, fill_value=False)
        return before.index.is_unique and not ((before != "") & ~kept).any(axis=None)
    return set(before.index) <= set(after.index) and len(before.columns) <= len(after.columns)
