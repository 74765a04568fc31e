"""Regular vine with mixed families, rotations and truncation, held as a pyvinecopulib model."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from cvarport.dependence.gaps import whole_days
from cvarport.dependence.model import Dependence, labelled, require_more_days_than_stocks
from cvarport.dependence.settings import DependenceSettings
from cvarport.dependence.vine_pairs import pv
from cvarport.dependence.vine_trees import draw, select_vine
from cvarport.errors import NumericalError
from cvarport.margins.model import LEAST_UNIFORM, Margins
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import gap_correlation
from cvarport.numerics.quasi_random import sobol_points

MAX_STOCKS = 150
CORRELATION_DRAWS = 4096
# A batch of draws holds a column for each edge of the vine.
BATCH_DRAWS = 4096


@dataclass(frozen=True, eq=False, kw_only=True)
class Vine(Dependence):
    """`correlation` is that of the vine's own normal scores, by simulation."""

    vine: Any

    def sample(self, uniforms: Floats) -> Floats:
        return _scores(self.vine, uniforms[:, 1:])

    def sample_given(self, stock: int, score: float, uniforms: Floats) -> Floats:
        draws = np.array(uniforms[:, 1:], order="F")
        draws[:, stock] = special.ndtr(score)
        turned = copy(self.vine)
        turned.reorient([stock + 1])
        return _scores(turned, draws)


def _scores(vine: Any, uniforms: Floats) -> Floats:
    batches = np.split(uniforms, range(BATCH_DRAWS, len(uniforms), BATCH_DRAWS))
    joint = np.vstack([draw(vine, batch) for batch in batches])
    return np.asarray(special.ndtri(np.clip(joint, LEAST_UNIFORM, 1 - LEAST_UNIFORM)))


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    require_more_days_than_stocks(margins)
    tickers = margins.tickers
    if len(tickers) > MAX_STOCKS:
        raise NumericalError(f"it is limited to {MAX_STOCKS} stocks, and there are {len(tickers)}")
    pairwise = margins.score_correlation
    days, weights = whole_days(margins.normal_scores, margins.day_weights, pairwise)
    try:
        vine = select_vine(special.ndtr(days), weights)
    except RuntimeError as error:  # how its compiled code gives up
        raise NumericalError(f"its pair copulas could not be fitted: {error}") from error
    edges = _edges(vine, tickers)
    fitted = Vine(labelled(pairwise, tickers), edges, {"trees": vine.trunc_lvl, "links": len(edges)}, vine=vine)
    scores = fitted.sample(sobol_points(CORRELATION_DRAWS, len(tickers) + 1, np.random.default_rng(0)))
    return replace(fitted, correlation=labelled(gap_correlation(scores), tickers))


def _edges(vine: Any, tickers: list[str]) -> pd.DataFrame:
    rows = []
    matrix = np.array(vine.matrix, dtype=int)
    size = len(tickers)
    for tree in range(min(vine.trunc_lvl, size - 1)):
        for edge in range(size - 1 - tree):
            pair = vine.get_pair_copula(tree, edge)
            if pair.family != pv.families.indep:
                linked = tickers[matrix[size - 1 - edge, edge] - 1], tickers[matrix[tree, edge] - 1]
                rows.append((tree + 1, *linked, pair.tau, pair.family.name, pair.rotation))
    return pd.DataFrame(rows, columns=["tree", "ticker_a", "ticker_b", "kendall_tau", "family", "rotation"])
