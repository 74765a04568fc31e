"""Where a portfolio's stocks stand against their caps on risk shares, which need not be the same for all."""

import pandas as pd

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


def cap_sentences(study: Comparison, model: str) -> str:
    table = shares_and_caps(study, model).loc[study.margins.tickers]
    cap = study.mandate.cap
    general, own = (table[(table["cap"] == cap) == side] for side in (True, False))
    sentences = []
    if len(own):
        listed = name_some(
            f"{ticker} carries {row['risk_share']:.1%} "
            + (f"against {percent(row['cap'])}" if row["cap"] < 1 else "with no cap")
            for ticker, row in own.sort_values("risk_share", ascending=False, kind="stable").iterrows()
        )
        sentences.append(f"Of the stocks with their own caps on risk, {listed}.")
    if len(general):
        whose = "the general cap is" if len(own) else "the cap is"
        limit = f"{whose} {percent(cap)}" if cap < 1 else "they have no cap" if len(own) else "there is no cap"
        none = "No other" if len(own) else "No stock"
        sentences.append(f"{none} carries more than {general['risk_share'].max():.1%} of the risk; {limit}.")
    if at_cap := count_at_cap(table):
        sentences.append("One stock is at its cap." if at_cap == 1 else f"{at_cap} stocks are at their caps.")
    return " ".join(sentences)
