"""The weights' ranges and each stock's worth, against plain arithmetic and whole reruns."""

import importlib
import re
import sys
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from support import ROOT, make_market

import cvarport
from cvarport.risk.resampling import Resampler
from cvarport.studies.comparison import ranges as ranges_module

CLOSE = make_market(600, 8, seed=3)[0]
CLOSE.iloc[:200, 2] = np.nan
GROUPS = dict(zip(CLOSE, "xxxyyyzz", strict=True))
ONE_MODEL = {"models": "sample"}


def ranges_of(study):
    return study.tables["weight_ranges"].set_index("ticker")


def words_of(study):
    return " ".join(cvarport.summary(study).split())


def test_a_resample_is_the_weighted_correlation_and_mean_square_of_the_same_days():
    margins = cvarport.fit_margins(
        cvarport.clean_prices(cvarport.Prices.from_frames(CLOSE)), cvarport.MarginSettings(mean="sample")
    )
    counts = np.random.default_rng([7, 2]).exponential(size=len(margins.returns.dates))
    resample = Resampler(margins, seed=7).draw(2)

    is_seen = margins.residuals["CCC"].notna().to_numpy()
    pair = margins.normal_scores[is_seen][:, [0, 2]].T

    def correlation(weights):
        matrix = np.cov(pair, aweights=weights[is_seen])
        return matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1])

    change = correlation(margins.day_weights * counts) - correlation(margins.day_weights)
    assert resample.correlation_change[0, 2] == pytest.approx(change)
    half_life = 1 / np.clip(np.median(margins.parameters["alpha"]), 1 / 200, 1 / 8)
    recency = (0.5 ** (np.arange(counts.size)[::-1] / half_life))[is_seen]
    squares, returns = margins.residuals["CCC"].dropna() ** 2, margins.returns.daily["CCC"].dropna()
    factor = np.average(squares, weights=recency * counts[is_seen]) / np.average(squares, weights=recency)
    assert resample.volatility_factor[2] == pytest.approx(np.sqrt(factor))
    assert resample.daily_mean_change[2] == pytest.approx(np.average(returns, weights=counts[is_seen]) - returns.mean())


@pytest.mark.parametrize("more", [{}, {"horizon": 5, "mean": "sample", "risk": "gaussian"}])
def test_the_ranges_are_those_of_each_resample_solved_from_scratch(more):
    study = cvarport.compare(CLOSE, **ONE_MODEL, resamples=39, seed=4, max_weight=0.3, **more)
    risk = study.runs["sample"].risk.with_tail_of(study.portfolio.weights.to_numpy())
    draws = []
    for number in range(39):
        resample = Resampler(study.margins, seed=4).draw(number)
        volatility = risk.volatility * resample.volatility_factor
        covariance = (risk.correlation + resample.correlation_change) * np.outer(volatility, volatility)
        mean = risk.mean + study.settings.horizon * resample.daily_mean_change
        drawn = type(risk)(risk.tickers, 0.95, mean, covariance, risk.tail)
        draws.append(cvarport.allocate(drawn, cvarport.Limits(max_weight=0.3))["min_cvar"].weights)
    draws, table = np.sort(draws, axis=0), ranges_of(study)
    # Of 39 draws, the second and the second last bound nine tenths.
    np.testing.assert_allclose(table["lower"], np.minimum(draws[1], table["weight"]), atol=2e-4)
    np.testing.assert_allclose(table["upper"], np.maximum(draws[-2], table["weight"]), atol=2e-4)
    np.testing.assert_allclose(table["held_share"], (draws > 1e-6).mean(axis=0), atol=0.03)
    assert table["held_share"].between(0.05, 0.95).any()
    noise = np.abs(draws - table["weight"].to_numpy()).sum(axis=1).mean() / 2
    by_portfolio = study.tables["comparison"].set_index("portfolio")["noise"]
    assert by_portfolio.dropna().to_dict() == pytest.approx({"min_cvar": noise}, rel=0.03)


@pytest.mark.parametrize("alpha", [0.0, 0.06])
def test_nine_in_ten_true_weights_are_inside(monkeypatch, alpha):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.delitem(sys.modules, "ranges", raising=False)
    benchmark = importlib.import_module("ranges")
    assert 0.84 < benchmark.share_inside(stocks=20, histories=20, alpha=alpha)[0] < 0.96


@pytest.mark.parametrize(
    "limits",
    [
        {"max_risk_share": 0.25},
        {"max_risk_share": 1, "min_weight": 0.03, "max_weight": 0.3, "group_weights": {"x": (None, 0.45)}},
        {"max_risk_share": 0.4, "max_holdings": 4},
        {"max_risk_share": 0.25, "portfolio": "min_concentration"},
        {"max_risk_share": 0.25, "horizon": 5, "cash_buffer": 0.1},
    ],
)
def test_a_stocks_worth_is_the_cvar_of_a_study_without_it(limits):
    study = cvarport.compare(CLOSE, groups=GROUPS, **ONE_MODEL, **limits, resamples=1)
    table = ranges_of(study)
    for ticker in ("AAA", "CCC", "HHH"):
        without = cvarport.compare(CLOSE.drop(columns=ticker), groups=GROUPS, **ONE_MODEL, **limits, resamples=0)
        assert table.loc[ticker, "cvar_without"] == pytest.approx(without.decided.cvar, rel=0.01), ticker
    assert table.loc["AAA", "cvar_without"] > 1.03 * study.decided.cvar


