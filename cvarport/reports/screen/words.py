"""The screen in words."""

from cvarport.market.tickers import name_some
from cvarport.reports.brief import Brief, Section, data_basis, doubts_section, with_names
from cvarport.studies.screen import Screen


def make_brief(study: Screen) -> Brief:
    """All that ``screen`` says."""
    table, settings = study.tables["screen"], study.settings
    chosen = table.loc[table["selected"], ["ticker", "rank", "kurtosis", "ljung_box_p", "traded_value", "returns"]]
    sections = {"selected": Section("Selected stocks", with_names(chosen.dropna(axis=1, how="all"), study.prices))}
    failed = table.loc[~table["passed"], ["ticker", "reason"]]
    if len(failed):
        sections["failed"] = Section(
            f"Stocks that failed ({len(failed)})", failed, "The screen table has every stock.", ends_in_prose=True
        )
    cautions = []
    if len(chosen) < settings.top:
        cautions.append(f"Only {len(chosen)} stocks passed, not the {settings.top} asked for.")
    if settings.rank_by == "kurtosis":
        cautions.append(
            "High kurtosis means large sudden moves. For stocks that are easy to trade, use --rank-by turnover."
        )
    quality = study.tables["data_quality"]
    moved = sorted(set(quality.loc[quality["action"] == "kept", "ticker"]) & set(study.selected))
    if moved:
        cautions.append(
            f"Check the large moves of {name_some(moved)} in the data quality table: an unadjusted split or demerger "
            "too small to detect looks like extreme kurtosis. Rule on it with --actions."
        )
    answer = [
        f"{table['passed'].sum()} of {len(table)} stocks passed. The top {len(chosen)} by {settings.rank_by} are in "
        "universe.csv in the results folder; pass that file to cvarport run as --universe."
    ]
    sections |= doubts_section([], quality)
    basis = data_basis(study.prices, study.returns.dates)
    return Brief("Stock screen", answer, cautions, sections, basis)
