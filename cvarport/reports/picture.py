"""A bar chart's content, which the page and the workbook both draw."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# A bar of use ends here, so that one gross breach does not flatten the rest.
LONGEST_USE = 1.3


class BarSeries(NamedTuple):
    """One book's bar for each of a picture's names. The `breached` are drawn in `warning`."""

    name: str
    colour: str
    values: list[float]
    labels: Sequence[str] = ()
    breached: Sequence[bool] = ()
    warning: str = ""

    @property
    def colours(self) -> list[str]:
        return [self.warning if one else self.colour for one in self.breached or [False] * len(self.values)]


class Picture(NamedTuple):
    """`panels` are by what they measure, and share the `names`. Labelled bars lie down, and the others stand.

    In a picture that `shows_use`, a value is the share of a limit that is used, and a line marks the whole of it.
    """

    title: str
    reading: str
    names: list[str]
    panels: dict[str, list[BarSeries]]
    shows_use: bool = False

    @property
    def books(self) -> list[BarSeries]:
        return next(iter(self.panels.values()))

    @property
    def lies_down(self) -> bool:
        return bool(self.books[0].labels)

    @property
    def rows_height(self) -> int:
        """In pixels, of all the bars that lie down, each thick enough for its label."""
        return len(self.names) * (14 * len(self.books) + 6)

    @property
    def extremes(self) -> tuple[float, float]:
        """Of all the bars, from zero."""
        every = (value for books in self.panels.values() for bars in books for value in bars.values)
        values = [0.0, *filter(math.isfinite, every)]
        return min(values), max(values)

    @property
    def labelled_range(self) -> tuple[float, float]:
        """With room for a short label at the end of each bar."""
        low, high = self.extremes
        room = 0.18 * (high - low)
        return low - room if low < 0 else 0.0, high + room
