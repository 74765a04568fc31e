"""Filtered historical simulation: past days' residuals, together as they happened, at today's volatilities."""

from dataclasses import dataclass

import numpy as np

from cvarport.dependence.gaps import whole_days
from cvarport.dependence.model import Dependence, labelled, require_more_days_than_stocks
from cvarport.dependence.settings import DependenceSettings
from cvarport.margins.model import Margins
from cvarport.numerics.arrays import Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class PastDays(Dependence):
    """Draws whole past days of normal `scores`, (days, stocks), each as often as its weight says.

    A given shock may never have happened, so `sample_given` stays that of a Gaussian copula.
    """

    scores: Floats
    cumulative_weights: Floats

    def sample(self, uniforms: Floats) -> Floats:
        drawn = uniforms[:, 0] * self.cumulative_weights[-1]
        return np.asarray(self.scores[np.searchsorted(self.cumulative_weights[:-1], drawn, side="right")])


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    """The past days to draw from, by each stock's ranks and with their gaps filled. No copula is assumed."""
    require_more_days_than_stocks(margins)
    ranked = margins.with_settings(margins.settings.model_copy(update={"transform": "ranks"}))
    days, weights = whole_days(ranked.normal_scores, ranked.day_weights, ranked.score_correlation)
    # In order of the market's move, so that evenly spread draws cover the tail evenly.
    order = np.argsort(days.sum(axis=1))
    return PastDays(
        labelled(ranked.score_correlation, margins.tickers),
        details={"days": len(days)},
        law="empirical",
        scores=days[order],
        cumulative_weights=weights[order].cumsum(),
    )
