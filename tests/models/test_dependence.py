import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.covariance import graphical_lasso as sklearn_lasso
from sklearn.covariance import ledoit_wolf
from support import make_market, margins_of, random_correlation

from cvarport import DependenceSettings, fit_dependence
from cvarport.dependence.kendall import kendall_taus
from cvarport.dependence.model import labelled
from cvarport.dependence.registry import MODELS
from cvarport.dependence.t_fit import fit_t_copula
from cvarport.dependence.t_likelihood import Likelihood
from cvarport.dependence.t_quantiles import QuantileGrid, scale_scores, scores_of_t
from cvarport.graphs.glasso import adaptive_weights, fit_glasso, graphical_lasso
from cvarport.graphs.tuning import Sample
from cvarport.numerics.correlation import gap_correlation, pairwise_correlation


@pytest.fixture(scope="module")
def margins():
    return margins_of(np.log(make_market(1500, 6)[0]).diff().dropna(), forecast="static")


def t_uniforms(correlation, nu, days, missing=0.0):
    rng = np.random.default_rng(3)
    uniforms = stats.t.cdf(stats.multivariate_t(shape=correlation, df=nu).rvs(days, random_state=rng), nu)
    return np.where(rng.random(uniforms.shape) < missing, np.nan, uniforms)


@given(st.integers(0, 10_000))
def test_pairwise_correlations_match_pandas_and_are_made_valid(seed):
    rng = np.random.default_rng(seed)
    data = rng.multivariate_normal(np.ones(12), random_correlation(rng, 12), 80)
    data[rng.random(data.shape) < 0.45] = np.nan
    np.testing.assert_allclose(pairwise_correlation(data)[0], pd.DataFrame(data).corr(), atol=1e-9)
    assert np.linalg.eigvalsh(gap_correlation(data))[0] > 0
    np.testing.assert_array_equal(np.diag(gap_correlation(data)), 1)


@pytest.mark.parametrize("missing", [0.0, 0.3])
def test_the_t_copula_recovers_known_parameters(missing):
    correlation = random_correlation(np.random.default_rng(0), 6)
    fit = fit_t_copula(t_uniforms(correlation, 5, 8000, missing))
    assert fit.nu == pytest.approx(5, rel=0.1)
    np.testing.assert_allclose(fit.correlation, correlation, atol=0.045)


def test_the_t_copula_maximises_the_likelihood_of_what_was_observed():
    uniforms = t_uniforms(np.array([[1, 0.6, 0.3], [0.6, 1, 0.4], [0.3, 0.4, 1]]), 4, 600, 0.25)
    seen = ~np.isnan(uniforms)

    def loglik(point):
        a, b, c, nu = point
        correlation, x, total = np.array([[1, a, b], [a, 1, c], [b, c, 1]]), stats.t.ppf(uniforms, nu), 0.0
        for pattern in np.unique(seen[seen.sum(axis=1) > 1], axis=0):
            rows = x[(seen == pattern).all(axis=1)][:, pattern]
            joint = stats.multivariate_t(shape=correlation[np.ix_(pattern, pattern)], df=nu)
            total += joint.logpdf(rows).sum() - stats.t.logpdf(rows, nu).sum()
        return total

    fit = fit_t_copula(uniforms)
    ours = [*fit.correlation[np.triu_indices(3, 1)], fit.nu]
    assert fit.loglik == pytest.approx(loglik(ours), abs=0.01)
    assert fit.loglik == pytest.approx(
        -optimize.minimize(lambda x: -loglik(x), ours, method="Nelder-Mead").fun, abs=0.02
    )


