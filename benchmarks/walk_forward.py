"""One model refitted each month, beside skfolio: CVARPORT_SHARED=FOLDER python benchmarks/walk_forward.py

skfolio minimises the historical CVaR. Ours is timed inside the same loop, and as a whole backtest.
"""

import pandas as pd
from measure import SHARED, report, timed
from skfolio import RiskMeasure
from skfolio.model_selection import WalkForward, cross_val_predict
from skfolio.optimization import MeanRisk

import cvarport
from cvarport.skfolio import MinCVaR
from cvarport.studies.workers import one_thread

WINDOW = 1000
MONTH = 21
MONTHS = 36


def compare_on(stocks):
    close = pd.read_csv(SHARED / "data/wide371_close.csv.gz", index_col=0, parse_dates=True)
    close = close.ffill().tail(WINDOW + MONTHS * MONTH + 1).dropna(axis=1)
    close = close.loc[:, (close.diff() != 0).mean() > 0.85].sample(stocks, axis=1, random_state=0)
    returns, months = close.pct_change().iloc[1:], WalkForward(train_size=WINDOW, test_size=MONTH)
    theirs, peer = timed(lambda: cross_val_predict(MeanRisk(risk_measure=RiskMeasure.CVAR), returns, cv=months), 1)
    for model in ("t_copula_margins", "glasso"):
        mine, ours = timed(lambda model=model: cross_val_predict(MinCVaR(1, model=model), returns, cv=months), 1)
        report(f"`{model}`, {stocks} stocks", mine, theirs, f"realised CVaR {ours.cvar:.3%} against {peer.cvar:.3%}")
    prices = cvarport.Prices(close, adjusted=frozenset(close))
    options = {"window": WINDOW, "rebalance": MONTH, "models": ["t_copula_margins"], "jobs": 1}
    report(f"The whole backtest, {stocks} stocks", timed(lambda: cvarport.backtest(prices, **options), 0)[0], theirs)


if __name__ == "__main__":
    with one_thread():
        for stocks in (15, 60):
            compare_on(stocks)
