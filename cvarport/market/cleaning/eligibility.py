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
# With no trade in this many last days, it has stopped trading.
FRESH_DAYS = 5
# Fewer changes of price than this are too few to model, even with --keep-thin.
FEWEST_CHANGES = 30
# Returns whose deviation is under this share of their mean are constant but for rounding.
CONSTANT_DEVIATION = 0.1
TOP_NEEDS_VOLUMES = "--top ranks stocks by the value traded, so it needs volumes. Pass --volumes."


def exclusions(returns: Returns, settings: CleaningSettings) -> dict[str, Finding]:
    """The reason for each stock that is not eligible on the last day."""
    log = returns.log.to_numpy()
    traded = returns.price.notna().to_numpy()
    counts = (~np.isnan(log)).sum(axis=0)
    changed = np.abs(log) > 0
    changes = changed.sum(axis=0)
    recent_changes = changed[-RECENT_DAYS:].sum(axis=0)
    one_day = (~np.isnan(returns.one_day.to_numpy())).sum(axis=0)
    recent = min(RECENT_DAYS, len(log))

    def judge(stock: int) -> tuple[Code, str] | None:
        if not traded[:, stock].any():
            return "no_prices", "no traded prices in this period"
        if counts[stock] < settings.min_returns:
            return "short_history", f"history too short: {counts[stock]} returns, and {settings.min_returns} are needed"
        if changes[stock] < FEWEST_CHANGES:
            return "few_changes", f"price changed only {changes[stock]} times"
        if _is_constant(log[:, stock]):
            return (
                "few_changes",
                "its return is the same every day, as of cash that accrues, so it has no risk to model",
            )
        if one_day[stock] < MIN_COMMON_ROWS:
            return "few_changes", f"traded on consecutive days only {one_day[stock]} times, too few for any correlation"
        if settings.keep_thin:
            return None
        if not traded[-FRESH_DAYS:, stock].any():
            return "not_trading", f"not trading: last trade on {returns.dates[traded[:, stock]][-1]:%Y-%m-%d}"
        if recent_changes[stock] < ACTIVE_SHARE * recent:
            return "thin", f"thinly traded: price changed on {recent_changes[stock]} of the last {recent} days"
        return None

    findings = {}
    for stock, ticker in enumerate(returns.tickers):
        verdict = judge(stock)
        if verdict:
            code, reason = verdict
            findings[ticker] = Finding(ticker, returns.dates[-1], reason, "excluded", code)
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
