"""Which scenarios a program needs: only those near the VaR. The rest are taken to be in the tail, or out of it."""

import numpy as np

from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.scenario import ScenarioRisk

# How many either side of the VaR are undecided at first: this share of the tail, and some for each stock held.
# They are judgements: more make each solve slower, and fewer make more solves.
NEAR_SHARE = 0.15
NEAR_FOR_A_STOCK = 1.5
FEWEST_NEAR = 15
# How far past the VaR a scenario must be to count as misplaced, in deviations of the losses.
PAST_VAR = 1e-8


class TailSplit:
    """Sorts the scenarios, by their losses at a `guess`, into those `in_tail`, those `undecided` and the rest.

    `losses` is (scenarios, stocks), and a portfolio loses ``losses @ weights - offsets``, in `unit`s.
    """

    def __init__(self, risk: ScenarioRisk, losses: Floats, guess: Floats, offsets: Floats | float = 0.0) -> None:
        guessed = losses @ guess - offsets
        self.unit = float(guessed.std()) or float(losses.std())
        self.losses, self.offsets = losses / self.unit, np.zeros(len(losses)) + offsets / self.unit
        self.counts, self.size = risk.each_count, risk.tail_scenarios
        order = np.argsort(-guessed)
        rank = np.empty(order.size, dtype=int)
        rank[order] = np.arange(order.size)
        at_var = int(np.searchsorted(self.counts[order].cumsum(), self.size))
        self._half_width = int(NEAR_SHARE * at_var + NEAR_FOR_A_STOCK * np.count_nonzero(guess) + FEWEST_NEAR)
        self.in_tail = rank < at_var - self._half_width
        self.undecided = np.abs(rank - at_var) <= self._half_width

    def misplaced(self, weights: Floats, var: float) -> Ints:
        """The scenarios that these weights put on the other side of the VaR, with some that came near to that.

        If there are none, the program had the exact answer.
        """
        beyond = self.losses @ weights - self.offsets - var
        room = np.where(self.undecided, np.inf, np.where(self.in_tail, beyond, -beyond))
        wrong = np.count_nonzero(room < -PAST_VAR)
        if not wrong:
            return np.zeros(0, dtype=int)
        count = min(wrong + self._half_width // 2, 4 * self._half_width, np.count_nonzero(~self.undecided))
        return np.argsort(room)[:count]

    def reopen(self, scenarios: Ints) -> None:
        """Make these scenarios undecided, so that the next program has them."""
        self.in_tail[scenarios] = False
        self.undecided[scenarios] = True
