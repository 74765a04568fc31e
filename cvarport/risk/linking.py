"""How each kind of instrument that is not fitted follows the stocks that are."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special

from cvarport.margins.model import FEWEST_RETURNS, TRAILING_RETURNS, Margins, fit_margins
from cvarport.market.instruments import NO_GROUP, Instrument
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats, Mask
from cvarport.numerics.correlation import MIN_COMMON_ROWS, gap_correlation, pairwise_correlation
from cvarport.risk.links import Links
from cvarport.risk.replays import FEWEST_PEERS

# A stand-in is at least as volatile as this share of its peers.
CAUTIOUS_QUANTILE = 0.75
LEAST_CORRELATION = 0.1
# A suspended stock reopens with all the news since its last trade. This is the most days' worth that is counted.
MOST_SILENT_DAYS = 21
LARGEST_VOLATILITY = 0.3
MOST_EXPLAINED = 0.98
INDEX_DAYS = 500
# Little is known of two stand-ins, so what their peers do not explain is taken to be linked too.
STAND_IN_CORRELATION = 0.25


class Link(NamedTuple):
    """One instrument's betas to the fitted stocks, and the daily deviation of its noise."""

    betas: Floats
    deviation: float


def link_instruments(
    instruments: Sequence[Instrument],
    margins: Margins,
    history: Returns,
    series: Mapping[str, "pd.Series[float]"],
    index: str | None,
) -> Links:
    """`series` has the log returns of the `index` and the drivers, and `history` those of every stock."""
    margins = margins.with_default_filter()
    dates = margins.returns.dates
    group_of = {one.ticker: one.group for one in instruments}
    groups = [group_of[ticker] for ticker in margins.tickers]
    sound = {row.ticker for row in margins.returns.findings if row.code in ("outside", "less_traded")}
    stand_ins = {
        one.ticker: _stand_in_link(
            margins, _peers(one.group, groups), history.select([one.ticker]).on_days(dates), one.ticker in sound
        )
        for one in instruments
        if one.kind == "stock" and one.ticker not in margins.fits
    }
    logs = {ticker: log.reindex(dates) for ticker, log in series.items()}
    of_series = {
        ticker: _index_link(margins, log) if ticker == index else _driver_link(margins, log)
        for ticker, log in logs.items()
    }
    links = stand_ins | of_series
    fitted = len(margins.tickers)
    deviations = np.array([link.deviation for link in links.values()])
    correlation = linalg.block_diag(
        STAND_IN_CORRELATION + (1 - STAND_IN_CORRELATION) * np.eye(len(stand_ins)),
        _noise_correlation(margins, logs, of_series),
    )
    return Links(
        [*margins.tickers, *links],
        margins.tickers,
        np.vstack([np.eye(fitted), *(link.betas for link in links.values())]),
        linalg.block_diag(np.zeros((fitted, fitted)), correlation * np.outer(deviations, deviations)),
    ).among([one.ticker for one in instruments])


def _peers(group: str, groups: list[str]) -> Mask:
    members = np.array([other == group for other in groups])
    return members if group != NO_GROUP and members.sum() >= FEWEST_PEERS else np.ones(len(groups), dtype=bool)


def _noise_correlation(margins: Margins, logs: Mapping[str, "pd.Series[float]"], links: Mapping[str, Link]) -> Floats:
    """Of what the stocks leave unexplained in each series."""
    if not links:
        return np.eye(0)
    stocks = np.nan_to_num(margins.returns.one_day.to_numpy())
    rests = [logs[ticker].to_numpy() - stocks @ link.betas for ticker, link in links.items()]
    return gap_correlation(np.column_stack(rests), margins.day_weights)


