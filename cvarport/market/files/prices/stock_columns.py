"""The columns of a price table that belong to one stock."""

from dataclasses import dataclass, field

from cvarport.market.files.cells.roles import PRICE_FIELDS

Grid = list[list[str]]


@dataclass
class StockColumns:
    """One stock's columns, by field. In a long table `ticker` is the column that names each row's stock."""

    ticker: str | int
    date: int
    fields: dict[str, int] = field(default_factory=dict)


def price_columns(series: list[StockColumns]) -> list[int]:
    """The columns that hold numbers: field by field, and within a field stock by stock."""
    return [stock.fields[name] for name in PRICE_FIELDS for stock in series if name in stock.fields]
