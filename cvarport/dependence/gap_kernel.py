"""The compiled Gaussian law of each day's gaps, given the stocks that were seen.

With precision P, the missing stocks m have the covariance P[m,m]⁻¹ = Vᵀ V, for a lower-triangular V. Row r of V depends
on the first r + 1 missing stocks alone, so a day keeps the rows that it shares with the day before. Late listings and
long halts then cost little, if the stocks with most gaps come first and days with like gaps are neighbours.
"""

import math
from typing import NamedTuple

import numpy as np

from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.numerics.kernels import kernel, part


class Gaps(NamedTuple):
    """Where a table's gaps are.

    The `days` are in the order to visit them. The k-th lacks `stocks[starts[k] : starts[k + 1]]`, and none lacks more
    than `most`.
    """

    days: Ints
    starts: Ints
    stocks: Ints
    most: int


def find_gaps(missing: Mask) -> Gaps:
    """The gaps of `missing`, (days, stocks), ordered so that neighbouring days share the most work."""
    order = np.argsort(-missing.sum(axis=0), kind="stable")
    missing = missing[:, order]
    days = np.lexsort(np.packbits(missing, axis=1).T[::-1])
    counts = missing.sum(axis=1)[days]
    stocks = order[np.flatnonzero(missing[days]) % order.size]
    return Gaps(days, np.append(0, counts.cumsum()), stocks, int(counts.max()))


@part
def _add_row(precision: Floats, missing: Ints, row: int, factor: Floats, work: Floats) -> None:
    """Write this `row` of V to `factor`, from the rows above it. `work` is scratch space."""
    stock = missing[row]
    pivot = precision[stock, stock]
    for i in range(row):
        work[i] = precision[stock, missing[i]]
        factor[row, i] = 0.0
    for i in range(row):
        link = 0.0
        for j in range(i + 1):
            link += factor[i, j] * work[j]
        pivot -= link * link
        for j in range(i + 1):
            factor[row, j] -= link * factor[i, j]
    factor[row, row] = 1.0
    scale = 1 / math.sqrt(pivot)
    for i in range(row + 1):
        factor[row, i] *= scale


@kernel
def fill_gaps(gaps: Gaps, precision: Floats, weights: Floats, values: Floats, pulled: Floats, spread: Floats) -> float:
    """Put the conditional means in the gaps of `values`, which hold zero, and keep `pulled` at `values @ precision`.

    Those two are (days, stocks), `precision` and `spread` are (stocks, stocks), and `weights` is (days,).

    The gaps' covariances, weighted by day, are added to `spread`. Returns the weighted sum of log det P[m,m].
    """
    factor = np.empty((gaps.most, gaps.most))
    covariance = np.zeros((gaps.most, gaps.most))
    owed = np.zeros(gaps.most + 1)  # the weight of the days that used exactly so many rows
    work = np.empty(gaps.most)
    means = np.empty(gaps.most)
    log_determinants = 0.0
    kept = 0
    for visit in range(gaps.days.size):
        day = gaps.days[visit]
        start = gaps.starts[visit]
        end = gaps.starts[visit + 1]
        missing = gaps.stocks[start:end]
        count = end - start
        # The rows of V that the day before did not leave.
        for row in range(kept, count):
            _add_row(precision, missing, row, factor, work)
        # The conditional means: -Vᵀ V times the gaps' entries of `pulled`.
        for i in range(count):
            work[i] = pulled[day, missing[i]]
            means[i] = 0.0
        for i in range(count):
            link = 0.0
            for j in range(i + 1):
                link += factor[i, j] * work[j]
            for j in range(i + 1):
                means[j] -= link * factor[i, j]
        # Fill the gaps, and bring `pulled` up to date.
        for i in range(count):
            stock = missing[i]
            mean = means[i]
            values[day, stock] = mean
            for j in range(len(precision)):
                pulled[day, j] += mean * precision[stock, j]

        # The rows that the next day can keep: those of the missing stocks that both days start with.
        next_count = gaps.starts[visit + 2] - end if visit + 1 < gaps.days.size else 0
        kept = 0
        while kept < min(count, next_count) and gaps.stocks[end + kept] == missing[kept]:
            kept += 1
        # A row is counted once, as it is given up, for all the days that used it.
        owed[count] += weights[day]
        for row in range(count - 1, kept - 1, -1):
            weight = owed[row + 1]
            owed[row + 1] = 0.0
            owed[row] += weight
            log_determinants -= 2 * weight * math.log(factor[row, row])
            for i in range(row + 1):
                share = weight * factor[row, i]
                for j in range(i + 1):
                    covariance[i, j] += share * factor[row, j]
            for j in range(row + 1):
                spread[missing[row], missing[j]] += covariance[row, j]
                spread[missing[j], missing[row]] = spread[missing[row], missing[j]]
                covariance[row, j] = 0.0
    return log_determinants
