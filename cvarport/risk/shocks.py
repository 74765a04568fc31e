"""What happens to the other stocks on a day when one of them has a given return."""

import numpy as np
from scipy import special

from cvarport.dependence.model import Dependence
from cvarport.margins.simulation import SCORES, Simulator, unit_t_quantiles
from cvarport.numerics.arrays import Floats

DRAWS = 4000
# The score of one day in a hundred. A few years of data say little about a stock's own tail beyond that.
EDGE_SCORE = 2.34
SHARED_NU = 5.0


def returns_given(simulator: Simulator, dependence: Dependence, stock: int, simple_return: float, seed: int) -> Floats:
    """One day's simple returns, (draws, stocks), through the fitted dependence and margins."""
    half = np.random.default_rng(seed).uniform(1e-9, 1 - 1e-9, (DRAWS // 2, len(dependence.correlation) + 1))
    scores = dependence.sample_given(stock, simulator.score_of(stock, simple_return), np.vstack([half, 1 - half]))
    returns = simulator.returns([scores])
    returns[:, stock] = simple_return
    return returns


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
    return Simulator(
        simulator.margins, np.array([np.interp(inner, SCORES, row) for row in simulator.quantiles]) * growth
    )
