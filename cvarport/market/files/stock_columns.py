"""The columns of a price table that belong to one stock."""

from dataclasses import dataclass, field

Grid = list[list[str]]


@dataclass
class StockColumns:
    """One stock's columns, by field. In a long table `ticker` is the column that names each row's stock."""

    ticker: str | int
    date: int
    fields: dict[str, int] = field(default_factory=dict)
