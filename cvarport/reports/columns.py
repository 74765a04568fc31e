"""How each table column is headed and formatted, wherever it is shown."""

import datetime as dt
from typing import NamedTuple

import pandas as pd


class Style(NamedTuple):
    """A number format, for Python and for Excel.

    A number below zero is shown as `below_zero` and its size, if that is given.
    """

    python: str
    excel: str
    below_zero: str = ""


def as_loss(look: Style) -> Style:
    """The style for a column of losses, in which one below zero is called a gain."""
    return Style(look.python, f'{look.excel};"gain "{look.excel}', "gain ")


PERCENT = Style("{:.2%}", "0.00%")
SHARE = Style("{:.1%}", "0.0%")
FINE_PERCENT = Style("{:.3%}", "0.000%")
WHOLE = Style("{:,.0f}", "#,##0")
ONE_PLACE = Style("{:,.1f}", "#,##0.0")
MONEY = Style("{:,.2f}", "#,##0.00")
DECIMAL = Style("{:,.3f}", "#,##0.000")
FOUR_PLACES = Style("{:.4f}", "0.0000")
SCIENTIFIC = Style("{:.2e}", "0.00E+00")

# Each column's heading and number style, by its name in the tables.
COLUMNS: dict[str, tuple[str, Style]] = {
    "cvar": ("CVaR, common yardstick", PERCENT),
    "var": ("VaR, common yardstick", PERCENT),
    "model_cvar": ("CVaR, model's own", PERCENT),
    "past_return": ("Past return a year (in-sample)", SHARE),
    "max_risk_share": ("Largest risk share, own", SHARE),
    "yardstick_max_risk_share": ("Largest risk share, yardstick", SHARE),
    "max_weight": ("Largest weight", SHARE),
    "holdings": ("Stocks held", WHOLE),
    "distance": ("Weight unlike headline", SHARE),
    "noise": ("Weight that chance moves", SHARE),
    "range_from": ("90% range from", SHARE),
    "range_to": ("90% range to", SHARE),
    "held_share": ("Resamples that hold it", Style("{:.0%}", "0%")),
    "cvar_without": ("CVaR without it", PERCENT),
    "weight_before": ("Weight before", PERCENT),
    "weight_change": ("Change", Style("{:+.2%}", "+0.00%;-0.00%")),
    "weight": ("Weight", PERCENT),
    "risk_share": ("Risk share", PERCENT),
    "yardstick_risk_share": ("Risk share, yardstick", PERCENT),
    "mean": ("Daily mean used", FINE_PERCENT),
    "volatility": ("Daily volatility", PERCENT),
    "nu": ("Degrees of freedom", ONE_PLACE),
    "returns": ("Returns used", WHOLE),
    "mu": ("ARMA mean", FINE_PERCENT),
    "ar": ("AR", DECIMAL),
    "ma": ("MA", DECIMAL),
    "omega": ("GARCH omega", SCIENTIFIC),
    "loglik": ("Log-likelihood", ONE_PLACE),
    "kurtosis": ("Excess kurtosis", ONE_PLACE),
    "ljung_box_p": ("Ljung-Box p-value", DECIMAL),
    "arch_lm_p": ("ARCH-LM p-value", DECIMAL),
    "aic": ("AIC", ONE_PLACE),
    "bic": ("BIC", ONE_PLACE),
    "tree": ("Tree", WHOLE),
    "links": ("Links", WHOLE),
    "ticker_a": ("Stock", DECIMAL),
    "ticker_b": ("Linked to", DECIMAL),
    "kendall_tau": ("Kendall's tau", DECIMAL),
    "rank": ("Rank", WHOLE),
    "traded_value": ("Value traded a day", WHOLE),
    "active_share": ("Days with a price change", SHARE),
    "realised_cvar": ("Realised CVaR", FINE_PERCENT),
    "against_equal_weight": ("CVaR against equal weight", SHARE),
    "annual_return": ("Return a year, after costs", SHARE),
    "price_return": ("Return a year, without dividends", SHARE),
    "net_return": ("Return, after costs", SHARE),
    "return_gap": ("Return less equal weight's", SHARE),
    "return_gap_lower": ("Its interval from", SHARE),
    "return_gap_upper": ("Its interval to", SHARE),
    "annual_volatility": ("Volatility a year", SHARE),
    "sharpe": ("Sharpe ratio", MONEY),
    "breach_rate_after": ("Breach rate in 5 days after one", SHARE),
    "against_arch": ("Less arch's", FOUR_PLACES),
    "next_var": ("VaR for the next day", PERCENT),
    "next_cvar": ("CVaR for the next day", PERCENT),
    "market_scale": ("Scale on volatility", MONEY),
    "volatility_otherwise": ("Volatility otherwise", PERCENT),
    "weight_otherwise": ("Weight otherwise", PERCENT),
    "ruling": ("--actions line to reverse it", DECIMAL),
    "max_drawdown": ("Worst drawdown", SHARE),
    "turnover": ("Turnover a year", Style("{:.0%}", "0%")),
    "forced_turnover": ("Of which forced", Style("{:.0%}", "0%")),
    "max_realised_risk_share": ("Largest realised risk share", SHARE),
    "breach_rate": ("VaR breach rate", SHARE),
    "tail_loss_ratio": ("Tail loss ratio", MONEY),
    "kupiec_p": ("Kupiec p-value", DECIMAL),
    "christoffersen_p": ("Christoffersen p-value", DECIMAL),
    "shortfall_p": ("McNeil-Frey p-value", DECIMAL),
    "failed_refits": ("Failed refits", WHOLE),
    "year": ("Year", Style("{:.0f}", "0")),
    "days": ("Days", WHOLE),
    "difference": ("Difference, as a fraction", FOUR_PLACES),
    "lower": ("Interval from", FOUR_PLACES),
    "upper": ("Interval to", FOUR_PLACES),
    "fz_loss": ("Fissler-Ziegel loss", FOUR_PLACES),
    "p_value": ("p-value", DECIMAL),
    "in_set": ("In the confidence set", DECIMAL),
    "fresh_cvar": ("CVaR, fresh scenarios", PERCENT),
    "cvar_error": ("Monte Carlo error", FINE_PERCENT),
    "fresh_max_risk_share": ("Largest risk share, fresh", SHARE),
    "fresh_risk_share": ("Risk share, fresh", PERCENT),
    "rotation": ("Rotation, degrees", WHOLE),
    "trees": ("Trees", WHOLE),
    "cap": ("Risk-share cap", SHARE),
    "cost_of_cap": ("CVaR above uncapped", SHARE),
    "loss": ("Loss", as_loss(PERCENT)),
    "shock": ("Its move", SHARE),
    "direct_loss": ("Loss on the stocks named", as_loss(PERCENT)),
    "expected_loss": ("Expected loss", as_loss(PERCENT)),
    "tail_loss": ("CVaR that day", PERCENT),
    "shares_now": ("Shares now", WHOLE),
    "shares_target": ("Shares after", WHOLE),
    "shares_traded": ("Shares to trade", WHOLE),
    "price": ("Price", DECIMAL),
    "cost": ("Cost", MONEY),
    "brokerage": ("Brokerage", MONEY),
    "benchmark_gap": ("Return less the benchmark's", SHARE),
    "benchmark_gap_lower": ("That gap from", SHARE),
    "benchmark_gap_upper": ("That gap to", SHARE),
    "value_traded": ("Value to trade", WHOLE),
    "value": ("Value", WHOLE),
    "cash": ("Of which cash", WHOLE),
    "level": ("Level", FINE_PERCENT),
    "bound": ("Bound", FINE_PERCENT),
    "excess": ("Excess", Style("{:.4%}", "0.0000%")),
    **{
        f"{figure}_{stage}": (f"{words}, {stage.replace('_', ' ')}", look)
        for stage in ("now", "target", "after", "what_if")
        for figure, words, look in (
            ("weight", "Weight", PERCENT),
            ("risk_share", "Risk share", PERCENT),
            ("loss", "Loss", as_loss(SHARE)),
            ("amount", "Amount lost", as_loss(WHOLE)),
            ("beta", "Beta", MONEY),
        )
    },
    "amount": ("Amount lost", as_loss(WHOLE)),
    "month_ago": ("One-day CVaR a month ago", PERCENT),
    "year_median": ("Its median, past year", PERCENT),
    "year_high": ("Its highest, past year", PERCENT),
    "subject": ("Of", DECIMAL),
    "cvar_share": ("CVaR", PERCENT),
    "starting_cvar": ("CVaR at the start", PERCENT),
    "starting_weight": ("Weight at the start", PERCENT),
    "breaches": ("Stocks and limits in breach", WHOLE),
    "fund_value": ("Value of the book", WHOLE),
    **{
        name: (name.replace("_", " ").capitalize(), PERCENT)
        for name in ("least_weight", "most_weight", "least_risk_share", "most_risk_share", "least_if_held")
    },
    "p_adjusted": ("Adjusted p-value", SCIENTIFIC),
    "methods_agreeing": ("Methods that find it", WHOLE),
    "shared": ("Also in the main method", WHOLE),
    "overlap": ("Overlap with it", SHARE),
    "cluster": ("Cluster", WHOLE),
    "stocks": ("Stocks", WHOLE),
    "strength": ("Total strength", MONEY),
    "name": ("Company", DECIMAL),
    "model_var": ("VaR, model's own", PERCENT),
    "var_dollars": ("VaR, amount", WHOLE),
    "cvar_dollars": ("CVaR, amount", WHOLE),
    "stand_in_share": ("Share modelled by stand-ins", SHARE),
    "stand_in": ("Why it has a stand-in", DECIMAL),
    "tracking_error": ("Tracking error a year", PERCENT),
    "active_cvar": ("Active CVaR", PERCENT),
    "active_contribution": ("Part of the active CVaR", FINE_PERCENT),
    "active_weight": ("Active weight", PERCENT),
    "benchmark_weight": ("Benchmark weight", PERCENT),
    "shares": ("Shares", WHOLE),
    "marginal_cvar": ("Marginal CVaR", PERCENT),
    "days_to_trade": ("Days to trade", MONEY),
    "headroom": ("Headroom", FINE_PERCENT),
    "horizon": ("Days ahead", WHOLE),
    "confidence": ("Confidence", SHARE),
    "expected_move": ("Expected move", PERCENT),
    "cvar_change": ("Change in CVaR", FINE_PERCENT),
    "expected_return": ("Expected return a year", PERCENT),
    "information_ratio": ("Information ratio", MONEY),
    "share_of_turnover": ("Share of daily turnover", SHARE),
    "part": ("Part of the turnover", Style("{:.0%}", "0%")),
    "traded": ("Turnover", SHARE),
    "invested": ("Average in stocks", SHARE),
    "worst_year_cvar": ("CVaR in the worst year", PERCENT),
    "cash_share": ("Cash", SHARE),
    "final_loss": ("Loss at the end", as_loss(PERCENT)),
    "loss_if_held": ("Loss if bought and held", as_loss(PERCENT)),
    "dominant": ("Stock that dominates", DECIMAL),
    "dominant_return": ("Its return", Style("{:+.0%}", "+0%;-0%")),
    "loss_benchmark": ("Loss, benchmark", as_loss(SHARE)),
    "benchmark_loss": ("Loss, benchmark", as_loss(PERCENT)),
    "optimality_gap": ("With its tail fixed, above the best by at most", FINE_PERCENT),
    "generations": ("Generations", WHOLE),
    "evolved_cvar": ("CVaR after evolution", FINE_PERCENT),
    "polished_cvar": ("CVaR after polishing", FINE_PERCENT),
    "impact": ("Impact", MONEY),
    "share_sold": ("Share sold", SHARE),
    "value_sold": ("Value sold", WHOLE),
    "annual_cost": ("Cost a year", PERCENT),
    "against_benchmark": ("CVaR against the benchmark", SHARE),
    "aim": ("Aim", PERCENT),
    "strike": ("Strike", MONEY),
    "implied_volatility": ("Implied volatility", SHARE),
    "delta": ("Delta", DECIMAL),
    "contracts": ("Contracts", WHOLE),
    "move": ("Move", SHARE),
    "with_options": ("With its options", PERCENT),
    "without_options": ("Without them", PERCENT),
    "exposure": ("Exposure", WHOLE),
    "gross": ("Gross exposure", SHARE),
    "net": ("Net exposure", SHARE),
    "multiplier": ("Dollars a point", WHOLE),
    "local_value": ("Value in its own currency", WHOLE),
    "hedged": ("Average hedge", SHARE),
    "return": ("Return", PERCENT),
    "benchmark_return": ("Benchmark's return", PERCENT),
    "profit": ("Profit or loss", WHOLE),
    "unexplained": ("Unexplained", WHOLE),
    "flow": ("Money in or out", WHOLE),
    "dividends": ("Dividends", WHOLE),
    "trading_costs": ("Trading costs", WHOLE),
    "contribution": ("Part of the return", PERCENT),
    "drawdown": ("Fall from the peak", PERCENT),
    "allocation": ("From choice of groups", PERCENT),
    "selection": ("From choice of stocks", PERCENT),
    "gap": ("Ahead or behind", PERCENT),
    "average_weight": ("Average weight", SHARE),
    "realised_tracking_error": ("Realised tracking error", PERCENT),
    "closing_value": ("Value at the end", WHOLE),
    "var_passed": ("Days past the VaR", WHOLE),
    "expected": ("Expected", ONE_PLACE),
    "benchmark_beta": ("Beta, benchmark", MONEY),
    "benchmark_lower": ("Its interval from", FOUR_PLACES),
    "benchmark_upper": ("Its interval to", FOUR_PLACES),
    "prior": ("Return a year, before the views", PERCENT),
    "weight_without_views": ("Weight without the views", PERCENT),
    "shares_without_views": ("Shares to trade without the views", WHOLE),
    "weight_then": ("Weight then", PERCENT),
    **{
        f"by_{cause}": (cause.replace("_", " ").capitalize(), FINE_PERCENT)
        for cause in ("price_drift", "flows", "trades", "volatility", "correlation", "the_rest")
    },
}


def heading(column: str) -> str:
    """What readers see at the top of this column."""
    return COLUMNS[column][0] if column in COLUMNS else column.replace("_", " ").capitalize()


def style(column: str) -> Style:
    """The number format of this column."""
    return COLUMNS[column][1] if column in COLUMNS else DECIMAL


def as_text(value: object, number_style: Style) -> str:
    """One cell as readers see it. A missing value is blank."""
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, dt.date):
        return f"{value:%Y-%m-%d}"
    if number_style.below_zero and isinstance(value, float) and value < 0:
        return number_style.below_zero + number_style.python.format(-value)
    return number_style.python.format(value)


def is_numeric(column: pd.Series) -> bool:
    """Whether the column holds numbers, and so is aligned to the right. Booleans do not count."""
    return bool(pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column))
