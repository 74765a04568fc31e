"""The cheapest weights that meet a list of wishes, or else come as close as they can to each in turn.

Each wish is soft for one solve. What it was granted is then a hard limit for the wishes after it.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvarport.allocation.charges import Charges
from cvarport.allocation.conflicts.proofs import holdings_that_fit
from cvarport.allocation.cvar_budget import largest_that_fits
from cvarport.allocation.fund_objectives import LeastCost
from cvarport.allocation.problem import Candidate, Problem, Score
from cvarport.allocation.region import Region
from cvarport.allocation.searches.signed_sets import thinned
from cvarport.allocation.solvers.refinement import refine
from cvarport.allocation.solvers.tangents import shortfalls
from cvarport.mandates.terms import TOLERANCE
from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Risk

# Trading the whole value weighs as much as passing a wish by this share of its bound, so cost only breaks ties.
PRICE_OF_TRADING = 1e-3
# And risk only breaks ties of cost: all of it weighs this share of what the cheapest stock costs to trade.
PRICE_OF_RISK = 0.01
# A ceiling is settled once the true CVaR is this near to what the solver took it for.
SETTLED_CEILING = 1 - 2e-4


def priced_by_cost(region: Region) -> Region:
    """The region with the charges that `Closest` minimises."""
    return replace(region, charges=Charges.of_orders_alone(region.mandate, PRICE_OF_TRADING))


def least_cost(region: Region, risk: Risk | None = None) -> LeastCost:
    """The objective of the cheapest orders, for a region from `priced_by_cost`.

    The `risk` that breaks ties is by default the yardstick.
    """
    cvar = (risk or region.mandate.fixed_tail_yardstick).cvar(region.mandate.equal_weights)
    price_of_cvar = PRICE_OF_RISK * region.charges.brokerage.min() / (cvar or 1.0)
    return LeastCost(PRICE_OF_TRADING, price_of_cvar, tilt=np.zeros(len(region.tickers)))


def _has_cvar_budget(*regions: Region | None) -> bool:
    return any(region and region.terms.most_cvar for region in regions)


@dataclass(frozen=True, eq=False)
class Closest:
    """The cheapest weights so far, and the region that the wishes granted so far have left.

    `region` is from `priced_by_cost`, and `weights` are inside it. `risk` is the one that the limits hold on.

    Any `tilt` is a price on each weight, beside the charges.
    """

    region: Region
    risk: ClosedFormRisk
    weights: Floats
    tilt: Floats | float = 0.0

    @cached_property
    def objective(self) -> LeastCost:
        plain = least_cost(self.region, self._fixed_tail)
        return replace(plain, tilt=plain.tilt + self.tilt)

    def meeting_all(self, wish: Region) -> "Closest | None":
        """The cheapest weights that meet the whole wish, or None. This is quicker than to come close."""
        region = self.region.within(wish)
        found = self._best_in(region)
        return Closest(region, self.risk, found.weights) if found.feasible else None

    def meeting_in_turn(self, wishes: Iterable[Region]) -> "Closest":
        closest = self
        for wish in wishes:
            closest = closest.meeting(wish)
        return closest

    def meeting(self, wish: Region) -> "Closest":
        """As near to the wish as the region allows."""
        closest = self
        if self.shortfall(wish) > 0:
            found = self._best_in(self.region.wishing(wish))
            if found.feasible:
                closest = replace(self, weights=found.weights)
        if closest._holdings_to_mend(wish):
            closest = closest._granting(wish.without_selection())._with_holdings_mended(wish)
        return closest._granting(wish)

    def shortfall(self, wish: Region) -> float:
        """The sum of the shares of their bounds by which the weights pass the wish's, but for those on holdings."""
        wishing = self._with_ceilings(self.region.wishing(wish), self._solvers_share(self.weights, wish))
        passed = shortfalls(self.weights, wishing, self._fixed_tail)
        return float(passed[passed > TOLERANCE].sum())

    def contains(self, weights: Floats) -> bool:
        """Whether these are inside the region too."""
        return self._judged(self.region, weights).feasible

    def _granting(self, wish: Region) -> "Closest":
        """With as much of the wish as the weights meet made a hard limit."""
        granted = replace(wish, mandate=wish.mandate.keeping(lambda limit: False)).widened_to(self.weights, self.risk)
        return replace(self, region=replace(self.region.within(granted), start=self.weights))

    # One solve.

    @cached_property
    def _fixed_tail(self) -> Risk:
        mandate = self.region.mandate
        return mandate.fixed_tail_yardstick if mandate.on_yardstick else self.risk.with_tail_of(mandate.equal_weights)

    def _best_in(self, region: Region) -> Candidate:
        """The first try that leaves nothing to wish for, or else the best."""
        found = []
        for start in self._tries(region):
            found.append(self._settled(region, start))
            there = replace(self, weights=found[-1].weights)
            if found[-1].feasible and not (region.wish and there.shortfall(region.wish)):
                return found[-1]
        return min(found)

    def _tries(self, region: Region) -> Iterator[Floats]:
        """The starts to solve from. Where only some stocks may be held, a try keeps to those of its start."""
        starts = self._starts(region)
        if not region.selects_stocks:
            yield from starts
            return
        if self.weights.any():
            yield self.weights
        under = self._with_ceilings(region, self._solvers_share(starts[-1], region, region.wish))
        yield thinned(Problem(self._fixed_tail, under, self.objective), starts[-1])
        # The smallest holdings are not always the ones to close, and an integer program can tell.
        witness = holdings_that_fit(region)
        if witness is not None:
            yield witness
        # Limits on risk shares may need stocks that the cheapest orders would hardly buy.
        if region.terms.limits_shares and not region.terms.most_holdings:
            spread = np.where(region.fixed | (region.box[1] >= region.least_held), starts[-1], 0.0)
            yield spread
            tamer = self._without_the_wildest(spread, region)
            if not np.array_equal(tamer, spread):
                yield tamer

    def _without_the_wildest(self, spread: Floats, region: Region) -> Floats:
        """Without the stocks whose least position would alone pass their cap on risk shares."""
        is_free = ~region.fixed & region.fund.is_stock & (spread > 0)
        if not is_free.any():
            return spread
        smallest = np.where(is_free, np.maximum(spread, region.least_held), spread)
        is_over = self.risk.risk_shares(smallest) > region.terms.most_share
        return np.where(is_free & is_over & (spread < region.least_held), 0.0, spread)

    def _starts(self, region: Region) -> list[Floats]:
        """More than one only where the problem is not convex."""
        full = region.investing(min(region.budget, region.mandate.budget))
        spread = full.scaled(region.fund.is_stock / np.maximum(self.risk.volatility, 1e-9))
        if not np.any(self.weights[~region.fixed]):
            return [spread]
        every_terms = [region.terms, region.wish.terms] if region.wish else [region.terms]
        starts = [self.weights]
        if region.fund.flow and any(terms.most_turnover is not None for terms in every_terms):
            starts.append(full.scaled(self.weights))
        if any(terms.limits_shares for terms in every_terms):
            starts.append(spread)
        return starts

    def _settled(self, region: Region, start: Floats) -> Candidate:
        """The optimum from this start, within any CVaR budget.

        The solver holds the tail fixed, so its ceilings are moved until they stand for the true CVaR.
        """
        if not _has_cvar_budget(region, region.wish):
            return self._solved(region, start)
        last = Candidate(Score(np.inf, np.inf), start)

        def load_at(solvers_share: float) -> tuple[float, Floats] | None:
            nonlocal last
            under = self._with_ceilings(region, solvers_share)
            last = self._solved(under, last.weights)
            true_share = self._solvers_share(last.weights, region, region.wish)
            ceiling = min(part.ceiling for part in (under, under.wish) if part and part.ceiling)
            # A ceiling that binds on neither figure is as good as settled.
            if max(1.0, solvers_share / true_share) * self._fixed_tail.cvar(last.weights) < SETTLED_CEILING * ceiling:
                return 1.0, last.weights
            return (solvers_share / true_share, last.weights) if last.feasible else None

        first = self._solvers_share(start, region, region.wish)
        weights = largest_that_fits(load_at, first, np.inf, used_up=SETTLED_CEILING)
        second = self._solvers_share(last.weights, region, region.wish)
        if weights is None and SETTLED_CEILING * second > first:
            # Where the solver ended, the tail is thinner than it was taken to be, so there may be room after all.
            weights = largest_that_fits(load_at, second, np.inf, used_up=SETTLED_CEILING)
        if weights is None:
            return min(self._judged(region, start), self._judged(region, last.weights))
        return self._judged(region, weights)

    def _judged(self, region: Region, weights: Floats) -> Candidate:
        under = self._with_ceilings(region, self._solvers_share(weights, region, region.wish))
        return Problem(self._fixed_tail, under, self.objective).candidate(weights)

    def _solvers_share(self, weights: Floats, *regions: Region | None) -> float:
        """The CVaR with the tail held fixed, over the true CVaR."""
        if not (weights.any() and _has_cvar_budget(*regions)):
            return 1.0
        return self._fixed_tail.cvar(weights) / self.region.mandate.cvar_used(weights, self.risk)

    def _with_ceilings(self, region: Region, solvers_share: float) -> Region:
        """The region and its wish, with each CVaR budget as a ceiling on the CVaR that the solver sees."""
        wish = self._with_ceilings(region.wish, solvers_share) if region.wish else None
        ceiling = region.terms.most_cvar
        if ceiling:
            ceiling = solvers_share * ceiling
        return replace(region, ceiling=ceiling, wish=wish)

    def _solved(self, region: Region, start: Floats) -> Candidate:
        return refine(Problem(self._fixed_tail, region, self.objective), start)

    # Limits on holdings: how many there are, and how small each may be.

    def _holdings_to_mend(self, wish: Region) -> list[tuple[int, float]]:
        """Each stock that has to be closed or made larger, with the weight that would do; the nearest to that first."""
        weights = self.weights
        lower, upper = self.region.box
        sizes, is_held = np.abs(weights), (weights != 0) & wish.fund.is_stock & ~self.region.fixed
        enough = np.sign(weights) * wish.least_held
        can_close = is_held & (lower <= 0) & (upper >= 0)
        can_grow = (lower <= enough) & (enough <= upper)
        surplus = max(wish.fund.holdings(weights) - (wish.terms.most_holdings or math.inf), 0)
        smallest = sorted(np.flatnonzero(can_close).tolist(), key=lambda stock: sizes[stock])[: int(surplus)]
        mended = dict.fromkeys(smallest, 0.0)
        for stock in np.flatnonzero(is_held & (sizes < wish.least_held - TOLERANCE)).tolist():
            if can_close[stock] and (sizes[stock] < wish.least_held[stock] / 2 or not can_grow[stock]):
                mended[stock] = 0.0
            elif can_grow[stock]:
                mended.setdefault(stock, enough[stock])
        nearest_first = sorted(mended, key=lambda stock: abs(mended[stock] - weights[stock]))
        return [(stock, mended[stock]) for stock in nearest_first]

    def _with_holdings_mended(self, wish: Region) -> "Closest":
        """All of them if that can be done, and otherwise as many of the easiest as bisection finds room for."""
        selection = replace(self.region.terms, most_holdings=wish.terms.most_holdings)
        selection = replace(selection, least_position=wish.terms.least_position)
        whole = self.meeting_all(replace(self.region, terms=selection))
        if whole:
            return replace(self, weights=whole.weights)
        to_mend, best = self._holdings_to_mend(wish), self
        fewest, most = 0, len(to_mend)
        while fewest < most:
            count = (fewest + most + 1) // 2
            found = self._settled(self._mending(to_mend[:count], wish), self.weights)
            if found.feasible:
                fewest, best = count, replace(self, weights=found.weights)
            else:
                most = count - 1
        return best

    def _mending(self, to_mend: list[tuple[int, float]], wish: Region) -> Region:
        """The region of the stocks that are held, with these mended and none of the others made too small."""
        weights = self.weights
        least = np.where(np.abs(weights) >= wish.least_held - TOLERANCE, wish.least_held, self.region.least_held)
        is_closed = (weights == 0) & wish.fund.is_stock
        for stock, weight in to_mend:
            least[stock], is_closed[stock] = abs(weight), weight == 0
        is_bounded = wish.fund.is_stock & ~is_closed
        lower = np.where(is_bounded & (weights > 0), least, -np.inf)
        upper = np.where(is_bounded & (weights < 0), -least, np.inf)
        return self.region.without_selection().between(lower, upper).fixing(is_closed, np.zeros(weights.size))
