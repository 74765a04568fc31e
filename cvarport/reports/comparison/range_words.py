"""How sure the weights are, and whether the models differ by more than that."""

import numpy as np
import pandas as pd

from cvarport.books.distance import share_moved
from cvarport.reports.book.words import agreement
from cvarport.reports.brief import Section
from cvarport.reports.columns import SHARE
from cvarport.studies.comparison.ranges import Ranges
from cvarport.studies.comparison.study import Comparison

RANGE_COLUMNS = {"lower": "range_from", "upper": "range_to"}
FROM, TO, HELD = "90% range from", "90% range to", "Resamples that hold it"
# Portfolios that place less than this share of the money differently are judged to be the same.
SAME_PORTFOLIO = 1e-6


def weights_by_model(study: Comparison) -> pd.DataFrame:
    """Each model's weights for the leading portfolio, under its title, with the headline model first."""
    models = dict.fromkeys([study.headline, *study.assessed])
    leading = study.settings.leading
    return pd.DataFrame(
        {study.settings.titles[model]: study.runs[model].portfolios[leading].weights for model in models}
    )


def ranges_by_model(study: Comparison, ranges: Ranges) -> pd.DataFrame:
    """The range and each model's weight, for each instrument that a model or a resample holds, largest first."""
    weights = weights_by_model(study)
    bounds = pd.DataFrame({FROM: ranges.lower, TO: ranges.upper, HELD: ranges.held_share}, weights.index)
    table = pd.concat([bounds, weights], axis=1)
    order = np.lexsort((-ranges.upper, -study.portfolio.weights.to_numpy()))
    is_held = table.any(axis=1).to_numpy()
    return table.iloc[order[is_held[order]]]


def models_sentence(study: Comparison) -> str:
    """Whether the choice of model moves more money than chance does. Empty if there is nothing to compare."""
    weights, ranges = weights_by_model(study), study.ranges
    chance = f"resampling the same days moves {ranges.noise:.1%}" if ranges else ""
    if weights.shape[1] < 2:
        if ranges is None:
            return ""
        return f"The weights are estimates: {chance} of the money on average."
    distances = weights.sub(study.portfolio.weights, axis=0).apply(share_moved)
    models = f"The {distances.size} models"
    cvars = agreement(books[study.settings.leading].cvar for books in study.assessed.values())
    if distances.max() < SAME_PORTFOLIO:
        though = f", though {chance}" if ranges else ""
        return f"{models} {cvars}, and their portfolios are the same{though}."
    most = f"{np.ceil(1000 * distances.max()) / 10:.1f}% of the money"
    if ranges is None:
        return f"{models} {cvars}, and at most {most} is placed differently."
    if distances.max() <= ranges.noise:
        return (
            f"{models} differ by no more than chance, so it matters little which you trust: they place at most {most} "
            f"differently, where {chance}, and they {cvars}."
        )
    return (
        f"{models} differ by more than chance: {distances.idxmax()} places {most} differently from the headline, where "
        f"{chance}, and they {cvars}."
    )


def ranges_section(study: Comparison) -> dict[str, Section]:
    """Each model's weights beside the range that chance gives. Empty without ranges."""
    if study.ranges is None:
        return {}
    table = ranges_by_model(study, study.ranges).reset_index(names="Ticker")
    reading = "A model whose weight is inside the range cannot be told from the headline model on that stock."
    return {"ranges": Section("Each model's weights, against chance", table, reading, part="models", grid=SHARE)}


def ranges_reading(study: Comparison) -> str:
    """How to read the ranges in the table of the headline portfolio."""
    reading = (
        "The range holds nine in ten of the weights that resampling the days gives. The CVaR without a stock is that "
        "of the best portfolio of the rest, under the same limits and with the same cash. It can be lower, as the "
        "search holds the tail and the scale on volatility fixed, and each portfolio is then measured with its own."
    )
    if study.tables["weight_ranges"]["cvar_without"].isna().any():
        reading += " It is blank where the limits cannot be met without it, or it was not tried."
    return reading


def ranges_basis(study: Comparison) -> list[str]:
    """A paragraph on how the ranges were found, and what was cut to save time."""
    ranges, settings = study.ranges, study.settings
    if ranges is None:
        is_skipped = settings.resamples and settings.risk == "scenario" and settings.leading in study.given.objectives
        if is_skipped:
            return ["The weights have no ranges, as your objective may need the scenarios."]
        return []
    lines = [f"The weights' ranges are from {ranges.resamples:,} resamples of the correlations and volatilities."]
    if ranges.resamples < settings.resamples:
        lines.append(f"Each is slow to solve here, so the {settings.resamples:,} asked for were cut to that.")
    if ranges.untried:
        lines.append(f"To save time, the {ranges.untried:,} smallest holdings have no CVaR without them.")
    if study.region.selects_stocks:
        lines.append("Each has a short search for which stocks to hold, from those held now.")
    if settings.risk == "scenario":
        lines.append("They are solved on the model's closed form, and not on scenarios.")
    if study.region.chooses_hedge or study.region.holds_cash:
        lines.append("Any hedge, and any cash that is only there for the CVaR budget, stays as it is.")
    if settings.uses_returns:
        lines.append("The expected returns are taken as certain.")
    return [" ".join(lines)]


def effort_notes(study: Comparison) -> list[str]:
    """A note for the first page, if fewer resamples were solved than were asked for."""
    ranges = study.ranges
    if ranges is None or ranges.resamples == study.settings.resamples:
        return []
    return [f"To save time, the ranges are from {ranges.resamples:,} of the {study.settings.resamples:,} resamples."]
