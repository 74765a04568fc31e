"""From target weights to whole-share orders that the cash can pay for."""

import numpy as np

from cvarport.books.cost import Cost
from cvarport.books.trade import Trade
from cvarport.errors import InfeasibleError
from cvarport.mandates.limit import TOLERANCE
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Mask

# Rounds of settling the money to invest against the costs of investing it.
COSTING_ROUNDS = 3
# A floor under the share of the weights that bears the costs, which is divided by.
LEAST_PAYING = 0.01
# While the orders cannot be paid for, the money for them is cut by at least this share, and by twice as much each time.
FIRST_STEP = 1e-9
# A change in weight within the search's own tolerance.
NO_ORDER = 3e-7


def rounded(planned: Floats, mandate: Mandate) -> Trade:
    """The orders for the `planned` weights by plain rounding, which may break a limit.

    The cash that the `planned` weights leave stays whole. Shorts and futures come first, and longs take the rest.
    """
    fund, book, cost = mandate.fund, mandate.fund.held_book, mandate.cost
    # An infinite least size means no order.
    least = np.where(np.abs(planned - book.weights) < NO_ORDER, np.inf, mandate.least_orders)
    is_sold = fund.is_hedge | (fund.is_tradable & (planned < 0))
    orders = np.where(is_sold, np.round((planned - book.weights) * book.value / book.prices), 0.0)
    orders[(np.abs(orders) * book.prices < np.maximum(least, cost.minimum)) & (planned != 0)] = 0.0
    orders = np.where(is_sold & (planned == 0), 0.0 - book.quantities, orders)
    kept_cash = _cash_to_keep(planned, mandate, has_order=np.isfinite(least))
    free_cash = Trade(book, orders, cost).after.cash - kept_cash
    longs = fund.is_tradable & ~is_sold
    if free_cash < 0 and kept_cash == 0 and longs.any() and not np.isfinite(least[longs]).any():
        # A debt of a few dollars is too small for the plan to see, so the largest holding pays it.
        largest = np.argmax(book.exposures * longs)
        least[largest] = mandate.least_orders[largest]
    now = book.quantities[longs]
    if np.isfinite(least[longs]).any():
        proportions = planned[longs] / (planned[longs].sum() or 1.0)
        held = whole_shares(proportions, now, book.prices[longs], free_cash, cost.among(longs), least[longs])
        orders[longs] = np.where(held != 0, np.round(held - now), 0.0 - now)
    return Trade(book, orders + 0.0, cost)


def _cash_to_keep(planned: Floats, mandate: Mandate, has_order: Mask) -> float:
    """The dollars that the plan leaves in cash: its share of what the costs leave, but the whole of any buffer."""
    fund, book = mandate.fund, mandate.fund.held_book
    planned_cash = fund.investable - fund.invested(planned)
    if abs(planned_cash) > TOLERANCE:
        costs = float(mandate.cost.of(np.where(has_order, planned - book.weights, 0.0) * book.value).sum())
        buffer = min(planned_cash, fund.investable - mandate.budget) * book.value
        return max(planned_cash * book.value - max(planned_cash, 0.0) * costs, buffer)
    return 0.0


def whole_shares(
    weights: Floats, now: Floats, prices: Floats, cash: float, cost: Cost, least: Floats | float = 0.0
) -> Floats:
    """The shares to hold: as near to `weights` as whole shares allow, leaving no negative cash if they can.

    An order worth under `least`, or its own brokerage, is not placed unless it closes the position. A fraction of a
    unit is kept until then.
    """
    fraction = now % 1

    def too_small(target: Floats) -> Mask:
        sizes = np.abs(target - now) * prices
        return np.asarray((sizes > 0) & ((sizes <= cost.minimum) | (sizes < least)))

    def shares_for(budget: float, is_rounded: bool = True) -> Floats:
        whole = weights * budget / prices - fraction
        if is_rounded:
            whole = np.floor(whole + 1e-6)
        target = np.where(whole >= 0, now + (whole - np.floor(now)), 0.0)
        return np.where(too_small(target) & (weights > 0), now, target)

    def cash_left(target: Floats) -> float:
        orders = (target - now) * prices
        return float(cash - orders.sum() - cost.of(orders).sum())

    value = float(now @ prices) + cash
    # Stocks that get no order pay none of the costs, so the others must give up more.
    paying = max(float(weights @ np.isfinite(least + 0 * weights)), LEAST_PAYING)
    budget = value
    for _ in range(COSTING_ROUNDS):
        budget = float(np.clip(budget + cash_left(shares_for(budget, is_rounded=False)) / paying, 0.0, value))
    target = first = shares_for(budget)
    step = FIRST_STEP * value
    while cash_left(target) < 0:
        if budget == 0 and cash >= 0 and cash_left(first) + first @ prices < 0:
            raise InfeasibleError(f"Brokerage on these orders would cost more than the ${value:,.2f} invested.")
        if budget == 0:
            return first
        budget = max(0.0, budget + min(cash_left(target) / paying, -step))
        step *= 2
        target = shares_for(budget)

    # The spare cash rounds up the positions that are furthest below their targets.
    shortfall = weights * budget - target * prices
    for stock in np.argsort(-shortfall, kind="stable"):
        more = target + (np.arange(target.size) == stock)
        if (
            shortfall[stock] > prices[stock] / 2
            and (target[stock] or not fraction[stock])
            and not too_small(more)[stock]
            and cash_left(more) >= 0
        ):
            target = more
    return target
