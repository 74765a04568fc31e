"""Tests of what the filter left in the residuals."""

from statsmodels.stats.diagnostic import acorr_ljungbox, het_arch

from cvarport.numerics.arrays import Floats

# Two weeks of trading days, a conventional choice for both tests.
LAGS = 10
# The fitted φ and θ, which each take a degree of freedom from the Ljung-Box test.
ARMA_TERMS = 2


def ljung_box(residuals: Floats) -> float:
    """The p-value for no autocorrelation up to `LAGS` (Ljung and Box 1978)."""
    return float(acorr_ljungbox(residuals, [LAGS], model_df=ARMA_TERMS)["lb_pvalue"].iloc[0])


def arch_lm(residuals: Floats) -> float:
    """The p-value for no remaining volatility clustering (Engle 1982)."""
    return float(het_arch(residuals, LAGS, result_object=True).lmpval)
