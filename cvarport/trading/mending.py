"""The whole-share orders nearest to a target that keep to the limits, for when rounding has broken one.

Each stock is closed, sold, left alone or bought, and each choice allows a range of whole shares. That is an integer
program. The limits that are curved enter as their tangents, and are tightened by whatever a solution passes them by.
Each stock keeps to the side of its target, and a short is counted as a long is, with every sign turned.
"""

import numpy as np
from scipy import sparse

from cvarport.books.trade import Trade
from cvarport.mandates.limit import TOLERANCE
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.tangents import tangents_at, turnover_bounds
from cvarport.numerics.arrays import Floats
from cvarport.numerics.integer_program import IntegerProgram

ROUNDS = 8
MOST_NODES = 500
GAP = 0.1
# The program is in basis points of the value, where HiGHS's absolute tolerances are harmless.
POINTS = 1e4
# Money that the target invests is better in the next best stock than in cash.
PRICE_OF_IDLE_CASH = 1.5
# In those basis points, of an order in a stock that the rounded orders leave alone.
PRICE_OF_EXTRA_ORDER = 2.0
# A limit with more room than this is left out, until a solution comes nearer to it.
NEAR = 0.02
CLOSE, SELL, HOLD, BUY = range(4)


def broken_by(trade: Trade, mandate: Mandate) -> bool:
    """Whether the orders break a limit, or the cash buffer. An order is too large even if only by a share."""
    after, terms, value = trade.after, mandate.terms, trade.before.value
    buffer = _buffer(mandate, value)
    levels = mandate.levels(after.weights, mandate.fund.yardstick, after.value)
    return (
        any(level.misses_aim and not mandate.is_excused(level) for level in levels)
        or bool(np.any(trade.values > terms.most_buy * value) or np.any(-trade.values > terms.most_sale * value))
        or after.cash < (buffer - 1e-6 if buffer else 0.0)
    )


def _buffer(mandate: Mandate, value: float) -> float:
    """It is below zero if the orders cannot raise a withdrawal."""
    return round(mandate.fund.investable - mandate.budget, 12) * value


def mended(rounded: Trade, target: Floats, mandate: Mandate, least: Floats) -> Trade | None:
    """None if no such orders are found. `least` is each stock's least order in dollars."""
    point, value, tried = target, rounded.after.value, [rounded]
    tangents, excess, _ = tangents_at(point, mandate, mandate.fund.yardstick)
    margins = np.full(excess.size, -TOLERANCE / 2)
    is_near = excess > -NEAR
    for _ in range(ROUNDS):
        bounds = tangents @ point - excess - margins
        trade = _nearest(tried, target, mandate, least, value, tangents[is_near], bounds[is_near])
        if trade is None or not broken_by(trade, mandate):
            return trade
        tried.append(trade)
        point, value = trade.after.weights, min(value, trade.after.value)
        tangents, excess, _ = tangents_at(point, mandate, mandate.fund.yardstick)
        margins += np.where(is_near, np.maximum(excess, 0.0), 0.0)
        is_near |= excess > -NEAR
    return None


def _sides(target: Floats, mandate: Mandate) -> Floats:
    """One for a long, and minus one for a short."""
    leaning = np.where(target != 0, target, mandate.current)
    return np.where((leaning < 0) | (mandate.fund.is_hedge & (leaning == 0)), -1.0, 1.0)


def _ranges(rounded: Trade, mandate: Mandate, least: Floats, value: float, sides: Floats) -> tuple[Floats, Floats]:
    """The fewest and most shares that each choice leaves of each stock that can be traded, (choices, stocks).

    A choice that the limits rule out has more as its fewest than as its most.
    """
    tradable, terms, book = mandate.fund.is_tradable, mandate.terms, rounded.before
    prices = book.prices[tradable]
    # A fraction of a unit stays until the position is closed.
    now, fraction = np.divmod((sides * book.quantities)[tradable], 1)
    top = max(mandate.budget, np.abs(book.weights).max(), np.abs(rounded.after.weights).max())
    lowest = np.maximum(terms.least_weight, mandate.domain[0])
    highest = np.where(mandate.fund.is_hedge, np.minimum(terms.most_weight, mandate.domain[1]), terms.most_weight)
    least_size, most_size = np.where(sides > 0, [lowest, highest], [-highest, -lowest])
    most_added = np.where(sides > 0, terms.most_buy, terms.most_sale)
    most_cut = np.where(sides > 0, terms.most_sale, terms.most_buy)

    def each(figures: Floats | float) -> Floats:
        return np.broadcast_to(figures, tradable.shape)[tradable]

    def shares_at(weights: Floats | float) -> Floats:
        return each(weights) * value / prices - fraction

    def largest(weights: Floats | float) -> Floats:
        return np.floor(np.minimum(each(weights), 2 * top) * book.value / prices)

    smallest = np.maximum(np.ceil(each(least) / prices), np.floor(mandate.cost.minimum / prices) + 1)
    floor = np.maximum(np.ceil(shares_at(least_size - TOLERANCE / 2)), now - largest(most_cut))
    ceiling = np.minimum(np.floor(shares_at(np.minimum(most_size, top) + TOLERANCE / 2)), now + largest(most_added))
    if_held = np.maximum(np.ceil(shares_at(mandate.least_held - TOLERANCE / 2)), fraction == 0)
    nothing = np.zeros(now.size)
    fewest = np.array([nothing, if_held, np.maximum(now, if_held), np.maximum(now + smallest, if_held)])
    most = np.array([nothing, now - smallest, now, ceiling])
    # A stock that may not be traded answers to no limit.
    untouched = mandate.untouched[tradable]
    floor, ceiling = np.where(untouched, now, floor), np.where(untouched, now, ceiling)
    return np.maximum(fewest, floor), np.minimum(most, ceiling)


