"""What prices and volumes say about one large move."""

import math
from dataclasses import dataclass
from statistics import median

import numpy as np

from cvarport.market.cleaning.bars import NORMAL_TRADES, Bars
from cvarport.numerics.arrays import Floats

# The thresholds here are judgements. The market fell on a day when the other stocks' median return is under this.
MARKET_FALL = -0.03
# In trades: how fast old moves fade from a stock's deviation, and the fewest that give one.
DEVIATION_HALF_LIFE = 10
FEWEST_EARLIER_TRADES = 20
# The trades after a move over which its new level of volume is measured.
SETTLING_TRADES = 20
# The ASX's tick, for prices under ten cents.
SMALLEST_TICK = 0.001
# The fewest changes of price from which a stock's own tick is inferred.
FEWEST_STEPS = 5
# The ratios that splits and consolidations usually have.
USUAL_RATIOS = (2, 3, 4, 5, 6, 8, 10)
# A stock also makes a move of its own on the day of a split: up to three deviations, within these bounds.
OWN_DEVIATIONS = 3.0
LEAST_MOVE_AT_SPLIT = 0.05
MOST_MOVE_AT_SPLIT = 0.12
_DEVIATION_WEIGHTS = 0.5 ** (np.arange(2 * NORMAL_TRADES)[::-1] / DEVIATION_HALF_LIFE)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a move is judged on, beside the stock's own bars.

    `returns` are every stock's log returns as read, (days, stocks), and `stock` is this one's column. Without
    `hindsight` the days after a move do not count, and with `trusting` no move under ×3 is questioned.
    """

    returns: Floats
    stock: int
    hindsight: bool
    trusting: bool


@dataclass(slots=True)
class Move:
    """The move into one trade. `ratios` has each price over the one before, and NaN for earlier moves left out."""

    bars: Bars
    trade: int
    ratios: Floats
    evidence: Evidence

    @property
    def ratio(self) -> float:
        return float(self.ratios[self.trade])

    @property
    def span(self) -> int:
        """Trading days since the trade before."""
        return int(self.bars.day[self.trade] - self.bars.day[self.trade - 1])

    def deviation(self) -> float:
        """The stock's recent mean absolute log return; infinite if it has too few, or has not moved."""
        sizes = np.abs(np.log(self.ratios[max(1, self.trade - 2 * NORMAL_TRADES) : self.trade]))
        sizes = sizes[~np.isnan(sizes)]
        if sizes.size < FEWEST_EARLIER_TRADES:
            return math.inf
        weights = _DEVIATION_WEIGHTS[-sizes.size :]
        mean_size = float((sizes * weights).sum() / weights.sum())
        return mean_size if mean_size else math.inf

    def deviations(self) -> float:
        """The size of the move, in recent deviations."""
        return abs(math.log(self.ratio)) / self.deviation()

    def ticks(self) -> float:
        """The move in the smallest steps that the stock's price takes."""
        prices = self.bars.price[max(0, self.trade - 2 * NORMAL_TRADES) : self.trade + 1]
        steps = np.abs(prices[1:] - prices[:-1])
        earlier = steps[:-1][steps[:-1] > 0]
        tick = float(earlier.min()) if earlier.size >= FEWEST_STEPS else 0.0
        if all(math.isclose(price, round(price, 3)) for price in prices[-2:].tolist()):
            tick = max(tick, SMALLEST_TICK)
        return round(float(steps[-1]) / tick, 6) if tick else math.inf

    def has_usual_ratio(self) -> bool:
        """Whether it is of the size of a usual split or consolidation, allowing for the stock's own move."""
        own_move = OWN_DEVIATIONS * self.deviation() * math.sqrt(self.span)
        return is_usual_ratio(self.ratio, min(max(own_move, LEAST_MOVE_AT_SPLIT), MOST_MOVE_AT_SPLIT))

    def market_fell(self) -> bool:
        others = np.delete(self.evidence.returns[self.bars.row[self.trade]], self.evidence.stock)
        others = others[~np.isnan(others)]
        return bool(others.size and np.median(others) < math.log1p(MARKET_FALL))

    def turnover(self) -> float:
        """The value traded, against the normal before it. NaN without volumes."""
        return float(self.bars.price[self.trade] * self.bars.volume[self.trade]) / self._normal_turnover()

    def later_turnovers(self, trades: int) -> Floats:
        """The same for up to so many later trades: those that are known."""
        later = slice(self.trade + 1, self._known_until(trades))
        return self.bars.price[later] * self.bars.volume[later] / self._normal_turnover()

    def volume(self) -> float:
        """The shares traded, against the normal before it. NaN without volumes."""
        return float(self.bars.volume[self.trade]) / _median(self.bars.volume[self._before])

    def settled_volume(self) -> float:
        """The same for the median of this trade and the known ones of the next few weeks."""
        since = self.bars.volume[self.trade : self._known_until(SETTLING_TRADES)]
        return _median(since) / _median(self.bars.volume[self._before])

    @property
    def _before(self) -> slice:
        return slice(max(0, self.trade - NORMAL_TRADES), self.trade)

    def _known_until(self, trades: int) -> int:
        later = trades if self.evidence.hindsight else 0
        return self.trade + 1 + later

    def _normal_turnover(self) -> float:
        return _median(self.bars.price[self._before] * self.bars.volume[self._before])


def is_usual_ratio(move: float, tolerance: float = LEAST_MOVE_AT_SPLIT) -> bool:
    """Whether a price ratio, up or down, is that of a usual split or consolidation. Beyond ten, any may be."""
    size = abs(math.log(move))
    is_near = any(abs(size - math.log(ratio)) < tolerance for ratio in USUAL_RATIOS)
    return is_near or size > math.log(USUAL_RATIOS[-1])


def _median(figures: Floats) -> float:
    known = figures[~np.isnan(figures)].tolist()
    return float(median(known)) if known else math.nan
