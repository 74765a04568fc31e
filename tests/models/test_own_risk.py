"""Labels at the Python boundary, and risk models, objectives and budgets of the caller's own."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from support import make_market, margins_of, random_risk, region_of

import cvarport
from cvarport import DataError, Dependence, Limits, RiskModel, RiskSettings, allocate, build_risk
from cvarport.allocation.portfolios import min_cvar
from cvarport.risk.sample import sample_cvar, tail_probabilities

KAPPA = stats.norm.pdf(stats.norm.ppf(0.95)) / 0.05


class ByHand(RiskModel):
    """Only what a subclass must have."""

    def __init__(self, covariance):
        self.tickers, self.covariance = list(covariance), covariance.to_numpy()

    def contributions(self, weights):
        return KAPPA * weights * (self.covariance @ weights) / np.sqrt(weights @ self.covariance @ weights)

    def value_at_risk(self, weights):
        return 1.645 * np.sqrt(weights @ self.covariance @ weights)


@pytest.fixture(scope="module")
def returns():
    return make_market(801, 6)[0].pct_change().dropna()


@pytest.fixture(scope="module")
def margins(returns):
    return margins_of(np.log1p(returns), forecast="static")


@pytest.fixture(params=["yardstick", "covariance", "scenarios", "subclass"])
def risk(request, returns, margins):
    return {
        "yardstick": lambda: cvarport.yardstick(margins),
        "covariance": lambda: RiskModel.from_covariance(returns.cov(), returns.mean()),
        "scenarios": lambda: RiskModel.from_scenarios(returns),
        "subclass": lambda: ByHand(returns.cov()),
    }[request.param]()


def test_weights_are_matched_by_ticker(risk):
    array = np.array([0.5, 0, 0.3, 0, 0, 0.2])
    for weights in (pd.Series(array, risk.tickers)[::-1], {"fff.ax": 0.2, "AAA": 0.5, "ASX:CCC": 0.3}, list(array)):
        assert risk.cvar(weights) == risk.cvar(array)
        assert risk.value_at_risk(weights) == risk.value_at_risk(array)
        np.testing.assert_array_equal(risk.risk_shares(weights), risk.risk_shares(array))
    assert risk.contributions({"FFF": 1.0})["FFF"] == pytest.approx(risk.cvar(np.eye(6)[5]))
    assert cvarport.measure(risk, {"FFF": 0.2, "AAA": 0.8}).risk_shares.idxmax() == "AAA"


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"ZZZ": 1}, "ZZZ, which the risk model does not cover"),
        (pd.Series([0.5, 0.5]), "0, 1, which"),
        ({"AAA": 0.5, "aaa.ax": 0.5}, "AAA appears more than once"),
        ({"AAA": np.nan}, "one number for each of AAA"),
        ([0.5, 0.5], "6 finite numbers"),
    ],
)
def test_weights_that_cannot_be_matched(risk, weights, message):
    with pytest.raises(DataError, match=message):
        risk.cvar(weights)


def test_weights_that_sum_to_zero(margins, returns):
    active = np.array([0.3, -0.3, 0.1, -0.1, 0, 0])
    exposure = active * margins.volatility
    combined = margins.residuals @ exposure
    kappa = -(combined / combined.std(ddof=0)).nsmallest(40).mean()
    yardstick = cvarport.yardstick(margins)
    assert yardstick.cvar(active) == pytest.approx(kappa * np.sqrt(active @ yardstick.covariance @ active))
    assert yardstick.cvar(1e-5 * active) == pytest.approx(1e-5 * yardstick.cvar(active))
    history = RiskModel.from_scenarios(returns)
    assert history.cvar(active) == pytest.approx(-(returns @ active).nsmallest(40).mean())
    for risk in (yardstick, history):
        assert (risk.cvar({}), risk.value_at_risk({}), risk.risk_shares({}).any()) == (0, 0, False)


def test_a_population_is_measured_as_its_members_are(risk):
    population = np.random.default_rng(0).dirichlet(np.ones(6), 5)
    each = [risk.contributions(weights) for weights in population]
    np.testing.assert_allclose(risk.population_contributions(population), each)
    np.testing.assert_allclose(population[0] * risk.cvar_and_gradient(population[0])[1], each[0])


def test_the_default_derivatives_match_the_exact_ones(returns):
    exact, differenced = RiskModel.from_covariance(returns.cov()), ByHand(returns.cov())
    weights = np.array([0.4, 0.3, 0.2, 0.1, 0, 0])
    np.testing.assert_allclose(differenced.cvar_and_gradient(weights)[1], exact.cvar_and_gradient(weights)[1], 1e-5)
    np.testing.assert_allclose(differenced.hessian(weights), exact.hessian(weights), atol=1e-6)
    np.testing.assert_allclose(differenced.cone(weights).matrix, KAPPA**2 * returns.cov(), rtol=1e-4)
    np.testing.assert_allclose(differenced.cone(weights).mean, 0, atol=1e-7)


def test_every_sample_cvar_has_one_rule_for_ties():
    losses = np.random.default_rng(0).integers(0, 12, (4, 130)).astype(float)
    expected = [min(level + np.maximum(row - level, 0).mean() / 0.05 for level in row) for row in losses]
    np.testing.assert_allclose(sample_cvar(losses, 0.95), expected)
    np.testing.assert_allclose((tail_probabilities(losses, 0.95) * losses).sum(axis=1), expected)


@pytest.mark.parametrize(("size", "limits"), [(8, {}), (8, {"max_holdings": 3}), (62, {})])
def test_a_subclass_finds_the_built_in_optimum(size, limits):
    built_in = random_risk(np.random.default_rng(0), size)
    covariance = pd.DataFrame(built_in.covariance, built_in.tickers, built_in.tickers)
    found, exact = (allocate(kind(covariance), Limits(**limits)) for kind in (ByHand, RiskModel.from_covariance))
    for name, portfolio in exact.items():
        assert found[name].status == portfolio.status
        assert found[name].cvar == pytest.approx(portfolio.cvar, rel=1e-5)


def test_a_covariance_and_its_mean_are_matched_by_label(returns):
    weights = np.linspace(1, 2, 6) / 9
    risk = RiskModel.from_covariance(returns.cov().iloc[::-1], returns.mean()[::-1])
    deviation, mean = (returns @ weights).std(), (returns @ weights).mean()
    assert risk.cvar(weights) == pytest.approx(KAPPA * deviation - mean)
    law = stats.t(4, scale=deviation / np.sqrt(2))
    fat = RiskModel.from_covariance(returns.cov(), confidence=0.99, nu=4)
    assert fat.cvar(weights) == pytest.approx(law.expect(lb=law.ppf(0.99), conditional=True))


def test_limits_find_a_stock_under_the_callers_own_spelling(returns):
    risk = RiskModel.from_scenarios(returns.add_suffix(".AX"))
    weights = allocate(risk, Limits(max_risk_share=1, stock_weights="aaa=:5%"))["min_cvar"].weights
    assert weights["AAA.AX"] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda r: RiskModel.from_covariance(r.cov().to_numpy()), "must be a DataFrame"),
        (lambda r: RiskModel.from_covariance(r), "same tickers down and across"),
        (lambda r: RiskModel.from_covariance(r.cov() * np.tri(6)), "not symmetric"),
        (lambda r: RiskModel.from_covariance(r.cov() * (3 * np.eye(6) - 2)), "negative variance"),
        (lambda r: RiskModel.from_covariance(r.cov(), {"AAA": 0}), "BBB, CCC, DDD, EEE, FFF must be in the means"),
        (lambda r: RiskModel.from_covariance(r.cov(), confidence=95), "write 95%"),
        (lambda r: RiskModel.from_scenarios(r.shift()), "missing or infinite"),
        (lambda r: RiskModel.from_scenarios(100 * r), "loses over 100%"),
        (lambda r: RiskModel.from_scenarios(r.head(10)), "too few"),
        (lambda r: Dependence(r.cov()), "If this is a covariance"),
        (lambda r: allocate(r.cov()), "must be a RiskModel"),
        (lambda r: cvarport.Returns.from_log_returns(r[::-1]), "oldest to the newest"),
        (lambda r: cvarport.MinCVaR().fit((1 + r).cumprod()), "like prices"),
        (lambda r: cvarport.MinCVaR().fit(r * 1j), "not complex"),
        (lambda r: cvarport.MinCVaR().fit(sparse.csr_array(r.to_numpy())), "sparse"),
        (lambda r: Limits(stock_weights=["BHP=:1%", "BHP.AX=0.5%:"]), "BHP.AX is given twice"),
        (lambda r: Limits(group_risk_shares=["Gold=:5%", "gold=1%:"]), "gold is given twice"),
        (lambda r: cvarport.compare(r, shock={"AAA": -0.1, "aaa": -0.2}), "aaa is given twice"),
    ],
)
def test_input_that_would_give_a_wrong_figure_is_refused(returns, make, message):
    with pytest.raises(DataError, match=message):
        make(returns)


@pytest.mark.parametrize("kind", ["fitted", "scenario"])
def test_a_correlation_is_matched_by_label(demo_study, kind):
    margins, ours = demo_study.margins, demo_study.runs["t_copula"].dependence
    shuffled = Dependence(ours.correlation.sort_index(axis=1).iloc[::-1], nu=ours.nu)
    expected, found = (build_risk(margins, one, RiskSettings(risk=kind)) for one in (ours, shuffled))
    assert found.cvar(demo_study.portfolio.weights) == expected.cvar(demo_study.portfolio.weights)
    with pytest.raises(DataError, match="SIM-FE1 must be in the dependence's correlation"):
        build_risk(margins, Dependence(ours.correlation.iloc[1:, 1:]))


def test_a_dependence_with_its_own_sampling_is_matched_by_label(margins):
    class Twins(Dependence):
        def sample(self, uniforms):
            return stats.norm.ppf(uniforms[:, [1, 1, 3, 4, 5, 6]])

        def sample_given(self, stock, score, uniforms):
            return np.where(np.arange(6) == stock, score, self.sample(uniforms))

    order = margins.tickers[::-1]
    twins = Twins(pd.DataFrame(np.eye(6), order, order))
    linked = np.corrcoef(build_risk(margins, twins, RiskSettings(risk="scenario")).returns.T)
    assert linked[4, 5] > 0.95 > 0.05 > abs(linked[0, 1])
    assert twins.for_tickers(margins.tickers).sample_given(1, 9.0, np.full((1, 7), 0.5)).argmax() == 1


def test_an_objective_of_ones_own_matches_a_plain_solver(returns):
    class NearestTo(cvarport.Objective):
        def score(self, population):
            return ((population.weights - wanted) ** 2).sum(axis=1)

    wanted, risk = np.array([0, 0, 0.1, 0.2, 0.3, 0.4]), RiskModel.from_covariance(returns.cov())
    found = allocate(risk, objectives={"near": NearestTo()})["near"]
    constraints = [
        {"type": "eq", "fun": lambda w: w.sum() - 1},
        {"type": "ineq", "fun": lambda w: 0.25 - risk.risk_shares(w)},
    ]
    plain = optimize.minimize(
        lambda w: ((w - wanted) ** 2).sum(), np.full(6, 1 / 6), bounds=[(0, 1)] * 6, constraints=constraints, tol=1e-12
    )
    assert found.status == "ok"
    np.testing.assert_allclose(found.weights, plain.x, atol=1e-5)


@pytest.mark.parametrize(
    ("size", "scenarios", "limits"),
    [(8, False, {}), (70, False, {}), (8, False, {"max_holdings": 4}), (8, True, {"max_risk_share": 1}), (8, True, {})],
)
def test_a_smaller_budget_scales_the_portfolio(size, scenarios, limits):
    rng = np.random.default_rng(0)
    risk = random_risk(rng, size)
    if scenarios:
        risk = RiskModel.from_scenarios(pd.DataFrame(rng.multivariate_normal(risk.mean, risk.covariance, 4000)))
    whole, part = (
        min_cvar(risk, region_of(risk.tickers, Limits(max_weight=0.3 * budget, **limits), budget=budget))
        for budget in (1.0, 0.4)
    )
    assert part.weights.sum() == pytest.approx(0.4)
    assert part.cvar == pytest.approx(0.4 * whole.cvar, rel=1e-4)


def test_the_estimator_is_the_study_and_works_in_scikit_learn(returns):
    estimator = clone(cvarport.MinCVaR(max_risk_share=0.2, model="c_vine", settings={"volatility": "garch"}))
    prices = make_market(801, 6)[0]
    study = cvarport.compare(prices, max_risk_share=0.2, models="c_vine", volatility="garch")
    np.testing.assert_allclose(estimator.fit(returns).weights_, study.portfolio.weights, atol=1e-4)
    np.testing.assert_allclose(estimator.predict(returns.iloc[:, ::-1]), returns @ estimator.weights_)
    assert estimator.score(returns) == pytest.approx((returns @ estimator.weights_).nsmallest(40).mean())
    np.testing.assert_allclose(clone(estimator).fit(returns.to_numpy()).weights_, estimator.weights_)
    search = GridSearchCV(estimator, {"max_risk_share": [0.17, 1]}, cv=TimeSeriesSplit(3), error_score="raise")
    assert search.fit(returns).best_params_ == {"max_risk_share": 1}
