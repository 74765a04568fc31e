"""The whole mandate on a caller's own risk model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cvarport.allocation.conflicts.culprits import explained
from cvarport.allocation.fund_objectives import fund_objectives
from cvarport.allocation.measure import Portfolio, as_mandate
from cvarport.allocation.objectives import Objective
from cvarport.allocation.portfolios import every_portfolio, one_portfolio
from cvarport.allocation.region import Region
from cvarport.allocation.registry import CURE, EQUAL_WEIGHT, MAX_RETURN, MIN_ACTIVE_CVAR, OBJECTIVES
from cvarport.allocation.searches.search import Search
from cvarport.errors import DataError, InfeasibleError
from cvarport.mandates.fund import Fund, TrackedBenchmark
from cvarport.mandates.mandate import Mandate, build_mandate
from cvarport.mandates.settings import Limits
from cvarport.market.instruments import NO_GROUP, Instrument
from cvarport.market.labels import ByTicker, aligned_weights, tidy_figures, tidy_groups, tidy_labels
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.market.tickers import normalise_ticker
from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Risk
from cvarport.settings import read_words


def allocate(
    risk: Risk,
    limits: Mandate | Limits | None = None,
    seed: int = 0,
    *,
    objectives: Mapping[str, Objective] | None = None,
    groups: "ByTicker | None" = None,
    holdings: "ByTicker | None" = None,
    benchmark: "str | ByTicker | None" = None,
    expected_returns: "ByTicker | None" = None,
    portfolios: Sequence[str] | None = None,
    periods_a_year: float = DAYS_A_YEAR,
) -> dict[str, Portfolio]:
    """Find the portfolios of a risk model, within a mandate.

    Parameters
    ----------
    risk : RiskModel
    limits : Limits, optional
        Any but ``max_adv``, which needs volumes and so `compare`. With ``max_cvar`` a portfolio may hold cash.
    seed : int, default 0
    objectives : mapping from str to Objective, optional
        More portfolios to find, by name.
    groups : Series or mapping, optional
        Each ticker's group.
    holdings : Series or mapping, optional
        The weights held now, for ``max_turnover``. Brokerage is then weighed too, unless ``cost_weight`` is zero.
    benchmark : str, Series or mapping, optional
        Its weights, or the one of the model's tickers that is the index, which is then never bought.
    expected_returns : Series or mapping, optional
        For ``min_return``, and in the same unit.
    portfolios : sequence of str, optional
        Find only these.
    periods_a_year : float, default 252
        How many of the model's horizons make the year that a tracking error is for.

    Returns
    -------
    dict from str to Portfolio
        ``equal_weight``, a reference that obeys no limit; ``min_cvar``, the least CVaR; ``min_concentration``, the
        least largest contribution to it; with a benchmark, ``min_active_cvar``; with expected returns and
        ``max_cvar``, ``max_return``; and your own.

    Raises
    ------
    InfeasibleError
        If the limits cannot be met.

    Examples
    --------
    >>> returns = cvarport.clean_prices(cvarport.read_prices("data/prices.csv")).simple.dropna()
    >>> risk = cvarport.RiskModel.from_scenarios(returns)
    >>> found = cvarport.allocate(risk, cvarport.Limits(max_risk_share=1, max_weight=0.2), portfolios=["min_cvar"])
    >>> print(f"{found['min_cvar'].weights.max():.0%}")
    20%
    """
    mandate = own_mandate(risk, limits, groups, holdings, benchmark, expected_returns, periods_a_year)
    region, how = Region.of(mandate), Search(seed)
    with_benchmark = risk if mandate.fund.own_benchmark else None
    others = fund_objectives(mandate, with_benchmark) | own_objectives(objectives)
    known = [EQUAL_WEIGHT, *OBJECTIVES, *others]
    for name in read_words(portfolios or ()):
        if name not in known:
            raise DataError(f"These inputs give no portfolio called {name}, only {', '.join(known)}.")
    try:
        if portfolios is None:
            return every_portfolio(risk, region, how, others)
        return {name: one_portfolio(name, risk, region, how, others) for name in read_words(portfolios)}
    except InfeasibleError as error:
        raise explained(error, risk, mandate, how) from None


def own_objectives(objectives: Mapping[str, Objective] | None) -> dict[str, Objective]:
    """A caller's objectives, checked for their types and for names that are already taken."""
    if not isinstance(objectives, Mapping | None):
        raise DataError("Give the objectives as a mapping from each one's name to it.")
    taken = (EQUAL_WEIGHT, *OBJECTIVES, MIN_ACTIVE_CVAR, MAX_RETURN, CURE, "current", "strategy")
    for name, objective in (objectives or {}).items():
        if not isinstance(name, str) or name in taken or not isinstance(objective, Objective):
            raise DataError(f"The objective {name} must be an Objective, under a name that no other portfolio has.")
    return dict(objectives or {})


