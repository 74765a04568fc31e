"""A portfolio's past residuals, over a day or a longer horizon. Its tail is fitted to these."""

import numpy as np

from cvarport.margins.model import Margins
from cvarport.margins.simulation import LARGEST_RESIDUAL, expected_variances, variance_surprises
from cvarport.numerics.arrays import Floats

# A day that shows only a sliver of the portfolio, such as a weight of 1e-12, says nothing about it.
LEAST_SEEN = 1e-3
# A gain beyond this many deviations, such as a takeover's, would widen the scale and so thin the tail of losses.
LARGEST_GAIN = 6.0
# The past's average return is partly luck, so not all of it stays in the tail.
DRIFT_KEPT = 0.75
PATHS = 20_000


class PortfolioResiduals:
    """From the stocks' standardised residuals, (days, stocks) with NaN for gaps. They are scaled to unit variance."""

    def __init__(self, residuals: Floats, covariance: Floats) -> None:
        gaps = np.isnan(residuals)
        self.seen = ~gaps
        self.values = np.where(gaps, 0.0, residuals) * np.sqrt(np.diag(covariance))
        self.covariance = covariance
        # Most days share their set of missing stocks with others, and most sets are small.
        keys = np.ascontiguousarray(np.packbits(gaps, axis=1))
        _, first_days, self._set_of_day = np.unique(
            keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        self._gappy = np.flatnonzero(gaps.any(axis=0))
        self._missing = gaps[np.ix_(first_days, self._gappy)]

    def __call__(self, weights: Floats) -> Floats:
        combined = self.by_day(weights)
        combined = combined[~np.isnan(combined)]
        return np.asarray(combined / combined.std())

    def by_day(self, weights: Floats) -> Floats:
        """Each day, the stocks observed are combined and divided by that subset's standard deviation."""
        held = weights[self._gappy] != 0
        stocks = self._gappy[held]
        missing = self._missing[:, held] * weights[stocks]
        covariances = self.covariance @ weights
        own = missing @ self.covariance[np.ix_(stocks, stocks)]
        variance = weights @ covariances + np.vecdot(missing, own - 2 * covariances[stocks])
        telling = np.abs(missing).sum(axis=1) < (1 - LEAST_SEEN) * np.abs(weights).sum()
        return np.asarray(self.values @ weights / np.sqrt(np.where(telling, variance, np.nan))[self._set_of_day])


class RescaledReturns(PortfolioResiduals):
    """What each past day would have returned at today's volatilities: simple returns, which no mean is taken from."""

    def __init__(self, margins: Margins, covariance: Floats) -> None:
        standard = margins.returns.one_day.to_numpy() / np.sqrt(margins.variance_path[:-1])
        volatility = margins.volatility.to_numpy()
        super().__init__(np.expm1(np.minimum(standard, LARGEST_RESIDUAL) * volatility) / volatility, covariance)
        # A mean that the user asked for comes off the CVaR by itself.
        self.drift_kept = DRIFT_KEPT if margins.settings.mean == "zero" else 0.0

    def __call__(self, weights: Floats) -> Floats:
        combined = self.by_day(weights)
        combined = np.minimum(combined[~np.isnan(combined)], LARGEST_GAIN)
        return np.asarray((combined - (1 - self.drift_kept) * combined.mean()) / combined.std())


class HorizonResiduals(PortfolioResiduals):
    """Sums over `horizon` past days drawn at random, with volatility moving along the way."""

    def __init__(self, margins: Margins, covariance: Floats, horizon: int) -> None:
        super().__init__(margins.one_day_residuals.to_numpy(), covariance)
        # The same draws serve every portfolio and run, so that the tail is a steady function of the weights.
        rng = np.random.default_rng(0)
        evenly = np.resize(np.flatnonzero(self.seen.any(axis=1)), PATHS)
        self.days = np.array([rng.permutation(evenly) for _ in range(horizon)])
        expected = np.sqrt(expected_variances(margins, horizon)).mean(axis=1)
        self.volatility = np.sqrt(variance_surprises(margins, self.days)) * expected[:, None]

    def __call__(self, weights: Floats) -> Floats:
        daily = np.minimum(self.by_day(weights), LARGEST_GAIN)
        sums = np.einsum("ij,ij->j", self.volatility, np.nan_to_num(daily - np.nanmean(daily))[self.days])
        return np.asarray(sums / sums.std())
