"""Maximum likelihood for a Student-t copula: L-BFGS (Nocedal 1980), with Fisher's information as its first guess.

That guess takes the search to the top in about ten steps at any size, and scipy's L-BFGS cannot be given one.
A point is the correlations above the diagonal, followed by 1/ν.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy import special

from cvarport.dependence.t_likelihood import Evaluation, Likelihood
from cvarport.errors import NumericalError
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import MIN_COMMON_ROWS, gap_correlation

NU_RANGE = (2.1, 200.0)
FIRST_NU = 20.0
MEMORY = 8
MAX_STEPS = 300
MAX_HALVINGS = 20
# The search ends when the slope along the next step is below this share of the log-likelihood.
TOLERANCE = 2e-8
# If no step gains, rounding has ended the search, and this share will do.
STALLED_TOLERANCE = 1e-5
_LEAST_TAIL = 1 / NU_RANGE[1]
_MOST_TAIL = 1 / NU_RANGE[0]


class TCopulaFit(NamedTuple):
    correlation: Floats
    nu: float
    loglik: float


class _Search:
    """The `point` reached, what was `found` there, and the latest moves with their changes of gradient."""

    def __init__(self, scores: Floats, weights: Floats) -> None:
        self.days, size = scores.shape
        self.pairs = ~np.tri(size, dtype=bool)
        self.share_seen = np.maximum(weights @ ~np.isnan(scores), min(MIN_COMMON_ROWS, self.days)) / self.days
        self.history: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
        self.point = np.append(0.99 * gap_correlation(scores, weights)[self.pairs], 1 / FIRST_NU)
        self.likelihood = Likelihood(scores, weights)
        found = self._evaluate(self.point)
        if not found:
            raise NumericalError("its correlation matrix is singular")
        self.found = found
        self.nu_is_bound = False

    @property
    def fit(self) -> TCopulaFit:
        return TCopulaFit(self._matrix(self.point, 1.0), float(1 / self.point[-1]), self.found.loglik)

    @property
    def gradient(self) -> Floats:
        return np.append(2 * self.found.by_correlation[self.pairs], 0.0 if self.nu_is_bound else self.found.by_tail)

    def next_step(self) -> Floats:
        rest = self.gradient
        shares = []
        for move, change, curvature in reversed(self.history):
            shares.append(move @ rest / curvature)
            rest -= shares[-1] * change
        step = self._scoring_step(rest)
        for (move, change, curvature), share in zip(self.history, reversed(shares), strict=True):
            step += (share - change @ step / curvature) * move
        return step

    def advance(self, step: Floats) -> bool:
        """Go as much of `step` as gains. False if none of it does."""
        for halvings in range(MAX_HALVINGS):
            trial = self.point + step / 2**halvings
            trial[-1] = min(max(trial[-1], _LEAST_TAIL), _MOST_TAIL)
            found = self._evaluate(trial)
            if found and found.value > self.found.value:
                self._move_to(trial, found)
                return True
        return False

    def _move_to(self, point: Floats, found: Evaluation) -> None:
        move = point - self.point
        change = self.gradient
        was_bound = self.nu_is_bound
        self.point = point
        self.found = found
        self.nu_is_bound = point[-1] == (_MOST_TAIL if found.by_tail > 0 else _LEAST_TAIL)
        change -= self.gradient
        if self.nu_is_bound != was_bound:
            self.history.clear()
        elif (curvature := float(move @ change)) > 0:
            self.history.append((move, change, curvature))

    def _scoring_step(self, gradient: Floats) -> Floats:
        """The gradient G times the inverse information: R (G − D) R, for the diagonal D that keeps R's own diagonal.

        R is first widened for what gaps hide. Given the better-observed stocks, each one is known only as well as its
        own days allow.
        """
        order = np.argsort(-self.share_seen, kind="stable")
        root = np.linalg.cholesky(self._matrix(self.point, 1.0)[order][:, order]) / np.sqrt(self.share_seen[order])
        root = root[np.argsort(order)]
        widened = root @ root.T
        half = widened @ self._matrix(gradient, 0.0)
        half -= widened * np.linalg.solve(widened**2, np.einsum("ij,ij->i", half, widened))
        # Roughly, a day tells of 1/ν through its scale, as far as its stocks reveal that, and through each one's shape.
        stocks = self.share_seen.sum()
        tail_information = 0.5 / (self.point[-1] + 1 / stocks) ** 2 + 2 * stocks
        return np.asarray(np.append((half @ widened)[self.pairs], gradient[-1] / tail_information) / self.days)

    def _evaluate(self, point: Floats) -> Evaluation | None:
        return self.likelihood.evaluate(self._matrix(point, 1.0), 1 / point[-1])

    def _matrix(self, point: Floats, diagonal: float) -> Floats:
        matrix = np.full(self.pairs.shape, diagonal)
        matrix[self.pairs] = point[:-1]
        matrix.T[self.pairs] = point[:-1]
        return matrix


def fit_t_copula(uniforms: Floats, weights: Floats | None = None) -> TCopulaFit:
    """R and ν together, from pseudo-observations (days, stocks) with NaN for gaps, and each day's weight."""
    telling = (~np.isnan(uniforms)).sum(axis=1) > 1
    if not telling.any():
        raise NumericalError("no two stocks have a day in common")
    weights = (np.ones(len(uniforms)) if weights is None else weights)[telling]
    search = _Search(special.ndtri(uniforms[telling]), weights / weights.mean())
    for _ in range(MAX_STEPS):
        step = search.next_step()
        promise = step @ search.gradient / max(abs(search.found.value), search.days)
        if promise < TOLERANCE:
            return search.fit
        if search.advance(step):
            continue
        if promise < STALLED_TOLERANCE:
            return search.fit
        if not search.history:
            break
        search.history.clear()
    raise NumericalError("its likelihood did not converge")