def test_a_stock_that_the_limits_need_has_no_cvar_without_it():
    table = ranges_of(cvarport.compare(CLOSE, **ONE_MODEL, max_risk_share=1, max_weight=0.13, resamples=1))
    assert table["cvar_without"].isna().all()


def test_the_ranges_follow_the_mandate():
    limits = {"max_weight": 0.2, "stock_weights": {"HHH": (0.07, 0.08)}, "max_risk_share": 1}
    table = ranges_of(cvarport.compare(CLOSE, **ONE_MODEL, **limits))
    assert table["upper"].max() == pytest.approx(0.2)
    assert table.loc["HHH", ["lower", "held_share"]].tolist() == pytest.approx([0.07, 1])

    few = ranges_of(cvarport.compare(CLOSE, **ONE_MODEL, max_holdings=4))
    assert few["held_share"].sum() == pytest.approx(4, abs=0.1)
    assert few.loc[few["weight"] == 0, "held_share"].sum() > 0.1


def test_with_a_book_they_are_of_the_target_within_its_rules_for_orders():
    holdings = (1e5 / CLOSE.iloc[-1]).astype(int)
    study = cvarport.compare(CLOSE, holdings=holdings, **ONE_MODEL, max_turnover=0.05, no_trade="HHH", max_risk_share=1)
    table, now = ranges_of(study), pd.Series(study.mandate.current, study.mandate.tickers)
    np.testing.assert_allclose(table["weight"], study.portfolio.weights)
    assert max((table["upper"] - now).max(), (now - table["lower"]).max()) == pytest.approx(0.05, abs=1e-4)
    assert table.loc["HHH", ["lower", "upper"]].tolist() == pytest.approx([now["HHH"]] * 2)
    # Each is an eighth of the book, which is more than the turnover allows to be sold.
    assert table["cvar_without"].isna().all()
    cured = cvarport.compare(CLOSE, holdings=holdings, **ONE_MODEL, cure=True, max_weight=0.2)
    assert "weight_ranges" not in cured.tables


def test_a_books_limits_on_risk_move_with_each_resample():
    """With the cap on an unmoving yardstick, a cap that leaves almost no room would give almost no range."""
    tight = {**ONE_MODEL, "max_risk_share": 0.126, "headroom": 0}
    with_cash, without = (ranges_of(cvarport.compare(CLOSE, **tight, cash=cash)) for cash in (1e7, 0))
    np.testing.assert_allclose(with_cash[["lower", "upper"]], without[["lower", "upper"]], atol=0.004)


