"""Each book through the past: its worst days and months, the crises, and any period named."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from cvarport.errors import DataError
from cvarport.market.returns import MONTH_DAYS
from cvarport.numerics.arrays import Floats
from cvarport.risk.replays import CRISES, Replay
from cvarport.studies.exposure.books import Exposure
from cvarport.studies.exposure.coverage import Coverage
from cvarport.studies.settings import ExposureSettings

WORST_PERIODS = 5
PERIOD_DAYS = {"day": 1, "month": MONTH_DAYS}


def worst_periods(books: list[Exposure], coverage: Coverage) -> pd.DataFrame:
    """Today's weights, restored each day, over the study's window. A month is any run of 21 trading days."""
    first = coverage.margins.returns.dates[0]
    dates, returns, modelled = coverage.past.daily(first)
    closes = dates.insert(0, first)
    rows = []
    for book in books:
        weights = book.weights[: len(coverage.stocks)]
        growth = np.log1p(np.maximum(returns @ weights, -1 + 1e-12))
        for period, days in PERIOD_DAYS.items():
            losses = -np.expm1(sliding_window_view(growth, days).sum(axis=1))
            rows += [
                {
                    **book.labels,
                    "period": period,
                    "date": dates[start + days - 1],
                    "loss": losses[start],
                    "start": closes[start],
                    "stand_in_share": modelled[start] @ weights,
                }
                for start in _worst_apart(losses, days)
            ]
    return pd.DataFrame(rows)


def _worst_apart(losses: Floats, days: int) -> list[int]:
    """The starts of the worst runs that share no day."""
    starts: list[int] = []
    for start in np.argsort(-losses, kind="stable").tolist():
        if all(abs(start - other) >= days for other in starts):
            starts.append(start)
        if len(starts) == WORST_PERIODS:
            break
    return starts


def replays(coverage: Coverage, settings: ExposureSettings) -> dict[str, Replay]:
    """The crises that the data reach, and the user's periods, which they must."""
    found = {
        name: coverage.past.replay(pd.Timestamp(start), pd.Timestamp(end)) for name, (start, end) in CRISES.items()
    }
    for start, end in settings.periods:
        name = f"{start} to {end}"
        found[name] = coverage.past.replay(pd.Timestamp(start), pd.Timestamp(end))
        if found[name] is None:
            dates = coverage.history.dates
            raise DataError(
                f"--replay {start}:{end} is not within the prices, {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}."
            )
    return {name: replay for name, replay in found.items() if replay}


def replay_table(books: list[Exposure], coverage: Coverage, settings: ExposureSettings) -> pd.DataFrame:
    """Today's weights, bought at the first close and held to the last."""
    stocks = len(coverage.stocks)
    periods = replays(coverage, settings)
    rows = [
        (
            *book.labels.values(),
            name,
            one.start,
            one.end,
            0.0 - one.returns @ book.weights[:stocks],
            one.modelled @ book.weights[:stocks],
        )
        for book in books
        for name, one in periods.items()
    ]
    return pd.DataFrame(rows, columns=[*books[0].labels, "period", "start", "end", "loss", "stand_in_share"])
