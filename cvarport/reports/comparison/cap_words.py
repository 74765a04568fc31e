"""Where a portfolio's stocks stand against their caps on risk shares, which need not be the same for all."""

import numpy as np
import pandas as pd

from cvarport.mandates.limit import BINDING, TOLERANCE
from cvarport.mandates.stock_limits import DefaultCap
from cvarport.market.tickers import name_some
from cvarport.settings import percent
from cvarport.studies.comparison.study import Comparison


def caps_of(study: Comparison) -> "pd.Series[float]":
    """Each stock's cap on its risk share, by ticker. A cap of one is none."""
    return pd.Series(np.minimum(study.mandate.terms.most_share, 1.0), study.mandate.tickers)


def shares_and_caps(study: Comparison) -> pd.DataFrame:
    """The decided portfolio's ``weight``, the ``risk_share`` that its limits hold on, and the ``cap``, by ticker."""
    shares = study.limited_shares(study.decided_model, study.settings.leading)
    table = pd.DataFrame({"weight": study.decided.weights, "risk_share": shares}, study.forecast.tickers)
    return table.loc[study.mandate.tickers].assign(cap=caps_of(study))


def count_at_cap(table: pd.DataFrame) -> int:
    """How many stocks in a table from `shares_and_caps` are at their caps."""
    return int(((table["cap"] < 1) & ((table["risk_share"] - table["cap"]).abs() < BINDING)).sum())


def cap_lines(study: Comparison) -> list[str]:
    """Paragraphs on the largest risk shares against their caps."""
    default = [level for level in study.decided_portfolio.levels if isinstance(level.limit, DefaultCap)]
    if default and study.mandate.fund.is_derivative.any():
        largest = percent(max(level.value for level in default))
        return [f"No stock carries more than {largest} of the stocks' risk; the cap is {percent(study.mandate.cap)}."]
    stocks = shares_and_caps(study)[~study.mandate.fund.is_hedge].sort_values(
        "risk_share", ascending=False, kind="stable"
    )
    is_tradable = pd.Series(study.mandate.fund.is_tradable, study.mandate.tickers)[stocks.index]
    table, frozen = stocks[is_tradable], stocks.loc[~is_tradable, "risk_share"]
    sentences = _against_caps(table, study.mandate.cap, has_frozen=len(frozen) > 0)
    if len(frozen):
        listed = name_some((f"{ticker} {share:.1%}" for ticker, share in frozen.items()), 4)
        sentences.append(f"The holdings that cannot be traded carry {frozen.sum():.1%} of the risk: {listed}.")
    return [" ".join(sentences), *_on_the_yardstick(study, table)]


def _against_caps(table: pd.DataFrame, cap: float, has_frozen: bool) -> list[str]:
    """Sentences on the tradable stocks: those with their own caps, those under the general `cap`, and those at one."""
    general, own_caps = table[table["cap"] == cap], table[table["cap"] != cap]
    sentences = []
    if len(own_caps):
        listed = name_some(map(_against_own_cap, own_caps.index, own_caps["risk_share"], own_caps["cap"]))
        sentences.append(f"Of the stocks with their own caps on risk, {listed}.")
    if len(general):
        stock = "eligible stock" if has_frozen else "stock"
        carries = f"{stock} carries more than {percent(general['risk_share'].max())} of the risk"
        if len(own_caps) and cap < 1:
            sentences.append(f"No other {carries}; the general cap is {percent(cap)}.")
        elif len(own_caps):
            sentences.append(f"No other {carries}; they have no cap.")
        elif cap < 1:
            sentences.append(f"No {carries}; the cap is {percent(cap)}.")
        else:
            sentences.append(f"No {carries}; there is no cap.")
    at_cap = count_at_cap(table)
    if at_cap == 1:
        sentences.append("One stock is at its cap.")
    elif at_cap:
        sentences.append(f"{at_cap} stocks are at their caps.")
    return sentences


def _against_own_cap(ticker: str, share: float, cap: float) -> str:
    against = f"against {percent(cap)}" if cap < 1 else "with no cap"
    return f"{ticker} carries {percent(share)} {against}"


def _on_the_yardstick(study: Comparison, table: pd.DataFrame) -> list[str]:
    """A warning of stocks that are over their caps only on the yardstick.

    Without a book, the shares are the model's own.
    """
    excess = pd.Series(study.decided.risk_shares, study.forecast.tickers)[table.index] - table["cap"]
    over = excess[(excess > TOLERANCE) & (table["risk_share"] <= table["cap"] + TOLERANCE)]
    if over.empty:
        return []
    stocks = "one stock is above its cap, by" if len(over) == 1 else f"{len(over)} are above their caps, by up to"
    return [
        f"These are the model's own risk shares. On the common yardstick, {stocks} {100 * over.max():.2g} points. "
        "With holdings or cash to trade, the limits hold on the yardstick, as the risk report measures them."
    ]
