"""Downloaded histories, kept in the user's cache folder: one JSON file for each symbol."""

import datetime as dt
import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.cache import cache_folder, write_atomically
from cvarport.market.yahoo.sessions import is_past

FORMAT = 1
FIELDS = ("close", "adjusted", "volume", "dividend", "split")


@dataclass(frozen=True, eq=False)
class StoredHistory:
    """All that Yahoo had for a symbol on the Sydney date `fetched`. `bars` is empty if it did not know the symbol.

    The bars are dated as Yahoo dates them. `due` is when its market will next have closed, if that is known.
    """

    fetched: dt.date
    currency: str
    bars: pd.DataFrame
    due: pd.Timestamp | None = None

    def is_current(self, today: dt.date) -> bool:
        """Whether it was fetched today, and its market has not closed since."""
        return self.fetched == today and not (self.due and is_past(self.due))

    @classmethod
    def empty(cls, fetched: dt.date) -> "StoredHistory":
        return cls(fetched, "", pd.DataFrame(columns=list(FIELDS), index=pd.DatetimeIndex([]), dtype=float))

    @property
    def days(self) -> int:
        """How many days have a close."""
        return int(self.bars["close"].count())


def file_of(symbol: str) -> Path:
    """Where a symbol's history is stored."""
    # The prefix keeps codes such as PRN and AUX clear of the names that Windows reserves.
    return cache_folder() / "yahoo" / f"symbol-{symbol}.json"


def load(symbol: str) -> StoredHistory | None:
    """A symbol's stored history. None if it is not stored, or its file is damaged."""
    try:
        saved = json.loads(file_of(symbol).read_bytes())
        if saved["format"] == FORMAT:
            dates = pd.DatetimeIndex(saved["dates"], dtype="datetime64[s]", name="Date")
            bars = pd.DataFrame({name: saved[name] for name in FIELDS}, dates, dtype=float)
            due = pd.Timestamp(saved["due"]) if saved.get("due") else None
            return StoredHistory(dt.date.fromisoformat(saved["fetched"]), saved["currency"], bars, due)
    except (OSError, ValueError, KeyError, TypeError):
        return None
    raise DataError(
        f"{file_of(symbol)} was saved by a newer cvarport. Upgrade, or set CVARPORT_CACHE to another folder."
    )


def save(symbol: str, history: StoredHistory) -> None:
    """Store a symbol's history.

    The whole file is replaced at once: every dividend changes all adjusted closes, and other runs may be reading.
    """
    due = history.due.isoformat() if history.due else None
    saved = {
        "format": FORMAT,
        "fetched": history.fetched.isoformat(),
        "currency": history.currency,
        "due": due,
        "dates": list(pd.DatetimeIndex(history.bars.index).strftime("%Y-%m-%d")),
        **{name: history.bars[name].tolist() for name in FIELDS},
    }
    write_atomically(file_of(symbol), json.dumps(saved).encode())
