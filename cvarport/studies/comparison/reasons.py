"""Why each large order is there."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from cvarport.books.trade import Trade
from cvarport.mandates.limit import Level
from cvarport.market.files.runs.earlier import Earlier
from cvarport.market.instruments import Instrument
from cvarport.market.returns import MONTH_DAYS
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import gap_correlation
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.forecast import Forecast

# An order that moves a weight by at least this is given a reason. The figure is a judgement.
LARGE_ORDER = 0.01
# The least change, beside the book's own, that explains an order. Both figures are judgements.
VOLATILITY_CHANGE = 0.1
CORRELATION_CHANGE = 0.05


class Reason(NamedTuple):
    """The first cause that fits an order's direction.

    Attributes
    ----------
    figure : the change in volatility, as a share, or in correlation; or the marginal CVaR over the book's average.
    level : the limit that the book breaks, if that is the cause; otherwise any that the target is held to.
    """

    cause: Literal["breach", "volatility", "correlation", "others_at_limits", "marginal"]
    figure: float
    level: Level | None


def order_reasons(
    trade: Trade, forecast: Forecast, breaches: Sequence[Level], target: Sequence[Level], earlier: Earlier | None
) -> dict[str, Reason]:
    """The reason for each large order, by ticker.

    `breaches` are the book's, and `target` the levels of what it is traded to.
    """
    tradable = np.array(
        [instrument.is_tradable and instrument.kind == "stock" for instrument in trade.before.instruments]
    )
    stocks = trade.before.among(tradable)
    now = trade.before.weights[tradable]
    # Each reason compares a stock with the book's average, which a book with shorts does not have.
    if not now.any() or (now < 0).any() or (trade.after.exposures < 0).any():
        return {}
    moves = trade.after.weights[tradable] - now
    risk = forecast.yardstick_of(stocks.tickers)
    volatility, correlation = _changes(now / now.sum(), risk, forecast, earlier)
    _, marginal = risk.cvar_and_gradient(now)
    marginal = marginal / (marginal @ now / now.sum())
    binding = [level for level in target if level.binds]
    reasons = {}
    for stock in np.flatnonzero(np.abs(moves) >= LARGE_ORDER).tolist():
        instrument = stocks.instruments[stock]
        is_sale = moves[stock] < 0
        # A sale answers a ceiling or a rise in risk, and a purchase a floor or a fall.
        sign = 1 if is_sale else -1
        broken = _first_on(instrument, [level for level in breaches if level.side == sign])
        held_to = _first_on(instrument, binding)
        if broken:
            reason = Reason("breach", np.nan, broken)
        elif sign * np.log(volatility[stock]) >= VOLATILITY_CHANGE:
            reason = Reason("volatility", volatility[stock] - 1, held_to)
        elif sign * correlation[stock] >= CORRELATION_CHANGE:
            reason = Reason("correlation", correlation[stock], held_to)
        elif not is_sale and marginal[stock] > 1:
            reason = Reason("others_at_limits", marginal[stock], held_to)
        else:
            reason = Reason("marginal", marginal[stock], held_to)
        reasons[instrument.ticker] = reason
    return reasons


def _first_on(stock: Instrument, levels: Sequence[Level]) -> Level | None:
    """The first level on this stock or its group."""
    for level in levels:
        subject = stock.group if level.stock is None else stock.ticker
        if level.subject == subject:
            return level
    return None


def _changes(
    weights: Floats, today: ClosedFormRisk, forecast: Forecast, earlier: Earlier | None
) -> tuple[Floats, Floats]:
    """Each stock's volatility over its earlier one, and the rise in its mean correlation, each beside the book's."""
    if earlier is None:
        margins = forecast.margins.with_default_filter()
        fitted = [margins.tickers.index(ticker) for ticker in today.tickers]
        volatility = (margins.volatility_path[-1] / margins.volatility_path[-1 - MONTH_DAYS])[fitted]
        then = gap_correlation(margins.normal_scores[:-MONTH_DAYS, fitted], margins.yardstick_weights[:-MONTH_DAYS])
    else:
        old = earlier.covariance.reindex(index=today.tickers, columns=today.tickers).to_numpy()
        deviations = np.sqrt(np.diag(old))
        volatility = np.nan_to_num(today.volatility / deviations, nan=1.0)
        then = old / np.outer(deviations, deviations)
    rise = np.nan_to_num(today.correlation - then) @ weights
    return volatility / (volatility @ weights), rise - rise @ weights
