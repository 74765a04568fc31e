"""What a move in an exchange rate does to the worth of whatever is priced in that currency."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cvarport.market.exchange_rates import pair_of
from cvarport.market.instruments import Instrument, currency_of_cash
from cvarport.numerics.arrays import Floats, Mask


class Translation(NamedTuple):
    """By instrument, the change in what a unit of its currency is worth, and that change to first order.

    It `is_fixed` where the moves settle it. A move of the pound against the US dollar leaves both open in Australia.
    """

    moves: Floats
    first_order: Floats
    is_fixed: Mask

    def compounded(self, returns: Floats, is_cash: Mask) -> Floats:
        """Simple returns, (draws, instruments), from those of a linear model, which has the moves to first order."""
        in_own_currency = np.where(is_cash, 0.0, returns - self.first_order)
        return np.where(self.is_fixed, (1 + in_own_currency) * (1 + self.moves) - 1, returns)


def translation_of(moves: Mapping[str, float], instruments: Sequence[Instrument], base: str) -> Translation:
    """What these `moves`, by ticker, do to each instrument's currency in terms of the `base` one.

    Only the moves of exchange rates and of foreign cash count.
    """
    pairs: dict[tuple[str, str], float] = {}
    for name, move in moves.items():
        if currency := currency_of_cash(name):
            pairs[currency, base] = move
        elif pair := pair_of(name):
            pairs[pair] = move
    # By currency, the growth in its worth and the sum of the moves that make that.
    worth = {base: (1.0, 0.0)}
    _carry(pairs, worth)
    fixed = set(worth) - {base}
    for _, quoted_in in pairs:
        worth.setdefault(quoted_in, (1.0, 0.0))
        _carry(pairs, worth)
    growth, first_order = np.array([worth.get(instrument.currency, (1.0, 0.0)) for instrument in instruments]).T
    return Translation(growth - 1, first_order, np.array([instrument.currency in fixed for instrument in instruments]))


def _carry(moves: Mapping[tuple[str, str], float], worth: dict[str, tuple[float, float]]) -> None:
    """Add to `worth` each currency that a chain of pairs joins to one that is in it."""
    for _ in moves:
        for (unit, quoted_in), move in moves.items():
            if quoted_in in worth:
                growth, first_order = worth[quoted_in]
                worth.setdefault(unit, (growth * (1 + move), first_order + move))
            if unit in worth:
                growth, first_order = worth[unit]
                worth.setdefault(quoted_in, (growth / (1 + move), first_order - move))