def _nearest(
    tried: list[Trade], target: Floats, mandate: Mandate, least: Floats, value: float, rows: Floats, bounds: Floats
) -> Trade | None:
    """With ``rows @ weights ≤ bounds``, if costs leave the book worth `value`.

    The rounded orders were the first to be `tried`.
    """
    rounded, tradable = tried[0], mandate.fund.is_tradable
    book, cost, terms = rounded.before, mandate.cost.among(tradable), mandate.terms
    fund, sides = mandate.fund, _sides(target, mandate)
    now, size = np.floor((sides * book.quantities)[tradable]), int(np.count_nonzero(tradable))
    fewest, most = _ranges(rounded, mandate, least, value, sides)
    is_open = fewest <= most
    # The variables are changes from the rounded orders, which keeps them small.
    base = np.floor((sides * rounded.after.quantities)[tradable] + 1e-9)
    per_dollar = POINTS / value
    a_share = book.prices[tradable] * per_dollar
    paid = (a_share * (sides * fund.funding)[tradable])[None]
    worth, each, total = sparse.diags_array(a_share), sparse.eye_array(size), np.ones((1, size))

    def by_choice(figures: Floats) -> sparse.sparray:
        return sparse.hstack([sparse.diags_array(row) for row in np.where(is_open, figures, 0.0)])

    is_an_order = np.ones(is_open.shape)
    is_an_order[HOLD] = 0.0
    is_an_order[CLOSE] = book.quantities[tradable] != 0
    is_held = np.ones(is_open.shape) * fund.is_stock[tradable]
    is_held[CLOSE] = 0.0
    # A position that the target closes is closed if it can be, rather than left with a share or two.
    choice_prices = POINTS * is_held * ((target == 0) & (book.quantities != 0))[tradable]
    choice_prices += PRICE_OF_EXTRA_ORDER * is_an_order * (rounded.values == 0)[tradable]

    program = IntegerProgram()
    program.variables("change", size, -base, is_whole=True)
    program.variables("choice", is_open.size, 0.0, is_open.ravel().astype(float), choice_prices.ravel(), is_whole=True)
    # Of two stocks that could give way as well, the larger does.
    program.variables("distance", size, 0.0, price=1.1 - 0.1 * np.minimum(np.abs(target[tradable]), 1.0))
    program.variables("traded", size, 0.0)
    program.variables("brokerage", size, 0.0)
    program.variables("impact", size, 0.0)
    program.variables("idle", 1, 0.0, price=PRICE_OF_IDLE_CASH)
    # A constant in the objective makes the solver's gap an allowance of about half a share in each stock.
    program.variables("allowance", 1, 1.0, 1.0, price=(np.abs(paid).sum() + 0.01) / GAP / 2)

    program.require(1.0, 1.0, choice=by_choice(np.ones(is_open.shape)))
    program.require(least=0.0, change=worth, choice=-by_choice((fewest - base) * a_share))
    program.require(most=0.0, change=worth, choice=-by_choice((most - base) * a_share))
    for name, origin in (("distance", (sides * target)[tradable] * POINTS), ("traded", now * a_share)):
        program.require(least=base * a_share - origin, **{name: each, "change": -worth})
        program.require(least=origin - base * a_share, **{name: each, "change": worth})
    program.require(least=0.0, brokerage=each, traded=-sparse.diags_array(np.zeros(size) + cost.rate))
    program.require(least=0.0, brokerage=each, choice=-cost.minimum * per_dollar * by_choice(is_an_order))
    for dollars in (trade.values[tradable] for trade in tried):
        slope = cost.impact_slope(dollars)
        at_zero = (cost.impact(dollars) - slope * np.abs(dollars)) * per_dollar
        program.require(least=at_zero, impact=each, traded=-sparse.diags_array(slope))
    # Tangents understate the impact, so what earlier tries overspent is set aside.
    buffer = _buffer(mandate, book.value)
    buffer += 2 * sum(max(buffer - trade.after.cash, 0.0) for trade in tried[1:])

    spendable = (book.cash - rounded.net_purchases) * per_dollar
    planned_cash = (fund.investable - fund.invested(target)) * POINTS + rounded.costs.sum() * per_dollar
    program.require(most=spendable - buffer * per_dollar - 1e-5, change=paid, brokerage=total, impact=total)
    program.require(least=spendable - planned_cash, change=paid, idle=np.ones((1, 1)))
    if terms.most_gross:
        rows, bounds = np.vstack([rows, sides * fund.in_gross]), np.append(bounds, terms.most_gross)
    room = bounds * POINTS - rows @ rounded.after.exposures * per_dollar
    program.require(most=room, change=(rows * sides)[:, tradable] * a_share)
    invested = (book.values.sum() + rounded.net_purchases) / book.value
    for on_invested, most_traded in turnover_bounds(mandate, fund.invested(target)):
        left = (most_traded - on_invested * invested) * book.value * per_dollar
        program.require(most=left, traded=total, change=on_invested * paid)
    if terms.most_holdings:
        kept = fund.holdings(book.exposures * ~tradable)
        program.require(most=terms.most_holdings - kept, choice=is_held.reshape(1, -1))

    found, _ = program.solve(GAP, MOST_NODES)
    if found is None:
        return None
    chosen = found["choice"].reshape(is_open.shape).argmax(axis=0), np.arange(size)
    orders = np.zeros(tradable.size)
    whole = np.clip(base + found["change"].round(), fewest[chosen], most[chosen]) - now
    orders[tradable] = np.where(chosen[0] == CLOSE, 0.0 - book.quantities[tradable], sides[tradable] * whole + 0.0)
    return Trade(book, orders, mandate.cost)
