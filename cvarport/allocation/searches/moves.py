"""The portfolios that differ from one by a single stock, and a rough idea of which are worth solving."""

import numpy as np

from cvarport.allocation.region import Region
from cvarport.allocation.searches.set_solvers import Estimate
from cvarport.allocation.solvers.program import Program
from cvarport.numerics.arrays import Floats, Ints, Mask

# The counts and shares here are judgements, which trade time against how well the moves are ranked.
# In a wide universe, the least likely stocks to enter and to leave are passed over to keep to this.
MOST_MOVES = 800
MOST_LEAVERS = 32
# Entrants are judged this many at a time, as the work on a batch grows with the cube of its size.
BATCH = 100
# An entrant is tried at no less than this share of an average holding.
LEAST_TRIAL_SHARE = 0.05
# An entrant leaves something for the other stocks.
MOST_TRIAL_SHARE = 0.99
# A limit with a smaller dual does not bind.
LEAST_DUAL = 1e-7


class Moves:
    """Proposes the next sets of stocks for a `SetSearch`. A move swaps, adds or drops one stock."""

    def __init__(self, program: Program, region: Region) -> None:
        self.program = program
        self.region = region
        self.most_holdings = region.most_holdings
        lower, upper = region.box
        self.may_leave = lower == 0
        self.may_enter = (upper > 0) & (upper >= region.least_held)
        self.variances = np.maximum(np.diag(program.covariance), 1e-300)
        self.share_rows = region.share_rows[0]
        # The least variance says little about an entrant's weight unless risk is the goal and trading is free.
        self.inherits = bool(program.impact.size or program.curve_slope.any() or program.tracking.size)
        self.inherits |= not (program.curve.size or program.on_largest or program.on_excess)

    def ranked(self, here: Estimate, barred: Mask | None = None) -> Floats:
        """A row of weights for each swap, addition and drop, the most promising first."""
        weights = here.weights
        held = weights > 0
        leaving = np.flatnonzero(held & self.may_leave)
        leaving = leaving[np.argsort(-self.program.covariance[leaving] @ weights)[:MOST_LEAVERS]]
        kept = weights * (np.arange(weights.size) != leaving[:, None])
        if held.sum() < self.most_holdings:
            kept = np.vstack([kept, weights])
        can_enter = ~held & self.may_enter
        if barred is not None:
            can_enter &= ~barred
        entering = np.flatnonzero(can_enter)
        if len(kept) * entering.size > MOST_MOVES:
            batches = np.array_split(entering, entering.size // BATCH + 1)
            promise = np.concatenate([self._promise_of_adding(batch, here) for batch in batches])
            entering = entering[np.argsort(promise)[: MOST_MOVES // len(kept) + 1]]
        trials = self._with_entrants(kept, entering, weights)
        if self.region.least_position and held.sum() > 1:
            fewer = kept[: leaving.size]
            trials = np.vstack([trials, fewer * (weights.sum() / fewer.sum(axis=1, keepdims=True))])
        return trials[np.argsort(self._promise(trials, here), kind="stable")] if len(trials) else trials

    def at_random(self, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
        """The weights with up to `count` stocks swapped at random, and perhaps one added or dropped."""
        leaving = rng.permutation(np.flatnonzero((weights > 0) & self.may_leave))
        entering = rng.permutation(np.flatnonzero((weights == 0) & self.may_enter))
        holdings = np.count_nonzero(weights)
        swaps = min(count, leaving.size, entering.size)
        change = rng.integers(-1, 2) if self.region.least_position else 0
        gained = min(change, self.most_holdings - holdings)
        added = min(swaps + max(gained, 0), entering.size)
        dropped = min(max(added - gained, 0), holdings + added - 1)
        moved = weights.copy()
        moved[entering[:added]] = weights.sum() / holdings
        moved[leaving[:dropped]] = 0.0
        return np.asarray(moved * (weights.sum() / moved.sum()))

    def _promise_of_adding(self, entering: Ints, here: Estimate) -> Floats:
        trials = self._with_entrants(here.weights[None], entering, here.weights)
        return np.asarray(self._promise(trials, here).reshape(-1, entering.size).min(axis=0))

    def _with_entrants(self, kept: Floats, entering: Ints, weights: Floats) -> Floats:
        """Each row with each entrant, at the weight of least variance that its limits allow, or at the leaver's."""
        program = self.program
        invested = weights.sum()
        holdings = np.count_nonzero(weights)
        total = kept.sum(axis=1, keepdims=True)
        kept = kept / np.maximum(total, 1e-300)
        with_stocks = kept @ program.covariance
        variance = (with_stocks * kept).sum(axis=1, keepdims=True)
        shared = with_stocks[:, entering]
        entrant_variance = self.variances[entering]
        evens_risk = program.on_largest or program.on_excess
        cap = 1 / holdings if evens_risk else self.region.mandate.cap
        at_cap = (np.sqrt(shared**2 + 4 * entrant_variance * cap * np.abs(variance)) - shared) / (2 * entrant_variance)
        at_least_variance = (variance - shared) / np.maximum(variance - 2 * shared + entrant_variance, 1e-300)
        share = at_cap if evens_risk else np.minimum(at_least_variance, at_cap)
        least = np.maximum(program.lower[entering] / invested, LEAST_TRIAL_SHARE / holdings)
        most = np.minimum(program.upper[entering] / invested, MOST_TRIAL_SHARE)
        shares = [share]
        if self.inherits:
            shares.append(np.broadcast_to(1 - total / invested, share.shape))
        share = np.minimum(np.maximum(np.array(shares), least), most)
        trials = (1 - share)[..., None] * kept[:, None, :]
        trials[..., np.arange(entering.size), entering] = share
        trials = trials.reshape(-1, weights.size)
        return np.asarray(trials * (invested / trials.sum(axis=1, keepdims=True)))

    def _promise(self, trials: Floats, here: Estimate) -> Floats:
        """The goal of each row as it stands, up to a constant, paying the limits' duals in place of keeping to them."""
        program = self.program
        used = np.flatnonzero(trials.any(axis=0))
        weights = trials[:, used]

        def times(matrix: Floats) -> Floats:
            return weights @ matrix.take(used, axis=0).take(used, axis=1)

        def quadratic(matrix: Floats, slope: Floats) -> Floats:
            return np.asarray(np.einsum("ij,ij->i", times(matrix) + slope[used], weights))

        rows = program.bounds.size
        row_duals, share_duals = here.duals[:rows], here.duals[rows + 2 :]
        tracking_dual, ceiling_dual = here.duals[rows : rows + 2]
        promise = weights @ (program.slope + row_duals @ program.rows)[used]
        if program.curve.size:
            curve = quadratic(program.curve, program.curve_slope) + program.curve_level
            if program.is_root:
                curve = np.sqrt(np.abs(curve))
            promise += curve
        if program.impact.size:
            current = program.hinge_origin[used]
            promise += np.maximum(weights - current, 0) @ (program.hinge_cost + row_duals @ program.on_hinges)[used]
            promise += (np.abs(weights - current) ** 1.5 - current**1.5) @ program.impact[used]
        if program.tracking.size:
            promise += tracking_dual * quadratic(program.tracking, program.tracking_slope)
        if program.on_largest or program.ceiling or share_duals.size:
            marginal = times(program.covariance)
            root = np.sqrt(np.maximum(np.einsum("ij,ij->i", marginal, weights), 1e-300))
            marginal = marginal / root[:, None] - program.mean[used]
            parts = weights * marginal
            cvar = parts.sum(axis=1)
            holdings = np.count_nonzero(weights, axis=1)
            # No solve can bring a contribution below what it is at the stock's least weight.
            stuck = (marginal * program.lower[used] * (weights > 0)).max(axis=1) if program.lower.any() else 0.0
            largest = np.maximum(cvar / holdings, stuck)
            promise += program.on_largest * largest + ceiling_dual * cvar / (program.ceiling or np.inf)
            promise += holdings * np.maximum(largest / cvar - self.region.mandate.cap, 0.0)
            # A limit on one stock goes when that stock does.
            binding = np.flatnonzero(share_duals > LEAST_DUAL)
            shares = parts @ self.share_rows[binding][:, used].T / cvar[:, None]
            promise += np.where(shares == 0, 0.0, shares - program.share_bounds[binding]) @ share_duals[binding]
        return promise
