"""The rules that remove prices which were never traded at: bad ticks and stale runs."""

import numpy as np

from cvarport.market.cleaning.bars import NORMAL_TRADES, Bars, is_jump

# A bad tick lasts up to this many trades, and the price then comes back to within this factor of where it was.
TICK_RUN = 3
TICK_RECOVERY = 1.5
# A stale run has at least this many repeats, and less than this chance of being real. All four are judgements.
STALE_RUN = 5
STALE_CHANCE = 1e-6


def blank_bad_ticks(bars: Bars) -> None:
    """Remove up to three prices far from the level that the stock has both before and after them."""
    price = bars.price
    ruled = bars.rulings()
    bad = np.zeros(price.size, dtype=bool)
    for first in (np.flatnonzero(is_jump(price[1:] / price[:-1])) + 1).tolist():
        if bad[first - 1] or first in ruled:
            continue
        later = price[first : first + TICK_RUN + 1] / price[first - 1]
        length = int(np.argmin(is_jump(later)))
        if length and 1 / TICK_RECOVERY <= later[length] <= TICK_RECOVERY:
            bad[first : first + length] = True
            for step in range(length):
                otherwise = {} if step else bars.returns_as_read(first, first + length)
                finding = f"bad tick: ×{later[step]:.3g} the price before, then back"
                bars.record(first + step, finding, "price_blanked", otherwise)
        elif first <= TICK_RUN and price.size > first + TICK_RUN:
            bad[:first] = True
            for trade in range(first):
                bars.record(trade, f"bad tick: ×{1 / later[0]:.3g} the prices after the first few", "price_blanked", {})
    bars.remove(bad)


def blank_stale_runs(bars: Bars) -> None:
    """Remove a run of one price that is too long to be chance, given how often the stock's price stands still."""
    repeats = bars.price[1:] == bars.price[:-1]
    padded = np.concatenate([[False], repeats, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)
    stale = np.zeros(bars.price.size, dtype=bool)
    for first, stop in edges[edges[:, 1] - edges[:, 0] >= STALE_RUN].tolist():
        nearby = np.concatenate([repeats[max(0, first - NORMAL_TRADES) : first], repeats[stop : stop + NORMAL_TRADES]])
        # Laplace's rule of succession, which is never zero.
        chance_of_repeat = (np.count_nonzero(nearby) + 1) / (nearby.size + 2)
        if chance_of_repeat ** (stop - first) < STALE_CHANCE:
            stale[first + 1 : stop + 1] = True
            finding = f"stale price: unchanged for {stop - first} trades from this day"
            bars.record(first + 1, finding, "price_blanked", bars.returns_as_read(first + 1, stop + 1))
    bars.remove(stale)
