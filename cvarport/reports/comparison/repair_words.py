"""The repairs and doubtful moves that matter, in words."""

import math

from cvarport.market.tickers import name_some
from cvarport.reports.brief import Section
from cvarport.reports.comparison.fit_tables import opposite_ruling, repairs_table
from cvarport.studies.comparison.repairs import RepairEffect
from cvarport.studies.comparison.study import Comparison

# A repair gets a caution of its own if it moves its stock's weight by more than this. One point is a judgement.
NAMED_EFFECT = 0.01


def _named_effect(effect: RepairEffect) -> str:
    finding = effect.finding
    left_out = {"return_dropped": ". That return is left out", "price_blanked": ". Those prices are left out"}
    otherwise = f"its weight would be {effect.weight_otherwise:.1%}, not {effect.weight:.1%}"
    if math.isnan(effect.weight_otherwise):
        otherwise = "the limits could not be met"
    ruling = opposite_ruling(finding)
    to_reverse = f" To reverse it, add {ruling} to the actions file." if ruling else ""
    return (
        f"{finding.ticker} on {finding.date:%Y-%m-%d}, {finding.finding}{left_out.get(finding.action, '')}. "
        f"Otherwise {otherwise}.{to_reverse}"
    )


def repair_cautions(study: Comparison) -> list[str]:
    """Cautions on repairs that move a weight, on lone falls, and on prices pinned at a bid."""
    cautions, small = [], []
    for effect in study.repairs:
        # Negated so that NaN, where the limits could not be met otherwise, counts as large.
        if not abs(effect.weight_otherwise - effect.weight) <= NAMED_EFFECT:
            cautions.append(_named_effect(effect))
        elif effect.finding.code == "lone_fall":
            small.append(opposite_ruling(effect.finding))
    if small:
        cautions.append(
            "These falls were one stock's alone and may be splits or demergers. Each moves its weight by under a "
            "point; to leave one out, add its line to the actions file: "
            f"{name_some(small, most=20).replace(', ', '; ')}."
        )
    pinned = [finding.ticker for finding in study.findings if finding.code == "pinned"]
    if pinned:
        cautions.append(
            f"Not bought, as the calm of a price pinned at a takeover bid is not safety: {name_some(pinned)}."
        )
    return cautions


def repair_sections(study: Comparison) -> dict[str, Section]:
    """The diagnostic table of the repairs' effects, if there are any."""
    if not study.repairs:
        return {}
    effects = repairs_table(study.repairs).drop(columns="finding")
    reading = (
        "Each against the opposite decision, with the correlations unchanged. The data quality table has the rest."
    )
    title = "Repairs and doubtful moves that matter"
    return {"repairs": Section(title, effects, reading, part="diagnostics", sheet="Repairs")}
