"""Options' prices by Black and Scholes (1973), with no interest and no dividends, and how their volatility moves."""

import numpy as np
from scipy import optimize, special

from cvarport.numerics.arrays import Floats

Figure = Floats | float
# The ASX 200's 30-day implied volatility, in logs: its move for each daily deviation of the index, and what is left.
VOLATILITY_RESPONSE = -0.045
VOLATILITY_NOISE = 0.04
QUOTED_YEARS = 30 / 365
# Its response to the index's move over 21 days was two thirds of that to one day's, which this many days give.
FADING_DAYS = 16
# In logs, about the most that it fell and rose in any quarter from 2017 to 2024.
VOLATILITY_RANGE = (-0.8, 1.5)
# The annual volatilities between which an implied one is sought.
LEAST_IMPLIED_VOLATILITY = 1e-4
MOST_IMPLIED_VOLATILITY = 20.0
# These keep d1 finite at expiry, and when the underlying has lost everything.
LEAST_DEVIATION_TO_EXPIRY = 1e-12
LEAST_SPOT_OVER_STRIKE = 1e-300


def _moneyness(spot: Figure, strike: Figure, years: Figure, volatility: Figure) -> tuple[Floats, Floats]:
    """Black and Scholes's d1 and d2."""
    deviation = np.maximum(volatility * np.sqrt(np.maximum(years, 0.0)), LEAST_DEVIATION_TO_EXPIRY)
    upper = np.log(np.maximum(spot / strike, LEAST_SPOT_OVER_STRIKE)) / deviation + deviation / 2
    return upper, upper - deviation


def option_price(side: Figure, spot: Figure, strike: Figure, years: Figure, volatility: Figure) -> Floats:
    """The price for a `side` of 1 (a call) or −1 (a put). With no time left, it is what exercise would pay."""
    upper, lower = _moneyness(spot, strike, years, volatility)
    price = side * (spot * special.ndtr(side * upper) - strike * special.ndtr(side * lower))
    return np.asarray(np.maximum(price, 0.0))


def option_delta(side: Figure, spot: Figure, strike: Figure, years: Figure, volatility: Figure) -> Floats:
    """The change in the option's price for each unit of the underlying's."""
    upper, _ = _moneyness(spot, strike, years, volatility)
    return np.asarray(side * special.ndtr(side * upper))


def implied_volatility(price: float, side: float, spot: float, strike: float, years: float) -> float:
    """The annual volatility that gives this price. If none does, as with no time value, the nearest."""

    def gap(volatility: float) -> float:
        return float(option_price(side, spot, strike, years, volatility)) - price

    if gap(LEAST_IMPLIED_VOLATILITY) >= 0:
        return LEAST_IMPLIED_VOLATILITY
    if gap(MOST_IMPLIED_VOLATILITY) <= 0:
        return MOST_IMPLIED_VOLATILITY
    return float(optimize.brentq(gap, LEAST_IMPLIED_VOLATILITY, MOST_IMPLIED_VOLATILITY, xtol=1e-14))


def volatility_growth(deviations: Figure, noise: Figure, days: Figure, years: Figure) -> Floats:
    """The multiple of implied volatility after trading `days` in which the log price moved by daily `deviations`.

    `noise` has unit variance. An option with more than 30 days left moves less, by the root of its life.
    """
    unfaded = VOLATILITY_RESPONSE * deviations + VOLATILITY_NOISE * np.sqrt(days) * noise
    change = unfaded / np.sqrt(1 + (days - 1) / FADING_DAYS)
    damping = np.sqrt(QUOTED_YEARS / np.maximum(years, QUOTED_YEARS))
    return np.asarray(np.exp(damping * np.clip(change, *VOLATILITY_RANGE)))


def side_of(right: str) -> float:
    """1 for a call and −1 for a put."""
    return 1.0 if right == "call" else -1.0
