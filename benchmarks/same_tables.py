"""Whether a change moved any figure: save the tables of a spread of studies from two checkouts, and compare them.

PYTHONPATH=OLD python benchmarks/same_tables.py save before.pickle
python benchmarks/same_tables.py save after.pickle
python benchmarks/same_tables.py compare before.pickle after.pickle
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cvarport

ROOT = Path(__file__).parents[1]
TOLERANCE = 1e-6


def studies():
    demo = cvarport.load_prices(universe="demo")
    with_series = cvarport.load_prices(universe="demo", series=["SIM-INDEX", "SIM-ORE"])
    book = cvarport.read_statement(ROOT / "data/book.csv")
    returns = cvarport.read_expected_returns(ROOT / "data/expected_returns.csv")
    members = pd.Series(np.linspace(2, 1, len(demo.candidates)), demo.candidates)
    data = Path(os.environ["CVARPORT_SHARED"]) / "data"
    real = cvarport.read_prices(data / "resources_close.csv.gz", data / "resources_volume.csv.gz")
    held = {"BHP": 9000, "RIO": 2000, "FMG": 9000, "NST": 9000, "SFR": 20000, "AIS": 90000, "GRR": 90000}
    one = {"models": "c_vine"}
    free = one | {"max_risk_share": 1}
    limits = {"max_weight": 0.12, "group_weights": "Gold=10%:30%", "group_risk_shares": "*=:35%"}
    stress = {"drivers": "SIM-ORE", "shock": ["SIM-ORE=-10%", "Gold=-15%", "SIM-FE1=-10%"], "benchmark": "SIM-INDEX"}
    earlier = cvarport.save(cvarport.assess(demo, end="2024-11-29", **one), Path(tempfile.mkdtemp()) / "earlier")
    run, risk, backtest = cvarport.compare, cvarport.assess, cvarport.backtest
    return {
        "default": lambda: run(demo),
        "paper": lambda: run(demo, forecast="static", risk="gaussian", max_risk_share=0.03, nearest_feasible=True),
        "groups and frontier": lambda: run(demo, frontier=True, expected_returns=returns, **one, **limits),
        "horizon and index": lambda: run(with_series, horizon=10, max_tracking_error=0.08, **one, **stress),
        "members": lambda: run(demo, benchmark=members, max_active_weight=0.06, **free),
        "scenarios": lambda: run(demo, risk="scenario", scenarios=4000, **free),
        "few holdings": lambda: run(demo, max_holdings=8, min_position=0.04, **one),
        "budget": lambda: run(demo, max_cvar=0.015, max_weight=0.1, expected_returns=returns, **one),
        "orders": lambda: run(demo, holdings=book, cash=50_000, min_order=500, **free),
        "orders from a fund": lambda: run(demo, holdings=demo.example_book, max_turnover=0.2, since=earlier, **free),
        "risk": lambda: risk(
            with_series, max_risk_share=0.1, what_if={"SIM-FE1": "-1%"}, since=earlier, **limits, **stress
        ),
        "risk at ten days": lambda: risk(demo, horizon=10, benchmark=members, max_tracking_error=0.1, max_adv=2),
        "backtest": lambda: backtest(demo, rebalance=126, jobs=1, max_weight=0.2, **free),
        "backtest with turnover": lambda: backtest(demo, rebalance=126, max_turnover=0.1, **free),
        "real": lambda: run(real, top=20),
        "real orders": lambda: run(real, top=20, holdings=held, **free),
        "real risk": lambda: risk(real, top=20, holdings=held, max_weight=0.2, **one),
        "real backtest": lambda: backtest(real, top=15, start="2016-01-01", rebalance=126, jobs=1, **free),
    }


def differences(before, after):
    if len(before) != len(after):
        yield f"{len(before)} rows became {len(after)}"
        return
    labels = [
        name
        for name in ("book", "model", "portfolio", "limit", "subject", "group", "scenario", "ticker")
        if name in before
    ]
    before, after = (table.sort_values(labels, kind="stable") for table in (before, after))
    for column in before:
        if column not in after:
            yield f"{column} is gone"
        elif pd.api.types.is_float_dtype(before[column]):
            old, new = before[column].to_numpy(), after[column].to_numpy(dtype=float)
            gaps = np.where(np.isnan(old) & np.isnan(new), 0.0, np.abs(new - old) / np.fmax(np.abs(old), 1.0))
            if not gaps.max(initial=0.0) <= TOLERANCE:
                yield f"{column} {gaps.max():.1e}"
        elif list(map(str, before[column])) != list(map(str, after[column])):
            yield f"{column} differs"


def compare(before, after):
    for study, tables in before.items():
        for name, table in tables.items():
            found = list(differences(table, after[study][name])) if name in after[study] else ["it is gone"]
            if found:
                print(f"{study}, {name}: {'; '.join(found)}")
    print(f"Compared {sum(map(len, before.values()))} tables of {len(before)} studies.")


if __name__ == "__main__":
    if sys.argv[1] == "save":
        pd.to_pickle({name: dict(study().tables) for name, study in studies().items()}, sys.argv[2])
    else:
        compare(*map(pd.read_pickle, sys.argv[2:]))
