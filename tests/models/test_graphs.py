from itertools import combinations

import numpy as np
import pytest
from scipy import spatial, stats
from sklearn.linear_model import Lasso, LassoCV, Ridge
from sklearn.model_selection import PredefinedSplit
from statsmodels.stats.multitest import multipletests
from support import random_correlation

import cvarport
from cvarport import DataError, estimate_graph
from cvarport.graphs import nodewise, subsets
from cvarport.graphs.inference import _variance_with_gaps, adjust_p_values, desparsify
from cvarport.graphs.settings import METHODS
from cvarport.graphs.structure import find_clusters, place_nodes
from cvarport.graphs.tuning import PATH, Sample
from cvarport.numerics.correlation import pairwise_correlation


def random_graph(seed, nodes=64, edges=20, rows=2000, nu=None, strength=0.25):
    rng, partial = np.random.default_rng(seed), np.zeros((nodes, nodes))
    pairs = np.transpose(np.triu_indices(nodes, 1))
    partial[tuple(rng.choice(pairs, edges, replace=False).T)] = strength * rng.choice([-1, 1], edges)
    partial += partial.T
    data = rng.multivariate_normal(np.zeros(nodes), np.linalg.inv(np.eye(nodes) - partial), rows, method="cholesky")
    return (data / np.sqrt(rng.chisquare(nu, (rows, 1)) / nu) if nu else data), partial


def standardised(rows, nodes, seed=0):
    rng = np.random.default_rng(seed)
    data = rng.multivariate_normal(np.zeros(nodes), random_correlation(rng, nodes), rows)
    return (data - data.mean(axis=0)) / data.std(axis=0)


@pytest.mark.parametrize("nu", [None, 8])
@pytest.mark.parametrize("method", ["desparsified", "desparsified_glasso"])
def test_precision_recall_and_coverage(method, nu):
    right = found = 0
    covered = []
    for seed in range(25):
        data, partial = random_graph(seed, nu=nu)
        graph = estimate_graph(data, method)
        right, found = right + (graph.selected & (partial != 0)).sum(), found + graph.selected.sum()
        covered.append(((graph.lower <= partial) & (partial <= graph.upper))[np.triu_indices(64, 1)].mean())
    assert right / found >= 0.99
    assert right / (25 * 40) >= 0.99
    assert 0.94 <= np.mean(covered) <= 0.96


@pytest.mark.parametrize("gaps", ["none", "uneven", "liquid19"])
def test_independent_columns_seldom_give_any_link(request, gaps):
    rng = np.random.default_rng(0)
    if gaps == "liquid19":
        missing = cvarport.clean_prices(request.getfixturevalue("panel")(gaps)).one_day.isna().to_numpy()
    else:
        missing = rng.random((800, 10)) < np.linspace(0, 0.7, 10) * (gaps == "uneven")
    runs = [
        estimate_graph(np.where(missing, np.nan, rng.standard_t(8, missing.shape))).selected.any() for _ in range(400)
    ]
    assert np.mean(runs) <= 0.065


def test_intervals_cover_with_gaps_and_strong_links():
    covered = []
    for seed in range(150):
        data, partial = random_graph(seed, nodes=6, edges=3, rows=1500, nu=8, strength=0.45)
        data[np.random.default_rng(seed).random(data.shape) < np.linspace(0, 0.5, 6)] = np.nan
        graph = estimate_graph(data)
        covered.append(((graph.lower <= partial) & (partial <= graph.upper))[np.triu_indices(6, 1)])
    assert 0.93 <= np.mean(covered) <= 0.965


def test_the_two_variance_formulas_agree_and_an_exact_start_is_unchanged():
    data = random_graph(0, nodes=8, edges=5, rows=400, nu=6)[0]
    start = np.linalg.inv(np.corrcoef(data.T))
    whole, padded = (desparsify(Sample(rows), start, 0.05) for rows in (data, np.vstack([data, np.full(8, np.nan)])))
    np.testing.assert_allclose(whole.upper, padded.upper, atol=1e-6)
    assert whole.partial_correlation[0, 1] == pytest.approx(-start[0, 1] / np.sqrt(start[0, 0] * start[1, 1]))


