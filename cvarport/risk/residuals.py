"""A portfolio's past residuals, over a day or a longer horizon. Its tail is fitted to these."""

import numpy as np

from cvarport.margins.market_scale import simulate_sums, square_path
from cvarport.margins.model import Margins
from cvarport.margins.simulation import expected_variances
from cvarport.numerics.arrays import Floats, Mask
from cvarport.numerics.gaps import Observed
from cvarport.risk.outlook import Outlook
from cvarport.risk.tails import Residuals

# A day that shows only a sliver of the portfolio, such as a weight of 1e-12, says nothing about it.
LEAST_SEEN = 1e-3
# A gain beyond this many deviations, such as a takeover's, would widen the scale and so thin the tail of losses.
LARGEST_GAIN = 6.0
# The past's average return is partly luck, so not all of it stays in the tail.
DRIFT_KEPT = 0.75
# The simulated paths behind a tail past one day. More give a less noisy tail, and slow every portfolio's measure.
PATHS = 20_000


class PortfolioResiduals:
    """Called with weights, gives that portfolio's past residuals, with unit variance, from the stocks' own."""

    def __init__(self, residuals: Observed, covariance: Floats) -> None:
        self._observed = residuals
        self._volatility = np.sqrt(np.diag(covariance))
        self.covariance = covariance

    def __call__(self, weights: Floats) -> Residuals:
        combined = self.by_day(weights)
        days = ~np.isnan(combined)
        return Residuals(combined[days] / combined[days].std(), days=days)

    def by_day(self, weights: Floats, deviations: Floats | None = None) -> Floats:
        """Each day, the stocks observed are combined and divided by their `deviations`."""
        deviations = self.deviations(weights) if deviations is None else deviations
        return np.asarray(self._observed.values @ (weights * self._volatility) / deviations)

    def deviations(self, weights: Floats) -> Floats:
        """The deviation of the holdings that were observed each day. NaN if they are too few to tell anything."""
        variance, is_enough = self._of_those_observed(weights)
        return np.sqrt(np.where(is_enough, variance, np.nan))

    def variance_by_day(self, weights: Floats) -> Floats:
        """The variance of the holdings that were observed each day, however few."""
        return self._of_those_observed(weights)[0]

    def _of_those_observed(self, weights: Floats) -> tuple[Floats, Mask]:
        """Each day's variance of the holdings observed, and whether they are enough of the portfolio to count."""
        values, days, stocks, is_missing = self._observed
        is_held = weights[stocks] != 0
        if not is_held.all():
            stocks, is_missing = stocks[is_held], is_missing[:, is_held]
        missing = is_missing * weights[stocks]
        covariances = self.covariance @ weights
        with_missing = missing @ self.covariance[stocks][:, stocks]
        variance = np.full(len(values), weights @ covariances)
        unseen = np.zeros(len(values))
        variance[days] += np.vecdot(missing, with_missing) - 2 * missing @ covariances[stocks]
        unseen[days] = missing @ np.sign(weights[stocks])
        return variance, unseen < (1 - LEAST_SEEN) * np.abs(weights).sum()


class PortfolioScale:
    """The scale on volatility that a portfolio's own residuals give, so that stocks it does not hold cannot move it."""

    def __init__(self, margins: Margins, covariance: Floats) -> None:
        self._margins = margins
        self._residuals = PortfolioResiduals(margins.limited_residuals, covariance)
        self._is_suspended = np.array([ticker in margins.suspended for ticker in margins.fits])

    def path(self, weights: Floats, deviations: Floats | None = None) -> Floats:
        """The scale before each day, and the next. A hedged portfolio's is halfway to that of its positions held long.

        The weights' `deviations` on each day may be known already.
        """
        if self._margins.settings.forecast == "static":
            return np.ones(len(self._margins.own_variance))
        scale = self._of(weights, deviations)
        if (weights < 0).any():
            return np.sqrt(scale * self._of(np.abs(weights)))
        return scale

    def over_market(self, weights: Floats) -> Floats:
        """What turns the margins' volatilities, which have the whole market's scale, into this portfolio's."""
        if not self._margins.follows_market:
            return np.ones(len(self._margins.own_variance))
        return np.asarray(self.path(weights) / self._margins.market_scale)

    def _of(self, weights: Floats, deviations: Floats | None = None) -> Floats:
        z = self._residuals.by_day(weights, deviations)
        fitted = z[: self._margins.fitted_days]
        fitted = fitted[~np.isnan(fitted)]
        # A portfolio that is all cash has no residuals.
        if fitted.size:
            z = z / fitted.std()
        if (weights * self._is_suspended).any():
            return self._with_suspended(weights, z)
        return np.sqrt(square_path(z))

    def _with_suspended(self, weights: Floats, z: Floats) -> Floats:
        """Since a stock was suspended, the residuals `z` of the others speak only for their share of the variance."""
        suspended = weights * self._is_suspended
        others = weights - suspended
        silent = suspended @ self._residuals.covariance @ suspended
        trading = others @ self._residuals.covariance @ others
        has_traded = ~np.isnan(self._margins.own_residuals[:, suspended != 0]).all(axis=1)
        until_suspension = np.where(np.arange(z.size) <= np.flatnonzero(has_traded)[-1], z, np.nan)
        square = (trading * square_path(z) + silent * square_path(until_suspension)) / (trading + silent)
        return np.asarray(np.sqrt(square))


