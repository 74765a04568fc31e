"""Whether the search should follow each portfolio's own tail: CVARPORT_SHARED=FOLDER python benchmarks/own_tails.py

Each month, random lists of much-traded stocks of `resources` give three portfolios, which are held for the month:
ours, which is found with one tail for all weights; that of equal risk shares; and the least CVaR with each portfolio's
own tail, which SLSQP finds from ours under the same cap.
"""

import numpy as np
import pandas as pd
from forecasts import prices_of
from scipy import optimize

import cvarport
from cvarport.studies.workers import one_thread

WINDOW, MONTH = 750, 21
MOST_TRADED = 28
# How many lists of each size are drawn in a month.
LISTS = {8: 6, 20: 1}
# The default cap on risk shares, over an equal share.
CAP = 1.5
# A larger move in a day is most likely a consolidation, which these plain returns would take as real.
LARGEST_MOVE = 0.6


def with_own_tail(risk, start):
    def room(weights):
        parts = weights * (risk.covariance @ weights)
        return CAP / weights.size - parts / parts.sum()

    size = risk.cvar(start)
    return optimize.minimize(
        lambda weights: risk.cvar(np.maximum(weights, 0)) / size,
        start,
        method="SLSQP",
        bounds=[(0, 1)] * start.size,
        constraints=[{"type": "eq", "fun": lambda weights: weights.sum() - 1}, {"type": "ineq", "fun": room}],
        options={"maxiter": 12, "eps": 1e-4, "ftol": 1e-4},
    ).x


def month_of(past, future):
    returns = cvarport.clean_prices(cvarport.Prices.from_frames(past), stop_on_falls=False)
    risk = cvarport.yardstick(cvarport.fit_margins(returns))
    found = {name: portfolio.weights.to_numpy() for name, portfolio in cvarport.allocate(risk).items()}
    portfolios = {"ours": found["min_cvar"], "equal risk": found["min_concentration"]}
    portfolios["own tail"] = with_own_tail(risk, found["min_cvar"])
    is_above = risk.cvar(portfolios["ours"]) > risk.cvar(portfolios["equal risk"])
    return pd.concat(
        pd.DataFrame({"loss": -future[risk.tickers] @ weights}).assign(
            portfolio=name, cvar=risk.cvar(weights), var=risk.value_at_risk(weights), is_above=is_above
        )
        for name, weights in portfolios.items()
    )


def months(prices, size, lists):
    close, rng = prices.close, np.random.default_rng(size)
    turnover = (close * prices.volume).rolling(120, min_periods=100).median()
    for day in range(WINDOW, len(close) - MONTH, MONTH):
        past, ahead = close.iloc[day - WINDOW : day + 1], close.iloc[day : day + MONTH + 1]
        future = ahead.ffill().pct_change().iloc[1:]
        is_sound = past.notna().mean().gt(0.98) & past.iloc[-1].notna() & future.abs().max().lt(LARGEST_MOVE)
        candidates = turnover.iloc[day][is_sound].nlargest(MOST_TRADED).index
        for _ in range(lists if len(candidates) >= size else 0):
            yield month_of(past[rng.choice(candidates, size, replace=False)], future).assign(month=day)


def summary(days):
    return pd.Series(
        {
            "forecast": days["cvar"].mean(),
            "realised": days["loss"].nlargest(len(days) // 20).mean(),
            "deviation": days["loss"].std(),
            "past the VaR": (days["loss"] > days["var"]).mean(),
        }
    )


def report(title, days):
    print(f"{title}: {len(days) // (3 * MONTH)} lists")
    print(days.groupby("portfolio").apply(summary).map("{:.2%}".format).to_string())
    # Lists of one month share their days, so the error is over months.
    deviations = np.log(days.groupby(["month", "portfolio"])["loss"].std().unstack())
    gaps = deviations.drop(columns="ours").sub(deviations["ours"], axis=0)
    for name, gap in gaps.items():
        print(f"A month's deviation over ours, {name}: {gap.mean():+.1%}, with a standard error of {gap.sem():.1%}")


if __name__ == "__main__":
    panel = prices_of("resources")
    with one_thread():
        for size, lists in LISTS.items():
            days = pd.concat(months(panel, size, lists))
            report(f"{size} stocks", days)
            if days["is_above"].any():
                report("Where ours was forecast above equal risk shares", days[days["is_above"]])
