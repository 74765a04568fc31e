"""How sound a held book's figures are, for docs/method/results.md.

CVARPORT_SHARED=FOLDER python benchmarks/book_figures.py [JOB ...]

JOB is unheld, suspended, tracking, drivers, dividends or bust; by default all.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
from measure import SHARED, scratch
from subsets import read_panel

import cvarport

DATA = SHARED / "data"
QUARTER = 63
STORMS_AND_CALMS = ["2008-10-10", "2011-08-09", "2013-04-16", "2016-06-30", "2020-03-13", "2022-01-28", "2024-03-01"]
DRIVEN = [
    ("IRONORE_62_USD", -0.1, "BHP RIO FMG"),
    ("GOLD_FUT_USD", -0.1, "NCM NST EVN RRL"),
    ("COPPER_LME_USD", -0.1, "BHP SFR"),
    ("AUDUSD", -0.05, "BHP RIO FMG"),
]


@cache
def panel():
    return read_panel("resources_close"), read_panel("resources_volume")


def most_traded(day, count):
    prices, settings = cvarport.Prices.from_frames(*panel()), cvarport.CleaningSettings(end=day)
    return cvarport.clean_prices(prices, settings, top=count, stop_on_falls=False).tickers


def assessed(held, day, stocks=None, series=None, **settings):
    """Equal dollars in the stocks `held`, with only their prices unless other `stocks` are named."""
    close, volume = (table.loc[:day, stocks or held] for table in panel())
    shares = (1e7 / close[held].ffill().iloc[-1]).round()
    if series is not None:
        close = close.join(series.dropna().loc[:day], how="outer")
    return cvarport.assess(close, volume, holdings=shares, holdings_date=day, models="sample", **settings)


def figure(study, name):
    return study.tables["risk"][name].iloc[0]


def unheld():
    """A random six of the 40 most traded: alone, with 19 more, with the whole panel, and with its top ten."""
    rng = np.random.default_rng(0)
    rows = []
    for day in STORMS_AND_CALMS:
        order = rng.permutation(most_traded(day, 40)).tolist()
        every = list(panel()[0])
        files = {"19 more": (order[:25], None), "all": (every, None), "--top 10": (every, 10)}
        for horizon in (1, 10):
            alone = cvar_and_shock(assessed(order[:6], day, horizon=horizon))
            for name, (stocks, top) in files.items():
                among = cvar_and_shock(assessed(order[:6], day, stocks, horizon=horizon, top=top))
                rows.append((horizon, name, *(among / alone)))
    table = pd.DataFrame(rows, columns=["horizon", "file", "cvar", "shock"])
    print(table.groupby(["horizon", "file"]).agg(["min", "max"]).round(3))


def cvar_and_shock(study):
    return np.array([figure(study, "cvar"), study.tables["stress_shock"]["expected_loss"].iloc[0]])


def suspended(silent_days=30):
    """As `unheld`, with one of the six suspended."""
    rng = np.random.default_rng(0)
    ratios = []
    for day in STORMS_AND_CALMS:
        held = rng.permutation(most_traded(day, 40)).tolist()[:6]
        close, volume = (table.loc[:day].copy() for table in panel())
        shares = (1e7 / close[held].ffill().iloc[-1]).round()
        close.loc[close.index[-silent_days:], held[0]] = np.nan
        options = {"holdings": shares, "holdings_date": day, "models": "sample"}
        alone, among = (cvarport.assess(close[stocks], volume[stocks], **options) for stocks in (held, list(close)))
        ratios.append(figure(among, "cvar") / figure(alone, "cvar"))
    print(f"With a suspended holding, the whole panel moves the CVaR by x{min(ratios):.3f} to x{max(ratios):.3f}.")


def tracking(years=range(2019, 2024)):
    """Each week, equal weights in the year's 20 most traded: the forecast against XMJ, and the quarter after."""
    index = read_panel("indices_close")["XMJ"]
    rows = []
    for year in years:
        held = most_traded(f"{year}-01-01", 20)
        returns = cvarport.clean_prices(cvarport.Prices.from_frames(*panel()).select(held), fewest=1).simple
        held = [ticker for ticker in held if ticker in returns]
        active = returns.mean(axis=1) - index.reindex(returns.index).ffill().pct_change()
        for day in active.loc[str(year)].index[::5]:
            forecast = figure(assessed(held, day, series=index, benchmark="XMJ"), "tracking_error")
            rows.append((year, forecast, np.sqrt(252 * np.mean(active.loc[day:].iloc[1 : 1 + QUARTER] ** 2))))
    table = pd.DataFrame(rows, columns=["year", "forecast", "realised"])
    changes = table.groupby("year")["forecast"].pct_change().abs()
    ratio = (table["realised"] / table["forecast"]) ** 2
    print(
        f"{len(table)} weeks. Weekly change: {changes.quantile(0.99):.1%} at the 99th percentile, {changes.max():.1%} "
        f"at most. QLIKE over the next quarter: {np.mean(ratio - np.log(ratio) - 1):.3f}."
    )


