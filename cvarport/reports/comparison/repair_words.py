"""The repairs and doubtful moves that matter, in words."""

from cvarport.market.tickers import name_some
from cvarport.reports.brief import Section
from cvarport.studies.comparison.study import Comparison

NAMED_EFFECT = 0.01


def repair_cautions(study: Comparison) -> list[str]:
    effects = study.tables["repair_effects"]
    change = (effects["weight_otherwise"] - effects["weight"]).abs()
    large = ~(change <= NAMED_EFFECT)
    cautions = []
    for row in effects[large].to_dict("records"):
        left = {"return_dropped": ". That return is left out", "price_blanked": ". Those prices are left out"}
        otherwise = f"its weight would be {row['weight_otherwise']:.1%}, not {row['weight']:.1%}"
        if not row["weight_otherwise"] >= 0:
            otherwise = "the limits could not be met"
        ruling = f" To reverse it, add {row['ruling']} to --actions." if row["ruling"] else ""
        cautions.append(
            f"{row['ticker']} on {row['date']:%Y-%m-%d}, {row['finding']}{left.get(row['action'], '')}. "
            f"Otherwise {otherwise}.{ruling}"
        )
    lone = {(finding.ticker, finding.date) for finding in study.findings if finding.code == "lone_fall"}
    small = [row["ruling"] for row in effects[~large].to_dict("records") if (row["ticker"], row["date"]) in lone]
    if small:
        cautions.append(
            "These falls were one stock's alone and may be splits or demergers. Each moves its weight by under a "
            f"point; to leave one out, add its line to --actions: {name_some(small, most=20).replace(', ', '; ')}."
        )
    pinned = [finding.ticker for finding in study.findings if finding.code == "pinned"]
    if pinned:
        cautions.append(
            f"Not bought, as the calm of a price pinned at a takeover bid is not safety: {name_some(pinned)}."
        )
    return cautions


def repair_sections(study: Comparison) -> dict[str, Section]:
    effects = study.tables["repair_effects"].drop(columns="finding")
    reading = (
        "Each against the opposite decision, with the correlations unchanged. The data quality table has the rest."
    )
    return (
        {
            "repairs": Section(
                "Repairs and doubtful moves that matter", effects, reading, part="diagnostics", sheet="Repairs"
            )
        }
        if len(effects)
        else {}
    )
