"""Why a book's CVaR differs from an earlier study's, and how that study's forecast fared."""

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.errors import DataError
from cvarport.market.files.earlier import Earlier
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import to_correlation
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.tails import FixedTail, Tail
from cvarport.settings import percent
from cvarport.studies.exposure.books import Exposure
from cvarport.studies.exposure.coverage import Coverage
from cvarport.studies.settings import ExposureSettings


def require_comparable(earlier: Earlier, date: pd.Timestamp, settings: ExposureSettings) -> None:
    if (earlier.horizon, earlier.confidence) != (settings.horizon, settings.confidence):
        raise DataError(
            f"--since: that study measured a {earlier.horizon}-day CVaR at {percent(earlier.confidence)}. Use the "
            "same --horizon and --confidence."
        )
    if earlier.date > date:
        raise DataError(f"--since: that study is as of {earlier.date:%Y-%m-%d}, later than this one's {date:%Y-%m-%d}.")


def change_tables(earlier: Earlier, book: Exposure, coverage: Coverage) -> dict[str, pd.DataFrame]:
    """One thing is brought up to date at a time, in the order of the causes, so that they sum to the whole change.

    A stock that the earlier study did not cover starts from today's volatility and correlations.
    """
    stocks = coverage.stocks
    today = coverage.yardstick.covariance[: len(stocks), : len(stocks)]
    old = earlier.covariance.reindex(index=stocks, columns=stocks).to_numpy()
    volatility = np.sqrt(np.diag(today))
    old_volatility = np.where(np.isnan(np.diag(old)), volatility, np.sqrt(np.diag(old)))
    old_correlation = np.where(np.isnan(old), to_correlation(today), old / np.outer(old_volatility, old_volatility))
    old_weights = earlier.weights.reindex(stocks, fill_value=0.0).to_numpy()
    dates, returns, _ = coverage.past.daily(earlier.date) if earlier.date < coverage.date else _no_days(len(stocks))
    held_then = Book(stocks, old_weights, 1 - old_weights.sum())
    drifted = held_then.after(returns).weights
    weights = book.weights[: len(stocks)]
    deviation = np.sqrt(earlier.weights.to_numpy() @ earlier.covariance.to_numpy() @ earlier.weights.to_numpy())
    tail = Tail(0.0, earlier.cvar / deviation) if deviation else coverage.yardstick.tail(book.weights)

    def contributions(weights: Floats, volatility: Floats, correlation: Floats) -> Floats:
        covariance = correlation * np.outer(volatility, volatility)
        return ClosedFormRisk(stocks, earlier.confidence, 0 * weights, covariance, FixedTail(tail)).contributions(
            weights
        )

    steps = {
        "then": contributions(old_weights, old_volatility, old_correlation),
        "price drift": contributions(drifted, old_volatility, old_correlation),
        "trades": contributions(weights, old_volatility, old_correlation),
        "volatility": contributions(weights, volatility, old_correlation),
        "correlation": contributions(weights, volatility, to_correlation(today)),
        "the rest": coverage.yardstick.contributions(book.weights)[: len(stocks)],
    }
    by_cause = pd.DataFrame(steps, stocks).diff(axis=1).iloc[:, 1:]
    by_stock = pd.DataFrame(
        {
            "cvar_change": by_cause.sum(axis=1),
            "weight_then": old_weights,
            "weight": weights,
            **{f"by_{cause.replace(' ', '_')}": by_cause[cause] for cause in by_cause.columns},
        }
    )[(old_weights != 0) | (weights != 0)]
    by_stock = by_stock.sort_values("cvar_change", key=np.abs, ascending=False, kind="stable")
    return {
        "changes": by_cause.sum().rename_axis("cause").reset_index(name="cvar_change"),
        "changes_by_stock": by_stock.reset_index(names="ticker"),
        "losses_since": _losses_since(earlier, dates, (held_then.drifting_weights(returns) * returns).sum(axis=1)),
    }


def _no_days(stocks: int) -> tuple[pd.DatetimeIndex, Floats, None]:
    return pd.DatetimeIndex([]), np.empty((0, stocks)), None


def _losses_since(earlier: Earlier, dates: pd.DatetimeIndex, returns: Floats) -> pd.DataFrame:
    """The earlier book, untraded, over each whole run of its horizon."""
    periods = len(returns) // earlier.horizon
    losses = 1 - np.prod(1 + returns[: periods * earlier.horizon].reshape(periods, earlier.horizon), axis=1)
    ends = dates[earlier.horizon - 1 :: earlier.horizon]
    return pd.DataFrame(
        {"date": ends, "loss": losses, "var": earlier.var, "cvar": earlier.cvar, "breach": losses > earlier.var}
    )
