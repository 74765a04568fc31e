"""One multiple for every stock's volatility, which follows a portfolio of them: the whole market, or a book.

A sell-off that is ordinary for each stock is extreme for a portfolio of them, and no stock's own filter sees that.
With z the residual of that portfolio,

    m²[t] = c + (a + g · 1[z < 0]) min(z², 25) + b m²[t−1],   with c such that m² averages one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import signal

from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.numerics.kernels import kernel

# The a, g and b above. They are fixed, and not fitted to each history.
RESPONSE = 0.01
RESPONSE_TO_FALLS = 0.13
PERSISTENCE = 0.85
# Half of all days are falls.
MEAN_RESPONSE = RESPONSE + RESPONSE_TO_FALLS / 2
CONSTANT = 1 - PERSISTENCE - MEAN_RESPONSE
# The three limits are judgements. No day counts as more than five deviations.
LARGEST_SQUARE = 25.0
# One stock's takeover or collapse is not a move of the market.
LARGEST_STOCK_RESIDUAL = 10.0
# The feedback between the scale and GARCH can run away on a few paths, which would then rule their variance.
LARGEST_SURPRISE = 25.0


@dataclass(frozen=True, eq=False)
class MarketPortfolio:
    """The portfolio with equal risk in each stock. `correlation` is the stocks' average, and `unit` its deviation.

    Only the columns that are its `members` count.
    """

    members: Mask
    correlation: float
    unit: float = 1.0

    @classmethod
    def fit(cls, residuals: Floats, members: Mask) -> Self:
        """Measure it on the stocks' own standardised residuals, (days, stocks) with NaN for gaps."""
        values = _limited(residuals[:, members])
        squares = np.sum(values**2, axis=1)
        others = (~np.isnan(residuals[:, members])).sum(axis=1) - 1
        cross_products = np.sum(values.sum(axis=1) ** 2 - squares)
        if_all_alike = others @ squares
        correlation = 0.0
        if if_all_alike:
            correlation = max(0.0, float(cross_products / if_all_alike))
        unscaled = cls(members, correlation).residual(residuals)
        return cls(members, correlation, float(np.nanstd(unscaled)))

    def residual(self, residuals: Floats) -> Floats:
        """z for each row, from the stocks seen in it; NaN if there are none."""
        if not self.members.all():
            residuals = residuals[:, self.members]
        count = (~np.isnan(residuals)).sum(axis=1)
        variance = np.where(count > 0, count * (1 + (count - 1) * self.correlation), np.nan)
        return np.asarray(_limited(residuals).sum(axis=1) / np.sqrt(variance) / self.unit)


def _limited(residuals: Floats) -> Floats:
    return np.clip(np.nan_to_num(residuals), -LARGEST_STOCK_RESIDUAL, LARGEST_STOCK_RESIDUAL)


def _news(z: Floats) -> Floats:
    """What each day adds to the next m². A day with no residual adds the average."""
    response = (RESPONSE + RESPONSE_TO_FALLS * (z < 0)) * np.minimum(z * z, LARGEST_SQUARE)
    return CONSTANT + np.where(np.isnan(z), MEAN_RESPONSE, response)


def square_path(z: Floats) -> Floats:
    """m² before each day of z, and after the last. It starts at one."""
    return np.append(1.0, signal.lfilter([1.0], [1.0, -PERSISTENCE], _news(z), zi=[PERSISTENCE])[0])


@kernel
def simulate_sums(
    z: Floats, all_long: Floats, days: Ints, volatility: Floats, today: float, garch: tuple[float, float, float]
) -> Floats:
    """A portfolio's log return along each path, as its stocks' residuals move the scale and its GARCH variance.

    `z` is each past day's residual, of unit variance, and `days` says which are drawn, (paths, days ahead).
    `all_long` is the residual of the same positions all held long: falls raise volatility, and a short's losses do not.
    `volatility` is what is expected on each day ahead, and `today` is the scale. `garch` is the α and β of the
    portfolio's average stock, and the share of its variance that is GARCH's.
    """
    alpha, beta, share = garch
    expected = 1 + (PERSISTENCE + MEAN_RESPONSE) ** np.arange(volatility.size) * (today**2 - 1)
    sums = np.zeros(len(days))
    for path in range(len(days)):
        square = today**2
        garch_excess = 0.0
        for day in range(volatility.size):
            drawn = z[days[path, day]]
            surprise = (1 + share * garch_excess) * square / expected[day]
            sums[path] += volatility[day] * surprise**0.5 * drawn
            garch_excess = min(
                max(beta * garch_excess + alpha * expected[day] * (surprise - 1), -0.9), LARGEST_SURPRISE
            )
            news = all_long[days[path, day]]
            response = RESPONSE + RESPONSE_TO_FALLS if news < 0 else RESPONSE
            square = CONSTANT + response * min(square * news * news, LARGEST_SQUARE) + PERSISTENCE * square
    return sums


def next_square(square: Floats, z: Floats) -> Floats:
    """One step of the recursion: tomorrow's m², from today's and today's residual."""
    return _news(z) + PERSISTENCE * square


def expected_square(square: float, days: int) -> float:
    """The mean of m² so many days on."""
    return 1 + (PERSISTENCE + MEAN_RESPONSE) ** days * (square - 1)
