"""The manual's example of a new kind of limit, added to a copy of the package."""

import sys

import pytest
from support import package_extended_as_in, read_table, run_program

BOUND = 0.1


def command(name, *flags, out):
    common = ["--universe", "demo", "--models", "c_vine", "--max-illiquid", str(BOUND), "--out", out]
    return run_program(sys.executable, "-m", "cvarport", name, *flags, *common)


def test_risk_reports_the_new_limit_and_run_holds_it(demo):
    package_extended_as_in("A new kind of limit")
    turnover = (demo.close * demo.volume).tail(60).mean()

    def illiquid_weight(folder):
        weights = read_table(folder, "positions").set_index("ticker")["weight"]
        return weights[turnover.reindex(weights.index) < 50e6].sum()

    before = command("risk", out="before")
    assert before.returncode == 4, before.stderr
    assert "(limit: max illiquid 10%)" in before.stdout
    level = read_table("before", "limits").set_index("subject").loc["illiquid stocks"]
    assert (level["level"], level["breached"]) == (pytest.approx(illiquid_weight("before")), True)

    flags = ["--holdings", "before/holdings.csv", "--max-risk-share", "1", "--headroom", "20%"]
    orders = command("run", *flags, out="orders")
    assert orders.returncode == 0, orders.stderr

    after = command("risk", "--holdings", "orders/holdings_after.csv", out="after")
    assert after.returncode == 0, after.stderr
    # The weight is at the aim, so the limit is what held it down.
    assert illiquid_weight("after") == pytest.approx(0.8 * BOUND, abs=1e-4)