def _stand_in_link(margins: Margins, peers: Mask, own: Returns, is_sound: bool) -> Link:
    """A holding follows an equal-risk index of its `peers`.

    If it `is_sound`, being only outside the study, it keeps its own volatility and its correlation is rounded up by
    two standard errors. Otherwise each is the greater of its own and its peers'.
    """
    volatility = margins.volatility.to_numpy()
    with_index = margins.yardstick_correlation @ peers
    spread = math.sqrt(peers @ with_index)
    daily = own.daily.iloc[:, 0]
    index = margins.one_day_residuals.loc[:, peers].mean(axis=1)
    both = pd.concat([own.one_day.iloc[:, 0], index], axis=1).dropna().tail(2 * TRAILING_RETURNS)
    measured = float(np.nan_to_num(both.corr("spearman").to_numpy()[0, 1])) if len(both) >= MIN_COMMON_ROWS else 0.0
    if is_sound:
        correlation = measured + 2 / math.sqrt(max(len(both), 1))
        deviation = _own_volatility(margins, daily)
    else:
        correlation = max(measured, float(with_index[peers].mean() / spread))
        recent = daily.dropna().tail(TRAILING_RETURNS).to_numpy()
        own_deviation = math.sqrt(np.mean(recent**2)) * max(1.0, margins.volatility_scale[-1]) if recent.size else 0.0
        deviation = max(own_deviation, float(np.quantile(volatility[peers], CAUTIOUS_QUANTILE)))
        traded = np.flatnonzero(own.price.iloc[:, 0].notna())
        deviation *= math.sqrt(min(len(daily) - traded[-1], MOST_SILENT_DAYS) if traded.size else 1)
    correlation = min(max(correlation, LEAST_CORRELATION), 0.95)
    deviation = min(deviation, LARGEST_VOLATILITY)
    return Link(correlation * deviation / spread * peers / volatility, deviation * math.sqrt(1 - correlation**2))


def _driver_link(margins: Margins, log: "pd.Series[float]") -> Link:
    """It has its own volatility, and its own correlation with each stock, measured as the stocks' are."""
    own = _filtered(margins, log)
    scores = special.ndtri(own.uniforms.to_numpy())
    with_stocks = np.nan_to_num(
        pairwise_correlation(np.hstack([scores, margins.normal_scores]), margins.day_weights)[0][0, 1:]
    )
    loadings = np.linalg.solve(margins.yardstick_correlation, with_stocks)
    explained = float(loadings @ with_stocks)
    # Correlations from different days need not fit together.
    if explained > MOST_EXPLAINED:
        loadings *= math.sqrt(MOST_EXPLAINED / explained)
    deviation = own.volatility.iloc[0] * margins.volatility_scale[-1]
    unexplained = 1 - min(explained, MOST_EXPLAINED)
    return Link(deviation * loadings / margins.volatility.to_numpy(), deviation * math.sqrt(unexplained))


def _index_link(margins: Margins, log: "pd.Series[float]") -> Link:
    """An index is the long-only mix of the stocks that tracks it best, and the rest.

    A volatility forecast of its own would add its errors to the tracking error.
    """
    days = np.flatnonzero(log.notna())[-INDEX_DAYS:]
    root = np.sqrt(margins.day_weights[days]) / margins.market_scale[days]
    stocks = np.nan_to_num(margins.returns.one_day.to_numpy()[days])
    index = log.to_numpy()[days]
    betas = optimize.nnls(stocks * root[:, None], index * root, maxiter=100 * stocks.shape[1])[0]
    degrees = max(days.size - np.count_nonzero(betas), 1)
    variance = np.sum(((index - stocks @ betas) * root) ** 2) / margins.day_weights[days].sum() * days.size / degrees
    return Link(betas, math.sqrt(variance) * margins.volatility_scale[-1])


def _own_volatility(margins: Margins, daily: "pd.Series[float]") -> float:
    if daily.count() < FEWEST_RETURNS:
        return float(margins.volatility.max())
    return float(_filtered(margins, daily).volatility.iloc[0] * margins.volatility_scale[-1])


def _filtered(margins: Margins, log: "pd.Series[float]") -> Margins:
    """With the stocks' market scale taken out first, so that it can be put back for tomorrow."""
    calmed = (log / margins.volatility_scale[:-1]).to_frame("series")
    return fit_margins(Returns.from_log_returns(calmed), margins.settings.as_static())
