"""Several rows of one stock: parcels to add up, or a summary beside its lots."""

import math

from cvarport.errors import DataError
from cvarport.market.files.holdings.figure_columns import SIZES
from cvarport.market.files.holdings.holding_lines import Line
from cvarport.market.files.holdings.row_kinds import Kind

# A row is the sum of the others if it is within this share of it. A judgement.
_SUM_TOLERANCE = 1e-6


def without_lots(lines: list[Line]) -> list[Line]:
    """Each holding once: lots are not added to their summary."""
    holdings: dict[tuple[str, str], list[Line]] = {}
    for line in lines:
        if line.kind in (Kind.STOCK, Kind.FOREIGN) or (line.record["level"] and line.kind is Kind.DERIVATIVE):
            holdings.setdefault((line.record["account"], line.record["ticker"]), []).append(line)
    several = [rows for rows in holdings.values() if len(rows) > 1]
    repeats = {id(line) for rows in several for line in rows}
    repeats -= {id(line) for rows in several for line in _without_repeats(rows)}
    return [line for line in lines if id(line) not in repeats]


def position_of(parcels: list[Line]) -> tuple[float, float, float, float]:
    """The shares, price, value and weight of one stock's parcels together."""
    names = {line.record["name"].split(" ")[0].lower() for line in parcels} - {""}
    if len(names) == len(parcels) > 1 and len({line.price for line in parcels if line.price > 0}) != 1:
        record = parcels[-1].record
        raise DataError(
            f"{record['place']}: each row of {record['ticker']} has another name, so that code may be the fund's and "
            "not a holding's. Give each stock its own ticker, or its parcels one name."
        )
    shares, value, weight = (math.fsum(getattr(line, role) for line in parcels) for role in SIZES)
    if all(map(math.isnan, (shares, value, weight))):
        record = parcels[-1].record
        raise DataError(f"{record['place']}: the rows of {record['ticker']} mix shares, dollars and weights. Use one.")
    price = parcels[0].price
    if any(line.price != price for line in parcels[1:]):
        price = value / shares if shares and not math.isnan(price) else math.nan
    return shares, price, value, weight


def _without_repeats(lines: list[Line]) -> list[Line]:
    """One stock's rows that count: its summary if it has one, or else all its parcels."""
    summaries = [line for line in lines if line.record["level"].lower() in ("summary", "position")]
    if summaries:
        return summaries
    role = next((role for role in SIZES if not any(math.isnan(getattr(line, role)) for line in lines)), None)
    if role is None or all(line.record["level"] for line in lines):
        return lines
    total = sum(getattr(line, role) for line in lines)
    sums = [line for line in lines if total and math.isclose(2 * getattr(line, role), total, rel_tol=_SUM_TOLERANCE)]
    undated = [line for line in lines if not (line.record["acquired"] or line.record["level"])]
    if len(undated) == 1 and undated[0] in sums:
        return undated
    if sums and undated:
        record = sums[0].record
        raise DataError(
            f"{record['place']}: this row of {record['ticker']} equals the rest of its rows together, so it may be "
            "their summary, or a repeat. Keep one row for the stock."
        )
    return lines