def test_the_t_likelihood_and_its_slopes_match_a_plain_version_with_late_listings():
    rng = np.random.default_rng(0)
    correlation = random_correlation(rng, 11)
    uniforms = t_uniforms(correlation, 4, 60, 0.15)
    uniforms[:30, [2, 9, 10]] = np.nan
    weights = rng.dirichlet(np.ones(60)) * 60
    pairwise = random_correlation(rng, 11)
    imaginary_days = [(1, np.eye(11)), (4 * weights @ np.isnan(uniforms).sum(axis=1) / 60, pairwise)]

    def plain(correlation, tail):
        total = sum(
            -0.5 * days * (np.linalg.slogdet(correlation)[1] + np.trace(np.linalg.solve(correlation, scatter)))
            for days, scatter in imaginary_days
        )
        for weight, day in zip(weights, stats.t.ppf(uniforms, 1 / tail), strict=True):
            seen = ~np.isnan(day)
            joint = stats.multivariate_t.logpdf(day[seen], shape=correlation[seen][:, seen], df=1 / tail)
            total += weight * (joint - stats.t.logpdf(day[seen], 1 / tail).sum())
        return total

    found = Likelihood(stats.norm.ppf(uniforms), weights, pairwise).evaluate(correlation, 5.0)
    turn = 1e-6 * (random_correlation(rng, 11) - np.eye(11))
    here = plain(correlation, 0.2)
    assert found.value == pytest.approx(here, abs=0.01)
    assert np.vdot(found.by_correlation, turn) == pytest.approx(plain(correlation + turn, 0.2) - here, rel=1e-3)
    assert found.by_tail * 1e-6 == pytest.approx(plain(correlation, 0.2 + 1e-6) - here, rel=2e-3)


@pytest.mark.parametrize("nu", [2.1, 3.7, 25.0, 200.0])
def test_tabulated_t_quantiles_match_scipy(nu):
    scores = np.linspace(-5.2, 5.2, 300)
    quantiles = np.empty(300)
    scale_scores(scores, QuantileGrid(scores[None], np.ones(1)).at(nu).ratio, quantiles)
    np.testing.assert_allclose(quantiles, stats.t.ppf(stats.norm.cdf(scores), nu), rtol=5e-5)


@pytest.mark.parametrize(("nu", "fitted"), [(1, 2.1), (6, 6), (1e6, 200)])
def test_the_t_copula_takes_few_steps_and_stops_at_the_bounds_of_nu(monkeypatch, nu, fitted):
    correlation = random_correlation(np.random.default_rng(0), 60)
    uniforms = t_uniforms(correlation, nu, 600, 0.1)
    calls = []
    evaluate = Likelihood.evaluate
    monkeypatch.setattr(Likelihood, "evaluate", lambda *given: calls.append(1) or evaluate(*given))
    assert fit_t_copula(uniforms).nu == pytest.approx(fitted, rel=0.1)
    assert len(calls) < 30


@pytest.mark.parametrize("late_listings", [False, True])
def test_many_gaps_in_a_wide_panel_take_few_steps_and_offer_no_false_hedge(monkeypatch, late_listings):
    correlation = random_correlation(np.random.default_rng(0), 100)
    uniforms = t_uniforms(correlation, 6, 250, 0 if late_listings else 0.2)
    if late_listings:
        uniforms[np.arange(250)[:, None] < np.linspace(-200, 200, 100)] = np.nan
    calls = []
    evaluate = Likelihood.evaluate
    monkeypatch.setattr(Likelihood, "evaluate", lambda *given: calls.append(1) or evaluate(*given))
    fit = fit_t_copula(uniforms)
    assert len(calls) < 40
    assert fit.nu == pytest.approx(6, rel=0.25)
    # The most by which any portfolio's true variance exceeds its fitted one.
    assert np.linalg.eigvals(np.linalg.solve(fit.correlation, correlation)).real.max() < 20


def test_each_later_root_of_the_vine_has_the_largest_sum_of_taus():
    rng = np.random.default_rng(2)
    log = pd.DataFrame(rng.multivariate_normal(np.zeros(14), random_correlation(rng, 14), 300) / 100)
    log = log.set_axis(pd.bdate_range("2020-01-01", periods=300)).set_axis(list("ABCDEFGHIJKLMN"), axis=1)
    vine = fit_dependence("c_vine", margins_of(log))
    left = vine.correlation
    for tree, edges in vine.edges.groupby("tree"):
        root = edges["ticker_a"].iloc[0]
        partial = left / np.sqrt(np.outer(np.diag(left), np.diag(left)))
        sums = np.arcsin(partial.abs().clip(upper=1)).sum()
        assert tree == 1 or sums[root] == pytest.approx(sums.max())
        np.testing.assert_allclose(edges["partial_correlation"], partial.loc[root, edges["ticker_b"]])
        left = (left - np.outer(left[root], left[root]) / left.loc[root, root]).drop(index=root, columns=root)