def test_the_seed_decides_them_and_none_are_asked_for_with_zero():
    first, again, other = (cvarport.compare(CLOSE, **ONE_MODEL, seed=seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(ranges_of(first), ranges_of(again))
    assert 1e-3 < (ranges_of(first)["upper"] - ranges_of(other)["upper"]).abs().max() < 0.04
    none = cvarport.compare(CLOSE, **ONE_MODEL, seed=1, resamples=0)
    assert "weight_ranges" not in none.tables
    pd.testing.assert_frame_equal(none.tables["weights"], first.tables["weights"])


def test_cut_effort_is_told(monkeypatch):
    monkeypatch.setattr(ranges_module, "FULL_EFFORT_STOCKS", 4)
    monkeypatch.setattr(ranges_module, "FEWEST_LEFT_OUT", 3)
    study = cvarport.compare(CLOSE, **ONE_MODEL, min_weight=0.01)
    table = ranges_of(study)
    assert set(table["cvar_without"].dropna().index) == set(table["weight"].nlargest(3).index)
    assert "from 25 of the 100 resamples" in words_of(study)
    assert "the 5 smallest holdings have no CVaR without them" in words_of(study)


class Contrary:
    """It takes the two calmest stocks for one."""

    def fit(self, margins, settings):
        correlation = np.eye(len(margins.tickers))
        correlation[0, 1] = correlation[1, 0] = 0.99
        return cvarport.Dependence(pd.DataFrame(correlation, margins.tickers, margins.tickers))


@pytest.mark.parametrize(("other", "verdict"), [("t_copula", "no more than"), (("odd", Contrary()), "more than")])
def test_one_sentence_sets_the_models_against_chance(other, verdict):
    study = cvarport.compare(CLOSE, models=["sample", other], max_risk_share=1)
    rows = study.tables["comparison"].query("portfolio == 'min_cvar'")
    assert (rows["distance"].max() > rows["noise"].max()) == (verdict == "more than")
    assert f"The 2 models differ by {verdict} chance" in words_of(study)
    assert f"resampling the same days moves {rows['noise'].max():.1%}" in words_of(study)

    bars, *marks = cvarport.charts(study)["weight_ranges"].data
    table = ranges_of(study).loc[list(bars.x)]
    np.testing.assert_allclose([bars.base, np.add(bars.base, bars.y)], table[["lower", "upper"]].T, atol=1e-4)
    for mark, run in zip(marks, study.runs.values(), strict=True):
        np.testing.assert_allclose(mark.y, run.portfolios["min_cvar"].weights[list(mark.x)], atol=1e-4)


def test_excels_error_bars_end_at_the_range(tmp_path):
    study = cvarport.compare(CLOSE, models="sample", resamples=19)
    with ZipFile(cvarport.save(study, tmp_path / "out") / "comparison.xlsx") as book:
        charts = [book.read(name).decode() for name in book.namelist() if name.startswith("xl/charts/chart")]
    (chart,) = [one for one in charts if "<c:errBars>" in one]
    table = study.tables["weight_ranges"].sort_values(["weight", "upper"], ascending=False).query("upper > 0")
    for side, length in (("plus", table["upper"] - table["weight"]), ("minus", table["weight"] - table["lower"])):
        drawn = re.findall("<c:v>(.*?)</c:v>", re.search(f"<c:{side}>(.*?)</c:{side}>", chart)[1])
        np.testing.assert_allclose(np.array(drawn, dtype=float), length, atol=1e-9)


def test_a_range_ends_at_a_weight_that_the_limits_allow_and_a_lone_holding_can_be_replaced():
    ends = ranges_of(cvarport.compare(CLOSE, **ONE_MODEL, min_position=0.12, resamples=110))[["lower", "upper"]]
    assert not ((ends > 0) & (ends < 0.12 - 1e-6)).any(axis=None)
    alone = ranges_of(cvarport.compare(CLOSE, **ONE_MODEL, max_holdings=1))
    assert alone["cvar_without"].notna().all()


def volatilities_over_the_targets(study):
    """By plain arithmetic. With one tail for all, CVaRs are in this proportion."""
    weights = (
        study.tables["weights"]
        .query("model == @study.headline")
        .pivot(index="ticker", columns="portfolio", values="weight")
    )
    weights = weights.loc[study.yardstick.tickers]
    volatilities = np.sqrt((weights * (study.yardstick.covariance @ weights.to_numpy())).sum())
    return volatilities / volatilities["min_cvar"]


@pytest.mark.parametrize("more", [{}, {"cash": 1_000_000}])
def test_a_portfolio_that_shows_less_cvar_than_the_target_is_also_given_on_the_targets_tail(more):
    study = cvarport.compare(make_market(400, 5, seed=17)[0], **ONE_MODEL, resamples=0, **more)
    cvar = study.tables["comparison"].set_index("portfolio")["cvar"]
    assert cvar["min_concentration"] < 0.98 * cvar["min_cvar"] < cvar["equal_weight"]
    fair = cvar["min_cvar"] * volatilities_over_the_targets(study)["min_concentration"]
    assert (
        f"the target's {cvar['min_cvar']:.2%} is the lower: it stands against {fair:.2%} for the least-concentration "
        f"portfolio (not {cvar['min_concentration']:.2%}). That is"
    ) in words_of(study)


def test_the_first_screen_does_not_leave_real_gold_miners_looking_safer_at_equal_weights(shared, cli):
    files = ["--prices", shared / "data/resources_close.csv.gz", "--volumes", shared / "data/resources_volume.csv.gz"]
    tickers = ["EVN", "RRL", "PRU", "GOR", "RMS", "WGX", "CMM", "RSG", "SBM"]
    out = cli("run", *files, "--tickers", *tickers, "--resamples", "0", tables_only=True, full=False).out
    target, equal = re.search(r"CVaR of (\S+)%, against (\S+)% for equal", out).groups()
    fair = re.search(rf"stands against (\S+)% for equal weights \(not {equal}%\)", out)[1]
    assert float(equal) < float(target) < float(fair)


def test_a_target_that_its_limits_make_riskier_than_equal_weights_is_not_excused():
    close = make_market(400, 5, seed=17)[0]
    wildest = close.pct_change().std().idxmax()
    groups = {ticker: "wild" if ticker == wildest else "calm" for ticker in close}
    limits = {"max_risk_share": 1, "group_weights": "calm=0:30%"}
    study = cvarport.compare(close, **ONE_MODEL, resamples=0, groups=groups, **limits)
    assert volatilities_over_the_targets(study)["equal_weight"] < 0.95
    assert study.decided.cvar > 1.05 * study.assessed["sample"]["equal_weight"].cvar
    assert "same tail" not in words_of(study)


def test_nothing_is_said_of_tails_where_the_target_shows_the_least_cvar(demo_study):
    assert "same tail" not in words_of(demo_study)
