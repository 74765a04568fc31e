import numpy as np
import pandas as pd
import pytest

from cvarport.risk.sample import sample_cvar
from cvarport.risk.tails import student_tail
from cvarport.studies.backtest import statistics

TAIL = student_tail(0.95, 6)
TESTS = ["kupiec_p", "christoffersen_p", "shortfall_p"]


@pytest.fixture(autouse=True)
def fewer_replications(monkeypatch):
    monkeypatch.setattr(statistics, "REPLICATIONS", 300)


def simulate(seed, days=2500, columns=()):
    rng = np.random.default_rng(seed)
    volatility = np.exp(np.repeat(rng.normal(0, 0.5, days // 25), 25))
    return volatility, (volatility * rng.standard_t(6, (*columns, days)) * np.sqrt(4 / 6)).T


def rejection_rates(forecast, runs, days=2500):
    results = []
    for seed in range(runs):
        volatility, losses = simulate(seed, days)
        results.append(statistics.forecast_tests(losses, *np.outer(TAIL, forecast(volatility)), 0.95, seed))
    return (pd.DataFrame(results)[TESTS] < 0.05).mean(), pd.DataFrame(results).mean()


def test_correct_forecasts_are_rejected_about_one_time_in_twenty():
    rates, means = rejection_rates(lambda volatility: volatility, 600)
    assert rates.between(0.025, 0.075).all(), rates
    assert means["breach_rate"] == pytest.approx(0.05, abs=0.001)
    assert means["tail_loss_ratio"] == pytest.approx(1, abs=0.005)


def test_understated_forecasts_are_rejected():
    rates, _ = rejection_rates(lambda volatility: 0.75 * volatility, 60)
    assert rates["kupiec_p"] > 0.95
    assert rates["shortfall_p"] > 0.8


def test_a_forecast_that_ignores_clustering_is_rejected():
    assert rejection_rates(np.ones_like, 60, days=5000)[0]["christoffersen_p"] > 0.8


@pytest.mark.parametrize("days", [250, 1000])
def test_equal_strategies_are_told_apart_about_one_time_in_twenty(days):
    losses = np.random.default_rng(days).standard_t(5, (600, days, 4))
    tables = [statistics.cvar_differences(one, 0.95, seed) for seed, one in enumerate(losses)]
    pooled = pd.concat(tables)
    assert 0.025 <= np.mean([table["distinguishable"].any() for table in tables]) <= 0.07
    assert ((pooled["lower"] < 0) & (pooled["upper"] > 0)).mean() == pytest.approx(0.95, abs=0.02)


def test_the_interval_for_a_mean_covers_it_though_days_are_linked():
    noise = np.random.default_rng(0).standard_t(5, (1000, 1001))
    found = np.array([statistics.mean_and_half_width(days) for days in noise[:, 1:] + 0.8 * noise[:, :-1]])
    assert (np.abs(found[:, 0]) < found[:, 1]).mean() == pytest.approx(0.95, abs=0.02)


def test_breaches_after_a_breach_are_counted_for_five_days():
    losses = np.zeros(20)
    losses[[2, 7, 14]] = 2
    found = statistics.breach_figures(losses, np.ones(20), np.full(20, 4.0))
    assert found == pytest.approx({"breach_rate": 0.15, "breach_rate_after": 1 / 15, "tail_loss_ratio": 0.5})


def test_a_riskier_strategy_is_told_apart():
    losses = simulate(0, 2500, (3,))[1] * [1, 1, 1.6]
    table = statistics.cvar_differences(losses, 0.95, 0)
    assert table["distinguishable"].tolist() == [False, True, True]
    assert table["difference"][1] == pytest.approx(sample_cvar(losses[:, 0], 0.95) - sample_cvar(losses[:, 2], 0.95))


def test_the_confidence_set_keeps_the_truth_and_its_twin_only():
    volatility, losses = simulate(1, 5000)
    scales = {"true": 1, "twin": 1, "low": 0.7, "high": 1.5}
    scores = {
        name: statistics.fissler_ziegel(losses, *np.outer(TAIL, scale * volatility), 0.95)
        for name, scale in scales.items()
    }
    assert (statistics.confidence_set_p_values(pd.DataFrame(scores), 0) > 0.05).tolist() == [True, True, False, False]
