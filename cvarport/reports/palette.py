"""Colours that stay distinct with any common colour blindness (Okabe and Ito 2008), and then some spares."""

import pandas as pd

INK = "#1F3A5F"
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999", "#F0E442", "#332288")


def link_classes(links: pd.DataFrame) -> dict[str, tuple[pd.DataFrame, str, float]]:
    """A network's links by how they are drawn: the rows, colour and line width of each class that has any."""
    strength = links["partial_correlation"]
    classes = {
        "Link up to 0.1": (links[strength.between(0, 0.1)], "#CFCFCF", 0.8),
        "Link 0.1 to 0.25": (links[strength.between(0.1, 0.25, "right")], "#999999", 1.6),
        "Link above 0.25": (links[strength > 0.25], "#444444", 3.2),
        "Negative link": (links[strength < 0], "#D55E00", 1.2),
    }
    return {name: drawn for name, drawn in classes.items() if len(drawn[0])}
