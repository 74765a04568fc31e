"""Which stocks have enough recent trading for their risk to be forecast."""

from collections.abc import Collection

import numpy as np

from cvarport.errors import DataError
from cvarport.market.findings import Code, Finding
from cvarport.market.returns import Returns
from cvarport.market.settings import CleaningSettings
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import MIN_COMMON_ROWS

# A stock is thinly traded if its price changed on under `ACTIVE_SHARE` of this many last days. Forecasts of such a
# stock's volatility are often wrong by a factor of three.
RECENT_DAYS = 250
ACTIVE_SHARE = 0.5
# The next three are judgements. With no trade in this many last days, it has stopped trading.
FRESH_DAYS = 5
# Fewer changes of price than this are too few to model, even with --keep-thin.
FEWEST_CHANGES = 30
# Returns whose deviation is under this share of their mean are constant but for rounding.
CONSTANT_DEVIATION = 0.1
TOP_NEEDS_VOLUMES = "--top ranks stocks by the value traded, so it needs volumes. Pass --volumes."

Reason = tuple[Code, str]


class Activity:
    """How much each stock has traded. A `stock` is a column of the returns."""

    def __init__(self, returns: Returns) -> None:
        self.dates = returns.dates
        self.log = returns.log.to_numpy()
        self.traded = returns.price.notna().to_numpy()
        changed = np.abs(self.log) > 0
        self.return_counts = (~np.isnan(self.log)).sum(axis=0)
        self.one_day_counts = (~np.isnan(returns.one_day.to_numpy())).sum(axis=0)
        self.changes = changed.sum(axis=0)
        self.recent_changes = changed[-RECENT_DAYS:].sum(axis=0)

    def too_little_history(self, stock: int, min_returns: int) -> Reason | None:
        """Why no model can be fitted to the stock, if none can."""
        count, one_day = self.return_counts[stock], self.one_day_counts[stock]
        if not self.traded[:, stock].any():
            return "no_prices", "no traded prices in this period"
        if count < min_returns:
            return "short_history", f"history too short: {count} returns, and {min_returns} are needed"
        if self.changes[stock] < FEWEST_CHANGES:
            return "few_changes", f"price changed only {self.changes[stock]} times"
        if _is_constant(self.log[:, stock]):
            reason = "its return is the same every day, as of cash that accrues, so it has no risk to model"
            return "few_changes", reason
        if one_day < MIN_COMMON_ROWS:
            return "few_changes", f"traded on consecutive days only {one_day} times, too few for any correlation"
        return None

    def too_little_trade(self, stock: int) -> Reason | None:
        """Whether the stock has stopped trading, or trades thinly."""
        if not self.traded[-FRESH_DAYS:, stock].any():
            return "not_trading", f"not trading: last trade on {self.dates[self.traded[:, stock]][-1]:%Y-%m-%d}"
        changes, days = self.recent_changes[stock], min(RECENT_DAYS, len(self.log))
        if changes < ACTIVE_SHARE * days:
            return "thin", f"thinly traded: price changed on {changes} of the last {days} days"
        return None


def exclusions(returns: Returns, settings: CleaningSettings) -> dict[str, Finding]:
    """The reason for each stock that is not eligible on the last day."""
    activity = Activity(returns)
    findings = {}
    for stock, ticker in enumerate(returns.tickers):
        reason = activity.too_little_history(stock, settings.min_returns)
        if reason is None and not settings.keep_thin:
            reason = activity.too_little_trade(stock)
        if reason:
            code, text = reason
            findings[ticker] = Finding(ticker, returns.dates[-1], text, "excluded", code)
    return findings


def _is_constant(log: Floats) -> bool:
    known = log[~np.isnan(log)]
    return bool(known.std() < CONSTANT_DEVIATION * abs(known.mean()))


def less_traded(returns: Returns, excluded: Collection[str], top: int) -> dict[str, Finding]:
    """The eligible stocks that are not among the `top` by average value traded. One without volumes is not."""
    traded = returns.recent_traded_value(RECENT_DAYS).drop(list(excluded))
    if len(traded) and traded.isna().all():
        raise DataError(TOP_NEEDS_VOLUMES)
    chosen = traded.dropna().nlargest(top).index
    findings = {}
    for ticker, value in traded.drop(chosen).items():
        figure = "no volumes" if np.isnan(value) else f"{value:,.0f} of value a day"
        reason = f"not among the {top} most traded: {figure}"
        findings[str(ticker)] = Finding(str(ticker), returns.dates[-1], reason, "excluded", "less_traded")
    return findings