def test_the_t_copula_reference(returns19, reference):
    fit = fit_t_copula((returns19.rank() / (len(returns19) + 1)).to_numpy())
    assert fit.nu == pytest.approx(reference["t_copula"]["nu"], rel=0.03)
    assert fit.loglik == pytest.approx(reference["t_copula"]["loglik"], abs=0.5)


def test_the_closed_form_vine_is_pyvinecopulibs(margins):
    pv = pytest.importorskip("pyvinecopulib")
    ours, tickers = fit_dependence("c_vine", margins), margins.tickers
    roots = [*ours.edges["ticker_a"].unique(), ours.edges["ticker_b"].iloc[-1]]
    assert roots[0] == margins.uniforms.corr("kendall").abs().sum().idxmax()
    structure = pv.CVineStructure([tickers.index(root) + 1 for root in reversed(roots)])
    controls = pv.FitControlsVinecop(family_set=[pv.families.gaussian])
    vine = pv.Vinecop.from_data(margins.uniforms.to_numpy().copy(), controls=controls, structure=structure)
    factor = np.zeros((6, 6))
    for edge in ours.edges.itertuples():
        tree, other = edge.tree - 1, roots.index(edge.ticker_b)
        assert edge.partial_correlation == pytest.approx(vine.get_parameters(tree, 5 - other)[0, 0], abs=0.01)
        factor[other, tree] = edge.partial_correlation * np.sqrt(1 - factor[other] @ factor[other])
    factor += np.diag(np.sqrt(1 - np.sum(factor**2, axis=1)))
    np.testing.assert_allclose(factor @ factor.T, ours.correlation.loc[roots, roots], atol=1e-12)


def test_kendalls_tau_with_gaps_matches_pandas():
    data = t_uniforms(random_correlation(np.random.default_rng(0), 4), 5, 200, 0.2)
    np.testing.assert_allclose(kendall_taus(data, np.arange(4)), pd.DataFrame(data).corr("kendall"))


def test_the_graphical_lasso_references(returns19, reference):
    sample = returns19.corr().to_numpy()
    np.testing.assert_allclose(graphical_lasso(sample, 0.1).precision, reference["glasso_precision"], atol=1e-4)
    adaptive = graphical_lasso(sample, 0.03, adaptive_weights(np.linalg.inv(sample)))
    np.testing.assert_allclose(adaptive.precision, reference["adaptive_glasso_precision"], atol=1e-4)


def test_the_graphical_lasso_matches_scikit_learn():
    sample = random_correlation(np.random.default_rng(1), 15)
    theirs = sklearn_lasso(sample, 0.08, tol=1e-8, enet_tol=1e-10, max_iter=500)[1]
    np.testing.assert_allclose(graphical_lasso(sample, 0.08).precision, theirs, atol=1e-5)


@given(seed=st.integers(0, 10_000), rows=st.sampled_from([10, 200]), penalty=st.floats(0.02, 0.5))
def test_weighted_solutions_meet_their_optimality_conditions(seed, rows, penalty):
    rng = np.random.default_rng(seed)
    sample = np.corrcoef(rng.multivariate_normal(np.zeros(20), random_correlation(rng, 20), rows).T)
    weights = rng.uniform(0.25, 1, (20, 20))
    weights = (weights + weights.T) * (1 - np.eye(20))
    precision = graphical_lasso(sample, penalty, weights).precision
    gap = np.linalg.inv(precision) - sample
    assert np.all(np.abs(gap) <= penalty * weights + 1e-4)
    np.testing.assert_allclose(gap[precision != 0], (penalty * weights * np.sign(precision))[precision != 0], atol=1e-4)


@pytest.mark.parametrize(
    ("criterion", "adaptive", "most_edges"), [("ebic", True, 10), ("ebic", False, 22), ("cv", False, 40)]
)
def test_penalty_selection_finds_a_chain(criterion, adaptive, most_edges):
    correlation = 0.5 ** np.abs(np.subtract.outer(range(10), range(10)))
    fit = fit_glasso(
        Sample(np.random.default_rng(0).multivariate_normal(np.zeros(10), correlation, 2000)),
        criterion,
        adaptive=adaptive,
    )
    assert np.all(np.diag(fit.partial_correlation, 1) > 0.3)
    assert fit.edge_count <= most_edges


