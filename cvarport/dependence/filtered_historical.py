"""Filtered historical simulation: past days' residuals, together as they happened, at today's volatilities."""

from dataclasses import dataclass

import numpy as np

from cvarport.dependence.gaps import draw_missing
from cvarport.dependence.model import Dependence, labelled, require_more_days_than_stocks
from cvarport.dependence.settings import DependenceSettings
from cvarport.margins.model import Margins
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import gap_correlation


@dataclass(frozen=True, eq=False, kw_only=True)
class PastDays(Dependence):
    """A given shock may never have happened, so `sample_given` stays that of a Gaussian copula."""

    scores: Floats

    def sample(self, uniforms: Floats) -> Floats:
        return np.asarray(self.scores[(uniforms[:, 0] * len(self.scores)).astype(int)])


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    require_more_days_than_stocks(margins)
    scores = margins.with_settings(margins.settings.model_copy(update={"transform": "ranks"})).normal_scores
    correlation = gap_correlation(scores)
    days = draw_missing(scores, correlation)
    # In order of the market's move, so that evenly spread draws cover the tail evenly.
    days = days[np.argsort(days.sum(axis=1))]
    return PastDays(labelled(correlation, margins.tickers), details={"days": len(days)}, law="empirical", scores=days)
