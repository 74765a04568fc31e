"""The expected returns that a comparison works with: a prior, moved by the analyst's views.

The method is that of Black and Litterman (1992). All returns are for a year.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cvarport.allocation.registry import MAX_RETURN
from cvarport.errors import DataError
from cvarport.mandates.fund import Fund
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast
from cvarport.studies.settings import CompareSettings
from cvarport.studies.subjects import subject_of

# What the prior's own portfolio is taken to earn above cash, for each unit of its volatility. It is a judgement.
SHARPE_RATIO = 0.3
# Certain views that no returns can meet to within this contradict each other by more than rounding.
VIEW_TOLERANCE = 1e-8

PriorSource = Literal["expected_returns", "benchmark", "book"]


class Outcome(NamedTuple):
    """The decided portfolio's weights, and any orders to it in shares, over the mandate's instruments."""

    weights: Floats
    orders: Floats | None


@dataclass(frozen=True, eq=False)
class Views:
    """The `prior` and `expected` returns for a year, over the forecast's instruments.

    Attributes
    ----------
    stated : for each view, its subject's name, and its return in the prior, in the view and in the result.
    without : what would have been decided on the prior alone. None if the limits could then not be met.
    """

    source: PriorSource
    prior: Floats
    expected: Floats
    stated: list[tuple[str, float, float, float]]
    without: Outcome | None = None


def views_of(fund: Fund, forecast: Forecast, settings: CompareSettings) -> Views | None:
    """The expected returns: a prior, given or implied by the benchmark or the book, blended with each ``--view``.

    None if there is no view, and no need for a prior beyond any returns that were given.
    """
    needs_returns = settings.portfolio == MAX_RETURN or settings.min_return is not None
    if not settings.view and (fund.expected_returns is not None or not needs_returns):
        return None
    covariance = forecast.yardstick.covariance * DAYS_A_YEAR / settings.horizon
    source: PriorSource
    if forecast.benchmark is None:
        source, weights = "book", forecast.spread(fund.tickers, fund.current)
    else:
        source, weights = "benchmark", forecast.benchmark
    if fund.expected_returns is not None:
        fund.annual_returns("--view")  # only to refuse an eligible stock that has none
        source, prior = "expected_returns", _completed(fund.expected_returns, forecast, settings.cash_rate)
    elif weights.any():
        prior = settings.cash_rate + _implied_returns(covariance, weights)
    else:
        asked = _option_needing_returns(settings)
        raise DataError(f"{asked} needs --expected-returns, or a --benchmark or --holdings to imply them from.")
    subjects = [_row_of(word, weights, forecast) for word in settings.view]
    rows = np.array([row for _, row in subjects]).reshape(len(subjects), prior.size)
    views = np.array(list(settings.view.values()))
    expected = _blended_returns(prior, covariance, rows, views, settings.view_confidence)
    stated = [
        (name, float(row @ prior), view, float(row @ expected))
        for (name, row), view in zip(subjects, views, strict=True)
    ]
    return Views(source, prior, expected, stated)


def _implied_returns(covariance: Floats, weights: Floats) -> Floats:
    """The returns above cash at which no other weights earn as much for their risk."""
    with_portfolio = covariance @ weights
    return np.asarray(SHARPE_RATIO * with_portfolio / np.sqrt(weights @ with_portfolio))


def _blended_returns(prior: Floats, covariance: Floats, rows: Floats, views: Floats, confidence: float) -> Floats:
    """The `prior` returns, moved towards the views. Each view is of its row, (views, stocks), times the returns.

    One view alone moves them that `confidence` of the way there (Idzorek 2007).
    """
    among_views = rows @ covariance @ rows.T
    view_noise = np.diag(np.diag(among_views)) * (1 / confidence - 1)
    gaps = views - rows @ prior
    multipliers = np.linalg.lstsq(among_views + view_noise, gaps, rcond=1e-10)[0]
    if np.abs((among_views + view_noise) @ multipliers - gaps).max(initial=0.0) > VIEW_TOLERANCE:
        raise DataError("The views contradict each other, so they cannot all be certain. Lower --view-confidence.")
    return np.asarray(prior + covariance @ rows.T @ multipliers)


def _option_needing_returns(settings: CompareSettings) -> str:
    if settings.view:
        return "--view"
    return "--portfolio max_return" if settings.min_return is None else "--min-return"


def with_returns(fund: Fund, forecast: Forecast, returns: Floats) -> Fund:
    """The fund with these expected returns, which run over the forecast's instruments."""
    return replace(fund, expected_returns=pd.Series(returns, forecast.tickers))


def _completed(expected: "pd.Series[float]", forecast: Forecast, cash_rate: float) -> Floats:
    """The given returns over all the forecast's instruments.

    What has no figure, such as a driver, earns what its links to the stocks imply.
    """
    links = forecast.links
    linked = cash_rate + links.betas @ (expected.reindex(links.fitted) - cash_rate).fillna(0.0).to_numpy()
    return expected.reindex(links.tickers).fillna(pd.Series(linked, links.tickers)).to_numpy()


def _row_of(word: str, weights: Floats, forecast: Forecast) -> tuple[str, Floats]:
    """The name and weights of what a view is on: one subject, or the difference of two.

    A ticker may have a hyphen of its own, so a word is a difference only if it names nothing by itself.
    """

    def row_of(part: str) -> tuple[str, Floats]:
        name, rows = subject_of("--view", part.strip(), forecast)
        sizes = np.maximum(rows @ weights, 0.0)
        if not sizes.any():
            return name, np.average(rows, axis=0)
        return name, np.average(rows, axis=0, weights=sizes)

    try:
        return row_of(word)
    except DataError as error:
        unknown = error
    differences = []
    for hyphen in re.finditer("-", word):
        with suppress(DataError):
            (first, plus), (second, minus) = row_of(word[: hyphen.start()]), row_of(word[hyphen.end() :])
            differences.append((f"{first} less {second}", plus - minus))
    if len(differences) > 1:
        raise DataError(f"--view {word} could be {' or '.join(name for name, _ in differences)}.")
    if not differences:
        raise unknown
    name, row = differences[0]
    if not row.any():
        raise DataError(f"--view {word} is the difference of a thing from itself.")
    return name, row
