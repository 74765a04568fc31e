"""Linear interpolation on an even grid, which needs none of the searching that numpy's does."""

import numpy as np

from cvarport.numerics.arrays import Floats


def interpolate_evenly(points: Floats, grid: Floats, tables: Floats) -> Floats:
    """The tables' values at the `points`, (rows, columns). Beyond the `grid`, those at its ends are held.

    `tables` has a row of values at the `grid` for each column of `points`, or one row for all.
    """
    places = np.clip((points - grid[0]) / (grid[1] - grid[0]), 0, grid.size - 1)
    below = np.fmax(places, 0).astype(np.intp)
    places -= below
    below += grid.size * np.arange(len(tables))
    return np.asarray(tables.take(below) + places * np.diff(tables, append=0.0).take(below))
