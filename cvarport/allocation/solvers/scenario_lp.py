"""The exact least CVaR on scenarios under linear limits (Rockafellar and Uryasev 2000), by HiGHS.

It solves the dual, which has a row for each stock and a column for each scenario, and is far faster. Only the scenarios
near the VaR enter it, and only the stocks that are likely to be held. Any that the solution shows to be missing are
added, and HiGHS goes on from where it was.
"""

import highspy
import numpy as np

from cvarport.allocation.region import Region
from cvarport.allocation.solvers.linear import LinearPart, linear_part
from cvarport.allocation.solvers.tail_split import TailSplit
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.numerics.integer_program import new_highs, run_highs
from cvarport.risk.scenario import ScenarioRisk

# Stocks that enter beyond those of the guess. More make each solve slower, and fewer make more solves.
SPARE_STOCKS = 10
# A stock that was left out is missed if its reduced cost, for each scenario of the tail, is below minus this.
REDUCED_COST_TOLERANCE = 1e-9


def least_cvar_weights(risk: ScenarioRisk, region: Region, stocks: Ints, guess: Floats) -> Floats | None:
    """The weights of least CVaR among these stocks, or None if the limits cannot be met with them.

    A good `guess` saves time and does not change the answer.
    """
    found = TailProgram(risk, linear_part(region, stocks, guess), stocks, guess[stocks]).solve()
    return None if found is None else np.bincount(stocks, found, guess.size).astype(float)


class TailProgram:
    """The dual program, kept in HiGHS so that it can grow and be solved again.

    The unknowns are a price for each limit, one for the budget, and each undecided scenario's share of the tail.
    """

    def __init__(self, risk: ScenarioRisk, linear: LinearPart, stocks: Ints, guess: Floats) -> None:
        losses = risk.scenario_losses
        if stocks.size != losses.shape[1]:
            losses = losses[:, stocks]
        self.split = split = TailSplit(risk, losses, guess)
        self.linear = linear
        rows, bounds = linear.with_hinges()
        # Each column's entries, for every variable of the primal: those of the limits and the budget, then scenarios'.
        self._padding = ((0, 0), (0, linear.cost.size - linear.stocks))
        self._entries = np.vstack([rows, -np.pad(linear.funding[None], self._padding)])
        self._columns = np.arange(len(self._entries))
        self._variables = np.zeros(0, dtype=int)
        self._highs = new_highs(presolve="off")
        self._highs.addRow(0.0, 0.0, 0, [], [])
        least = np.append(np.zeros(bounds.size), -np.inf)
        self._add_columns(np.append(bounds, -linear.budget), least, np.inf, np.zeros((least.size, 1)))
        self._add_scenarios(np.flatnonzero(split.undecided))
        marginal = (split.in_tail | split.undecided) @ split.losses
        is_likely = guess != 0
        spares = np.argsort(np.where(is_likely, np.inf, marginal))[: SPARE_STOCKS + is_likely.sum() // 4]
        is_likely[spares] = True
        self._add_stocks(is_likely | (linear.lower[: linear.stocks] != 0))

    def set_bound(self, row: int, bound: float) -> None:
        """Change the bound of one of the linear part's limits."""
        self._highs.changeColCost(row, bound)

    def solve(self) -> Floats | None:
        """The weights, or None if the limits cannot be met."""
        size = self.linear.stocks
        while True:
            prices = self._set_prices()
            run_highs(self._highs)
            is_left_out = ~np.isin(np.arange(size), self._variables)
            if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
                if not is_left_out.any():
                    return None
                self._add_stocks(is_left_out)
                continue
            solution = self._highs.getSolution()
            var, *held = solution.row_dual
            weights = np.bincount(self._variables, held, prices.size)[:size].astype(float)
            reduced = (prices + np.array(solution.col_value)[self._columns] @ self._entries)[:size]
            reduced = np.where(is_left_out, reduced, np.inf)
            misplaced = self.split.misplaced(weights, -var)
            missed = np.count_nonzero(reduced < -REDUCED_COST_TOLERANCE * self.split.size)
            if not (misplaced.size or missed):
                return weights
            self._add_scenarios(misplaced)
            if missed:
                likeliest = np.argsort(reduced)[: min(int(missed), self._variables.size) + SPARE_STOCKS // 2]
                self._add_stocks(np.isin(np.arange(size), likeliest) & is_left_out)

    def _set_prices(self) -> Floats:
        """What each variable costs, with its losses in the scenarios that are taken to be in the tail."""
        split, variables = self.split, self._variables
        certain = split.counts[split.in_tail] @ split.losses[split.in_tail]
        prices = self.linear.cost * split.size / split.unit + np.pad(certain, self._padding[1])
        places = split.size - split.counts[split.in_tail].sum()
        least = np.append(places, -prices[variables])
        most = np.append(places, np.where(self.linear.lower[variables] < 0, -prices[variables], np.inf))
        self._highs.changeRowsBounds(least.size, np.arange(least.size), least, most)
        return np.asarray(prices)

    def _add_scenarios(self, scenarios: Ints) -> None:
        entries = np.pad(self.split.losses[scenarios], self._padding)
        self._columns = np.append(self._columns, self._highs.getNumCol() + np.arange(scenarios.size))
        self._entries = np.vstack([self._entries, entries])
        in_rows = np.column_stack([np.ones(scenarios.size), entries[:, self._variables]])
        self._add_columns(np.zeros(scenarios.size), 0.0, self.split.counts[scenarios], in_rows)
        self.split.reopen(scenarios)

    def _add_stocks(self, chosen: Mask) -> None:
        """Bring these stocks into the program, with their hinges, and a price for each of their bounds."""
        linear = self.linear
        new = np.flatnonzero(np.append(chosen, chosen[linear.hinge_stock] | (linear.hinge_origin < 0)))
        new = new[~np.isin(new, self._variables)]
        entries = self._entries[:, new].T
        rows, columns = np.nonzero(entries)
        starts, unset = np.searchsorted(rows, np.arange(new.size)), np.zeros(new.size)
        self._highs.addRows(new.size, unset, unset, rows.size, starts, self._columns[columns], entries[rows, columns])
        self._variables = np.append(self._variables, new)
        in_rows = np.eye(self._variables.size + 1)[-new.size :] if new.size else np.zeros((0, 1))
        capped, floored = np.isfinite(linear.upper[new]), linear.lower[new] != 0
        costs = np.append(linear.upper[new][capped], -linear.lower[new][floored])
        self._add_columns(costs, 0.0, np.inf, np.vstack([in_rows[capped], -in_rows[floored]]))

    def _add_columns(self, costs: Floats, least: Floats | float, most: Floats | float, entries: Floats) -> None:
        """`entries` has a row for each new column."""
        columns, rows = np.nonzero(entries)
        starts, each = np.searchsorted(columns, np.arange(costs.size)), np.zeros(costs.size)
        self._highs.addCols(
            costs.size, costs, each + least, each + most, rows.size, starts, rows, entries[columns, rows]
        )
