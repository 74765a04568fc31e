"""Regular vine with mixed families, rotations and truncation, which pyvinecopulib chooses and draws from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from cvarport.dependence.gaps import whole_days
from cvarport.dependence.model import Dependence, labelled, require_more_days_than_stocks
from cvarport.dependence.settings import DependenceSettings
from cvarport.errors import NumericalError
from cvarport.margins.model import LEAST_UNIFORM, Margins
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import gap_correlation
from cvarport.numerics.quasi_random import sobol_points

try:
    import pyvinecopulib as pv
except ImportError:
    raise NumericalError("it needs pyvinecopulib, which has no build for this kind of computer") from None

# A limit on time, as the pairs to fit grow with the square of the stocks.
MAX_VINE_STOCKS = 150
# The draws that the vine's correlation is measured on. Sobol points are most even at a power of two.
CORRELATION_DRAWS = 4096


@dataclass(frozen=True, eq=False, kw_only=True)
class Vine(Dependence):
    """A fitted pyvinecopulib `vine`. `correlation` is that of its own normal scores, by simulation."""

    vine: Any

    def sample(self, uniforms: Floats) -> Floats:
        return _scores(self.vine.inverse_rosenblatt(np.array(uniforms[:, 1:], order="F")))

    def sample_given(self, stock: int, score: float, uniforms: Floats) -> Floats:
        draws = np.array(uniforms[:, 1:], order="F")
        draws[:, stock] = special.ndtr(score)
        return _scores(self.vine.inverse_rosenblatt(draws, conditioning_set=[stock + 1]))


def _scores(joint: Floats) -> Floats:
    return np.asarray(special.ndtri(np.clip(joint, LEAST_UNIFORM, 1 - LEAST_UNIFORM)))


def select_vine(uniforms: Floats, weights: Floats) -> Any:
    """A pyvinecopulib Vinecop for whole days, chosen tree by tree (Dissmann et al. 2013).

    Each pair is fitted by Kendall's tau, which is far quicker than by likelihood. The vine ends where trees stop paying
    by a modified BIC (Nagler, Bumann and Czado 2019).
    """
    controls = pv.FitControlsVinecop(
        family_set=pv.families.itau,
        parametric_method="itau",
        selection_criterion="aic",
        select_trunc_lvl=True,
        weights=weights,
    )
    try:
        return pv.Vinecop.from_data(uniforms, controls=controls)
    except RuntimeError as error:  # how its compiled code gives up
        raise NumericalError(f"its pair copulas could not be fitted: {error}") from error


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    """A vine fitted on whole days, with the correlation that its own draws have."""
    require_more_days_than_stocks(margins)
    tickers = margins.tickers
    if len(tickers) > MAX_VINE_STOCKS:
        raise NumericalError(f"it is limited to {MAX_VINE_STOCKS} stocks, and there are {len(tickers)}")
    pairwise = margins.score_correlation
    days, weights = whole_days(margins.normal_scores, margins.day_weights, pairwise)
    vine = select_vine(special.ndtr(days), weights)
    edges = _edges(vine, tickers)
    fitted = Vine(labelled(pairwise, tickers), edges, {"trees": vine.trunc_lvl, "links": len(edges)}, vine=vine)
    scores = fitted.sample(sobol_points(CORRELATION_DRAWS, len(tickers) + 1, np.random.default_rng(0)))
    return replace(fitted, correlation=labelled(gap_correlation(scores), tickers))


def _edges(vine: Any, tickers: list[str]) -> pd.DataFrame:
    """A row for each pair copula that is not independence."""
    rows = []
    # An edge's column has its own stock on the antidiagonal, and above that its partner in each tree.
    places = np.array(vine.matrix, dtype=int) - 1
    size = len(tickers)
    for tree in range(min(vine.trunc_lvl, size - 1)):
        for edge in range(size - 1 - tree):
            pair = vine.get_pair_copula(tree, edge)
            if pair.family != pv.families.indep:
                first = tickers[places[size - 1 - edge, edge]]
                second = tickers[places[tree, edge]]
                rows.append((tree + 1, first, second, pair.tau, pair.family.name, pair.rotation))
    return pd.DataFrame(rows, columns=["tree", "ticker_a", "ticker_b", "kendall_tau", "family", "rotation"])
