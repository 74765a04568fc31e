"""A split that nobody ruled on, as the share counts of two books show it."""

import math
from fractions import Fraction

from cvarport.market.record import StoredPosition
from cvarport.studies.history.paths import Path

LEAST_RATIO = 1.5
# In logs: the most that the stock itself is taken to have moved on the day.
MOST_OWN_MOVE = 0.15


def through_split(path: Path, then: StoredPosition, now: StoredPosition | None) -> Path | None:
    """With that day's true move, if the shares changed by a whole ratio and on one day the price undid it."""
    if now is None or not (then.quantity and now.quantity) or then.quantity * now.quantity < 0:
        return None
    fewer, more = sorted([abs(then.quantity), abs(now.quantity)])
    whole = float(Fraction(more / fewer).limit_denominator(2))
    # A fraction of a share is rounded either way.
    if whole < LEAST_RATIO or abs(more / whole - fewer) >= 1:
        return None
    ratio = whole if abs(now.quantity) == more else 1 / whole
    # What is left of the price's change once the moves that are known have had their part.
    rest = (now.exposure / now.quantity) / (then.exposure / then.quantity) / (path.earned()[0] or math.nan)
    for day, move in enumerate(path.moves):
        growth = ratio * (rest if move is None else 1 + move)
        if growth > 0 and abs(math.log(growth)) < MOST_OWN_MOVE:
            moves = [*path.moves[:day], growth - 1, *path.moves[day + 1 :]]
            return path._replace(moves=moves, doubtful=[date for date in path.doubtful if date != path.dates[day]])
    return None
