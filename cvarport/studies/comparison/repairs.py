"""What each repair or doubtful move does to the headline portfolio, against the opposite decision."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from cvarport.allocation.portfolios import min_cvar
from cvarport.dependence.model import Dependence
from cvarport.margins.model import Margins, volatility_alone
from cvarport.market.findings import Finding
from cvarport.numerics.arrays import Floats
from cvarport.risk.build import build_risk
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.studies.model_run import MODEL_FAILURES
from cvarport.studies.remit import Remit

# A weight moves by about twice the change in its volatility. Changes that cannot reach half a point are not solved.
WORTH_SOLVING = 0.005
COLUMNS = "ticker date finding action volatility volatility_otherwise weight weight_otherwise ruling"


def repair_effects(weights: "pd.Series[float]", dependence: Dependence, margins: Margins, remit: Remit) -> pd.DataFrame:
    """Each stock is filtered again with one decision reversed; the correlations stay as they are.

    It lists the decisions that might move a weight, and every lone fall. `ruling` is the line of ``--actions`` that
    reverses one.
    """
    mandate = remit.mandate
    settings = remit.settings
    closed_form = settings.model_copy(update={"risk": "fitted"})

    @cache
    def weights_with(stock: int, factor: float) -> Floats:
        risk = remit.widened(build_risk(margins, dependence, closed_form)).with_tail_of(mandate.equal_weights)
        assert isinstance(risk, ClosedFormRisk)
        scale = np.where(np.arange(weights.size) == stock, factor, 1.0)
        scaled = replace(risk, covariance=risk.covariance * np.outer(scale, scale))
        return min_cvar(scaled, replace(mandate, nearest_feasible=True), settings.seed).weights.to_numpy()

    rows = []
    places = {ticker: place for place, ticker in enumerate(margins.tickers)}
    for finding in margins.returns.findings:
        if not (finding.otherwise and finding.ticker in places):
            continue
        stock = places[finding.ticker]
        factor = _volatility_factor(finding, margins)
        weight = otherwise = weights.iloc[stock]
        matters = max(weight, 3 / mandate.most_holdings) * min(1.0, 2 * abs(np.log(factor))) > WORTH_SOLVING
        if matters:
            otherwise = np.nan
            with suppress(*MODEL_FAILURES):
                otherwise = max(0.0, weight + weights_with(stock, factor)[stock] - weights_with(0, 1.0)[stock])
        if matters or finding.code == "lone_fall":
            volatility = margins.volatility.iloc[stock]
            rows.append((*finding[:4], volatility, volatility * factor, weight, otherwise, _opposite_ruling(finding)))
    return pd.DataFrame(rows, columns=COLUMNS.split())


def _volatility_factor(finding: Finding, margins: Margins) -> float:
    if margins.settings.volatility == "equal":
        return 1.0
    returns = margins.returns
    log = returns.log[finding.ticker].to_numpy(copy=True)
    days = returns.dates.get_indexer(pd.DatetimeIndex([date for date, _ in finding.otherwise]))
    log[days[days > 0]] = np.array([value for _, value in finding.otherwise])[days > 0]
    daily = log / np.sqrt(np.nan_to_num(returns.span[finding.ticker].to_numpy(), nan=1.0))
    now = margins.volatility[finding.ticker] / margins.volatility_scale[-1]
    return float(volatility_alone(finding.ticker, daily, margins.settings) / now)


def _opposite_ruling(finding: Finding) -> str:
    if finding.action == "price_blanked":
        return ""
    return f"{finding.ticker},{finding.date:%Y-%m-%d},{'drop' if finding.action == 'kept' else 'keep'}"
