"""HiGHS keeps worker threads between solves, and a forked child has none of them."""

import os
import sys
from pathlib import Path

import pytest
from support import run_program

SCRIPT = """
import multiprocessing, sys
from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np
import pandas as pd

import cvarport
from cvarport.numerics.integer_program import IntegerProgram

rng = np.random.default_rng(0)
gains, sizes = rng.random(30), rng.random((4, 30))
returns = pd.DataFrame(rng.normal(0, 0.01, (400, 6)), columns=list("ABCDEF"))


def ours(_=None):
    program = IntegerProgram()
    program.variables("x", 30, 0.0, 3.0, -gains, is_whole=True)
    program.require(most=7.3, x=sizes)
    risk = cvarport.RiskModel.from_scenarios(returns)
    least = cvarport.allocate(risk, cvarport.Limits(max_risk_share=1), portfolios=["min_cvar"])["min_cvar"]
    return program.solve(0.0, 1000)[0]["x"].round().tolist(), least.cvar


def callers():
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", 4)
    highs.maximize(highs.addIntegral(ub=2.5))
    assert highs.getObjectiveValue() == 2


callers()
expected = ours()
with ThreadPoolExecutor(2) as threads:
    assert list(threads.map(ours, range(4))) == [expected] * 4
if sys.argv[1] == "caller":
    callers()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(ours).get(timeout=120) == expected
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.parametrize("last_to_solve", ["cvarport", "caller"])
def test_a_forked_child_solves_after_its_parent_and_a_callers_highs_is_left_free(last_to_solve):
    Path("forks.py").write_text(SCRIPT)
    done = run_program(sys.executable, "forks.py", last_to_solve)
    assert done.returncode == 0, done.stderr


def test_our_notice_of_compiling_leaves_code_with_no_module_alone():
    import numba

    import cvarport.numerics.kernels  # noqa: F401

    scope = {}
    exec("def doubled(x):\n    return 2 * x", scope)
    scope["doubled"].__module__ = None
    assert numba.njit(scope["doubled"])(21) == 42
