"""Which stocks have enough recent trading for their risk to be forecast."""

import numpy as np

from cvarport.correlation import MIN_COMMON_ROWS
from cvarport.market.findings import Finding
from cvarport.market.returns import Returns
from cvarport.market.settings import CleaningSettings

RECENT_DAYS = 250
ACTIVE_SHARE = 0.5
FRESH_DAYS = 5
FEWEST_CHANGES = 30


def exclusions(returns: Returns, settings: CleaningSettings) -> dict[str, Finding]:
    """The reason for each stock that is not eligible on the last day."""
    log, traded = returns.log.to_numpy(), returns.price.notna().to_numpy()
    counts = (~np.isnan(log)).sum(axis=0)
    changed = np.nan_to_num(log) != 0
    changes, recent_changes = changed.sum(axis=0), changed[-RECENT_DAYS:].sum(axis=0)
    one_day = returns.one_day.count().to_numpy()
    recent = min(RECENT_DAYS, len(log))
    found = {}
    for column, ticker in enumerate(returns.tickers):
        if not traded[:, column].any():
            reason = "no traded prices in this period"
        elif counts[column] < settings.min_returns:
            reason = f"history too short: {counts[column]} returns, and {settings.min_returns} are needed"
        elif changes[column] < FEWEST_CHANGES:
            reason = f"price changed only {changes[column]} times"
        elif one_day[column] < MIN_COMMON_ROWS:
            reason = f"traded on consecutive days only {one_day[column]} times, too few for any correlation"
        elif settings.keep_thin:
            continue
        elif not traded[-FRESH_DAYS:, column].any():
            reason = f"not trading: last trade on {returns.dates[traded[:, column]][-1]:%Y-%m-%d}"
        elif recent_changes[column] < ACTIVE_SHARE * recent:
            reason = f"thinly traded: price changed on {recent_changes[column]} of the last {recent} days"
        else:
            continue
        found[ticker] = Finding(ticker, returns.dates[-1], reason, "excluded")
    return found
