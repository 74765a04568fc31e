"""A fund's year by the manual's routine: CVARPORT_SHARED=FOLDER python benchmarks/living.py [YEAR ...]

Each morning checks the book, each alarm is cured, and each month ends with a rebalance. Orders fill at the close.
The year ends in its history, which is left under results/.
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import cvarport
from cvarport.market.actions import Action
from cvarport.market.files.runs.record_files import write_run

VALUE = 150e6
STOCKS = 24
MANDATE = {
    "max_weight": 0.1,
    "max_risk_share": 0.09,
    "group_weights": {"*": (None, 0.35)},
    "max_tracking_error": 0.08,
}
# A CVaR budget is met with cash, and cash is tracking error, so in a storm the second of these contradicts itself.
VARIANTS = {
    "": {},
    ", budget": {"max_cvar": 0.035},
    ", budget and wider tracking": {"max_cvar": 0.035, "max_tracking_error": 0.15},
}
# Shares of the value that come in or go out, by the morning of the year.
FLOWS = {30: 0.1, 95: -0.05, 160: 0.03, 215: -0.1}
# The morning check stops to ask about Iluka's demerger of Deterra, and this is the analyst's answer.
RULINGS = (Action("ILU", pd.Timestamp("2020-10-23"), "drop"),)


def live(prices, days, mandate, flows, folder, **order_rules):
    """A row for each day: whether the morning alarmed, and what any orders did."""
    common = {"models": "t_copula_margins", **mandate}
    opening = cvarport.compare(prices, cash=VALUE, end=days[0], **common)
    book, since = opening.holdings_after, keep(opening, folder / "opening")
    rows = []
    for number, day in enumerate(days[1:], 1):
        today = {"end": day, "since": since, **common}
        morning = cvarport.assess(prices, holdings=book, **today)
        states = morning.tables["limits"]["state"]
        row = {"date": day, "alarm": morning.exit_status != 0, "is_new": (states == "new").any(), "reason": ""}
        latest = keep(morning, folder / f"{day:%F}")
        is_month_end = number + 1 == len(days) or days[number + 1].month != day.month
        flow = round(flows.get(number, 0.0) * morning.tables["risk"]["value"][0])
        if is_month_end or flow or row["alarm"]:
            row["reason"] = "flow" if flow else "rebalance" if is_month_end else "cure"
            last = cvarport.compare(
                prices, holdings=book, cash=flow, cure=row["reason"] == "cure", **today, **order_rules
            )
            book, latest = last.holdings_after, keep(last, folder / f"{day:%F}-orders")
            orders = last.tables["trades"]["value_traded"]
            row |= {
                "status": last.exit_status,
                "orders": np.count_nonzero(orders),
                "traded": orders.abs().sum() / last.tables["risk"]["value"][0],
                "cost": last.tables["trades"][["cost", "impact"]].sum(axis=None) / last.tables["risk"]["value"][0],
                "cash": book.cash / last.tables["risk"]["value"][0],
                "fails_after": cvarport.assess(prices, holdings=book, end=day, **common).breached,
            }
            if last.exit_status:
                print(f"{day:%F}: {cvarport.summary(last).splitlines()[0]} {last.rebalance.conflict}", file=sys.stderr)
        since = latest
        rows.append(row)
    return pd.DataFrame(rows)


def keep(study, folder):
    """The record alone, which is all that later studies read. A year of workbooks would take most of the time."""
    write_run(study.run, folder)
    return folder


def history_figures(runs, out):
    """The year's history, by the command line: the quickest of three."""
    command = [sys.executable, "-m", "cvarport", "history", runs, "--out", out]
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    days, parts = (pd.read_csv(out / f"tables/{name}.csv") for name in ("history", "attribution"))
    earned = (1 + days["return"]).prod() - 1
    return {
        "Return": f"{earned:.1%}",
        "Its gap to the sum of its parts": f"{abs(earned - parts['contribution'].sum()):.0e}",
        "Days past the VaR": int(days["breach"].sum()),
        "Folders in the history": len(list(runs.iterdir())),
        "Seconds for the history": round(min(seconds), 1),
    }


def figures(year):
    ordered = year[year["reason"] != ""]
    cures, rebalances = (year[year["reason"] == reason] for reason in ("cure", "rebalance"))
    return {
        "Mornings": len(year),
        "Alarms": int(year["alarm"].sum()),
        "Cures": len(cures),
        "Orders in a cure, median": cures["orders"].median(),
        "Traded in a cure, median": f"{cures['traded'].median():.1%}",
        "Cost of all the cures": f"{cures['cost'].sum():.2%}",
        "Cost of all the orders": f"{ordered['cost'].sum():.2%}",
        "Traded in a rebalance, median": f"{rebalances['traded'].median():.1%}",
        "Orders that exited 3": int((ordered["status"] == 3).sum()),
        "Books that failed after exit 0": int(ordered.query("status == 0")["fails_after"].sum()),
        "Days with no order, as the book was already the closest": int((ordered["orders"] == 0).sum()),
    }


def fund_of(everything, year):
    """The most traded stocks as the year opens, and a benchmark weighted by the root of their turnover."""
    known = everything.between(f"{year - 4}-01-01", f"{year}-12-31")
    opening = cvarport.compare(known, top=STOCKS, end=f"{year - 1}-12-31", models="sample")
    tickers = opening.margins.tickers
    size = np.sqrt((known.close * known.volume).loc[str(year - 1), tickers].mean())
    # The panel has no sectors, so the stocks are dealt into four groups.
    groups = {ticker: f"Group {number % 4 + 1}" for number, ticker in enumerate(size.sort_values().index)}
    prices = cvarport.Prices.from_frames(known.close[tickers], known.volume[tickers])
    days = known.close.index[known.close.index >= opening.margins.returns.dates[-1]]
    rulings = tuple(one for one in RULINGS if one.ticker in tickers)
    return replace(prices, groups=groups, actions=rulings), days, {**MANDATE, "benchmark": size / size.sum()}


def main(years):
    from forecasts import prices_of

    everything = prices_of("resources")
    columns = {}
    for year in years:
        prices, days, mandate = fund_of(everything, year)
        for name, more in VARIANTS.items():
            with tempfile.TemporaryDirectory() as folder:
                lived = figures(live(prices, days, mandate | more, FLOWS, Path(folder)))
                out = Path(f"results/living-{year}{name.replace(',', '').replace(' ', '-')}")
                columns[f"{year}{name}"] = lived | history_figures(Path(folder), out)
            print(pd.DataFrame(columns).to_string(), flush=True)


if __name__ == "__main__":
    main([int(year) for year in sys.argv[1:]] or [2020, 2022])
