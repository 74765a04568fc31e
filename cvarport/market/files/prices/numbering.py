"""Numbers for the texts that recur in price files: tickers, dates and currencies."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cvarport.market.files.cells.dates import is_date
from cvarport.market.files.cells.roles import ticker_in
from cvarport.market.files.prices.stock_columns import StockColumns
from cvarport.numerics.arrays import Ints, Mask


class Labels(dict[str, int]):
    """A number for each text, in the order met. A spelling is tidied once, however many rows and files have it."""

    def __init__(self, tidy: Callable[[str], str]) -> None:
        self.tidy = tidy
        self.texts: list[str] = []
        self.numbers: dict[str, int] = {}

    def __missing__(self, spelling: str) -> int:
        self[spelling] = number = self.number_of(self.tidy(spelling))
        return number

    def number_of(self, text: str) -> int:
        """The number of a text that is tidy already. A new one takes the next number."""
        number = self.numbers.setdefault(text, len(self.texts))
        if number == len(self.texts):
            self.texts.append(text)
        return number

    def numbers_of(self, spellings: list[str]) -> Ints:
        """The number of each spelling, as it stands in a file."""
        return np.fromiter(map(self.__getitem__, spellings), np.intp, len(spellings))


class DateLabels(Labels):
    """The labels of columns of dates. Each is tested only once for being a date."""

    def __init__(self) -> None:
        super().__init__(str.strip)
        self._are_dates = bytearray()

    def are_dates(self, numbers: Ints) -> Mask:
        self._are_dates.extend(map(is_date, self.texts[len(self._are_dates) :]))
        return np.frombuffer(self._are_dates, bool).take(numbers)


@dataclass(frozen=True)
class Names:
    """The numbering of tickers, dates and currencies.

    It is shared by the sheets that are read together. Whatever stands in such a column is numbered, remarks included.
    """

    tickers: Labels = field(default_factory=lambda: Labels(ticker_in))
    dates: DateLabels = field(default_factory=DateLabels)
    currencies: Labels = field(default_factory=lambda: Labels(str))

    def by_column(self, series: list[StockColumns]) -> dict[int, Labels]:
        """The labels that number each of a layout's columns of text."""
        currencies = {stock.fields["currency"]: self.currencies for stock in series if "currency" in stock.fields}
        tickers = {stock.ticker: self.tickers for stock in series if isinstance(stock.ticker, int)}
        return currencies | tickers | {stock.date: self.dates for stock in series}
