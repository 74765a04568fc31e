"""How far chance moves the headline portfolio's weights, and what each of its stocks is worth."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.objectives import LeastExcess, Objective
from cvarport.allocation.portfolios import objective_named
from cvarport.allocation.problem import Candidate
from cvarport.allocation.region import NO_WIDTH, Region
from cvarport.allocation.registry import MIN_CVAR
from cvarport.allocation.searches.search import Search, in_nearby_sets, search
from cvarport.allocation.solvers.refinement import refine
from cvarport.books.distance import share_moved
from cvarport.dependence.model import Dependence
from cvarport.numerics.arrays import Floats
from cvarport.risk.build import closed_form, yardstick
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.forecast import Forecast
from cvarport.risk.links import through_fitted
from cvarport.risk.resampling import Resampler
from cvarport.studies.model_run import ModelRun, under_mandate
from cvarport.studies.settings import CompareSettings
from cvarport.studies.workers import share_between_threads
from cvarport.trading.small_orders import problem_near

# The share of the resamples that is left outside each end of a range, for a conventional 90% range.
OUTSIDE = 0.05
# The least and greatest of so many draws are a 90% range.
FEWEST_RESAMPLES = 19
# The next four figures are judgements, which trade the ranges' detail against their time.
# Past this, a solve's time grows faster than the whole study's, so the effort falls with the square of the size.
FULL_EFFORT_STOCKS = 80
# With shorts every stock is held, and has twice the unknowns.
SIZE_WITH_SHORTS = 1.6
# A choice of which stocks to hold, or an objective that has no closed form, takes several solves.
SLOW_SOLVE_EFFORT = 0.25
# However little the effort, this many of the largest holdings are each left out in turn.
FEWEST_LEFT_OUT = 10
# A smaller weight is what the solver leaves of a stock that it does not want.
LEAST_HELD = 1e-6
# Keeps a whole number that multiplication has left just short from being rounded down.
FLOOR_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Ranges:
    """How firm the headline portfolio's weights are. Arrays run over the mandate's instruments.

    Attributes
    ----------
    lower, upper : the 90% range of each weight.
    held_share : the share of the resamples in which it is held.
    cvar_without : on the yardstick. NaN if it is `untried`, or the limits cannot be met without it.
    noise : the share of the money that a resample moves, on average.
    resamples : how many were solved, which for a large or slow problem is fewer than were asked for.
    untried : how many of the smallest holdings were not left out, for the same reason.
    """

    lower: Floats
    upper: Floats
    held_share: Floats
    cvar_without: Floats
    noise: float
    resamples: int
    untried: int


def ranges_of(
    run: ModelRun,
    forecast: Forecast,
    region: Region,
    own_objectives: Mapping[str, Objective],
    settings: CompareSettings,
) -> Ranges | None:
    """Solve the headline portfolio again on resamples of the days, and without each of its stocks.

    None for a cure, which no model chooses, and for a caller's objective that may need the scenarios themselves.
    """
    needs_scenarios = settings.risk == "scenario" and settings.portfolio in own_objectives
    if settings.cure or needs_scenarios or not settings.resamples:
        return None
    portfolio = run.portfolios[settings.portfolio]
    weights = portfolio.weights.to_numpy()
    if not weights.any():
        return None
    solver = _Solver(portfolio, run.dependence, forecast, region, own_objectives, settings)
    effort = solver.effort

    count = min(settings.resamples, max(round(effort * settings.resamples), FEWEST_RESAMPLES))
    tasks = [(number,) for number in range(count)]
    draws = np.array(list(share_between_threads(solver.resampled, tasks, settings.jobs, weights.size)))
    # Each end is one of the draws, as a weight between two of them may be one that the limits forbid.
    place = max(math.floor(OUTSIDE * (count + 1) + FLOOR_TOLERANCE), 1)
    lower, upper = np.sort(draws, axis=0)[[place - 1, -place]]

    largest_first = np.argsort(-np.abs(weights), kind="stable")
    can_be_left_out = (weights != 0) & region.fund.is_stock & ~region.fixed
    held = largest_first[can_be_left_out[largest_first]]
    tried = held[: max(math.ceil(effort * weights.size), FEWEST_LEFT_OUT)]
    cvar_without = np.where(weights == 0, region.fund.yardstick.cvar(weights), np.nan)
    tasks = [(stock,) for stock in tried]
    cvar_without[tried] = list(share_between_threads(solver.cvar_without, tasks, settings.jobs, weights.size))
    return Ranges(
        lower=np.minimum(lower, weights),
        upper=np.maximum(upper, weights),
        held_share=(draws != 0).mean(axis=0),
        cvar_without=cvar_without,
        noise=float(np.mean([share_moved(draw - solver.centre) for draw in draws])),
        resamples=count,
        untried=held.size - tried.size,
    )


@dataclass(frozen=True, eq=False)
class _Solver:
    """Solves again near the `portfolio`, with its tail, its hedge and its cash. Scenarios give way to a closed form."""

    portfolio: Portfolio
    dependence: Dependence
    forecast: Forecast
    region: Region
    own_objectives: Mapping[str, Objective]
    settings: CompareSettings

    @property
    def effort(self) -> float:
        """The share of the work that is done."""
        size = float(self._weights.size)
        if self.region.may_short:
            size *= SIZE_WITH_SHORTS
        is_slow = self.region.selects_stocks or self.settings.portfolio in self.own_objectives
        most = SLOW_SOLVE_EFFORT if is_slow else 1.0
        return min(most, (FULL_EFFORT_STOCKS / size) ** 2)

    @cached_property
    def centre(self) -> Floats:
        """The portfolio; or if it was found another way, what the days as they fell give, solved as a resample is."""
        if self.settings.risk != "scenario" and self.settings.search == "hybrid":
            return self._weights
        return self._weights_under(self._model, self._yardstick)

    def resampled(self, number: int) -> Floats:
        """The weights that the resample of this number gives."""
        resample, days = self._resampler.draw(number), self.settings.horizon
        model = resample.of(self._model, days)
        for_limits = resample.of(self._yardstick, days) if self._yardstick else None
        return self._weights_under(model, for_limits)

    def cvar_without(self, stock: int) -> float:
        """The CVaR of the best portfolio without this stock, or NaN if the limits cannot then be met.

        Its own bounds go with it. A rule for orders that forbids its sale stays.
        """
        is_left_out = np.arange(self._weights.size) == stock
        region = replace(self.region, terms=self.region.terms.lifted_for(is_left_out, self.region.tickers))
        region = region.fixing(is_left_out, np.zeros(is_left_out.size))
        lower, upper = region.box
        if lower[stock] > upper[stock] + NO_WIDTH:
            return np.nan
        start = region.investing(self.portfolio.invested).scaled(self._weights * ~is_left_out)
        if not start.any():
            start = region.investing(self.portfolio.invested).equal_weights
        best = self._optimum(self._model, region, start, search_in_full=region.terms.most_turnover is None)
        return region.fund.yardstick.cvar(best.weights) if best.feasible else np.nan

    def _weights_under(self, model: ClosedFormRisk, for_limits: ClosedFormRisk | None) -> Floats:
        region = self.region
        if for_limits:
            fund = replace(region.fund, own_yardstick=self.forecast.under(for_limits, region.tickers))
            region = replace(region, mandate=replace(region.mandate, fund=fund))
        best = self._optimum(model, region, self._weights)
        if not best.feasible:
            # A limit on risk that is now infeasible gives way, as far as the portfolio itself needs.
            limit_risk = region.mandate.risk_for_limits(self.forecast.under(model, region.tickers))
            best = self._optimum(model, region.widened_to(self._weights, limit_risk), self._weights)
        return np.where(np.abs(best.weights) > LEAST_HELD, best.weights, 0.0)

    def _optimum(self, model: ClosedFormRisk, region: Region, start: Floats, search_in_full: bool = False) -> Candidate:
        """The portfolio's objective, solved from `start`.

        With `search_in_full`, a short search that finds no set of stocks is followed by a full one.
        """
        risk, objectives = under_mandate(model, self.forecast, region.mandate, self.own_objectives, self.settings)
        objective = objective_named(self.settings.portfolio, objectives)
        if self.portfolio.status == "nearest_feasible" and region.fund.book is None:
            if self.settings.portfolio == MIN_CVAR:
                objective = LeastExcess()
            else:
                region = region.without_share_limits()
        if region.terms.most_cvar and not objective.chooses_cash:
            region = region.without_cvar_budget()
        problem = problem_near(objective, risk, region, start, self.portfolio.invested)
        best = refine(problem, start)
        if region.selects_stocks:
            best = min(best, in_nearby_sets(problem, best.weights, self.settings.seed))
        if region.selects_stocks and search_in_full and not best.feasible:
            optimum = search(problem.risk, problem.region, objective, Search(self.settings.seed))
            best = problem.candidate(optimum.weights)
        return best

    @cached_property
    def _weights(self) -> Floats:
        return self.portfolio.weights.to_numpy()

    @cached_property
    def _resampler(self) -> Resampler:
        return Resampler(self.forecast.margins, self.settings.seed)

    @cached_property
    def _model(self) -> ClosedFormRisk:
        margins, settings = self.forecast.margins, self.settings
        correlation = self.dependence.for_tickers(margins.tickers).correlation.to_numpy()
        kind = "fitted" if settings.risk == "scenario" else settings.risk
        return closed_form(margins, correlation, kind, settings).with_tail_of(self._in_fitted)

    @cached_property
    def _yardstick(self) -> ClosedFormRisk | None:
        """The yardstick of the fitted stocks, if any limit holds on it."""
        if not (self.region.mandate.on_yardstick or self.region.terms.most_cvar):
            return None
        return yardstick(self.forecast.margins, self.settings).with_tail_of(self._in_fitted)

    @property
    def _in_fitted(self) -> Floats:
        betas = self.forecast.links.over(self.settings.horizon).betas
        return through_fitted(self.forecast.spread(self.region.tickers, self._weights), betas)
