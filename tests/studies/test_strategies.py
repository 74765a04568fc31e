"""Anyone's strategy or objective beside ours, and cvarport inside skfolio and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from support import make_market, margins_of, read_table

import cvarport
from cvarport import DataError

CLOSE, VOLUME = make_market(420, 5)
RETURNS = CLOSE.pct_change().iloc[1:]
QUICK = {"models": "sample"}
WALK = {"window": 300, "rebalance": 40, **QUICK}


def inverse_variance(returns):
    return 1 / returns.var() / (1 / returns.var()).sum()


class Momentum(BaseEstimator):
    def fit(self, returns):
        self.weights_ = (returns.tail(20).sum().rank() / 15).to_numpy()
        return self


class NearEqual(cvarport.Objective):
    def score(self, population):
        return ((population.weights - [0.3, 0.3, 0.2, 0.1, 0.1]) ** 2).sum(axis=1)


def weights_of(study, model):
    table = study.tables["backtest_weights"].query("model == @model")
    return table.pivot(index="date", columns="ticker", values="weight")


def test_no_strategy_can_see_the_future():
    dated = pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(5), 420), CLOSE.index, CLOSE.columns)
    seen = []

    def spy(returns):
        seen.append(returns.copy())
        # Nor can it spoil what the next strategy is given.
        returns.iloc[:] = 0.0
        return np.full(5, 0.2)

    def walk(close, dated):
        strategies = {"spy": spy, "function": inverse_variance, "estimator": Momentum(), "dated": dated}
        return cvarport.backtest(close, strategies=strategies, **WALK)

    study = walk(CLOSE, dated)
    for date, returns in zip(study.decisions, seen, strict=True):
        pd.testing.assert_frame_equal(returns, RETURNS[:date].tail(300), check_freq=False, check_index_type=False)
    cut = study.decisions[1]
    is_past = np.asarray(CLOSE.index <= cut)[:, None]
    other = walk(
        CLOSE * np.where(is_past, 1, np.linspace([1] * 5, [2, 1, 0.5, 1, 1], 420) / 1.1),
        dated.where(np.tile(is_past, 5), 0.2),
    )
    for name in ("function", "estimator", "dated"):
        ours, theirs = weights_of(study, name), weights_of(other, name)
        pd.testing.assert_frame_equal(ours[:cut], theirs[:cut])
        assert not np.allclose(ours.iloc[-1], theirs.iloc[-1])
    np.testing.assert_allclose(weights_of(study, "dated"), dated.loc[study.decisions])


def test_a_strategy_pays_the_same_costs_and_is_in_every_table_and_test():
    strategies = {"mine": lambda returns: np.full(5, 0.2), "ours": cvarport.MinCVaR(0.25, model="sample")}
    study = cvarport.backtest(CLOSE, VOLUME, strategies=strategies, max_weight=0.3, portfolio_value=5e7, **WALK)
    results = study.tables["backtest"].set_index(["model", "portfolio"])
    figures = ["realised_cvar", "annual_return", "annual_cost", "turnover", "breach_rate", "tail_loss_ratio"]
    assert results.loc[("mine", "strategy"), figures].tolist() == pytest.approx(
        results.loc[("baseline", "equal_weight"), figures].tolist()
    )
    assert results.loc[[("mine", "strategy"), ("ours", "strategy")], "status"].tolist() == ["ok", "exceeds_limits"]
    assert "--max-weight 30%" in study.tables["backtest_events"].query("model == 'ours'")["detail"].iloc[0]
    for name, table in study.tables.items():
        if "portfolio" in table and name != "backtest_events":
            assert {"mine", "ours"} <= set(table["model"]), name
    assert "mine" in set(study.tables["cvar_differences"]["model_a"])
    assert "Against mine" in " ".join(cvarport.summary(study).split())
    assert (cvarport.save(study, "out") / "backtest.xlsx").exists()


def test_only_the_first_purchase_is_free_and_not_one_after_a_spell_in_cash():
    walk = WALK | {"rebalance": 20}
    dates = cvarport.backtest(CLOSE, **walk).decisions
    timed = pd.DataFrame(np.outer([0, 1, 0, 1], np.full(5, 0.2)), dates[:4], CLOSE.columns)
    study = cvarport.backtest(CLOSE, strategies={"timed": timed}, cost_bps=50, **walk)
    daily = study.tables["backtest_daily"].query("model == 'timed'")
    costs = 1 - (1 + daily["net_return"]) / (1 + daily["gross_return"])
    np.testing.assert_allclose(costs.iloc[:80:20], [0, 0, 0.005, 0.005], atol=1e-4)


def test_a_comparison_measures_and_checks_a_strategy_as_it_does_its_own():
    held = dict.fromkeys(CLOSE, 10_000)
    study = cvarport.compare(CLOSE, strategies={"mine": inverse_variance}, holdings=held, max_weight=0.3, **QUICK)
    weights = inverse_variance(RETURNS)
    row = study.tables["comparison"].set_index("model").loc["mine"]
    values = 10_000 * CLOSE.iloc[-1]
    assert row[["portfolio", "status"]].tolist() == ["strategy", "exceeds_limits"]
    cost = 0.001 * (weights * values.sum() - values).abs().sum()
    assert row[["cvar", "cost"]].tolist() == pytest.approx([study.yardstick.cvar(weights), cost])
    for name in ("weights", "limits", "stress_shock", "stress_history"):
        assert "mine" in set(study.tables[name]["model"]), name
    assert (cvarport.save(study, "out") / "comparison.xlsx").exists()


def test_a_recipe_admits_your_own_objectives_and_strategies_and_will_not_decide_without_them(cli):
    own = {"objectives": {"Near": NearEqual()}, "strategies": {"mine": inverse_variance}}
    folder = cvarport.save(cvarport.compare(CLOSE, portfolio="Near", max_risk_share=1, **own, **QUICK), "out")
    named = "your own objectives (Near) and your own strategies (mine)"
    assert f"cannot repeat the study, which used {named}" in (folder / "recipe.toml").read_text(encoding="utf-8")
    sheet = pd.read_excel(folder / "comparison.xlsx", "Settings", header=None, engine="calamine")
    assert sheet[0].str.contains(f"cannot repeat {named}", regex=False).any()
    refused = cli("run", "out/recipe.toml")
    assert (refused.status, "your own objective from Python (Near)" in refused.err) == (2, True)
    chosen = cli("run", "out/recipe.toml", "--portfolio", "min_cvar", tables_only=True)
    assert (chosen.status, "the results leave out Near, mine." in chosen.err) == (0, True)


def test_your_own_objective_can_lead_a_comparison_and_a_backtest():
    options = {"objectives": {"Near": NearEqual()}, "portfolio": "Near", "max_risk_share": 1, "cost_weight": 0}
    wanted = [0.3, 0.3, 0.2, 0.1, 0.1]
    study = cvarport.compare(CLOSE, cash=1e6, **options, **QUICK)
    np.testing.assert_allclose(study.tables["trade_weights"]["weight_after"], wanted, atol=1e-3)
    walked = cvarport.backtest(CLOSE, **options, **WALK)
    weights = walked.tables["backtest_weights"].query("portfolio == 'Near'")["weight"]
    np.testing.assert_allclose(weights, wanted * len(walked.decisions), atol=1e-4)
    assert all("Near" in cvarport.summary(one) for one in (study, walked))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategies": {"sample": inverse_variance}}, "no model or other strategy has"),
        ({"strategies": {"mine": Momentum}}, "must be an object with fit"),
        ({"strategies": [inverse_variance]}, "mapping from names"),
        ({"strategies": ["hpr"]}, "no strategy called hpr"),
        ({"strategies": {"mine": lambda returns: [0.5, 0.5]}}, "mine, on 2024-06-28: Give the weights"),
        ({"strategies": {"mine": lambda returns: [20] * 5}}, "Give fractions"),
        ({"strategies": {"mine": pd.DataFrame({"ZZZ": [1.0]}, ["2020-01-01"])}}, "holds ZZZ"),
        ({"portfolio": NearEqual()}, "pass your own as objectives"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(DataError, match=message):
        cvarport.compare(CLOSE, **options, **QUICK)


def test_skfolios_portfolios_are_offered_by_name(cli):
    optimization = pytest.importorskip("skfolio.optimization")
    CLOSE.to_csv("prices.csv")
    names = ["hrp", "herc", "nco", "cdar", "max_drawdown", "ew_variance"]
    assert (
        cli("run", "--prices", "prices.csv", "--models", "sample", "--strategies", *names, "--out", "out").status == 0
    )
    weights = (
        read_table("out", "weights")
        .query("portfolio == 'strategy'")
        .pivot(index="ticker", columns="model", values="weight")
    )
    assert weights[names].sum().tolist() == pytest.approx([1] * 6, abs=1e-5)
    np.testing.assert_allclose(weights["hrp"], optimization.HierarchicalRiskParity().fit(RETURNS).weights_)


def test_our_forecast_and_our_optimiser_run_inside_skfolio():
    skfolio = pytest.importorskip("skfolio")
    from skfolio.model_selection import WalkForward, cross_val_predict
    from skfolio.optimization import MeanRisk

    from cvarport.skfolio import ForecastPrior, MinCVaR

    ours = cvarport.MinCVaR(1, model="sample").fit(RETURNS).weights_
    least_variance = MeanRisk(prior_estimator=ForecastPrior("sample")).fit(RETURNS).weights_
    np.testing.assert_allclose(least_variance, ours, atol=2e-3)
    on_scenarios = cvarport.MinCVaR(1, model="sample", risk="scenario", settings={"scenarios": 5000}).fit(RETURNS)
    theirs = MeanRisk(risk_measure=skfolio.RiskMeasure.CVAR, prior_estimator=ForecastPrior("sample")).fit(RETURNS)
    np.testing.assert_allclose(theirs.weights_, on_scenarios.weights_, atol=2e-3)
    tested = cross_val_predict(MinCVaR(0.3, model="sample"), RETURNS, cv=WalkForward(train_size=300, test_size=50))
    first = cvarport.MinCVaR(0.3, model="sample").fit(RETURNS.iloc[:300])
    np.testing.assert_allclose(tested.returns[:50], first.predict(RETURNS.iloc[300:350]))


def test_the_estimator_declares_its_gaps_and_its_feature_names():
    fitted = cvarport.MinCVaR(model="sample").fit(RETURNS)
    assert (get_tags(fitted).input_tags.allow_nan, list(fitted.feature_names_in_)) == (True, list(RETURNS))
    assert not hasattr(fitted.fit(RETURNS.to_numpy()), "feature_names_in_")


def test_an_estimator_that_weights_days_itself_does_so_once():
    margins = margins_of(np.log1p(RETURNS))
    scores, weights = margins.normal_scores, margins.day_weights

    class OwnWeights(BaseEstimator):
        def fit(self, X):
            self.covariance_ = (X.T * weights) @ X

    class GivenWeights(BaseEstimator):
        def fit(self, X, sample_weight=None):
            self.covariance_ = (X.T * sample_weight) @ X

    once = (scores.T * weights) @ scores
    for estimator in (OwnWeights(), GivenWeights()):
        found = cvarport.fit_dependence(estimator, margins).correlation
        np.testing.assert_allclose(found, once / np.sqrt(np.outer(np.diag(once), np.diag(once))))
