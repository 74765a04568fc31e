import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support import changed, gaussian_risk, make_market, margins_of, random_risk

import cvarport
from cvarport import RiskSettings
from cvarport.numerics.gaps import Observed
from cvarport.risk.residuals import PortfolioResiduals
from cvarport.risk.tails import fit_nu, gaussian_tail, student_tail


def test_equal_weight_reference(returns19, reference):
    risk, weights = gaussian_risk(returns19.mean(), returns19.cov()), np.full(19, 1 / 19)
    assert risk.cvar(weights) == pytest.approx(reference["equal_weight"]["cvar"], abs=1e-9)
    np.testing.assert_allclose(risk.risk_shares(weights), reference["equal_weight"]["shares"], atol=1e-9, rtol=0)


@pytest.mark.parametrize("confidence", [0.9, 0.95, 0.99])
def test_tails_match_numerical_integration(confidence):
    laws = {gaussian_tail(confidence): stats.norm(), student_tail(confidence, 5): stats.t(5, scale=np.sqrt(0.6))}
    for tail, law in laws.items():
        assert tail.quantile == pytest.approx(law.ppf(confidence))
        assert tail.kappa == pytest.approx(law.expect(lb=tail.quantile, conditional=True))


def test_contributions_are_weights_times_derivatives():
    rng = np.random.default_rng(0)
    risk, weights = random_risk(rng, 6), rng.dirichlet(np.ones(6))
    np.testing.assert_allclose(
        risk.contributions(weights), weights * optimize.approx_fprime(weights, risk.cvar), rtol=1e-5
    )


def test_degrees_of_freedom_are_recovered():
    assert fit_nu(np.random.default_rng(0).standard_t(6, 50_000) * np.sqrt(4 / 6)) == pytest.approx(6, rel=0.05)


def test_gaps_do_not_fatten_the_fitted_tail():
    rng = np.random.default_rng(0)
    residuals = np.where(rng.random((40_000, 4)) < 0.5, np.nan, rng.standard_normal((40_000, 4)))
    combined = PortfolioResiduals(Observed.of(residuals), np.diag([1.0, 1, 4, 25]))(np.full(4, 0.25)).values
    assert stats.kurtosis(combined) == pytest.approx(0, abs=0.1)


@pytest.fixture(scope="module")
def margins():
    return margins_of(np.log(make_market(1001, 4)[0]).diff().dropna(), forecast="static")


def test_the_yardstick_by_hand(margins):
    weights = pd.Series([0.4, 0.3, 0.2, 0.1], margins.tickers)
    exposure = weights * margins.volatility
    combined = margins.residuals @ exposure
    kappa = -(combined / combined.std(ddof=0)).nsmallest(50).mean()
    correlation = np.corrcoef(stats.norm.ppf(margins.residuals.rank() / 1001).T)
    expected = kappa * np.sqrt(exposure @ correlation @ exposure)
    assert cvarport.yardstick(margins).cvar(weights.to_numpy()) == pytest.approx(expected)
    others = changed(margins, volatility="equal", mean="sample", transform="t")
    assert cvarport.yardstick(others, RiskSettings(risk="gaussian")).cvar(weights.to_numpy()) == pytest.approx(expected)


def test_fat_tails_raise_the_cvar(margins):
    dependence = cvarport.fit_dependence("c_vine", margins)
    gaussian, student, fitted = (
        cvarport.build_risk(margins, dependence, RiskSettings(risk=kind, confidence="99%")).cvar(np.full(4, 0.25))
        for kind in ("gaussian", "student-t", "fitted")
    )
    assert 1.05 * gaussian < student == pytest.approx(fitted, rel=0.15)
