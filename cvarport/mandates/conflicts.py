"""Proofs that limits cannot be met.

Limits on weights are linear, and so are limits on risk shares taken as free numbers that sum to one. If no weights and
shares at all satisfy them, no portfolio does, whatever the model.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import optimize, sparse

from cvarport.errors import InfeasibleError
from cvarport.mandates.mandate import Limit, Mandate
from cvarport.numerics.arrays import Floats
from cvarport.settings import percent

NEGLIGIBLE = 1e-7
NODE_LIMIT = 20_000
# Any bound above zero is a proof, and comes sooner than the exact figure.
ROUGH_GAP = 0.99
EXACT_GAP = 1e-4


def require_room(mandate: Mandate) -> None:
    """Raise `InfeasibleError` if arithmetic alone shows that a cap on every stock is too low."""
    for cap in _even_caps(mandate):
        _require_room_under(cap, mandate)


def require_possible(mandate: Mandate) -> Floats | None:
    """Raise `InfeasibleError` naming the limits at odds, if that can be proved. May return weights that meet them."""
    require_room(mandate)
    if len(_even_caps(mandate)) == len(mandate.limits) and not mandate.selects_stocks and mandate.max_turnover is None:
        return None
    conflict, weights = _conflict(mandate)
    if conflict:
        raise InfeasibleError(conflict)
    return weights


@lru_cache(maxsize=2)  # every model of a study asks about the same mandate
def _conflict(mandate: Mandate) -> tuple[str, Floats | None]:
    """The limits at odds, in words; or no words, and perhaps weights that meet them."""
    shortfall, weights = _least_shortfall(mandate)
    if shortfall <= NEGLIGIBLE:
        return "", weights
    # Drop each limit in turn for good if the rest still conflict: what remains is a smallest set at odds.
    core = mandate
    for label in dict(_without_each(mandate)):
        fewer = dict(_without_each(core))[label]
        if (without := _least_shortfall(fewer)[0]) > NEGLIGIBLE:
            core, shortfall = fewer, without
    labels = list(dict(_without_each(core)))
    shortfall = max(shortfall, _least_shortfall(core, EXACT_GAP)[0])
    conflict = (
        f"{'These limits conflict' if len(labels) > 1 else 'This limit cannot be met'} (proved impossible): "
        f"{'; '.join(labels)}. With weights and risk shares each summing to 100%, "
        f"{'each percentage' if len(labels) > 1 else 'it'} would have to give way by {100 * shortfall:.3g} points."
    )
    return conflict, None


def _even_caps(mandate: Mandate) -> list[Limit]:
    on_all = (limit for limit in mandate.limits if limit.sign > 0 and len(limit.names) == len(mandate.tickers))
    return [limit for limit in on_all if np.ptp(limit.bounds) == 0]


def _require_room_under(cap: Limit, mandate: Mandate) -> None:
    holdings = mandate.most_holdings
    on_shares = cap.measure == "risk_share"
    total = 1.0 if on_shares else mandate.budget
    if holdings and holdings * cap.bounds[0] < total - NEGLIGIBLE:
        among = f"{holdings} stocks"
        if holdings < len(mandate.tickers):
            among = f"the {holdings} holdings that {_holding_limits(mandate)} allows"
        raise InfeasibleError(
            f"{cap.label} cannot be met (proved impossible). {'Risk shares' if on_shares else 'Weights'} sum to "
            f"{percent(total)}, so among {among} the largest is at least {percent(total / holdings)}. "
            f"Raise it{', or pass --nearest-feasible' if on_shares else ''}."
        )


def _holding_limits(mandate: Mandate) -> str:
    if mandate.max_holdings == mandate.most_holdings:
        return f"--max-holdings {mandate.max_holdings}"
    return f"--min-position {percent(mandate.min_position)}"


def _without_each(mandate: Mandate) -> Iterator[tuple[str, Mandate]]:
    if mandate.min_position:
        yield f"--min-position {percent(mandate.min_position)}", replace(mandate, min_position=0.0)
    if mandate.max_holdings:
        yield f"--max-holdings {mandate.max_holdings}", replace(mandate, max_holdings=None)
    if mandate.max_turnover is not None:
        yield f"--max-turnover {percent(mandate.max_turnover)}", replace(mandate, max_turnover=None)
    for limit in mandate.limits:
        yield (
            limit.label,
            replace(mandate, limits=tuple(other for other in mandate.limits if other.label != limit.label)),
        )


def _least_shortfall(mandate: Mandate, gap: float = ROUGH_GAP) -> tuple[float, Floats | None]:
    """A floor under the amount that, added to every percentage limit, lets them all hold; and weights that do."""
    size = len(mandate.tickers)
    names = ("weight", "risk_share", "held", "traded")
    each = sparse.eye_array(size, format="csr")
    total = np.ones((1, size))
    rows = []
    lows = []
    highs = []

    def add(high: Floats | float, low: float = -np.inf, give: float = 0.0, **blocks: Any) -> None:
        count = next(iter(blocks.values())).shape[0]
        parts = [sparse.csr_array(blocks.get(name, (count, size))) for name in names]
        rows.append(sparse.hstack([*parts, sparse.csr_array(np.full((count, 1), -give))]))
        lows.append(np.full(count, low))
        highs.append(np.broadcast_to(high, count))

    add(mandate.budget, mandate.budget, weight=total)
    add(1.0, 1.0, risk_share=total)
    for limit in mandate.limits:
        add(limit.sign * limit.bounds, -np.inf, 1.0, **{str(limit.measure): limit.sign * limit.rows})
    if mandate.selects_stocks:
        add(0.0, weight=each, held=-each)
        add(0.0, give=1.0, weight=-each, held=sparse.diags_array(mandate.least_held))
        add(0.0, risk_share=each, held=-size * each)
        add(0.0, risk_share=-each, held=-size * each)
        add(mandate.max_holdings or size, held=total)
    if mandate.current is not None and mandate.max_turnover is not None:
        add(mandate.current, weight=each, traded=-each)
        add(-mandate.current, weight=-each, traded=-each)
        add(mandate.max_turnover + mandate.forced_cash / 2, give=1.0, traded=total / 2)
    found = optimize.milp(
        np.r_[np.zeros(4 * size), 100.0],
        constraints=optimize.LinearConstraint(sparse.vstack(rows), np.concatenate(lows), np.concatenate(highs)),
        integrality=np.r_[np.repeat([0, 0, mandate.selects_stocks, 0], size), 0],
        bounds=optimize.Bounds(
            np.r_[np.repeat([0, -np.inf, 0, 0], size), 0], np.r_[np.repeat([1, np.inf, 1, 1], size), np.inf]
        ),
        options={"node_limit": NODE_LIMIT, "mip_rel_gap": gap},
    )
    # Only the solver's lower bound is a proof, as it may have stopped early.
    proved = found.fun if found.success and not mandate.selects_stocks else found.get("mip_dual_bound") or 0.0
    if found.x is None:
        return proved / 100, None
    held = found.x[2 * size : 3 * size] > 0.5 if mandate.selects_stocks else True
    return proved / 100, np.maximum(found.x[:size], 1e-6) * held
