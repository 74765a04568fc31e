"""One pair copula of a regular vine: its choice, and its conditional laws.

The families are pyvinecopulib's. It solves for every Student-t quantile and for Frank's inverse, which would be most of
a vine's time, so those two are worked out here.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from scipy import optimize, special

from cvarport.dependence.t_quantiles import scores_of_t, t_of_scores
from cvarport.errors import NumericalError
from cvarport.numerics.arrays import Floats

try:
    import pyvinecopulib as pv
except ImportError:
    raise NumericalError("it needs pyvinecopulib, which has no build for this kind of computer") from None

__all__ = ["Pair", "conditional", "conditional_quantile", "kendall_tau", "pv", "select_pair"]

Pair: TypeAlias = Any  # pyvinecopulib's Bicop
SYMMETRIC_FAMILIES = (pv.families.gaussian, pv.families.frank)
ROTATED_FAMILIES = (pv.families.clayton, pv.families.gumbel, pv.families.joe)
NU_RANGE = (2.0, 50.0)
LARGEST_TAU = 0.999
# pyvinecopulib keeps its own uniforms this far from 0 and 1.
LEAST_UNIFORM = 1e-10


def kendall_tau(first: Floats, second: Floats, weights: Floats) -> float:
    return float(pv.utils.wdm(first, second, "kendall", weights if np.ptp(weights) else np.empty(0)))


def select_pair(first: Floats, second: Floats, weights: Floats, tau: float) -> tuple[Pair, float]:
    """The family with the least AIC, each at the parameter that gives this `tau`, and its log-likelihood."""
    tau = min(max(tau, -LARGEST_TAU), LARGEST_TAU)
    both = _side_by_side(first, second)
    fits = [(pv.Bicop(), 0.0), _student(first, second, weights, math.sin(math.pi / 2 * tau))]
    for family in (*SYMMETRIC_FAMILIES, *ROTATED_FAMILIES):
        parameters = pv.Bicop(family).tau_to_parameters(tau)
        for rotation in (0,) if family in SYMMETRIC_FAMILIES else (0, 180) if tau > 0 else (90, 270):
            pair = pv.Bicop(family, rotation, parameters)
            fits.append((pair, float(weights @ np.log(np.maximum(pair.pdf(both), 1e-300)))))
    return max(fits, key=lambda fit: fit[1] - fit[0].npars)


def _student(first: Floats, second: Floats, weights: Floats, rho: float) -> tuple[Pair, float]:
    scores = _scores(np.stack([first, second]))

    def misfit(tail: float) -> float:
        nu = 1 / tail
        x, y = t_of_scores(scores, nu)
        joint = np.log1p(((x - rho * y) ** 2 / (1 - rho**2) + y * y) * tail)
        alone = np.log((1 + x * x * tail) * (1 + y * y * tail))
        constant = math.lgamma(nu / 2 + 1) + math.lgamma(nu / 2) - 2 * math.lgamma((nu + 1) / 2)
        constant -= math.log1p(-(rho**2)) / 2
        return float(weights @ ((nu + 2) / 2 * joint - (nu + 1) / 2 * alone - constant))

    found = optimize.minimize_scalar(misfit, bounds=(1 / NU_RANGE[1], 1 / NU_RANGE[0]), options={"xatol": 1e-3})
    return pv.Bicop(pv.families.student, 0, np.array([[rho], [1 / found.x]])), -float(found.fun)


def conditional(pair: Pair, first: Floats, second: Floats, *, of_first: bool) -> Floats:
    """The probability of one of the two values or less, given the other: the pair's h-function."""
    if pair.family != pv.families.student:
        return np.asarray((pair.hfunc2 if of_first else pair.hfunc1)(_side_by_side(first, second)))
    rho, nu = pair.parameters.ravel()
    own, given = t_of_scores(_scores(np.stack([first, second] if of_first else [second, first])), nu)
    return np.asarray(special.ndtr(scores_of_t((own - rho * given) / _student_spread(given, rho, nu), nu + 1)))


def conditional_quantile(pair: Pair, level: Floats, second: Floats) -> Floats:
    """The first value whose `conditional` probability is `level`."""
    if pair.family == pv.families.student:
        rho, nu = pair.parameters.ravel()
        given = t_of_scores(_scores(second), nu)
        own = rho * given + _student_spread(given, rho, nu) * t_of_scores(_scores(level), nu + 1)
        return np.asarray(special.ndtr(scores_of_t(own, nu)))
    if pair.family == pv.families.frank:
        theta = pair.parameters.item()
        rest = (1 - level) * np.exp(-theta * second)
        return np.asarray(np.log((rest + level) / (rest + level * math.exp(-theta))) / theta)
    return np.asarray(pair.hinv2(_side_by_side(level, second)))


def _student_spread(given: Floats, rho: float, nu: float) -> Floats:
    return np.sqrt((nu + given**2) * ((1 - rho**2) / (nu + 1)))


def _scores(uniforms: Floats) -> Floats:
    return np.asarray(special.ndtri(np.clip(uniforms, LEAST_UNIFORM, 1 - LEAST_UNIFORM)))


def _side_by_side(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.clip([first, second], LEAST_UNIFORM, 1 - LEAST_UNIFORM)).T
