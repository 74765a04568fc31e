"""The manual's CVaR budget and tracking limit: CVARPORT_SHARED=FOLDER python benchmarks/funds.py"""

from measure import SHARED

import cvarport

DATA = SHARED / "data"
SETTINGS = {"top": 20, "models": "t_copula_margins"}
SHOWN = [
    "portfolio",
    "realised_cvar",
    "annual_return",
    "max_drawdown",
    "turnover",
    "tracking_error",
    "information_ratio",
    "failed_refits",
]

if __name__ == "__main__":
    volumes = DATA / "resources_volume.csv.gz"
    stocks = cvarport.read_prices(DATA / "resources_close.csv.gz", volumes)
    budget = cvarport.backtest(stocks, max_cvar=0.025, **SETTINGS)
    print(budget.tables["backtest_daily"]["date"].min(), budget.tables["cash_budget"].to_string(), sep="\n")
    print(budget.tables["backtest"].filter(SHOWN).to_string(), flush=True)
    both = cvarport.read_prices([DATA / "resources_close.csv.gz", DATA / "indices_close.csv.gz"], volumes)
    # The default cap on risk shares cannot follow an index that one stock dominates.
    tracked = cvarport.backtest(
        both.select([*stocks.tickers, "XMJ"]),
        start="2005-01-01",
        max_tracking_error=0.08,
        max_risk_share=1,
        benchmark="XMJ",
        **SETTINGS,
    )
    print(
        tracked.tables["backtest_daily"]["date"].min(), tracked.tables["backtest"].filter(SHOWN).to_string(), sep="\n"
    )
