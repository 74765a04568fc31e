"""Risk against cost, beside skfolio: CVARPORT_SHARED=FOLDER python benchmarks/costs.py PANEL TOP [COST_WEIGHT ...]

A $100 million fund with no cap on risk shares, and then with the default cap. It needs skfolio.
"""

import sys

import pandas as pd
from forecasts import HEADLINE, prices_of

import cvarport
from cvarport.mandates.settings import COST_WEIGHT

VALUE = 100e6
PEER = "ew_variance"


def main(panel, top, weights):
    prices = prices_of(panel)
    runs = {f"Ours, weight {weight:g}": {"cost_weight": weight, "max_risk_share": 1} for weight in weights}
    runs["Ours, with the default cap"] = {"strategies": [PEER]}
    rows = {}
    for name, settings in runs.items():
        study = cvarport.backtest(prices, top=top, models=HEADLINE, portfolio_value=VALUE, **settings)
        results = study.tables["backtest"].drop_duplicates("portfolio").set_index("portfolio")
        rows[name] = results.loc["min_cvar"]
    rows["skfolio's least variance"] = results.loc["strategy"]
    rows["Least historical CVaR"] = results.loc["historical_min_cvar"]
    rows["Equal weights"] = results.loc["equal_weight"]
    columns = ["realised_cvar", "annual_cost", "turnover", "annual_return", "max_realised_risk_share", "max_drawdown"]
    print(f"{panel}, top {top}, from {study.decisions[0]:%Y-%m-%d}")
    print(pd.DataFrame(rows).T[columns].map("{:.3%}".format).to_string())


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), [float(weight) for weight in sys.argv[3:]] or [0, COST_WEIGHT])
