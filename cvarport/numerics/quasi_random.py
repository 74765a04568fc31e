"""Evenly spread random points."""

import math

import numpy as np
from scipy.stats import qmc

from cvarport.numerics.arrays import Floats


def sobol_points(count: int, dimensions: int, rng: np.random.Generator) -> Floats:
    """Scrambled Sobol points, strictly inside the unit cube."""
    return np.asarray(qmc.Sobol(dimensions, rng=rng).random_base2(math.ceil(math.log2(count)))[:count] + 2.0**-31)
