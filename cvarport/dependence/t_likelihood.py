"""Maximum likelihood for a Student-t copula. Each day counts with the stocks that were observed on it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from cvarport.errors import NumericalError
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.correlation import gap_correlation, to_correlation

NU_RANGE = (2.1, 200.0)
# With gaps the plain likelihood can be unbounded. One imaginary day of independence keeps R regular.
PRIOR_DAYS = 1.0
GRID_POINTS = 400
BATCH_CELLS = 2_000_000


class TCopulaFit(NamedTuple):
    correlation: Floats
    nu: float
    loglik: float


class _Likelihood:
    def __init__(self, uniforms: Floats, weights: Floats) -> None:
        telling = (~np.isnan(uniforms)).sum(axis=1) > 1
        uniforms = uniforms[telling]
        self.weights = weights[telling] / weights[telling].mean()
        self.seen = ~np.isnan(uniforms)
        self.counts = self.seen.sum(axis=1)
        self.scores = np.nan_to_num(special.ndtri(uniforms))
        # The t quantile is slow, but its ratio to the normal score is smooth in the score, so a grid will do.
        self.grid = np.linspace(0, np.abs(self.scores).max() + 1e-9, GRID_POINTS)
        position = np.abs(self.scores) / self.grid[1]
        self.cell = position.astype(np.intp)
        self.offset = position - self.cell
        self.grid[0] = 1e-4
        self.batches = list(self._batches())

    def _batches(self) -> Iterator[tuple[Ints, Ints]]:
        """Days with the same number of gaps, and the stocks missing on each, to be solved together."""
        gaps = self.seen.shape[1] - self.counts
        for count in np.unique(gaps[gaps > 0]):
            days = np.flatnonzero(gaps == count)
            for part in np.array_split(days, min(days.size, 1 + days.size * count**2 // BATCH_CELLS)):
                yield part, np.nonzero(~self.seen[part])[1].reshape(part.size, count)

    def quantiles(self, nu: float) -> tuple[Floats, Floats]:
        """The t quantile of each observation, zero in the gaps, and its derivative by ν."""
        step = 1e-4 * nu
        nus = np.array([[nu], [nu + step], [nu - step]])
        ratio, above, below = -special.stdtrit(nus, special.ndtr(-self.grid)) / self.grid
        return self._interpolate(ratio), self._interpolate((above - below) / (2 * step))

    def _interpolate(self, ratio: Floats) -> Floats:
        return np.asarray(self.scores * (ratio[self.cell] + np.diff(ratio)[self.cell] * self.offset))

    def evaluate(self, correlation: Floats, nu: float) -> tuple[float, float, Floats, float]:
        """The log-likelihood; the same with the prior; and the latter's derivatives by R and by ν."""
        factor = linalg.cho_factor(correlation, check_finite=False)
        precision = linalg.cho_solve(factor, np.eye(len(correlation)), check_finite=False)
        log_determinant, (days, size) = 2 * np.log(np.diag(factor[0])).sum(), self.seen.shape
        x, x_by_nu = self.quantiles(nu)

        # Each gap takes its conditional mean, which leaves the distance of the observed stocks unchanged.
        pulled, filled, spread, gap_determinants = x @ precision, x.copy(), np.zeros(size * size), 0.0
        for rows, missing in self.batches:
            cells = missing[:, :, None] * size + missing[:, None, :]
            blocks = precision.ravel()[cells]
            inverses = np.linalg.inv(blocks)
            gap_determinants += self.weights[rows] @ np.linalg.slogdet(blocks)[1]
            filled[rows[:, None], missing] = -(inverses @ pulled[rows[:, None], missing][:, :, None])[:, :, 0]
            spread += np.bincount(cells.ravel(), (inverses * self.weights[rows, None, None]).ravel(), size * size)
        pulled = filled @ precision if self.batches else pulled
        distance = np.einsum("ij,ij->i", pulled, filled)

        joint = self.weights * np.log1p(distance / nu)
        weight = self.weights * (nu + self.counts) / (nu + distance)
        alone = self.weights @ np.log1p(x * x / nu).sum(axis=1)
        alone_pull = (self.weights * (nu + 1))[:, None] * x / (nu + x * x)
        loglik = self._constant(special.gammaln, nu) - 0.5 * (
            days * log_determinant + gap_determinants + (nu + self.counts) @ joint - (nu + 1) * alone
        )
        by_nu = (
            0.5 * (self._constant(special.digamma, nu) - joint.sum() + alone)
            + (weight @ distance - np.vdot(alone_pull, x)) / (2 * nu)
            + np.vdot(alone_pull - weight[:, None] * pulled, x_by_nu)
        )
        scatter = (filled.T * weight) @ filled + spread.reshape(size, size) + PRIOR_DAYS * np.eye(size)
        by_correlation = 0.5 * (precision @ scatter @ precision - (days + PRIOR_DAYS) * precision)
        prior = -0.5 * PRIOR_DAYS * (log_determinant + np.trace(precision))
        return float(loglik), float(loglik + prior), by_correlation, float(by_nu)

    def _constant(self, function: np.ufunc, nu: float) -> float:
        terms = function((nu + self.counts) / 2) + (self.counts - 1) * function(nu / 2)
        return float(self.weights @ (terms - self.counts * function((nu + 1) / 2)))


