"""Series outside the fitted model, each tied to its stocks: stand-ins for holdings, a benchmark, and drivers.

They hang on the model without changing it, so the stocks' own figures are the same with or without them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import RiskModel
from cvarport.risk.scenario import ScenarioRisk
from cvarport.risk.tails import BoundedTail, Tail, TailOf


@dataclass(frozen=True, eq=False)
class Satellites:
    """Their daily returns are `betas` (satellites, stocks) times the stocks', plus noise of the covariance `noise`."""

    names: list[str]
    betas: Floats
    noise: Floats

    def covariance_with(self, of_stocks: Floats, days: int = 1) -> Floats:
        """The covariance of the stocks and then the satellites."""
        cross = self.betas @ of_stocks
        return np.block([[of_stocks, cross.T], [cross, cross @ self.betas.T + days * self.noise]])

    def closed_form(self, risk: ClosedFormRisk, days: int) -> ClosedFormRisk:
        if not self.names:
            return risk
        mean = np.append(risk.mean, self.betas @ risk.mean)
        covariance = self.covariance_with(risk.covariance, days)
        tail = BoundedTail(_ThroughStocks(risk.tail, self.betas), mean, covariance, compounds=False)
        return ClosedFormRisk([*risk.tickers, *self.names], risk.confidence, mean, covariance, tail)

    def around(self, risk: RiskModel, days: int, seed: int) -> RiskModel:
        if isinstance(risk, ClosedFormRisk):
            return self.closed_form(risk, days)
        assert isinstance(risk, ScenarioRisk)
        return ScenarioRisk([*risk.tickers, *self.names], risk.confidence, self.beside(risk.returns, days, seed))

    def beside(self, returns: Floats, days: int, seed: int) -> Floats:
        """The stocks' drawn returns, (draws, stocks), and the satellites' with them."""
        own = returns @ self.betas.T + normal_draws(days * self.noise, len(returns), seed)
        return np.hstack([returns, np.maximum(own, -1.0)])


class Link(NamedTuple):
    """One satellite's betas, and the daily deviation of its noise."""

    betas: Floats
    deviation: float


def satellites_of(names: list[str], links: Sequence[Link], noise_correlation: Floats, stocks: int) -> Satellites:
    deviations = np.array([link.deviation for link in links])
    betas = np.array([link.betas for link in links]).reshape(len(links), stocks)
    return Satellites(names, betas, noise_correlation * np.outer(deviations, deviations))


def normal_draws(covariance: Floats, count: int, seed: int) -> Floats:
    """In opposite pairs, so that their mean is zero. The covariance may be singular."""
    values, vectors = np.linalg.eigh(covariance)
    half = np.random.default_rng([seed, 1]).standard_normal((-(-count // 2), len(covariance)))
    return np.asarray(np.vstack([half, -half])[:count] @ (vectors * np.sqrt(np.maximum(values, 0.0))).T)


@dataclass(frozen=True, eq=False)
class _ThroughStocks(TailOf):
    """A satellite lends its weight to the stocks that it follows."""

    of_stocks: TailOf
    betas: Floats

    def __call__(self, weights: Floats) -> Tail:
        stocks = self.betas.shape[1]
        through = weights[:stocks] + weights[stocks:] @ self.betas
        # What is left may be all noise, which then has the tail of the stocks together.
        return self.of_stocks(
            through if np.abs(through).sum() > 1e-9 * np.abs(weights).sum() else np.full(stocks, 1e-6)
        )
