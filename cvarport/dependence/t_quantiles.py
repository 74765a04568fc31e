"""Student-t quantiles from normal scores, and back, without solving for each one.

A t quantile's ratio to the normal score is smooth in the score's square and in 1/ν. So it is tabulated once: on an even
grid in the first, and as a Chebyshev series in the second.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from cvarport.numerics.arrays import Floats
from cvarport.numerics.interpolation import interpolate_evenly
from cvarport.numerics.kernels import kernel, part

# The series holds for any ν from here up.
LEAST_NU = 2.0
# The grid's cells for each unit of squared score, and the series' terms. More of either is closer, and slower.
CELLS_PER_UNIT = 32
SERIES_TERMS = 16
# `scores_of_t` gives no score beyond this, which is about one chance in a million million.
LARGEST_SCORE = 7
# The points of its grid. More are closer, and slower.
SCORE_POINTS = 701


class Quantiles(NamedTuple):
    """The t quantile's ratio to the normal score at each point of the grid, at one ν. A slope is by 1/ν."""

    ratio: Floats
    ratio_slope: Floats
    log_tails: float  # the weighted sum of log(1 + x²/ν) over all quantiles x
    log_tails_slope: float


@cache
def _table(largest_score: int) -> tuple[Floats, Floats, Floats]:
    """The grid of squared scores, and the series of the log ratio and of its slope at each."""
    squares = np.arange(largest_score**2 * CELLS_PER_UNIT + 2) / CELLS_PER_UNIT
    squares[0] = 1e-6  # at zero itself the ratio is 0 / 0
    scores = np.sqrt(squares)
    nodes = chebyshev.chebpts1(SERIES_TERMS)
    ratios = -special.stdtrit(2 * LEAST_NU / (nodes[:, None] + 1), special.ndtr(-scores)) / scores
    series = np.linalg.solve(chebyshev.chebvander(nodes, SERIES_TERMS - 1), np.log(ratios))
    return squares, series, chebyshev.chebder(series, scl=2 * LEAST_NU)


def _polynomials(nu: float) -> Floats:
    return np.asarray(np.cos(np.arange(SERIES_TERMS) * math.acos(2 * LEAST_NU / nu - 1)))


@part
def _place(score: float) -> tuple[np.uint32, float]:
    """A score's cell of the grid, and how far across it the score lies."""
    position = score * score * CELLS_PER_UNIT
    cell = np.uint32(position)
    return cell, position - float(cell)


@kernel
def scale_scores(scores: Floats, ratio: Floats, scaled: Floats) -> None:
    """Write each score times its own interpolated `ratio` to `scaled`. Both are flat, and `ratio` is on the grid."""
    for k in range(scores.size):
        cell, offset = _place(scores[k])
        scaled[k] = scores[k] * (ratio[cell] + offset * (ratio[cell + 1] - ratio[cell]))


def scores_of_t(t: Floats, nu: float) -> Floats:
    """The normal scores with the same probabilities as these Student-t variates.

    The score is nearly straight in √(ν log(1 + t²/ν)), so an even grid in that needs no search.
    """
    largest = math.sqrt(nu * math.log1p(special.stdtrit(nu, special.ndtr(-LARGEST_SCORE)) ** 2 / nu))
    grid = np.linspace(0, largest, SCORE_POINTS)
    scores = -special.ndtri(special.stdtr(nu, -np.sqrt(nu * np.expm1(grid**2 / nu))))
    return np.copysign(interpolate_evenly(np.sqrt(nu * np.log1p(t * t / nu)), grid, scores[None]), t)


@kernel
def _spread_over_grid(scores: Floats, weights: Floats, mass: Floats) -> None:
    """Add each weighted square of the `scores`, (days, stocks), to the `mass` of the two grid points about it."""
    for day in range(scores.shape[0]):
        for stock in range(scores.shape[1]):
            cell, offset = _place(scores[day, stock])
            square = weights[day] * scores[day, stock] ** 2
            mass[cell] += square * (1 - offset)
            mass[cell + 1] += square * offset


class QuantileGrid:
    """The t quantiles, at any ν, of normal `scores`, (days, stocks) with zero in the gaps, under day `weights`."""

    def __init__(self, scores: Floats, weights: Floats) -> None:
        self.squares, self.series, self.slope_series = _table(math.ceil(max(scores.max(), -scores.min())))
        # A sum over the sample of any smooth even function that is zero at zero becomes a sum over the grid.
        mass = np.zeros(self.squares.size)
        _spread_over_grid(scores, weights, mass)
        self.counts = mass / self.squares

    def at(self, nu: float) -> Quantiles:
        polynomials = _polynomials(nu)
        ratio = np.exp(polynomials @ self.series)
        log_slope = polynomials[:-1] @ self.slope_series
        tails = self.squares * ratio**2 / nu
        slopes = tails / (1 + tails) * (nu + 2 * log_slope)
        return Quantiles(ratio, ratio * log_slope, float(self.counts @ np.log1p(tails)), float(self.counts @ slopes))
