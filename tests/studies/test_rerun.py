"""What changed between two studies without a book, against the studies in between, each run by itself."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, make_market, read_table

import cvarport

CLOSE = make_market(640, 8, seed=5)[0]
THEN = CLOSE.index[-20].date()
OLD, NEW = list(CLOSE.columns[:6]), list(CLOSE.columns[1:])
QUICK = {"models": "sample", "resamples": 0}


def study_of(tickers, close=CLOSE, **settings):
    """The other stocks have prices, but are not in the list."""
    close.to_csv("all.csv")
    also = OLD if "since" in settings else ()
    prices = cvarport.load_prices(prices="all.csv", tickers=tickers, also=also)
    return cvarport.compare(prices, **QUICK | settings)


def cvar_of(tickers, **settings):
    return study_of(tickers, **settings).decided.cvar


def causes_of(study):
    return study.tables["changes"].set_index("cause")["cvar_change"].to_dict()


def words_of(study):
    return " ".join(cvarport.summary(study).split())


def test_each_cause_is_one_step_from_the_earlier_study_to_todays():
    first = study_of(OLD, end=THEN, max_risk_share=0.3)
    cvarport.save(first, "then")
    today = {"max_risk_share": 0.18, "confidence": 0.975, "stock_weights": {"BBB": (None, 0.1)}}
    study = study_of(NEW, since="then", **today)
    steps = [first.decided.cvar, *(cvar_of(some, max_risk_share=0.3) for some in (OLD, NEW)), cvar_of(NEW, **today)]
    assert list(causes_of(study)) == ["prices", "stocks", "settings"]
    assert list(causes_of(study).values()) == pytest.approx(np.diff(steps), abs=1e-8)
    assert np.abs(np.diff(steps)).min() > 1e-4

    table = study.tables["weight_changes"].set_index("ticker").sort_index()
    assert table["status"].tolist() == ["dropped", *["kept"] * 5, "added", "added"]
    np.testing.assert_allclose(table["weight_before"], first.portfolio.weights.reindex(CLOSE.columns, fill_value=0))
    np.testing.assert_allclose(table["weight"], study.portfolio.weights.reindex(CLOSE.columns, fill_value=0))

    old = cvarport.assess(CLOSE[OLD], holdings=weights_statement(first), confidence=0.975, models="sample")
    gap = old.tables["risk"]["cvar"][0] / study.decided.cvar - 1
    words = words_of(study)
    assert f"so it is {abs(gap):.1%} {'riskier' if gap > 0 else 'less risky'} than the new one" in words
    assert f"{(table['weight'] - table['weight_before']).abs().sum() / 2:.1%} of the money is placed" in words
    assert "the list has added GGG, HHH, and dropped AAA" in words
    named = "confidence from 0.95 to 0.975; max risk share from 0.3 to 0.18; stock weights from unset to BBB=:0.1."
    assert f"Changed settings: {named}" in words
    assert "trades" not in words
    assert "Not eligible" not in words


def weights_statement(study):
    positions = study.portfolio.weights.to_frame("weight").reindex(columns=["shares", "price", "value", "weight"])
    return cvarport.Statement(positions[positions["weight"] > 0])


@pytest.mark.parametrize(
    ("cause", "tickers", "settings"),
    [("prices", OLD, {}), ("stocks", NEW, {"end": THEN}), ("settings", OLD, {"end": THEN, "max_weight": 0.2})],
)
def test_one_change_alone_has_all_the_effect(cause, tickers, settings):
    first = study_of(OLD, end=THEN)
    cvarport.save(first, "then")
    study = study_of(tickers, since="then", **settings)
    change = study.decided.cvar - first.decided.cvar
    assert abs(change) > 1e-4
    assert causes_of(study) == pytest.approx({"prices": 0, "stocks": 0, "settings": 0, cause: change}, abs=1e-8)
    assert ("No setting has changed" in words_of(study)) == (cause != "settings")
    assert study.decided.cvar == pytest.approx(cvar_of(tickers, **settings))


def test_without_a_dropped_stocks_prices_their_effect_is_measured_on_the_stocks_kept():
    first = study_of(OLD, end=THEN)
    cvarport.save(first, "then")
    study = study_of(NEW, CLOSE[NEW], since="then")
    of_prices = cvar_of(OLD[1:]) - cvar_of(OLD[1:], end=THEN)
    of_stocks = study.decided.cvar - first.decided.cvar - of_prices
    assert causes_of(study) == pytest.approx({"prices": of_prices, "stocks": of_stocks, "settings": 0}, abs=1e-8)
    assert "with stand-ins for AAA" in words_of(study)


def test_limits_that_the_new_list_cannot_meet_are_measured_on_the_old_one():
    first = study_of(OLD, max_weight=0.2)
    cvarport.save(first, "then")
    study = study_of(OLD[:4], since="then")
    of_settings = cvar_of(OLD) - first.decided.cvar
    of_stocks = study.decided.cvar - cvar_of(OLD)
    assert causes_of(study) == pytest.approx({"prices": 0, "stocks": of_stocks, "settings": of_settings}, abs=1e-8)


def test_the_command_finds_the_old_prices_and_settings_though_the_recipe_was_edited(cli):
    CLOSE.to_csv("all.csv")
    flags = ["--prices", "all.csv", "--models", "sample", "--resamples", 0]
    cli("run", *flags, "--tickers", *OLD, "--end", THEN, "--out", "one", tables_only=True)
    recipe = Path("one/recipe.toml")
    recipe.write_text(recipe.read_text().replace("max_weight = 1.0", "max_weight = 0.2"))
    result = cli("run", *flags, "--tickers", *NEW, "--max-weight", 0.2, "--since", "one", "--out", "two", full=False)
    assert "max weight from 1 to 0.2" in result.out
    assert read_table("two", "changes")["cvar_change"][0] == pytest.approx(cvar_of(OLD) - cvar_of(OLD, end=THEN))
    shutil.rmtree("one")
    cli("run", "two/recipe.toml", "--out", "three", tables_only=True)
    for name in ("changes", "weight_changes"):
        pd.testing.assert_frame_equal(read_table("three", name), read_table("two", name))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0"])
def test_each_releases_folder_gives_its_stocks_weights_and_settings(cli, release):
    saved = ROOT / "tests/formats/studies" / release
    flags = ["--prices", saved / "prices.csv", "--models", "sample", "glasso", "--min-returns", 100]
    result = cli("run", *flags, "--tickers", "BBB", "CCC", "DDD", "--since", saved, "--out", "new", tables_only=True)
    weights = read_table(saved, "weights").query("model == 'sample' and portfolio == 'min_cvar'").set_index("ticker")
    table = read_table("new", "weight_changes").set_index("ticker")
    assert table["weight_before"].to_dict() == pytest.approx(weights["weight"].to_dict())
    assert table.loc["AAA", "status"] == "dropped"
    assert "max weight from 0.3 to 1" in result.out
    assert ("forecast from static to moving" in result.out) == (release == "0.1.0")
    before, now = (read_table(folder, "comparison")["cvar"][1] for folder in (saved, "new"))
    changes = read_table("new", "changes")["cvar_change"]
    assert changes.sum() == pytest.approx(now - before)
    # The prices are the same, so this is only what has been mended in the method.
    assert abs(changes[0]) < (0.15 if release == "0.2.0" else 0.01) * before


def test_a_book_that_the_first_release_rebalanced_can_be_followed_on(cli):
    saved = ROOT / "tests/formats/negatives/0.1.0/run"
    flags = ["--prices", saved / "prices.csv", "--holdings", saved / "holdings.csv", "--cash", 5000]
    cli("risk", *flags, "--models", "sample", "--min-returns", 100, "--since", saved, "--out", "new", tables_only=True)
    then, now = read_table(saved, "trade_summary")["cvar"][0], read_table("new", "risk")["cvar"][0]
    changes = read_table("new", "changes").set_index("cause")["cvar_change"]
    assert changes.sum() == pytest.approx(now - then)
    assert changes[["price drift", "trades"]].tolist() == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize(
    ("given", "currency", "expected"),
    [
        (None, None, {"BHP": "Diversified", "NST": "Gold", "PNA": "Copper"}),
        ({"ZZZ": "GOLD"}, None, {"BHP": "Diversified", "NST": "GOLD", "PNA": "Copper", "ZZZ": "GOLD"}),
        ({"BHP": "Large"}, None, {"BHP": "Large"}),
        (None, "USD", {}),
    ],
)
def test_known_asx_stocks_get_their_commodity_unless_the_user_groups_them_otherwise(given, currency, expected):
    prices = cvarport.Prices.from_frames(CLOSE.iloc[:, :4].set_axis(["BHP", "NST", "PNA", "ZZZ"], axis=1))
    study = cvarport.compare(prices.in_currency(currency) if currency else prices, groups=given, **QUICK)
    assert study.prices.groups == expected
    assert ("Risk by commodity" in words_of(study)) == bool(expected)


def test_the_studies_in_between_use_the_headline_model():
    settings = {"models": ["sample", "glasso"], "headline": "glasso", "lasso": "plain", "penalty": 0.2}
    cvarport.save(study_of(OLD, **settings), "then")
    causes = causes_of(study_of(OLD, **settings, max_weight=0.18, since="then"))
    assert causes["prices"] == pytest.approx(0, abs=1e-8)
    assert abs(causes["settings"]) > 1e-5


INDICES = CLOSE.assign(XMJ=500 * CLOSE[OLD[:2]].sum(axis=1), XJO=500 * CLOSE[OLD[3:]].sum(axis=1))


@pytest.mark.parametrize(
    ("today", "words"),
    [
        ([], "benchmark from XMJ to unset"),
        (["--portfolio", "min_active_cvar", "--benchmark", "XJO"], "from XMJ to XJO"),
    ],
)
def test_a_benchmark_that_decided_the_target_is_a_setting(cli, today, words):
    INDICES.to_csv("all.csv")
    flags = ["run", "--prices", "all.csv", "--tickers", *OLD, "--models", "sample", "--resamples", 0]
    cli(*flags, "--portfolio", "min_active_cvar", "--benchmark", "XMJ", "--out", "then", tables_only=True)
    assert words in cli(*flags, *today, "--since", "then", "--out", "now", tables_only=True).out
    change = read_table("now", "risk")["cvar"][0] - read_table("then", "risk")["cvar"][0]
    assert read_table("now", "changes")["cvar_change"].tolist() == pytest.approx([0, 0, change], abs=1e-8)
    assert abs(change) > 1e-4


def test_a_hedge_is_no_stock_to_add_or_drop():
    first = cvarport.compare(INDICES, hedge="XJO", max_cvar=0.012, **QUICK)
    assert first.portfolio.weights["XJO"] < -0.05
    study = cvarport.compare(INDICES, since=cvarport.save(first, "then"), **QUICK)
    assert study.tables["weight_changes"].set_index("ticker")["status"].to_dict() == dict.fromkeys(CLOSE, "kept")
