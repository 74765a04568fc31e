"""The whole-share orders nearest to a target that keep to the limits, for when rounding has broken one.

Each stock is closed, sold, left alone or bought, and each choice allows a range of whole shares. That is an integer
program. The limits that are curved enter as their tangents, and are tightened by whatever a solution passes them by.
"""

import numpy as np
from scipy import sparse

from cvarport.books.trade import Trade
from cvarport.mandates.limit import TOLERANCE
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.numerics.integer_program import IntegerProgram

ROUNDS = 8
MOST_NODES = 500
GAP = 0.1
# The program is in basis points of the value, where HiGHS's absolute tolerances are harmless.
POINTS = 1e4
# Money that the target invests is better in the next best stock than in cash.
PRICE_OF_IDLE_CASH = 1.5
# A limit with more room than this is left out, until a solution comes nearer to it.
NEAR = 0.02
CHOICES = CLOSE, SELL, HOLD, BUY = range(4)


def broken_by(trade: Trade, mandate: Mandate) -> bool:
    """Whether the orders break a limit, or the cash buffer. An order is too large even if only by a share."""
    after = trade.after
    levels = mandate.levels(after.weights, mandate.fund.yardstick, after.value)
    return (
        any(level.is_breached and not mandate.is_excused(level) for level in levels)
        or bool(np.any(np.abs(trade.values) > mandate.terms.most_order * trade.before.value))
        or after.cash < max(_buffer(mandate, trade.before.value) - 1e-6, 0.0)
    )


def _buffer(mandate: Mandate, value: float) -> float:
    return (1 - mandate.budget) * value


def mended(rounded: Trade, target: Floats, mandate: Mandate, least: Floats) -> Trade | None:
    """None if no such orders are found. `least` is each stock's least order in dollars."""
    point, value = target, rounded.after.value
    tangents, excess = _tangents(mandate, point)
    margins = np.full(excess.size, -TOLERANCE / 2)
    is_near = excess > -NEAR
    for _ in range(ROUNDS):
        bounds = tangents @ point - excess - margins
        trade = _nearest(rounded, target, mandate, least, value, tangents[is_near], bounds[is_near])
        if trade is None or not broken_by(trade, mandate):
            return trade
        point, value = trade.after.weights, min(value, trade.after.value)
        tangents, excess = _tangents(mandate, point)
        margins += np.where(is_near, np.maximum(excess, 0.0), 0.0)
        is_near |= excess > -NEAR
    return None


def _tangents(mandate: Mandate, weights: Floats) -> tuple[Floats, Floats]:
    """For each limit on several stocks: the gradient of its excess by the weights, and that excess."""
    terms = mandate.terms
    rows, bounds = mandate.weight_rows
    parts: list[tuple[Floats, Floats]] = [(rows, rows @ weights - bounds)]
    risk = mandate.fund.yardstick
    if mandate.limits_shares:
        rows, bounds = mandate.share_rows
        parts.append((rows @ risk.share_jacobian(weights), rows @ risk.risk_shares(weights) - bounds))
    if terms.tracking:
        parts.append((terms.tracking.gradient(weights)[None], terms.tracking.excess(weights[None])))
    if terms.most_cvar:
        cvar, gradient = risk.cvar_and_gradient(weights)
        parts.append((gradient[None], np.array([cvar - terms.most_cvar])))
    return np.vstack([rows for rows, _ in parts]), np.concatenate([excess for _, excess in parts])


def _ranges(rounded: Trade, mandate: Mandate, least: Floats, value: float) -> tuple[Floats, Floats]:
    """The fewest and most shares that each choice leaves of each stock that can be traded, (choices, stocks).

    A choice that the limits rule out has more as its fewest than as its most.
    """
    tradable, terms, book = mandate.fund.is_tradable, mandate.terms, rounded.before
    now, prices = book.quantities[tradable], book.prices[tradable]

    def each(figures: Floats | float) -> Floats:
        return np.broadcast_to(figures, tradable.shape)[tradable]

    def shares_at(weights: Floats | float) -> Floats:
        return each(weights) * value / prices

    smallest = np.maximum(np.ceil(each(least) / prices), np.floor(mandate.cost.minimum / prices) + 1)
    largest = np.floor(np.minimum(each(terms.most_order), 1.0) * book.value / prices)
    floor = np.maximum(np.ceil(shares_at(terms.least_weight - TOLERANCE / 2)), now - largest)
    ceiling = np.minimum(np.floor(shares_at(np.minimum(terms.most_weight, 1.0) + TOLERANCE / 2)), now + largest)
    if_held = np.maximum(np.ceil(shares_at(terms.least_position - TOLERANCE / 2)), 1.0)
    nothing = np.zeros(now.size)
    fewest = np.array([nothing, if_held, np.maximum(now, if_held), np.maximum(now + smallest, if_held)])
    most = np.array([nothing, now - smallest, now, ceiling])
    return np.maximum(fewest, floor), np.minimum(most, ceiling)


