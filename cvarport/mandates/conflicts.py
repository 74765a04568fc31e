"""Proofs that limits cannot be met.

Limits on weights are linear, and so are limits on risk shares taken as free numbers that sum to one. If no weights and
shares at all satisfy them, no portfolio does, whatever the model.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from cvarport.errors import InfeasibleError
from cvarport.mandates.limit import Limit
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.numerics.integer_program import IntegerProgram
from cvarport.settings import percent

NEGLIGIBLE = 1e-7
NODE_LIMIT = 20_000
# Any bound above zero is a proof, and comes sooner than the exact figure.
ROUGH_GAP = 0.99
EXACT_GAP = 1e-4


def require_room(mandate: Mandate) -> None:
    """Raise `InfeasibleError` if arithmetic alone shows that a cap on every stock is too low."""
    if mandate.admitted is not None:
        return
    holdings = mandate.most_holdings
    for limit, cap in _even_caps(mandate).items():
        on_shares = limit.measure == "risk_share"
        total = 1.0 if on_shares else mandate.budget
        if not holdings or holdings * cap >= total - NEGLIGIBLE or (mandate.terms.most_cvar and not on_shares):
            continue
        among = f"{holdings} stocks"
        if holdings < len(mandate.tickers):
            among = f"the {holdings} holdings that {_fewest_holdings(mandate)} allows"
        raise InfeasibleError(
            f"{limit} cannot be met (proved impossible). {'Risk shares' if on_shares else 'Weights'} sum to "
            f"{percent(total)}, so among {among} the largest is at least {percent(total / holdings)}."
        )


def require_possible(mandate: Mandate) -> Floats | None:
    """Raise `InfeasibleError` naming the limits at odds, if that can be proved. May return weights that meet them."""
    if mandate.admitted is not None:
        return mandate.admitted
    require_room(mandate)
    if len(_even_caps(mandate)) == len(mandate.limits):
        return None
    conflict, weights = _conflict(mandate)
    if conflict:
        raise InfeasibleError(conflict)
    return weights


def _even_caps(mandate: Mandate) -> dict[Limit, float]:
    """The limits that put one and the same ceiling on every stock."""
    if mandate.fixed.any():
        return {}
    ceilings = {limit: np.minimum(terms.most_weight, terms.most_share) for limit, terms in mandate.terms_of.items()}
    return {limit: limit.bound for limit, each in ceilings.items() if np.all(each == limit.bound)}


def _fewest_holdings(mandate: Mandate) -> Limit:
    """The limit that leaves room for the fewest stocks."""
    return min(mandate.limits, key=lambda limit: replace(mandate, limits=(limit,)).most_holdings)


@lru_cache(maxsize=2)  # every model of a study asks about the same mandate
def _conflict(mandate: Mandate) -> tuple[str, Floats | None]:
    """The limits at odds, in words; or no words, and perhaps weights that meet them."""
    shortfall, weights = _least_shortfall(mandate)
    if shortfall <= NEGLIGIBLE:
        return "", weights
    # Drop each limit in turn for good if the rest still conflict: what remains is a smallest set at odds.
    may_hold_cash = bool(mandate.terms.most_cvar)
    core = mandate
    for limit in mandate.limits:
        fewer = replace(core, limits=tuple(other for other in core.limits if other != limit))
        without = _least_shortfall(fewer, may_hold_cash=may_hold_cash)[0]
        if without > NEGLIGIBLE:
            core, shortfall = fewer, without
    shortfall = max(shortfall, _least_shortfall(core, EXACT_GAP, may_hold_cash)[0])
    several = len(core.limits) > 1
    kept = ", beside the holdings that cannot be traded" if mandate.fixed.any() else ""
    sums = "risk shares summing" if may_hold_cash else "weights and risk shares each summing"
    conflict = (
        f"{'These limits conflict' if several else 'This limit cannot be met'} (proved impossible){kept}: "
        f"{'; '.join(map(str, core.limits))}. With {sums} to 100%, "
        f"{'each percentage' if several else 'it'} would have to give way by {100 * shortfall:.3g} points."
    )
    return conflict, None


def _least_shortfall(
    mandate: Mandate, gap: float = ROUGH_GAP, may_hold_cash: bool = False
) -> tuple[float, Floats | None]:
    """A floor under the amount that, added to every percentage limit, lets them all hold; and weights that do."""
    size = len(mandate.tickers)
    terms = mandate.terms
    each = sparse.eye_array(size, format="csr")
    total = np.ones((1, size))
    lower, upper = mandate.box
    top = max(mandate.budget, float(np.abs(mandate.current).sum()), 1.0)
    # With shorts the proof leaves out the choice of holdings, which only makes it weaker.
    selects = mandate.selects_stocks and mandate.is_long_only
    top = top if mandate.is_long_only else np.inf
    least = np.where(mandate.fixed, lower, mandate.domain[0])
    program = IntegerProgram()
    program.variables("weight", size, least, np.where(mandate.fixed, upper, top))
    program.variables("share", size, -np.inf)
    program.variables("held", size, 0.0, 1.0, is_whole=selects)
    program.variables("traded", size, 0.0, top)
    program.variables("shortfall", 1, 0.0, price=100.0)

    def loosened(most: Floats | float, **blocks: "Floats | sparse.sparray") -> None:
        count = next(iter(blocks.values())).shape[0]
        program.require(most=most, shortfall=-np.ones((count, 1)), **blocks)

    least_invested = 0.0 if may_hold_cash or terms.most_cvar else mandate.budget
    program.require(least_invested, mandate.budget, weight=mandate.fund.funding[None])
    program.require(1.0, 1.0, share=total)
    loosened(-lower, weight=-each)
    loosened(upper, weight=each)
    loosened(mandate.weight_rows[1], weight=mandate.weight_rows[0])
    loosened(mandate.share_rows[1], share=mandate.share_rows[0])
    if selects:
        program.require(most=0.0, weight=each, held=-top * each)
        loosened(0.0, weight=-each, held=sparse.diags_array(mandate.least_held))
        program.require(most=0.0, share=each, held=-size * each)
        program.require(most=0.0, share=-each, held=-size * each)
        program.require(most=terms.most_holdings or size, held=total)
    if terms.most_turnover is not None:
        program.require(most=mandate.current, weight=each, traded=-each)
        program.require(least=mandate.current, weight=each, traded=each)
        loosened(terms.most_turnover + mandate.free_trading / 2, traded=total / 2)
    if terms.most_gross:
        program.variables("size", size, 0.0)
        program.require(least=0.0, size=each, weight=each)
        program.require(least=0.0, size=each, weight=-each)
        loosened(terms.most_gross, size=mandate.fund.in_gross[None] * 1.0)
    found, floor = program.solve(gap, NODE_LIMIT)
    if found is None:
        return floor / 100, None
    if not mandate.is_long_only:
        return floor / 100, found["weight"]
    held = found["held"] > 0.5 if selects else True
    return floor / 100, np.maximum(found["weight"], 1e-6) * held