def own_mandate(
    risk: Risk,
    limits: Mandate | Limits | None,
    groups: "ByTicker | None" = None,
    holdings: "ByTicker | None" = None,
    benchmark: "str | ByTicker | None" = None,
    expected_returns: "ByTicker | None" = None,
    periods_a_year: float = DAYS_A_YEAR,
) -> Mandate:
    """The mandate for a caller's own risk model. The arguments are those of `allocate`."""
    if all(given is None for given in (groups, holdings, benchmark, expected_returns)) or isinstance(limits, Mandate):
        return as_mandate(risk, limits)
    limits = limits or Limits()
    # Only for its errors: on the type of the risk, and on limits that need holdings where there are none.
    lacks_holdings = holdings is None and limits.needs_a_book
    to_check = limits if lacks_holdings else None
    as_mandate(risk, to_check)
    tickers = list(risk.tickers)
    codes = tidy_labels(tickers, "tickers")
    group_of = {} if groups is None else tidy_groups(groups)
    index = normalise_ticker(benchmark) if isinstance(benchmark, str) else ""
    instruments = []
    for ticker, code in zip(tickers, codes, strict=True):
        exclusion = "the benchmark" if code == index else ""
        instruments.append(Instrument(ticker, "stock", group_of.get(code, NO_GROUP), exclusion))
    fund = Fund(tuple(instruments), value=limits.portfolio_value, own_yardstick=risk)
    if expected_returns is not None:
        returns = tidy_figures(expected_returns, "expected returns").reindex(codes).set_axis(tickers)
        fund = replace(fund, expected_returns=returns)
    if benchmark is not None:
        members = {index: 1.0} if index else benchmark
        fund = replace(fund, own_benchmark=_benchmark(aligned_weights(members, tickers), risk, limits, periods_a_year))
    if holdings is not None:
        weights = aligned_weights(holdings, tickers)
        if weights.sum() > 1 + 1e-4:
            raise DataError(f"The holdings add up to {weights.sum():.4g}. Give weights, as fractions of the value.")
        fund = fund.holding(weights)
    # Every ticker of the model stays in the mandate, even an index.
    return replace(build_mandate(fund, limits), fund=fund)


def _benchmark(weights: Floats, risk: Risk, limits: Limits, periods_a_year: float) -> TrackedBenchmark:
    """A caller's benchmark, with its weights scaled to sum to one and the model's covariance made annual."""
    if weights.min() < 0 or not weights.any():
        raise DataError("The benchmark's weights cannot be negative, or all zero.")
    covariance = periods_a_year * _covariance(risk, is_needed=limits.max_tracking_error is not None)
    return TrackedBenchmark(list(risk.tickers), weights / weights.sum(), covariance, np.arange(weights.size))


def _covariance(risk: Risk, is_needed: bool) -> Floats:
    """The model's covariance, for a tracking error. It is empty if there is none and none is needed."""
    smooth = risk.surrogate()
    if isinstance(smooth, ClosedFormRisk):
        return smooth.covariance
    if is_needed:
        raise DataError("A tracking error needs a covariance, so the risk must come from one, or from scenarios.")
    return np.zeros((0, 0))