@pytest.mark.parametrize("tails", ["thin", "fat"])
def test_a_short_history_is_tested_at_the_error_of_no_link_and_its_intervals_at_that_of_the_estimate(tails):
    """Either error gives way to the sandwich, which is the spread of each row's influence, where that is larger."""
    rng, rows, pairs = np.random.default_rng(0), 40, np.triu_indices(4, 1)
    noise = rng.uniform(-1, 1, (rows, 4)) / (np.sqrt(rng.chisquare(1, (rows, 1))) if tails == "fat" else 1)
    data = noise @ (np.eye(4) + np.diag([0.8, -0.5, 0.3], k=1))
    precision = np.linalg.inv(np.corrcoef(data.T))
    scale = np.sqrt(np.diag(precision))
    partial = (-precision / np.outer(scale, scale))[pairs]
    one, other = ((stats.zscore(data) @ precision / scale)[:, side] for side in pairs)
    sandwich = (one * other + partial * (one**2 + other**2) / 2).std(axis=0)
    assert (sandwich > 1.1).any() if tails == "fat" else (sandwich < 0.8).any()

    found, law = desparsify(Sample(data), precision, 0.1), stats.t(rows - 3, scale=(rows - 3) ** -0.5)
    np.testing.assert_allclose(found.p_value[pairs], 2 * law.sf(np.abs(partial) / np.maximum(sandwich, 1)))
    half_width = law.ppf(0.95) * np.maximum(sandwich, 1 - partial**2)
    np.testing.assert_allclose(found.lower[pairs], np.maximum(partial - half_width, -1))
    np.testing.assert_allclose(found.upper[pairs], np.minimum(partial + half_width, 1))


def test_the_variance_with_gaps_matches_a_plain_sum_over_rows():
    rng = np.random.default_rng(0)
    data = np.where(rng.random((300, 9)) < 0.2, np.nan, standardised(300, 9))
    correlation, common = pairwise_correlation(data)
    rows = np.eye(9) + rng.normal(0, 0.3, (9, 9)) * (rng.random((9, 9)) < 0.4) * (1 - np.eye(9))
    partial = random_correlation(rng, 9)
    expected = np.zeros((9, 9))
    for x in data:
        change = rows @ np.nan_to_num((np.outer(x, x) - correlation * np.add.outer(x**2, x**2) / 2) / common) @ rows.T
        expected += (change + partial / 2 * np.add.outer(np.diag(change), np.diag(change))) ** 2
    pairs = ~np.eye(9, dtype=bool)
    found = _variance_with_gaps(data, correlation, 1 / common, rows, partial)
    np.testing.assert_allclose(found[pairs], expected[pairs], rtol=1e-4)


@pytest.mark.parametrize(("ours", "theirs"), [("holm", "holm"), ("bh", "fdr_bh")])
def test_corrections_match_statsmodels(ours, theirs):
    p_values = np.random.default_rng(0).random(50) ** 4
    adjusted = adjust_p_values(np.r_[np.nan, p_values], ours)
    np.testing.assert_allclose(adjusted, np.r_[np.nan, multipletests(p_values, method=theirs)[1]])


@pytest.mark.parametrize("rows", [300, 15])
def test_lasso_and_ridge_match_scikit_learn(rows):
    data = standardised(rows, 20)
    sample, y, x = Sample(data), data[:, 0], data[:, 1:]
    first = Lasso(0.05, tol=1e-12, max_iter=100_000).fit(x, y).coef_
    second = Lasso(0.05, tol=1e-12, max_iter=100_000).fit(x * np.abs(first), y).coef_ * np.abs(first)
    # With fewer rows than columns the correlations are floored at 1e-4.
    tolerance = 1e-6 if rows > 20 else 2e-3
    np.testing.assert_allclose(nodewise.lasso(sample, 0.05)[0, 1:], first, atol=tolerance)
    np.testing.assert_allclose(nodewise.adaptive_lasso(sample, 0.05)[0, 1:], second, atol=tolerance)
    np.testing.assert_allclose(nodewise.ridge(sample, 0.3)[0][0, 1:], Ridge(0.3 * rows).fit(x, y).coef_, atol=tolerance)


def test_cross_validation_picks_much_the_same_fit_as_scikit_learn():
    data = standardised(600, 12)
    y, x = data[:, 0], data[:, 1:]
    theirs = LassoCV(alphas=np.abs(x.T @ y).max() / 600 * PATH, cv=PredefinedSplit(np.arange(600) % 10)).fit(x, y)
    np.testing.assert_allclose(nodewise.lasso(Sample(data), "cv")[0, 1:], theirs.coef_, atol=0.01)


