"""A network's links as lines to draw, for the workbook and the page alike."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Lines(NamedTuple):
    """The links of one class of strength.

    `points` has each link's two ends and then a gap, as x and y, so that one series draws them all.
    """

    points: pd.DataFrame
    colour: str
    width: float


def link_lines(places: pd.DataFrame, links: pd.DataFrame) -> dict[str, Lines]:
    """The lines of each class of strength that has any. `places` holds x and y by ticker."""
    strength = links["partial_correlation"]
    classes = {
        "Link up to 0.1": (links[strength.between(0, 0.1)], "#CFCFCF", 0.8),
        "Link 0.1 to 0.25": (links[strength.between(0.1, 0.25, "right")], "#999999", 1.6),
        "Link above 0.25": (links[strength > 0.25], "#444444", 3.2),
        "Negative link": (links[strength < 0], "#D55E00", 1.2),
    }
    return {
        name: Lines(_segments(places, part), colour, width)
        for name, (part, colour, width) in classes.items()
        if len(part)
    }


def _segments(places: pd.DataFrame, links: pd.DataFrame) -> pd.DataFrame:
    ends = [places.loc[links[side]].to_numpy() for side in ("ticker_a", "ticker_b")]
    gaps = np.full((len(links), 2), np.nan)
    return pd.DataFrame(np.hstack([*ends, gaps]).reshape(-1, 2), columns=["x", "y"])
