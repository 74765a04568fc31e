"""An earlier run's record, as a change in risk and the story of a breach are told from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.runs.old_folders import with_choices
from cvarport.market.files.runs.record_files import RECORD, has_record, read_run
from cvarport.market.futures import Contract
from cvarport.market.options import OptionTerms, read_terms
from cvarport.market.record import Run, StoredBook, StoredBreach, StoredLevel


@dataclass(frozen=True, eq=False)
class Earlier:
    """The book that was held then or, from a ``run`` that held no stocks, its target."""

    run: Run

    @property
    def book(self) -> str:
        return "target" if self.run.record.target else "now"

    @property
    def figures(self) -> StoredBook:
        return self.run.record.target or self.run.record.book

    @property
    def date(self) -> pd.Timestamp:
        return pd.Timestamp(self.run.record.date)

    @property
    def horizon(self) -> int:
        return self.run.record.horizon

    @property
    def confidence(self) -> float:
        return self.run.record.confidence

    def measures_as(self, horizon: int, confidence: float) -> bool:
        return (self.horizon, self.confidence) == (horizon, confidence)

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """Over the horizon."""
        stored = self.run.covariance()
        tickers = pd.Index(stored.tickers, dtype=str, name="ticker")
        return pd.DataFrame(np.array(stored.rows), tickers, tickers.rename(None))

    @cached_property
    def positions(self) -> pd.DataFrame:
        """``weight``, ``shares`` and ``price`` by ticker, and the ``shares_after`` any orders."""
        record, book = self.run.record, self.figures
        rows = []
        for ticker in self.covariance.index:
            held, after = (one.positions.get(ticker) for one in (book, record.after or book))
            price = held.exposure / held.quantity if held and held.quantity else record.prices.get(ticker, math.nan)
            shares = [one.quantity if one else 0.0 for one in (held, after)]
            rows.append((held.exposure / book.value if held else 0.0, price, *shares))
        return pd.DataFrame(rows, self.covariance.index, ["weight", "price", "shares", "shares_after"], dtype=float)

    @property
    def weights(self) -> "pd.Series[float]":
        return self.positions["weight"]

    @property
    def candidates(self) -> list[str]:
        """The stocks that its target was chosen from, if it had no book."""
        record = self.run.record
        return [] if record.held else list(record.eligible or self.covariance.index)

    @property
    def deciding_benchmark(self) -> dict[str, float]:
        """Its weights, if the target was chosen against it. An index has all of the weight."""
        record = self.run.record
        uses = [record.settings.get(name) for name in ("max_tracking_error", "max_active_weight", "view")]
        return record.benchmark if any(uses) or record.settings.get("portfolio") == "min_active_cvar" else {}

    @property
    def contracts(self) -> dict[str, Contract]:
        """The futures that were held."""
        positions = self.figures.positions.items()
        return {ticker: Contract(one.underlying, one.multiplier) for ticker, one in positions if one.underlying}

    @cached_property
    def options(self) -> dict[str, tuple[OptionTerms, float]]:
        """Those that were held, each with the volatility that it was priced at."""
        positions = self.figures.positions.items()
        return {code: (read_terms(one.option), one.volatility) for code, one in positions if one.volatility}

    @cached_property
    def limits(self) -> frozenset[str]:
        """As they were written, to show which have been changed since."""
        return frozenset(limit.text for limit in self.run.record.limits)

    @cached_property
    def breaches(self) -> dict[StoredLevel, StoredBreach]:
        """Of the book that was held."""
        held = self.run.record.held
        return {breach.key: breach for breach in held.breaches} if held else {}

    @property
    def breaches_after(self) -> frozenset[StoredLevel]:
        """Those that the orders would leave."""
        after = self.run.record.after
        return frozenset(breach.key for breach in after.breaches) if after else frozenset(self.breaches)

    def renamed(self, name_of: Callable[[str], str]) -> "Earlier":
        """A stock keeps its old code if the study had the new one too."""
        known = set(self.covariance.index)
        return Earlier(self.run.renamed({old: name_of(old) for old in known if name_of(old) not in known}))


def read_earlier(folder: Path) -> Earlier:
    if not has_record(folder):
        raise DataError(f"--since needs the output folder of cvarport risk or run, and there is no {folder / RECORD}.")
    run = read_run(folder)
    if run.record.held is None and not run.record.settings:
        run = run._replace(record=with_choices(run.record, folder))
    earlier = Earlier(run)
    stored = earlier.run.covariance()
    size = len(set(stored.tickers))
    is_square = size == len(stored.tickers) == len(stored.rows) and all(len(row) == size for row in stored.rows)
    if not (size and is_square and earlier.figures.positions.keys() <= set(stored.tickers)):
        raise DataError(f"--since needs the covariance of the book in {folder}, and that folder has none, or part.")
    return earlier
