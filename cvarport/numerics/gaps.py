"""A table of days and stocks that has gaps, laid out for many weighted sums of it."""

from typing import NamedTuple, Self

import numpy as np

from cvarport.numerics.arrays import Floats, Ints, Mask


class Observed(NamedTuple):
    """A table, (days, stocks), split into its values and its gaps.

    `values` are zero in the gaps. `days` and `stocks` number the rows and columns that have any gap, and `missing` says
    where the gaps are among just those.
    """

    values: Floats
    days: Ints
    stocks: Ints
    missing: Mask

    @classmethod
    def of(cls, table: Floats) -> Self:
        """From (days, stocks), with NaN for gaps."""
        gaps = np.isnan(table)
        days, stocks = np.flatnonzero(gaps.any(axis=1)), np.flatnonzero(gaps.any(axis=0))
        return cls(np.where(gaps, 0.0, table), days, stocks, gaps[days][:, stocks])
