"""The comparison's charts."""

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.tickers import normalise_ticker
from cvarport.reports.comparison import dependence_charts, margin_charts
from cvarport.reports.comparison.words import headline_labels
from cvarport.reports.exposure_charts import history_chart, stress_chart
from cvarport.reports.html.figures import MOST_LABELS, Chart, axis, bars, level, line, names_axis
from cvarport.settings import percent
from cvarport.studies.comparison.study import Comparison


def make_charts(study: Comparison, ticker: str | None = None) -> dict[str, Chart]:
    """`ticker` is the stock that is shown by itself; by default the largest holding."""
    ticker = normalise_ticker(ticker) if ticker else str(study.portfolio.weights.idxmax())
    if ticker not in study.margins.tickers:
        raise DataError(f"{ticker} is not among the study's eligible stocks.")
    charts = {
        "history": history_chart(study.tables["risk_history"]),
        "weights": _weights(study),
        "models": _models(study),
    }
    if "trades" in study.tables:
        charts["trades"] = _trades(study)
    if "frontier" in study.tables:
        charts["frontier"] = _frontier(study)
    charts["stress"] = stress_chart(study, headline_labels(study))
    return (
        charts
        | dependence_charts.make_charts(study)
        | margin_charts.make_charts(study.margins, study.tables["margins"], ticker)
    )


def _weights(study: Comparison) -> Chart:
    held, cap = study.portfolio, study.mandate.cap
    table = pd.DataFrame({"Weight": held.weights, "Risk share": held.risk_shares})
    table = table[table["Weight"] > 0].sort_values("Weight", ascending=False)
    at_cap = (table["Risk share"] >= 0.99 * cap).sum()
    reading = f"{at_cap} of the {len(table)} holdings are at the cap. A calm stock needs more weight to reach it."
    traces = bars(table)
    if len(table) > MOST_LABELS:
        traces = [
            line(table.index, table[name], name, number, mode="markers", marker={"size": 5})
            for number, name in enumerate(table)
        ]
    layout = {
        "xaxis": names_axis(
            len(table), title={"text": "Holdings, largest first (hover for names)" * (len(table) > MOST_LABELS)}
        ),
        "yaxis": axis("Share of the portfolio", ".1%", rangemode="tozero"),
        "shapes": [level(cap, f"Cap on risk share, {percent(cap)}")] if cap < 1 else [],
    }
    if len(table) > MOST_LABELS:  # a few calm stocks would flatten all the rest
        layout["yaxis"] = axis("Share of the portfolio (log scale)", "~%", type="log", dtick="D2")
    return Chart(
        "Weights against risk shares",
        reading if cap < 1 else "With no cap, risk is shared like weight.",
        traces,
        layout,
        "portfolio",
    )


def _models(study: Comparison) -> Chart:
    table = study.tables["comparison"].dropna(subset="cvar").set_index("model")
    least, equal = (table[table["portfolio"] == name] for name in ("min_cvar", "equal_weight"))
    shown = least[["cvar", "model_cvar"]].set_axis(["Common yardstick", "Model's own figure"], axis=1)
    layout = {
        "xaxis": names_axis(len(shown)),
        "yaxis": axis("CVaR", ".1%"),
        "shapes": [level(equal["cvar"].iloc[0], "Equal weights")],
    }
    reading = "A model whose own figure is well below the yardstick only looks safer; it is not safer."
    return Chart("Each model's least-CVaR portfolio", reading, bars(shown), layout, "models")


def _trades(study: Comparison) -> Chart:
    table = study.tables["trade_weights"].set_index("ticker")[["weight_now", "weight_after"]]
    table = (
        table[table.any(axis=1)]
        .sort_values("weight_now", ascending=False)
        .set_axis(["Now", "After the orders"], axis=1)
    )
    bought = (table["After the orders"] - table["Now"]).clip(lower=0).sum()
    reading = f"The purchases come to {bought:.0%} of the portfolio's value."
    return Chart(
        "Before and after the orders",
        reading,
        bars(table),
        {"xaxis": names_axis(len(table)), "yaxis": axis("Weight", ".0%")},
        "orders",
    )


def _frontier(study: Comparison) -> Chart:
    table = study.tables["frontier"].dropna(subset="cvar")
    names = {"model_cvar": "Model's own figure", "cvar": "Common yardstick"}
    traces = [
        line(table["cap"], table[column], name, 1 - number, mode="lines+markers")
        for number, (column, name) in enumerate(names.items())
    ]
    dearest, loosest = table["cost_of_cap"].iloc[0], table["cap"].iloc[-1]
    reading = f"The tightest cap adds {dearest:.0%} to the CVaR; above {loosest:.0%} a cap costs nothing."
    return Chart(
        "What the cap costs",
        reading,
        traces,
        {"xaxis": axis("Cap on a stock's risk share", ".0%"), "yaxis": axis("CVaR", ".2%")},
    )
