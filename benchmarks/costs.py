"""Risk against cost, beside skfolio: CVARPORT_SHARED=FOLDER python benchmarks/costs.py PANEL TOP [COST_WEIGHT ...]

A $100 million fund with no cap on risk shares, and then with the default cap. It needs skfolio.
"""

import sys
from dataclasses import replace
from unittest import mock

import pandas as pd
from forecasts import HEADLINE, prices_of
from skfolio.moments import EWCovariance
from skfolio.optimization import MeanRisk
from skfolio.prior import EmpiricalPrior

import cvarport
from cvarport.mandates.mandate import build_mandate
from cvarport.mandates.settings import COST_WEIGHT
from cvarport.studies.backtest import schedule
from cvarport.studies.backtest.refit import Refit, refit
from cvarport.studies.backtest.strategies import INVERSE_VOLATILITY, Decision

VALUE = 100e6
HALF_LIFE = 125
# A weight of zero would take another path, on which the fits could not be shared.
NO_WEIGHT = 1e-12


def least_variance(returns):
    model = MeanRisk(prior_estimator=EmpiricalPrior(covariance_estimator=EWCovariance(half_life=HALF_LIFE)))
    weights = model.fit(returns.simple.iloc[1:].fillna(0.0)).weights_.clip(0)
    return Decision(pd.Series(weights / weights.sum(), returns.tickers))


def sharing_fits():
    """Every run has the same fits. skfolio takes one baseline's place, so it has the same stocks, days and costs."""
    done = {}

    def shared_refit(task):
        if task.settings.end not in done:
            fitted = refit(task)
            if isinstance(fitted, Refit):
                fitted.baselines[INVERSE_VOLATILITY] = least_variance(fitted.mandate.fund.forecast.margins.returns)
            done[task.settings.end] = fitted
        fitted = done[task.settings.end]
        if not isinstance(fitted, Refit):
            return fitted
        mandate = build_mandate(fitted.mandate.fund, task.settings, on_yardstick=True)
        return replace(fitted, mandate=mandate, aimed=mandate)

    return mock.patch.object(schedule, "refit", shared_refit)


def main(panel, top, weights):
    prices = prices_of(panel)
    runs = {f"Ours, weight {weight:g}": {"cost_weight": weight or NO_WEIGHT, "max_risk_share": 1} for weight in weights}
    runs["Ours, with the default cap"] = {}
    rows = {}
    with sharing_fits():
        for name, settings in runs.items():
            study = cvarport.backtest(prices, top=top, models=HEADLINE, portfolio_value=VALUE, jobs=1, **settings)
            results = study.tables["backtest"].drop_duplicates("portfolio").set_index("portfolio")
            rows[name] = results.loc["min_cvar"]
    rows["skfolio's least variance"] = results.loc[INVERSE_VOLATILITY.portfolio]
    rows["Least historical CVaR"] = results.loc["historical_min_cvar"]
    rows["Equal weights"] = results.loc["equal_weight"]
    columns = ["realised_cvar", "annual_cost", "turnover", "annual_return", "max_realised_risk_share", "max_drawdown"]
    print(f"{panel}, top {top}, from {study.decisions[0]:%Y-%m-%d}")
    print(pd.DataFrame(rows).T[columns].map("{:.3%}".format).to_string())


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), [float(weight) for weight in sys.argv[3:]] or [0, COST_WEIGHT])
