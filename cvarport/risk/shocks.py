"""What happens to the other stocks on a day when one of them has a given return."""

import numpy as np

from cvarport.dependence.model import Dependence
from cvarport.margins.simulation import Simulator
from cvarport.numerics.arrays import Floats

DRAWS = 4000


def returns_given(simulator: Simulator, dependence: Dependence, stock: int, simple_return: float, seed: int) -> Floats:
    """One day's simple returns, (draws, stocks), through the fitted dependence and margins."""
    half = np.random.default_rng(seed).uniform(1e-9, 1 - 1e-9, (DRAWS // 2, len(dependence.correlation) + 1))
    scores = dependence.sample_given(stock, simulator.score_of(stock, simple_return), np.vstack([half, 1 - half]))
    returns = simulator.returns([scores])
    returns[:, stock] = simple_return
    return returns