def _nearest(
    rounded: Trade, target: Floats, mandate: Mandate, least: Floats, value: float, rows: Floats, bounds: Floats
) -> Trade | None:
    """With ``rows @ weights ≤ bounds``, if costs leave the book worth `value`."""
    book, cost, terms, tradable = rounded.before, mandate.cost, mandate.terms, mandate.fund.is_tradable
    now, size = book.quantities[tradable], int(np.count_nonzero(tradable))
    fewest, most = _ranges(rounded, mandate, least, value)
    is_open = fewest <= most
    # The variables are changes from the rounded orders, which keeps them small.
    base = rounded.after.quantities[tradable]
    per_dollar = POINTS / value
    a_share = book.prices[tradable] * per_dollar
    worth, each, total = sparse.diags_array(a_share), sparse.eye_array(size), np.ones((1, size))

    def by_choice(figures: Floats) -> sparse.sparray:
        return sparse.hstack([sparse.diags_array(row) for row in np.where(is_open, figures, 0.0)])

    is_an_order = np.ones(is_open.shape)
    is_an_order[HOLD] = 0.0
    is_an_order[CLOSE] = now > 0
    is_held = np.ones(is_open.shape)
    is_held[CLOSE] = 0.0

    program = IntegerProgram()
    program.variables("change", size, -base, is_whole=True)
    program.variables("choice", is_open.size, 0.0, is_open.ravel().astype(float), is_whole=True)
    program.variables("distance", size, 0.0, price=1.0)
    program.variables("traded", size, 0.0)
    program.variables("brokerage", size, 0.0)
    program.variables("idle", 1, 0.0, price=PRICE_OF_IDLE_CASH)
    # A constant in the objective makes the solver's gap an allowance of about half a share in each stock.
    program.variables("allowance", 1, 1.0, 1.0, price=(a_share.sum() + 0.01) / GAP / 2)

    program.require(1.0, 1.0, choice=by_choice(np.ones(is_open.shape)))
    program.require(least=0.0, change=worth, choice=-by_choice((fewest - base) * a_share))
    program.require(most=0.0, change=worth, choice=-by_choice((most - base) * a_share))
    for name, origin in (("distance", target[tradable] * POINTS), ("traded", now * a_share)):
        program.require(least=base * a_share - origin, **{name: each, "change": -worth})
        program.require(least=origin - base * a_share, **{name: each, "change": worth})
    program.require(least=0.0, brokerage=each, traded=-cost.rate * each)
    program.require(least=0.0, brokerage=each, choice=-cost.minimum * per_dollar * by_choice(is_an_order))

    spendable = (book.cash - rounded.values.sum()) * per_dollar
    planned_cash = (1 - target.sum()) * POINTS + rounded.costs.sum() * per_dollar
    program.require(
        most=spendable - _buffer(mandate, book.value) * per_dollar - 1e-5, change=a_share[None], brokerage=total
    )
    program.require(least=spendable - planned_cash, change=a_share[None], idle=np.ones((1, 1)))
    room = bounds * POINTS - rows @ rounded.after.values * per_dollar
    program.require(most=room, change=rows[:, tradable] * a_share)
    if terms.most_turnover is not None:
        program.require(most=2 * terms.most_turnover * book.value * per_dollar, traded=total)
    if terms.most_holdings:
        kept = int(np.count_nonzero(book.values[~tradable]))
        program.require(most=terms.most_holdings - kept, choice=is_held.reshape(1, -1))

    found, _ = program.solve(GAP, MOST_NODES)
    if found is None:
        return None
    chosen = found["choice"].reshape(is_open.shape).argmax(axis=0), np.arange(size)
    orders = np.zeros(tradable.size)
    orders[tradable] = np.clip(base + found["change"].round(), fewest[chosen], most[chosen]) - now
    return Trade(book, orders, cost)