def fit_t_copula(uniforms: Floats, weights: Floats | None = None) -> TCopulaFit:
    """R and ν together, from pseudo-observations (days, stocks) with NaN for gaps, and each day's weight."""
    likelihood = _Likelihood(uniforms, np.ones(len(uniforms)) if weights is None else weights)
    days, size = likelihood.seen.shape
    scores = np.where(likelihood.seen, likelihood.scores, np.nan)
    start = 0.99 * gap_correlation(scores, likelihood.weights) + 0.01 * np.eye(size)
    # R is the correlation of B Bᵀ, with B = L (I + A) for the start's Cholesky factor L. In A the problem is nearly
    # round once each row is scaled for the days that its stock was seen, so the best-observed stocks come first.
    order = np.argsort(-likelihood.seen.sum(axis=0), kind="stable")
    base = np.linalg.cholesky(start[np.ix_(order, order)])[np.argsort(order)]
    lower = np.tril_indices(size, -1)
    step = np.sqrt(days / np.maximum(likelihood.seen.sum(axis=0)[order], 20))[lower[0]]
    tail_step = 1 / size
    loglik = {}

    def factor(point: Floats) -> Floats:
        turn = np.eye(size)
        turn[lower] = point[:-1] * step
        return base @ turn

    def objective(point: Floats) -> tuple[float, Floats]:
        root, nu = factor(point), 1 / (point[-1] * tail_step)
        lengths = np.linalg.norm(root, axis=1, keepdims=True)
        unit = root / lengths
        plain, value, by_correlation, by_nu = likelihood.evaluate(unit @ unit.T, nu)
        loglik[value] = plain
        by_unit = 2 * by_correlation @ unit
        by_root = (by_unit - unit * np.sum(by_unit * unit, axis=1, keepdims=True)) / lengths
        return -value / days, -np.r_[(base.T @ by_root)[lower] * step, -by_nu * nu * nu * tail_step] / days

    free = np.full(lower[0].size, np.inf)
    found = optimize.minimize(
        objective,
        np.r_[np.zeros(free.size), 1 / (20 * tail_step)],
        method="L-BFGS-B",
        jac=True,
        bounds=optimize.Bounds(np.r_[-free, size / NU_RANGE[1]], np.r_[free, size / NU_RANGE[0]]),
        options={"ftol": 1e-7, "gtol": 1e-4, "maxiter": 300},
    )
    if not (found.success or np.abs(found.jac[:-1]).max() < 1e-2):
        raise NumericalError("its likelihood did not converge")
    root = factor(found.x)
    return TCopulaFit(to_correlation(root @ root.T), float(size / found.x[-1]), loglik[max(loglik)])
