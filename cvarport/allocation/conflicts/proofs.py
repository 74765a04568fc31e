"""Proofs that limits cannot be met.

Limits on weights are linear, and so are limits on risk shares taken as free numbers that sum to one. If no weights and
shares at all satisfy them, no portfolio does, whatever the model.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from cvarport.allocation.region import Region
from cvarport.allocation.solvers.linear import linear_part
from cvarport.errors import InfeasibleError
from cvarport.mandates.limit import Limit
from cvarport.mandates.terms import Terms
from cvarport.numerics.arrays import Floats
from cvarport.numerics.integer_program import IntegerProgram
from cvarport.settings import percent

# A smaller shortfall is the solver's rounding, and proves nothing.
NEGLIGIBLE_SHORTFALL = 1e-7
# The most branch-and-bound nodes: for a proof, and for weights that are only a start.
NODE_LIMIT = 20_000
QUICK_NODES = 20
# Any bound above zero is a proof, and comes sooner than the exact figure.
ROUGH_GAP = 0.99
EXACT_GAP = 1e-4
# For weights that are only a start.
QUICK_GAP = 0.1


def require_room(region: Region) -> None:
    """Raise `InfeasibleError` if arithmetic alone shows that a cap on every stock is too low."""
    holdings = region.most_holdings
    for limit, cap in _even_caps(region).items():
        on_shares = limit.measure == "risk_share"
        total = 1.0 if on_shares else region.budget
        if not holdings or holdings * cap >= total - NEGLIGIBLE_SHORTFALL or (region.holds_cash and not on_shares):
            continue
        among = f"{holdings} stocks"
        if holdings < len(region.tickers):
            fewest = min(region.mandate.limits, key=lambda other: region.with_only(other).most_holdings)
            among = f"the {holdings} holdings that {fewest} allows"
        figures = "Risk shares" if on_shares else "Weights"
        raise InfeasibleError(
            f"{limit} cannot be met (proved impossible). {figures} sum to "
            f"{percent(total)}, so among {among} the largest is at least {percent(total / holdings)}."
        )


def require_possible(region: Region) -> Floats | None:
    """Raise `InfeasibleError` naming the limits at odds, if that can be proved. May return weights that meet them."""
    require_room(region)
    if len(_even_caps(region)) == len(region.mandate.limits):
        return None
    conflict, weights = _conflict(region)
    if conflict:
        raise InfeasibleError(conflict)
    return weights


def holdings_that_fit(region: Region) -> Floats | None:
    """Weights of few enough stocks that come near to the linear limits, and to any that are wished for.

    None where the limits treat all stocks alike, as then the largest are the ones to keep.
    """
    if region.wish:
        region = replace(region.within(region.wish.without_selection()), wish=None)
    ceilings = region.box[1][~region.fixed]
    if not region.is_long_only or not (region.terms.weight_rows or np.unique(ceilings).size > 1):
        return None
    return _least_shortfall(region.without_share_limits(), QUICK_GAP, QUICK_NODES)[1]


def _even_caps(region: Region) -> dict[Limit, float]:
    """The limits that put one and the same ceiling on every stock."""
    if region.fixed.any():
        return {}
    terms_of = region.mandate.terms_of
    ceilings = {limit: np.minimum(terms.most_weight, terms.most_share) for limit, terms in terms_of.items()}
    return {limit: limit.bound for limit, each in ceilings.items() if np.all(each == limit.bound)}


@lru_cache(maxsize=2)  # every model of a study asks about the same region
def _conflict(region: Region) -> tuple[str, Floats | None]:
    """The limits at odds, in words; or no words, and perhaps weights that meet them."""
    shortfall, weights = _least_shortfall(region)
    if shortfall <= NEGLIGIBLE_SHORTFALL:
        return "", weights
    # Drop each limit in turn for good if the rest still conflict: what remains is a smallest set at odds.
    core = region
    for limit in region.mandate.limits:
        fewer = core.with_only(*(other for other in core.mandate.limits if other != limit))
        without = _least_shortfall(fewer)[0] if fewer.mandate.limits else 0.0
        if without > NEGLIGIBLE_SHORTFALL:
            core, shortfall = fewer, without
    shortfall = max(shortfall, _least_shortfall(core, EXACT_GAP)[0])
    return _in_words(core.mandate.limits, shortfall, region), None


def _in_words(limits: tuple[Limit, ...], shortfall: float, region: Region) -> str:
    """The proof that these of the region's limits cannot hold unless each gives way by the `shortfall`."""
    if len(limits) > 1:
        verdict, subject = "These limits conflict", "each percentage"
    else:
        verdict, subject = "This limit cannot be met", "it"
    kept = ", beside the holdings that cannot be traded" if region.mandate.frozen.any() else ""
    if any(limit.measure == "risk_share" for limit in limits):
        sums = "risk shares summing" if region.holds_cash else "weights and risk shares each summing"
        given = f"With {sums} to 100%"
    else:
        given = "Whatever the weights"
    return (
        f"{verdict} (proved impossible){kept}: {'; '.join(map(str, limits))}. {given}, "
        f"{subject} would have to give way by at least {100 * shortfall:.3g} points."
    )


def _least_shortfall(
    region: Region, gap: float = ROUGH_GAP, most_nodes: int = NODE_LIMIT
) -> tuple[float, Floats | None]:
    """A floor under the amount that, added to every percentage limit, lets them all hold; and weights that do."""
    size = len(region.tickers)
    each, total = sparse.eye_array(size, format="csr"), np.ones((1, size))
    unlimited = replace(region, terms=Terms.joined([], size))
    if region.holds_cash:
        # A sold option that cannot be traded invests less than nothing.
        frozen = region.fund.invested(region.current * region.mandate.frozen)
        unlimited = unlimited.investing(region.budget, least=min(frozen, 0.0))
    linear = linear_part(unlimited.wishing(replace(unlimited, terms=region.terms)), np.arange(size))
    program = IntegerProgram()
    linear.add_to(program, np.zeros(linear.cost.size))
    program.variables("share", size, -np.inf)
    program.variables("worst", 1, 0.0, price=100.0)

    def loosened(most: Floats | float, **blocks: "Floats | sparse.sparray") -> None:
        count = next(iter(blocks.values())).shape[0]
        program.require(most=most, worst=-np.ones((count, 1)), **blocks)

    program.require(1.0, 1.0, share=total)
    loosened(0.0, shortfall=np.diag(linear.soft_units))
    loosened(region.share_rows[1], share=region.share_rows[0])
    # With shorts the proof leaves out the choice of holdings, which only makes it weaker.
    selects = region.selects_stocks and region.is_long_only
    if selects:
        top = max(region.budget, float(region.current.sum()), 1.0)
        program.variables("held", size, 0.0, 1.0, is_whole=True)
        program.require(most=0.0, weight=each, held=-top * each)
        loosened(0.0, weight=-each, held=sparse.diags_array(region.least_held))
        program.require(most=0.0, share=each, held=-size * each)
        program.require(most=0.0, share=-each, held=-size * each)
        program.require(most=region.terms.most_holdings or size, held=total)
    found, floor = program.solve(gap, most_nodes)
    if found is None:
        return floor / 100, None
    if not region.is_long_only:
        return floor / 100, found["weight"]
    # Each stock that may be held gets some weight, as a search keeps to the stocks of its start.
    weights = np.maximum(found["weight"], 1e-6)
    if selects:
        weights = weights * (found["held"] > 0.5)
    return floor / 100, weights
