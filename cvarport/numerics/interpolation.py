"""Linear interpolation on an even grid, which needs none of the searching that numpy's does."""

import numpy as np

from cvarport.numerics.arrays import Floats


def interpolate_evenly(points: Floats, grid: Floats, tables: Floats) -> Floats:
    """`tables` has a row of values at the `grid` for each column of `points`, or one for all. Its ends are held."""
    places = np.clip((points - grid[0]) / (grid[1] - grid[0]), 0, grid.size - 1)
    below = np.fmax(places, 0).astype(np.intp)
    places -= below
    below += grid.size * np.arange(len(tables))
    return np.asarray(tables.take(below) + places * np.diff(tables, append=0.0).take(below))
