"""Dates and limits as a trustee would say them."""

import datetime as dt

from cvarport.market.record import StoredBreach

_LIMITS = {
    "max_weight": "Weight of a stock",
    "min_weight": "Weight of a stock",
    "stock_weights": "Weight of a stock",
    "max_risk_share": "A stock's share of the risk",
    "min_risk_share": "A stock's share of the risk",
    "stock_risk_shares": "A stock's share of the risk",
    "group_weights": "Weight of a group",
    "group_risk_shares": "A group's share of the risk",
    "max_holdings": "Number of stocks",
    "min_position": "Smallest position",
    "max_adv": "Weight against daily trading",
    "max_cvar": "CVaR",
    "max_tracking_error": "Tracking error",
    "max_active_weight": "Weight against the benchmark",
    "min_return": "Expected return",
    "max_short": "Short position",
    "max_gross": "Gross exposure",
}


def day(date: dt.date, short: bool = False) -> str:
    """As in "3 January 2024", or "3 Jan 2024" if `short`."""
    if short:
        return f"{date.day} {date:%b %Y}"
    return f"{date.day} {date:%B %Y}"


def points(gap: float) -> str:
    """The size of a gap between two returns, in percentage points."""
    return f"{100 * abs(gap):.1f} points"


def limit_name(option: str) -> str:
    """A limit's name in plain words, from its option."""
    setting = option.removeprefix("--").replace("-", "_")
    return _LIMITS.get(setting, setting.replace("_", " ").capitalize())


def level_text(figure: float | None, breach: StoredBreach) -> str:
    """A level or bound, in the units of the limit that was breached."""
    if figure is None:
        return ""
    return f"{figure:g}" if breach.measure == "count" else f"{figure:z.2%}"