def test_baselines_use_the_unfiltered_returns(margins):
    log = margins.returns.log
    np.testing.assert_allclose(fit_dependence("sample", margins).correlation, log.corr())
    theirs = ledoit_wolf(((log - log.mean()) / log.std(ddof=0)).to_numpy())[0]
    np.testing.assert_allclose(fit_dependence("ledoit_wolf", margins).correlation, theirs)


def test_a_given_penalty_is_used(margins):
    np.testing.assert_allclose(
        fit_dependence("glasso", margins, DependenceSettings(penalty=1, lasso="plain")).correlation, np.eye(6)
    )


@pytest.mark.parametrize("model", MODELS)
def test_every_model_finds_the_common_factor_and_samples_it(margins, model):
    dependence = fit_dependence(model, margins)
    assert list(dependence.correlation) == margins.tickers
    assert dependence.correlation.to_numpy()[np.triu_indices(6, 1)].mean() == pytest.approx(0.34, abs=0.05)
    scores = dependence.sample(np.random.default_rng(0).random((20_000, 7)))
    np.testing.assert_allclose(np.cov(scores.T), dependence.correlation, atol=0.04)


@pytest.fixture(scope="module")
def mixed_vine():
    pv = pytest.importorskip("pyvinecopulib")

    def pair(family, rotation, *parameters):
        return pv.Bicop(getattr(pv.families, family), rotation, np.array(parameters, dtype=float)[:, None])

    trees = [
        [pair("student", 0, 0.7, 3), pair("clayton", 90, 3), pair("frank", 0, -8), pair("gumbel", 180, 2.5)],
        [pair("joe", 270, 1.5), pair("student", 0, -0.3, 5), pair("frank", 0, 2)],
    ]
    return pv.Vinecop.from_structure(pv.DVineStructure([3, 1, 5, 2, 4], 2), pair_copulas=trees)


@pytest.mark.parametrize("stock", range(5))
def test_a_vines_draws_given_a_stock_are_its_free_draws_near_that_score(mixed_vine, stock):
    from cvarport.dependence.r_vine import Vine

    vine = Vine(labelled(np.eye(5), list("ABCDE")), vine=mixed_vine)
    uniforms = np.random.default_rng(stock).random((40_000, 6))
    free = vine.sample(uniforms)
    near = free[np.abs(free[:, stock] + 1) < 0.1]
    given = vine.sample_given(stock, -1, uniforms[:4000])
    np.testing.assert_allclose(given[:, stock], -1)
    np.testing.assert_allclose(given.mean(axis=0), near.mean(axis=0), atol=0.08)
    np.testing.assert_allclose(given.std(axis=0), near.std(axis=0), atol=0.08)


def test_a_vine_finds_the_first_trees_families_and_is_cut_short(mixed_vine):
    from cvarport.dependence.r_vine import _edges, pv, select_vine

    structure = pv.DVineStructure(mixed_vine.order, 1)
    first_tree = pv.Vinecop.from_structure(structure, pair_copulas=mixed_vine.pair_copulas[:1])
    found = select_vine(first_tree.sample(2000, seeds=[1]), np.ones(2000))
    links = {frozenset(edge[2:4]): edge for edge in _edges(found, list("ABCDE")).itertuples()}
    assert found.trunc_lvl == 1
    assert set(links) == set(map(frozenset, ["CA", "AE", "EB", "BD"]))
    assert [links[frozenset(pair)].family for pair in ("CA", "EB", "BD")] == ["student", "frank", "gumbel"]
    assert links[frozenset("AE")].kendall_tau == pytest.approx(-0.6, abs=0.03)


def test_a_vine_follows_the_days_that_have_the_weight(mixed_vine):
    from cvarport.dependence.r_vine import select_vine

    uniforms = np.array(mixed_vine.sample(1000, seeds=[1])[:, [2, 0]])
    uniforms[:500, 0] = 1 - uniforms[:500, 0]
    late = np.repeat([0.02, 1.98], 500)
    assert select_vine(uniforms, late).get_pair_copula(0, 0).tau > 0.4
    assert select_vine(uniforms, 2 - late).get_pair_copula(0, 0).tau < -0.4


@pytest.mark.parametrize("nu", [2.1, 5, 200])
def test_scores_of_t_are_scipys(nu):
    scores = np.linspace(-6.5, 6.5, 999).reshape(-1, 3)
    np.testing.assert_allclose(scores_of_t(stats.t.ppf(stats.norm.cdf(scores), nu), nu), scores, atol=1e-4)
