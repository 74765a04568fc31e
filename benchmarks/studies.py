"""Whole commands: beside a plain script, and at sizes past everyday use."""

import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import plain_study
from measure import SHARED, panel, process, report, scratch, timed
from simulated import simulated_prices

import cvarport

LIQUID = SHARED / "data/liquid19_close.csv.gz"
RELEASE = "572d6c1"


@cache
def release():
    """The environment in which ``python -P -m cvarport`` is release 0.3.0, with its kernels compiled."""
    folder = scratch("release")
    folder.mkdir()
    archive = subprocess.run(
        ["git", "archive", RELEASE], cwd=Path(__file__).parents[1], capture_output=True, check=True
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    process("-P", "-m", "cvarport", "run", "--universe", "demo", "--out", scratch("compiled"), PYTHONPATH=str(folder))
    return {"PYTHONPATH": str(folder)}


def command(*flags, out, **options):
    # With -P the package is the one on PYTHONPATH, and not any in the working folder.
    return process("-P", "-m", "cvarport", *flags, "--out", scratch(out), **options)


def statuses(folder, table="comparison"):
    rows = pd.read_csv(scratch(folder) / f"tables/{table}.csv").query("portfolio == 'min_cvar'")
    return "; ".join(f"{len(models)} models {status}" for status, models in rows.groupby("status"))


def study():
    ours = command("run", *panel("liquid19"), out="study", repeats=5)
    theirs = process(Path(plain_study.__file__), LIQUID, scratch("plain"), repeats=2)
    close = plain_study.last_eight_years(LIQUID)
    our_time, result = timed(lambda: cvarport.compare(close))
    their_time, (weights, _, covariances) = timed(lambda: plain_study.study(close), 0)
    on_yardstick = np.mean([result.yardstick.cvar(weights[model, "min_cvar"].to_numpy()) for model in covariances])
    mine = result.tables["comparison"].query("portfolio == 'min_cvar'")["cvar"].mean()
    quality = f"mean yardstick CVaR {mine:.3%} against {on_yardstick:.3%}"
    report("Default study of `liquid19`, beside the plain script", ours, theirs, quality)
    report("The same from Python, with no outputs", our_time, their_time)


def large():
    ours = command("backtest", *panel("resources"), "--top", 100, out="top")
    report("`backtest --top 100` of `resources`", ours, None, statuses("top", "backtest"))
    simulated_prices(1500, 8 * 252).round(4).to_csv(scratch("large.csv"))
    ours = command("run", "--prices", scratch("large.csv"), out="large")
    report("Default study of 1,500 simulated stocks over eight years", ours, None, statuses("large"))


def first_run():
    demo = ("run", "--universe", "demo")
    seconds = []
    for name, source in (("now", {}), ("old", release())):
        first, second = (
            command(*demo, out=name, NUMBA_CACHE_DIR=str(scratch(f"{name} kernels")), **source) for _ in range(2)
        )
        seconds.append(first.seconds - second.seconds)
    report("Compiling the kernels on the first run, beside release 0.3.0", *seconds)
