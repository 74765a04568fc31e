"""Colours that stay distinct with any common colour blindness (Okabe and Ito 2008), and then some spares."""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

INK = "#1F3A5F"
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999", "#F0E442", "#332288")
# Page one's bars. A breach is also named in its label, for those who print in grey.
BEFORE, DECIDED, BENCHMARK = "#B4BCC6", COLOURS[0], COLOURS[1]
BREACH_BEFORE, BREACH = "#EFA39B", "#C00000"
# A history's bars and dots.
GAIN, LOSS, GREY = COLOURS[0], COLOURS[5], COLOURS[7]
SHAPES = ("circle", "square", "diamond", "triangle")
# The usual commodities keep their places, whichever others are there.
_USUAL = ("iron ore", "gold", "lithium", "base metals", "diversified", "copper", "coal", "no group", "uranium")


class Look(NamedTuple):
    """The colour and marker of a group of stocks."""

    colour: str
    shape: str


def group_looks(groups: Iterable[str]) -> dict[str, Look]:
    """A colour and marker for each group.

    From all of a universe's groups, so that no look depends on which stocks a picture shows, or in what order.
    """
    names = sorted(set(groups))
    taken = {_USUAL.index(name.casefold()): name for name in names if name.casefold() in _USUAL}
    free = (place for place in count() if place not in taken)
    places = {name: place for place, name in taken.items()}
    places |= {name: next(free) for name in names if name not in places}
    return {name: _look(place) for name, place in places.items()}


def _look(place: int) -> Look:
    lap, colour = divmod(place, len(COLOURS))
    return Look(COLOURS[colour], SHAPES[(colour + lap) % len(SHAPES)])