def drivers(first="2014-12-30", last="2022-12-30"):
    for driver, move, stocks in DRIVEN:
        held, series = stocks.split(), read_panel("commodities_close")[driver]
        study = assessed(held, last, series=series, start=first, drivers=driver, shock={driver: move})
        shock = study.tables["stress_shock"].iloc[0]
        close = panel()[0][held].loc[first:last]
        ten_days = np.log(close.assign(driver=series.ffill().reindex(close.index, method="ffill")).ffill()).diff(10)
        beta = ten_days[held].mean(axis=1).cov(ten_days["driver"]) / ten_days["driver"].var()
        print(
            f"{driver} {move:+.0%}, {stocks}: loses {shock['expected_loss']:.1%}, and {-move * beta:.1%} by the "
            f"ten-day regression. CVaR that day {shock['tail_loss']:.1%}; the worst day was "
            f"{study.tables['stress_history'].iloc[0]['loss']:.1%}. Its share of the risk is "
            f"{study.tables['exposures']['risk_share'].iloc[0]:.0%}."
        )


def dividends(day="2019-03-08", held=("BHP", "RIO")):
    """Both went ex-dividend the day before. Their dividends are the steps in the ratio of adjusted to plain closes."""
    close = panel()[0].loc["2011":day, list(held)]
    adjusted = read_panel("adjusted10_close").reindex_like(close)
    yields = 1 - (adjusted / close).ffill().shift() / (adjusted / close).ffill()
    paid = (yields * close.ffill().shift()).where(yields > 0.005, 0.0)
    files = {
        "Adjusted closes": {"Close": adjusted},
        "Closes": {"Close": close},
        "Closes and dividends": {"Close": close, "Dividends": paid},
        "Adjusted closes and dividends": {"Close": adjusted, "Dividends": paid * adjusted.shift() / close.shift()},
    }
    for name, fields in files.items():
        long = pd.concat({field: table.stack() for field, table in fields.items()}, axis=1)
        long.rename_axis(["Date", "Ticker"]).to_csv(scratch("dividends.csv"))
        prices = cvarport.read_prices(scratch("dividends.csv"))
        shares = (1e7 / prices.as_traded.iloc[-1]).round()
        cvars = (figure(cvarport.assess(prices, holdings=shares, models="sample", horizon=h), "cvar") for h in (1, 10))
        print(f"{name}: CVaR {' and '.join(f'{cvar:.2%}' for cvar in cvars)} at one day and at ten.")


def bust(day="2024-05-01"):
    index = read_panel("indices_close")["XMJ"]
    for count in (10, 20, 30):
        study = assessed(most_traded(day, count), day, series=index, benchmark="XMJ")
        row = study.tables["stress_periods"].set_index("period").loc["2011 to 2015 mining bust"]
        print(f"The {count} most traded:", row.drop(["book", "start", "end"]).to_dict())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (unheld, suspended, tracking, drivers, dividends, bust)}
    for name in sys.argv[1:] or parts:
        parts[name]()
