"""What happens to the other stocks on a day when one of them, or several series, have given returns."""

import numpy as np
from scipy import special

from cvarport.dependence.model import Dependence
from cvarport.margins.simulation import SCORES, Simulator, unit_t_quantiles
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.links import normal_draws

# The simulated days behind one shock. It is even, as they come in opposite pairs.
DRAWS = 4000
# The score of one day in a hundred. A few years of data say little about a stock's own tail beyond that.
EDGE_SCORE = 2.34
# Beyond that score, every stock's tail grows as a Student t's with these degrees of freedom, a judgement.
SHARED_NU = 5.0
# On the wildest day in a hundred for iron ore, gold, copper or the dollar, what they leave unexplained in miners'
# returns was 1.3 to 1.5 times its usual size, whether the move was of 4 deviations or 9.
DRIVERS_WIDENING = 1.5


def returns_given(simulator: Simulator, dependence: Dependence, stock: int, simple_return: float, seed: int) -> Floats:
    """One day's simple returns, (draws, stocks), given one stock's, through the fitted dependence and margins."""
    half = np.random.default_rng(seed).uniform(1e-9, 1 - 1e-9, (DRAWS // 2, len(dependence.correlation) + 1))
    scores = dependence.sample_given(stock, simulator.score_of(stock, simple_return), np.vstack([half, 1 - half]))
    returns = simulator.returns([scores])
    returns[:, stock] = simple_return
    return returns


def carried_to_all(drawn: Floats, places: Ints, covariance: Floats, seed: int) -> Floats:
    """Simple returns of every instrument, by regression on those `drawn` for the ones at these `places`."""
    gain = np.linalg.lstsq(covariance[np.ix_(places, places)], covariance[places])[0]
    returns = drawn @ gain + normal_draws(covariance - covariance[:, places] @ gain, len(drawn), seed)
    returns[:, places] = drawn
    return np.asarray(np.maximum(returns, -1.0))


def with_shared_far_tails(simulator: Simulator) -> Simulator:
    """Each stock keeps its own law out to `EDGE_SCORE`, and beyond that they all grow alike.

    A shock is carried by its rarity. If the shocked stock's fitted tail is thin and another's is fat, a move that is
    large for the first looks so rare that it becomes an absurd one for the second.
    """
    inner = np.clip(SCORES, -EDGE_SCORE, EDGE_SCORE)
    far = inner != SCORES
    growth = np.ones(SCORES.size)
    growth[far] = unit_t_quantiles(special.ndtr(SCORES[far]), SHARED_NU)
    growth[far] /= unit_t_quantiles(special.ndtr(inner[far]), SHARED_NU)
    held_at_edge = np.array([np.interp(inner, SCORES, row) for row in simulator.quantiles])
    return Simulator(simulator.margins, held_at_edge * growth)


def elliptical_returns_given(
    covariance: Floats, nu: float | None, rows: Floats, moves: Floats, seed: int, most_widening: float = np.inf
) -> Floats:
    """One day's simple returns r, (draws, series), on which ``rows @ r`` is `moves`. The law is Gaussian or Student-t.

    Their mean is Σ B' (B Σ B')⁻¹ s, for the rows B and the moves s. Under a Student-t, large moves widen the
    rest's deviations, by at most `most_widening`.
    """
    inverse = np.linalg.pinv(rows @ covariance @ rows.T, rcond=1e-10, hermitian=True)
    gain = covariance @ rows.T @ inverse
    noise = normal_draws(covariance - gain @ rows @ covariance, DRAWS, seed)
    if nu is not None and nu > 2:
        # A large move also says that the day is a wild one for all.
        chi_square = np.tile(np.random.default_rng(seed).chisquare(nu + len(moves), DRAWS // 2), 2)
        variance_multiple = min(nu - 2 + float(moves @ inverse @ moves), most_widening**2 * (nu - 2 + len(moves)))
        noise *= np.sqrt(variance_multiple / chi_square)[:, None]
    return np.maximum(gain @ moves + noise, -1.0)