def test_scaled_and_thresholded_lassos_meet_their_conditions():
    data = standardised(300, 15)
    y, x, level = data[:, 0], data[:, 1:], np.sqrt(2 * np.log(15) / 300)
    beta = nodewise.scaled_lasso(Sample(data))[0, 1:]
    np.testing.assert_allclose(Lasso(level * np.std(y - x @ beta), tol=1e-12).fit(x, y).coef_, beta, atol=1e-6)
    first = Lasso(0.02, tol=1e-12).fit(x, y).coef_
    kept, beta = np.abs(first) > level * np.std(y - x @ first), nodewise.thresholded_lasso(Sample(data), 0.02)[0, 1:]
    assert 0 < kept.sum() < np.count_nonzero(first)
    np.testing.assert_array_equal(beta != 0, kept)
    np.testing.assert_allclose(beta[kept], np.linalg.lstsq(x[:, kept], y)[0])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("criterion", "cost"), [("aic", 2), ("bic", np.log(120))])
def test_subset_selection_matches_plain_search(seed, criterion, cost):
    data, others = standardised(120, 8, seed), frozenset(range(1, 8))

    def score(used):
        x = data[:, sorted(used)]
        return 120 * np.log(np.var(data[:, 0] - x @ np.linalg.lstsq(x, data[:, 0])[0])) + cost * len(used)

    def stepwise(used, moves):
        better = min([used, *(used ^ {node} for node in moves(used))], key=score)
        return used if better == used else stepwise(better, moves)

    expected = {
        "forward": stepwise(frozenset(), lambda used: others - used),
        "backward": stepwise(others, lambda used: used),
        "best_subset": min((set(used) for size in range(8) for used in combinations(others, size)), key=score),
    }
    for method, used in expected.items():
        assert set(np.flatnonzero(subsets.select(Sample(data), method, criterion)[0])) == used


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("penalty", ["ebic", "aic", "cv"])
def test_every_method_finds_the_true_links(method, penalty):
    data, partial = random_graph(1, nodes=10, edges=6)
    graph = estimate_graph(data * np.arange(1, 11) + 100, method, penalty=penalty)
    assert graph.selected[partial != 0].all()
    assert (graph.selected == graph.selected.T).all()
    assert (np.sign(graph.partial_correlation) == np.sign(partial))[partial != 0].all()
    assert penalty != "ebic" or graph.selected.sum() <= 20


@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("backward", "best_subset", "ridge")])
def test_more_columns_than_rows(method):
    data = np.random.default_rng(0).standard_normal((60, 100))
    data[:, 1] += 2 * data[:, 0]
    graph = estimate_graph(data, method)
    assert graph.selected[0, 1]
    assert graph.selected.sum() / 2 < 40


@pytest.mark.parametrize(
    ("data", "method", "message"),
    [
        (standardised(100, 30), "best_subset", "limit is 24 columns"),
        (standardised(15, 20), "backward", "more rows than columns"),
        (np.ones((50, 3)), "ridge", "Column 0"),
        (standardised(50, 3), "desparsifed", "Did you mean desparsified"),
    ],
)
def test_refusals(data, method, message):
    with pytest.raises(DataError, match=message):
        estimate_graph(data, method)


def test_the_desparsified_model_is_the_maximum_likelihood_fit_on_its_graph(demo_study):
    margins = cvarport.fit_margins(demo_study.margins.returns, cvarport.MarginSettings(forecast="static"))
    fitted, selected = (
        cvarport.fit_dependence(
            "desparsified", margins, cvarport.DependenceSettings(lasso="plain")
        ).correlation.to_numpy(),
        estimate_graph(margins.normal_scores).selected,
    )
    np.testing.assert_allclose(fitted[selected], Sample(margins.normal_scores).correlation[selected], atol=1e-5)
    np.testing.assert_allclose(np.linalg.inv(fitted)[~selected & ~np.eye(19, dtype=bool)], 0, atol=1e-9)


def test_clusters_and_places():
    blocks = np.repeat([1, 2, 3, 4], [40, 30, 9, 1])
    strength = 0.2 * (np.equal.outer(blocks, blocks) - np.eye(80))
    assert find_clusters(strength, 0).tolist() == [*blocks[:-1], 0]
    distance = spatial.distance.squareform(spatial.distance.pdist(place_nodes(strength)))
    assert np.sort(distance, axis=1)[:, 1].min() > 0.05
    assert distance[strength > 0].mean() < 0.7 * distance[strength == 0].mean()


@pytest.mark.parametrize("loners", [1, 8, 40])
def test_nodes_without_links_leave_the_picture_to_the_rest(loners):
    strength = np.zeros((8 + loners, 8 + loners))
    strength[:8, :8] = 0.3 * (np.eye(8, k=1) + np.eye(8, k=-1))
    points = place_nodes(strength)
    assert np.ptp(points[:8], axis=0).min() >= 0.69
    assert points[8:, 1].max() < points[:8, 1].min()
    assert spatial.distance.pdist(points).min() > 0.04
