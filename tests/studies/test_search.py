"""Differential evolution searches by default, and can search alone."""

import tomllib

import numpy as np
import pytest
from support import ROOT, make_market

import cvarport
from cvarport.allocation.solvers import interior_point

CLOSE = make_market(420, 20, seed=3)[0]
OPTIONS = {"models": "c_vine", "risk": "gaussian"}


def test_by_default_evolution_runs_and_is_polished(demo_study):
    table = demo_study.tables["search"]
    assert len(table) == 2 * len(demo_study.runs)
    assert (table["generations"] > 0).all()
    least = table.query("portfolio == 'min_cvar'")
    own = demo_study.tables["comparison"].query("portfolio == 'min_cvar'")["model_cvar"]
    assert list(least["polished_cvar"]) == list(own)
    assert (least["polished_cvar"] < least["evolved_cvar"]).all()
    assert (least["evolved_cvar"] < 1.1 * least["polished_cvar"]).all()


def test_a_convex_problem_needs_no_evolution():
    row = cvarport.compare(CLOSE, max_risk_share=1, **OPTIONS).tables["search"].iloc[0]
    assert (row["portfolio"], row["generations"]) == ("min_cvar", 0)
    assert np.isnan(row["evolved_cvar"])


@pytest.mark.parametrize("more", [{}, {"max_weight": 0.1, "max_holdings": 14}, {"max_cvar": 0.01, "max_weight": 0.06}])
def test_evolution_alone_comes_within_half_a_percent(monkeypatch, more):
    polished = cvarport.compare(CLOSE, **OPTIONS, **more)
    monkeypatch.setattr(interior_point, "_run", None)
    alone = cvarport.compare(CLOSE, search="evolution", resamples=0, **OPTIONS, **more)
    ours, best = (study.portfolio.cvar / study.portfolio.weights.sum() for study in (alone, polished))
    assert alone.portfolio.status == "ok"
    assert best * (1 - 1e-4) <= ours <= best * 1.005
    row = alone.tables["search"].iloc[0]
    assert row["generations"] >= 200
    assert row["evolved_cvar"] == pytest.approx(alone.portfolio.cvar)
    assert np.isnan(row["polished_cvar"])


def test_a_backtest_takes_the_search_too():
    close = CLOSE.iloc[:, :5]
    hybrid = cvarport.backtest(close, window=350, rebalance=100, jobs=1, **OPTIONS)
    alone = cvarport.backtest(close, window=350, rebalance=100, jobs=1, search="evolution", **OPTIONS)
    weights = [study.tables["backtest_weights"]["weight"] for study in (hybrid, alone)]
    np.testing.assert_allclose(*weights, atol=5e-3)
    assert not np.allclose(*weights, atol=1e-9, rtol=0)


def test_the_papers_recipe_uses_evolution_alone():
    assert tomllib.loads((ROOT / "pipelines/paper.toml").read_text(encoding="utf-8"))["search"] == "evolution"
