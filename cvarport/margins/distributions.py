"""Maximum-likelihood fits of the candidate families."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize

from cvarport.margins.families import FAMILIES
from cvarport.numerics.arrays import Floats

# Tied returns let a peaked family shrink its scale to nothing for an unbounded likelihood.
LEAST_SCALE = 0.05


@dataclass(frozen=True)
class Distribution:
    family: str
    location: float
    scale: float
    shapes: tuple[float, ...]
    loglik: float
    observations: int

    @property
    def parameters(self) -> int:
        return 2 + len(self.shapes)

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.observations) * self.parameters - 2 * self.loglik

    @property
    def _law(self) -> Any:
        return FAMILIES[self.family].law

    @property
    def _law_shapes(self) -> tuple[float, ...]:
        return FAMILIES[self.family].law_shapes(*self.shapes)

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(self._law.cdf((x - self.location) / self.scale, *self._law_shapes))

    def quantile(self, u: Floats) -> Floats:
        return np.asarray(self.location + self.scale * self._law.ppf(u, *self._law_shapes))

    def pdf(self, x: Floats) -> Floats:
        return np.asarray(self._law.pdf((x - self.location) / self.scale, *self._law_shapes) / self.scale)


def fit_distributions(x: Floats) -> list[Distribution]:
    """All ten fits, best BIC first."""
    return sorted((fit_distribution(name, x) for name in FAMILIES), key=lambda fit: fit.bic)


def fit_distribution(name: str, x: Floats) -> Distribution:
    family = FAMILIES[name]
    location, unit = family.place(x) if family.place else (x.mean(), x.std())
    standard = (x - location) / unit

    def objective(point: Floats) -> tuple[float, Floats]:
        scale = math.exp(point[1])
        z = (standard - point[0]) / scale
        log_density, slope, by_shapes = family.density(z, *point[2:])
        by_place = (0.0, 0.0) if family.place else (-slope.sum() / z.size / scale, -(slope @ z) / z.size - 1)
        return point[1] - log_density.sum() / z.size, -np.array([*by_place, *by_shapes])

    point = np.array([0.0, math.log(family.start_scale), *(shape[0] for shape in family.shapes)])
    if family.shapes or not family.place:
        bounds = [(-10.0, 10.0), (math.log(LEAST_SCALE), 4.0), *(shape[1:] for shape in family.shapes)]
        point = optimize.minimize(objective, point, method="SLSQP", jac=True, bounds=bounds, tol=1e-9).x
    loglik = -x.size * (objective(point)[0] + math.log(unit))
    shapes = tuple(map(float, point[2:]))
    return Distribution(name, float(location + unit * point[0]), unit * math.exp(point[1]), shapes, loglik, x.size)
