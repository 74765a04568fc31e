"""Offshore and hedged books, out of sample: CVARPORT_SHARED=FOLDER python benchmarks/whole_book.py [JOB]

JOB is breaches, ten_days, correlation, new_york or hedge; by default all.
"""

import sys

import numpy as np
import pandas as pd
from measure import SHARED

import cvarport
from cvarport.studies.inputs import Inputs
from cvarport.studies.preparation import prepare
from cvarport.studies.settings import ModelSettings
from cvarport.studies.study import as_prices

ASX = ["BHP", "RIO", "FMG", "MIN", "IGO", "SFR", "RRL", "PRU", "WHC", "AWC", "NHC", "RMS"]
AMERICAN = ["FCX.US", "NEM.US", "NUE.US", "ALB.US", "ABX.TO", "AEM.TO", "CCO.TO", "TECK-B.TO"]
LONDON = ["RIO.L", "AAL.L", "GLEN.L"]
# Each book's weights, and the days that all its stocks have prices for.
BOOKS = {
    "Eight ASX, eight North American": (dict.fromkeys(ASX[:8] + AMERICAN, 1 / 16), "2008-01-01", "2024-02-16"),
    "Three ASX, three London": (dict.fromkeys(ASX[:3] + LONDON, 1 / 6), "2015-07-01", "2020-06-29"),
    "Twelve miners less XMJ": (dict.fromkeys(ASX, 1 / 12) | {"XMJ": -1.0}, "2008-01-01", "2024-05-31"),
    "Six long, six short": (dict(zip(ASX, np.resize([1 / 6, -1 / 6], 12), strict=True)), "2008-01-01", "2024-05-31"),
}
WINDOW = 750
DAYS = 10


def prices_of(tickers):
    files = [SHARED / "data" / name for name in ("liquid19_close.csv.gz", "indices_close.csv.gz", "offshore")]
    return cvarport.load_prices(prices=files, tickers=list(tickers))


def breaches():
    for name, (weights, start, end) in BOOKS.items():
        held = {"book": pd.DataFrame(weights, [start])}
        quick = {"models": "sample", "cost_weight": 0, "max_risk_share": 1, "hedge": ["XMJ"] * ("XMJ" in weights)}
        study = cvarport.backtest(prices_of(weights), strategies=held, start=start, end=end, window=WINDOW, **quick)
        scores = study.tables["forecast_scores"].query("model == 'book'").set_index("forecaster").loc["cvarport"]
        row = study.tables["backtest"].set_index("model").loc["book"]
        print(
            f"{name}: breached on {row['breach_rate']:.2%} of days, tail loss ratio {row['tail_loss_ratio']:.2f}; "
            f"less arch's loss {scores['against_arch']:+.3f} ({scores['lower']:+.3f} to {scores['upper']:+.3f})",
            flush=True,
        )


def ten_days():
    """Realised returns from closes and rates alone, over the forecast deviation."""
    for name, (weights, start, end) in list(BOOKS.items())[:2]:
        prices = as_prices(prices_of(weights), None)
        rates = {one: prices.rate_of(currency) for one, currency in prices.currencies.items()}
        days = prices.close["BHP"].dropna()[start:end].index
        worth = (
            prices.close.ffill()
            .reindex(days)
            .mul(pd.DataFrame(rates).ffill().reindex(days, method="ffill"), fill_value=1)
        )
        ratios = []
        for row in range(WINDOW, days.size - DAYS, DAYS):
            settings = ModelSettings(start=days[row - WINDOW], end=days[row], horizon=DAYS)
            forecast = prepare(prices, Inputs(), settings).forecast
            held = pd.Series(weights)[forecast.tickers]
            realised = (worth.iloc[row + DAYS] / worth.iloc[row] - 1)[held.index] @ held
            ratios.append(realised / np.sqrt(held @ forecast.covariance_for(held.to_numpy()) @ held))
        print(f"{name}: {len(ratios)} periods had {np.std(ratios):.3f} times the forecast deviation", flush=True)


def correlation():
    margins = cvarport.fit_margins(
        cvarport.clean_prices(
            prices_of(["BHP", "FCX.US"]), cvarport.CleaningSettings(start="2015-01-01", end="2020-12-31")
        )
    )
    by_date = margins.by_date.log
    for name, log in {
        "by date": by_date,
        "on one clock": margins.returns.log,
        "monthly": by_date.resample("ME").sum(),
    }.items():
        print(f"BHP and Freeport, {name}: {log.corr().iloc[0, 1]:.2f}", flush=True)


def new_york(end="2022-12-30"):
    """Four US miners at Yahoo's rate and at a currency fund's; and the big three against a fund of the world's."""
    series = pd.read_csv(SHARED / "data/commodities_close.csv.gz", index_col=0, parse_dates=True)
    prices = prices_of([*ASX[:3], *AMERICAN[:4], "AUDUSD=X"])
    close = prices.close.assign(**{"AUDUSD=X": cvarport.read_prices(SHARED / "data/offshore").close["AUDUSD=X"]})

    def figures(held, table, **options):
        shares = (1e6 / table[held].loc[:end].ffill().iloc[-1]).round()
        return cvarport.assess(table, holdings=shares, end=end, models="sample", **options).tables["risk"].iloc[0]

    for name, rate in {"Yahoo's rate": close["AUDUSD=X"], "FXA": series["FXA_ETF_USD"] / 100}.items():
        print(
            f"Four US miners, at {name}: {figures(AMERICAN[:4], close[AMERICAN[:4]].assign(AUDUSD=rate))['cvar']:.2%}"
        )
    with_fund = close[[*ASX[:3], "AUDUSD=X"]].join(series["PICK_ETF_USD"].rename("PICK.US"))
    print("Against PICK:", figures(ASX[:3], with_fund, benchmark="PICK.US")[["beta", "tracking_error"]].to_dict())


def hedge():
    """A $100 million fund of the 19 liquid miners under a CVaR budget, with 3% on cash."""
    stocks = pd.read_csv(SHARED / "data/liquid19_close.csv.gz", nrows=0).columns[1:].tolist()
    files = [SHARED / "data" / name for name in ("miners60_close.csv.gz", "indices_close.csv.gz")]
    prices = cvarport.load_prices(
        prices=files, volumes=SHARED / "data/miners60_volume.csv.gz", tickers=stocks, series=["XJO", "XMJ"]
    )
    fund = {"max_cvar": 0.025, "portfolio_value": 100e6, "cash_rate": 0.03, "start": "2008-01-01"}
    rows = {}
    for name, index in {"Cash": [], "XJO futures": ["XJO"], "XMJ futures": ["XMJ"]}.items():
        own = prices.without([one for one in ("XJO", "XMJ") if one not in index])
        study = cvarport.backtest(own, models="t_copula_margins", hedge=index, **fund)
        rows[name] = study.tables["backtest"].set_index("portfolio").loc["min_cvar"]
    columns = ["realised_cvar", "breach_rate", "annual_return", "max_drawdown", "annual_cost", "cash", "hedged"]
    print(pd.DataFrame(rows).T[columns].map("{:.2%}".format).to_string())


if __name__ == "__main__":
    for job in (breaches, ten_days, correlation, new_york, hedge):
        if job.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            job()
