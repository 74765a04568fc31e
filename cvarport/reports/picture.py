"""A bar chart's content, which the page and the workbook both draw."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# A bar of use ends here, so that one gross breach does not flatten the rest.
LONGEST_USE = 1.3
# In pixels: a horizontal bar, and the gap between one name's bars and the next's.
BAR_THICKNESS = 14
BAR_GAP = 6
# As a share of the bars' span, the room left for a label at their end.
LABEL_ROOM = 0.18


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
        if not self.breached:
            return [self.colour] * len(self.values)
        return [self.warning if is_breached else self.colour for is_breached in self.breached]


class Picture(NamedTuple):
    """A bar chart of one or more books.

    `panels` are by what they measure, and share the `names`. Labelled bars lie down, and the others stand.

    In a picture that `shows_use`, a value is the share of a limit that is used, and a line marks the whole of it.
    """

    title: str
    reading: str
    names: list[str]
    panels: dict[str, list[BarSeries]]
    shows_use: bool = False

    @property
    def books(self) -> list[BarSeries]:
        """The series of the first panel, one for each book."""
        return next(iter(self.panels.values()))

    @property
    def lies_down(self) -> bool:
        """Whether the bars are horizontal."""
        return bool(self.books[0].labels)

    @property
    def rows_height(self) -> int:
        """The height in pixels of all the horizontal bars, each thick enough for its label."""
        return len(self.names) * (BAR_THICKNESS * len(self.books) + BAR_GAP)

    @property
    def extremes(self) -> tuple[float, float]:
        """The least and greatest values that the bars cover, zero included."""
        every = (value for books in self.panels.values() for bars in books for value in bars.values)
        values = [0.0, *filter(math.isfinite, every)]
        return min(values), max(values)

    @property
    def labelled_range(self) -> tuple[float, float]:
        """The ends of the axis, with room for a short label at the end of each bar."""
        low, high = self.extremes
        room = LABEL_ROOM * (high - low)
        start = low - room if low < 0 else 0.0
        return start, high + room
