"""Which columns of a table of holdings are shares, prices, dollars and weights, and whether it lists trades instead."""

import re
from typing import NamedTuple

from cvarport.market.currencies import HOME
from cvarport.market.files.cells.numbers import is_number
from cvarport.market.files.cells.roles import ranked_role
from cvarport.market.files.cells.units import split_unit, unit_in_heading
from cvarport.market.files.lists.tables import Table

SIZES = ("shares", "value", "weight")
_SIDE = re.compile(
    r"[bs]|bot|sld|(market |limit )?(buy|sell)( .*)?|bought|sold|purchased?|sale|acquisition|disposal", re.I
)
_TRADE_HEADING = re.compile(
    r"brokerage|commission|\bcomm\b|consideration|proceeds|settle(ment)? ?date|confirmation|contract note|"
    r"order (no|number|id|type)|transaction|debit|credit\b(?! rating)|buy ?/ ?sell",
    re.I,
)
_OPINION_HEADING = re.compile(r"rating|recommend|consensus|view|signal|class|grade|size", re.I)


class ColumnReading(NamedTuple):
    """A column that could have a role, and what counts against it, most telling first. The least is the best."""

    doubts: tuple[int, ...]
    column: int


def sign_of_trades(table: Table) -> str | None:
    """What shows that the table lists trades, if anything does."""
    for column in range(max((len(cells) for _, cells in table.rows), default=0)):
        heading = table.headings[column].strip() if column < len(table.headings) else ""
        cells = table.cells_in(column)
        if _TRADE_HEADING.search(heading) and cells:
            return f"it has a column headed {heading}"
        sides = len(list(filter(_SIDE.fullmatch, cells)))
        words = set(map(str.lower, cells))
        # Beside an L, an S is a short and not a sale.
        is_long_or_short = {"s"} < words <= {"l", "s", "long", "short"}
        is_no_side = _OPINION_HEADING.search(heading) or "hold" in words or is_long_or_short
        # Other kinds of movement may outnumber the trades.
        has_sides = 2 * sides >= len(cells) > 0 or bool({"buy", "sell"} & words)
        if has_sides and column != table.ticker_column and not is_no_side:
            return f"column {heading or column + 1} says buy or sell"
    return None


def figure_columns(table: Table) -> dict[str, int]:
    """The best column for each role. A dollar or per cent sign overrules a heading such as ``Holding``."""
    if not table.headings:
        return {"ticker": 0, _marked_role("", table.cells_in(1)) or "shares": 1}
    candidates: dict[str, list[ColumnReading]] = {}
    for column, heading in enumerate(table.headings):
        role, rank = ranked_role(heading)
        if role not in (*SIZES, "amount", "close") or column == table.ticker_column:
            continue
        cells = table.cells_in(column)
        has_numbers = any(is_number(cell.removesuffix("%").strip("()")) for cell in cells)
        # A Holding may be a name, and a Position long or short.
        if not has_numbers and re.match("holding|position", heading.strip(), re.I):
            continue
        marked = role if role == "close" else _marked_role(heading, cells) or role
        doubts = (not has_numbers, marked != role, currency_in(heading) != HOME, not is_base(heading), rank)
        candidates.setdefault(marked, []).append(ColumnReading(doubts, column))
    _require_one_count(table, sorted(candidates.get("shares", [])))
    described = {role: column for role, column in table.columns.items() if role not in (*SIZES, "amount", "close")}
    return described | {role: min(rivals).column for role, rivals in candidates.items()}


def _marked_role(heading: str, cells: list[str]) -> str | None:
    texts = set(cells)
    if "%" in heading or any(cell.endswith("%") for cell in texts):
        return "weight"
    return "value" if unit_in_heading(heading) or any(split_unit(cell)[1] for cell in texts) else None


def _require_one_count(table: Table, ranked: list[ColumnReading]) -> None:
    """Refuse two columns of shares that are equally likely, and differ."""
    if len(ranked) > 1 and ranked[0].doubts == ranked[1].doubts:
        first, second = ranked[0].column, ranked[1].column
        if table.cells_in(first) != table.cells_in(second):
            raise table.refusal(
                f"{table.where} has two columns of shares, {table.headings[first]} and {table.headings[second]}. "
                "Name the one that is held now.",
                "shares",
            )


def is_base(heading: str) -> bool:
    """Whether its amounts are in the statement's own currency, whatever that of each row."""
    return bool(re.search("base|reporting", heading, re.I))


def currency_in(heading: str) -> str:
    """The code of the currency that a heading names. Empty if it names none."""
    unit = unit_in_heading(heading)
    return unit.currency if unit else ""
