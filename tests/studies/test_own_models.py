"""Dependence models that the caller passes as objects."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.covariance import EmpiricalCovariance, LedoitWolf, ShrunkCovariance
from support import make_market, read_table, table_bytes

import cvarport
from cvarport import DataError, Dependence

QUICK = {"window": 300, "rebalance": 50}


class Backwards:
    """The C-vine's correlation, with its stocks in the other order."""

    name = "backwards"
    title = "<b>The vine, backwards</b>"

    def fit(self, margins, settings):
        return Dependence(cvarport.fit_dependence("c_vine", margins, settings).correlation.iloc[::-1, ::-1])


@pytest.fixture(scope="module")
def close():
    return make_market(451, 4)[0]


def test_own_models_appear_in_every_output_and_the_recipe_admits_them(close, cli):
    mine = Backwards()
    study = cvarport.compare(close, models=["c_vine", mine, LedoitWolf(), LedoitWolf()], headline=mine)
    assert list(study.runs) == ["c_vine", "backwards", "LedoitWolf", "LedoitWolf_2"]
    pd.testing.assert_series_equal(study.portfolio.weights, study.runs["c_vine"].portfolios["min_cvar"].weights)
    cvarport.save(study, "out")
    assert mine.title in cvarport.summary(study)
    assert "LedoitWolf_2" in Path("out/report.html").read_text(encoding="utf-8")
    assert {"Cov backwards", "Cov LedoitWolf"} <= set(openpyxl.load_workbook("out/comparison.xlsx").sheetnames)
    assert set(read_table("out", "stress_shock")["model"]) == set(study.runs)
    assert "cannot repeat the study" in Path("out/recipe.toml").read_text(encoding="utf-8")
    refused = cli("run", "out/recipe.toml")
    assert (refused.status, "your own models from Python (backwards, LedoitWolf" in refused.err) == (2, True)
    assert cli("run", "out/recipe.toml", "--models", "c_vine").status == 0


def test_an_estimator_is_fitted_on_the_normal_scores_and_left_as_it_was(close):
    margins, estimator = (
        cvarport.compare(close, models="sample", forecast="static").margins,
        ShrunkCovariance(shrinkage=0.5),
    )
    plain = cvarport.fit_dependence(EmpiricalCovariance(), margins).correlation
    np.testing.assert_allclose(plain, np.corrcoef(margins.normal_scores[1:].T), atol=1e-6)
    np.testing.assert_allclose(
        cvarport.fit_dependence(estimator, margins).correlation, (plain + np.eye(4)) / 2, atol=1e-6
    )
    assert not hasattr(estimator, "covariance_")


def test_own_models_in_a_backtest_with_several_workers(close):
    class Local(Backwards):
        pass

    models = ["c_vine", Local(), ("shrunk", ShrunkCovariance(shrinkage=0.9))]
    alone, shared = (cvarport.backtest(close, models=models, jobs=jobs, **QUICK) for jobs in (1, 2))
    assert table_bytes(cvarport.save(alone)) == table_bytes(cvarport.save(shared))
    cvar = alone.tables["backtest"].query("portfolio == 'min_cvar'").set_index("model")["realised_cvar"]
    assert cvar["backwards"] == cvar["c_vine"] != cvar["shrunk"]


def test_a_changed_model_does_not_resume_from_anothers_checkpoints(close):
    store = {}
    first, second = (
        cvarport.backtest(close, models=ShrunkCovariance(shrinkage=size), checkpoints=store, jobs=1, **QUICK)
        for size in (0.1, 0.9)
    )
    assert not first.tables["backtest_weights"].equals(second.tables["backtest_weights"])


@pytest.mark.parametrize("mistake", [ValueError, ZeroDivisionError, RuntimeError, KeyError])
@pytest.mark.parametrize("study", [cvarport.compare, lambda *a, **k: cvarport.backtest(*a, **k, **QUICK)])
def test_a_programming_error_in_a_model_is_raised(close, study, mistake):
    class Broken:
        def fit(self, margins, settings):
            raise mistake("a slip")

    with pytest.raises(mistake, match="a slip"):
        study(close, models=["c_vine", Broken()], jobs=1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LedoitWolf, "not a class"),
        (("../up", LedoitWolf()), "a model's name is up to"),
        (("C_Vine", LedoitWolf()), "another model is called C_Vine"),
        (("baseline", LedoitWolf()), "for something else"),
        (type("Lazy", (), {"fit": lambda *_: np.eye(4)})(), "must return a Dependence, not ndarray"),
    ],
)
def test_models_that_cannot_be_used(close, model, message):
    with pytest.raises(DataError, match=message):
        cvarport.compare(close, models=[model])


def test_groups_from_python(close):
    groups = pd.Series({"ddd.ax": "Coal", "CCC": "coal", "BBB": "Gold", "AAA": "GOLD"})
    limits = {"groups": groups, "group_weights": "gold=:40%", "max_risk_share": 1, "models": "c_vine"}
    assert cvarport.compare(close, **limits).portfolio.weights[["AAA", "BBB"]].sum() == pytest.approx(0.4)
    weights = cvarport.backtest(close, **limits, **QUICK).tables["backtest_weights"]
    gold = weights.query("portfolio == 'min_cvar' and ticker in ['AAA', 'BBB']").groupby("date")["weight"].sum()
    np.testing.assert_allclose(gold, 0.9 * 0.4)


def test_a_recipe_remembers_which_files_were_adjusted(close, cli):
    Path("files").mkdir()
    close = close.copy()
    close.iloc[200:, 0] *= 0.2
    close.iloc[100:, 1] *= 0.2
    close.iloc[-30:, 1] = np.nan
    for ticker, column in close.items():
        column.rename("Adj Close" if ticker == "AAA" else "Close").to_csv(f"files/{ticker}.csv")
    assert cli("run", "--prices", "files", "--models", "c_vine", "--out", "first").status == 0
    assert cli("run", "first/recipe.toml", "--out", "second", tables_only=True).status == 0
    assert table_bytes("first") == table_bytes("second")
    assert read_table("second", "data_quality")["action"].tolist() == ["excluded", "kept", "return_dropped"]


def test_a_models_details_may_have_the_names_of_our_columns(close):
    class Detailed(Backwards):
        def fit(self, margins, settings):
            return Dependence(super().fit(margins, settings).correlation, details={"family": 2.0, "action": 3.0})

    folder = cvarport.save(cvarport.compare(close, models=[Detailed()]), "out")
    *_, row = openpyxl.load_workbook(folder / "comparison.xlsx")["Dependence"].values
    assert row[2:4] == (2.0, 3.0)
