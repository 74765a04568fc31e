"""Where a portfolio's stocks stand against their caps on risk shares, which need not be the same for all."""

import pandas as pd

from cvarport.mandates.check import TOLERANCE
from cvarport.market.tickers import name_some
from cvarport.settings import percent
from cvarport.studies.comparison.study import Comparison
from cvarport.studies.exposure.limits import BINDING


def shares_and_caps(study: Comparison, model: str) -> pd.DataFrame:
    """``weight``, ``risk_share`` and ``cap`` by ticker. A cap of one is none."""
    held = study.runs[model].portfolios[study.settings.portfolio]
    return pd.DataFrame(
        {"weight": held.weights, "risk_share": held.risk_shares, "cap": study.mandate.ranges("risk_share")[1]}
    )


def count_at_cap(table: pd.DataFrame) -> int:
    return int(((table["cap"] < 1) & ((table["risk_share"] - table["cap"]).abs() < BINDING)).sum())


def cap_lines(study: Comparison, model: str) -> list[str]:
    every = shares_and_caps(study, model)
    table = every.loc[study.margins.tickers]
    kept = every["risk_share"].drop(table.index).sort_values(ascending=False, kind="stable")
    cap = study.mandate.cap
    general, own = (table[(table["cap"] == cap) == side] for side in (True, False))
    sentences = []
    if len(own):
        listed = name_some(
            f"{ticker} carries {percent(row['risk_share'])} "
            + (f"against {percent(row['cap'])}" if row["cap"] < 1 else "with no cap")
            for ticker, row in own.sort_values("risk_share", ascending=False, kind="stable").iterrows()
        )
        sentences.append(f"Of the stocks with their own caps on risk, {listed}.")
    if len(general):
        whose = "the general cap is" if len(own) else "the cap is"
        limit = f"{whose} {percent(cap)}" if cap < 1 else "they have no cap" if len(own) else "there is no cap"
        none = ("No other" if len(own) else "No") + " eligible" * bool(len(kept)) + " stock"
        sentences.append(f"{none} carries more than {percent(general['risk_share'].max())} of the risk; {limit}.")
    if at_cap := count_at_cap(table):
        sentences.append("One stock is at its cap." if at_cap == 1 else f"{at_cap} stocks are at their caps.")
    if len(kept):
        listed = name_some((f"{ticker} {share:.1%}" for ticker, share in kept.items()), 4)
        sentences.append(f"The holdings that cannot be traded carry {kept.sum():.1%} of the risk: {listed}.")
    return [" ".join(sentences), *_on_the_yardstick(study, model, table)]


def _on_the_yardstick(study: Comparison, model: str, table: pd.DataFrame) -> list[str]:
    """Tomorrow's check of the same book would otherwise come as a surprise."""
    weights = study.tables["weights"]
    weights = weights[(weights["model"] == model) & (weights["portfolio"] == study.settings.portfolio)]
    excess = (weights.set_index("ticker")["yardstick_risk_share"] - table["cap"])[table.index]
    over = excess[(excess > TOLERANCE) & (table["risk_share"] <= table["cap"] + TOLERANCE)]
    if over.empty:
        return []
    stocks = "one stock is above its cap, by" if len(over) == 1 else f"{len(over)} are above their caps, by up to"
    return [
        "These are the model's own risk shares. On the common yardstick, which cvarport risk and the What if sheet "
        f"use, {stocks} {100 * over.max():.2g} points."
    ]
