"""How time and memory grow with the size of the job."""

import numpy as np
import pandas as pd
from measure import panel, process, report, scratch, timed
from simulated import simulated_prices

import cvarport


def statuses(folder):
    table = pd.read_csv(scratch(folder) / "tables/comparison.csv").query("portfolio == 'min_cvar'")
    return "; ".join(f"{status}: {', '.join(rows['model'])}" for status, rows in table.groupby("status"))


def wide():
    for command in ("run", "network", "screen"):
        measured = process("-m", "cvarport", command, *panel("wide371"), "--out", scratch(command))
        report(f"`{command}` on `wide371` with volumes", measured, None, statuses(command) if command == "run" else "")


def thousand():
    simulated_prices(1000, 370).to_csv(scratch("thousand.csv"))
    models = ("glasso", "adaptive_glasso", "sample", "ledoit_wolf", "t_copula", "c_vine")
    measured = process(
        "-m",
        "cvarport.pipeline",
        "--prices",
        scratch("thousand.csv"),
        "--models",
        *models,
        "--out",
        scratch("thousand"),
    )
    report("1,000 simulated stocks, 370 days", measured, None, statuses("thousand"))


def growth():
    for stocks, days in ((20, 2000), (60, 2000), (200, 2000), (20, 6000), (20, 20_000)):
        close = simulated_prices(stocks, days)
        seconds, _ = timed(lambda close=close: cvarport.compare(close, start=close.index[0], jobs=1), 1)
        report(f"Default study from Python, {stocks} stocks, {days:,} days", seconds)


def reading():
    for name, stocks, days in (
        ("`miners60`'s size", 60, 4906),
        ("ten times that", 600, 4906),
        ("30 years of 2,500 stocks", 2500, 7600),
    ):
        close = simulated_prices(stocks, days).round(4)
        close = close.mask(np.random.default_rng(0).random(close.shape) < 0.2)
        close.to_csv(scratch("wide.csv"))
        layouts = ["wide"]
        if stocks < 1000:
            close.stack().dropna().rename_axis(["Date", "Ticker"]).rename("Close").to_csv(scratch("long.csv"))
            layouts.append("long")
        for layout in layouts:
            code = f"import cvarport; cvarport.read_prices({str(scratch(layout + '.csv'))!r})"
            report(f"Reading a {layout} CSV, {name}, whole process", process("-c", code))
