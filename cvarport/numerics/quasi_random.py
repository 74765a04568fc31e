"""Evenly spread random points."""

import math

import numpy as np
from scipy.stats import qmc

from cvarport.numerics.arrays import Floats

# scipy's points are multiples of 2⁻³⁰, and may be zero. Half of that step keeps them off the cube's faces.
HALF_STEP = 2.0**-31


def sobol_points(count: int, dimensions: int, rng: np.random.Generator) -> Floats:
    """Scrambled Sobol points, (count, dimensions), strictly inside the unit cube."""
    points = qmc.Sobol(dimensions, rng=rng).random_base2(math.ceil(math.log2(count)))
    return np.asarray(points[:count] + HALF_STEP)
