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
    """An earlier run, seen through one book: what was held then or, from a ``run`` that held no stocks, its target."""

    run: Run

    @property
    def book(self) -> str:
        """Which book that is, as the tables name it."""
        return "target" if self.run.record.target else "now"

    @property
    def figures(self) -> StoredBook:
        return self.run.record.target or self.run.record.book

    @property
    def has_real_amounts(self) -> bool:
        """Whether money was in that book, or was ordered into it. Weights alone have only a notional size."""
        record = self.run.record
        return record.is_sized and (record.target is None or record.after is not None)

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
        """Whether its risk was measured at this horizon and confidence."""
        return (self.horizon, self.confidence) == (horizon, confidence)

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """The covariance of returns over the horizon, by ticker."""
        stored = self.run.covariance()
        tickers = pd.Index(stored.tickers, dtype=str, name="ticker")
        return pd.DataFrame(np.array(stored.rows), tickers, tickers.rename(None))

    @cached_property
    def positions(self) -> pd.DataFrame:
        """``weight``, ``shares`` and ``price`` by ticker, and the ``shares_after`` any orders."""
        record, book = self.run.record, self.figures
        rows = []
        for ticker in self.covariance.index:
            held = book.positions.get(ticker)
            after = (record.after or book).positions.get(ticker)
            weight = held.exposure / book.value if held else 0.0
            price = record.prices.get(ticker, math.nan)
            if held and held.quantity:
                price = held.exposure / held.quantity
            shares = held.quantity if held else 0.0
            shares_after = after.quantity if after else 0.0
            rows.append((weight, price, shares, shares_after))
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
        """The benchmark's weights, if the target was chosen against it. An index has all of the weight."""
        record = self.run.record
        uses = [record.settings.get(name) for name in ("max_tracking_error", "max_active_weight", "view")]
        if any(uses) or record.settings.get("portfolio") == "min_active_cvar":
            return record.benchmark
        return {}

    @property
    def contracts(self) -> dict[str, Contract]:
        """The futures that were held."""
        positions = self.figures.positions.items()
        return {ticker: Contract(held.underlying, held.multiplier) for ticker, held in positions if held.underlying}

    @cached_property
    def options(self) -> dict[str, tuple[OptionTerms, float]]:
        """The options that were held, each with the volatility that it was priced at."""
        positions = self.figures.positions.items()
        return {code: (read_terms(held.option), held.volatility) for code, held in positions if held.volatility}

    @cached_property
    def limits(self) -> frozenset[str]:
        """The limits as they were written, to show which have been changed since."""
        return frozenset(limit.text for limit in self.run.record.limits)

    @cached_property
    def breaches(self) -> dict[StoredLevel, StoredBreach]:
        """The breaches of the book that was held."""
        held = self.run.record.held
        return {breach.key: breach for breach in held.breaches} if held else {}

    @property
    def breaches_after(self) -> frozenset[StoredLevel]:
        """The breaches that the orders would leave."""
        after = self.run.record.after
        if not after:
            return frozenset(self.breaches)
        return frozenset(breach.key for breach in after.breaches)

    def renamed(self, name_of: Callable[[str], str]) -> "Earlier":
        """The same run under today's tickers. A stock keeps its old code if the study had the new one too."""
        known = set(self.covariance.index)
        return Earlier(self.run.renamed({old: name_of(old) for old in known if name_of(old) not in known}))


def read_earlier(folder: Path) -> Earlier:
    """Read the folder that ``--since`` names. It must have a covariance of all of its book."""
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