class RescaledReturns(PortfolioResiduals):
    """A portfolio's residuals from the margins' `rescaled_residuals`, over its own scale on volatility."""

    def __init__(self, margins: Margins, covariance: Floats) -> None:
        super().__init__(margins.observed_rescaled, covariance)
        self._margins = margins
        self._scale = PortfolioScale(margins, covariance)
        # A mean that the user asked for comes off the CVaR by itself.
        self._drift_kept = DRIFT_KEPT if margins.settings.mean == "zero" else 0.0

    def __call__(self, weights: Floats) -> Residuals:
        deviations = self.deviations(weights)
        scale = self._scale.path(weights, deviations)
        combined = self.by_day(weights, deviations) / scale[:-1]
        days = ~np.isnan(combined)
        combined = np.minimum(combined[days], LARGEST_GAIN)
        multiple = 1.0
        if self._margins.follows_market:
            multiple = scale[-1] / self._margins.market_scale[-1]
        return Residuals((combined - (1 - self._drift_kept) * combined.mean()) / combined.std(), multiple, days)


class HorizonResiduals(PortfolioResiduals):
    """Sums over `horizon` past days drawn at random, with volatility moving along the way."""

    def __init__(self, margins: Margins, covariance: Floats, correlation: Floats, horizon: int) -> None:
        # In the horizon's covariance the whole market's scale has fed each stock's GARCH, and so changed their mix.
        one_day = correlation * np.outer(margins.volatility, margins.volatility)
        super().__init__(Observed.of(margins.own_residuals), one_day)
        self._margins = margins
        self._scale = PortfolioScale(margins, one_day)
        self._over_horizon = covariance
        # The same draws serve every portfolio and run, so that the tail is a continuous function of the weights.
        rng = np.random.default_rng(0)
        self._days = np.column_stack([rng.permutation(PATHS) for _ in range(horizon)])
        self._correlation = correlation

    def __call__(self, weights: Floats) -> Residuals:
        margins = self._margins
        scale = self._scale.path(weights)
        daily = self._drawn(weights, scale)
        today = float(scale[-1]) if margins.follows_market else 1.0
        variances = expected_variances(margins, self._days.shape[1], today)
        deviations = Outlook(self._correlation, np.sqrt(variances)).deviations(weights)
        if margins.follows_market:
            alpha = np.average(margins.parameters["alpha"], weights=np.abs(weights))
            beta = np.average(margins.parameters["beta"], weights=np.abs(weights))
            garch = (float(alpha), float(beta), margins.garch_share)
            all_long = self._drawn(np.abs(weights), scale) if (weights < 0).any() else daily
            sums = simulate_sums(daily, all_long, self._days, deviations, today, garch)
        else:
            sums = daily[self._days] @ deviations
        multiple = np.sqrt(deviations @ deviations / (weights @ self._over_horizon @ weights))
        return Residuals(sums / sums.std(), float(multiple))

    def _drawn(self, weights: Floats, scale: Floats) -> Floats:
        """The daily residuals to draw from, with unit variance. Each past day is about equally common."""
        daily = np.minimum(self.by_day(weights) / scale[:-1], LARGEST_GAIN)
        daily = np.resize(daily[~np.isnan(daily)], PATHS)
        return np.asarray((daily - daily.mean()) / daily.std())
