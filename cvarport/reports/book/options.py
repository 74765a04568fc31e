"""A book's options: each one's delta and exposure, and what they do to its profit as the market moves."""

from functools import partial

import numpy as np
import pandas as pd

from cvarport.reports.brief import Section
from cvarport.reports.excel.charts import draw_lines
from cvarport.reports.excel.common import Charts
from cvarport.reports.excel.workbook import Page
from cvarport.reports.html.figures import Chart, axis, line
from cvarport.risk.options import delta_of
from cvarport.studies.assessment.book_study import NOW, BookStudy
from cvarport.studies.assessment.option_profile import Profile, option_profile
from cvarport.studies.assessment.study import WHAT_IF

TITLE = "Profit as the market moves"
# In pixels.
HEIGHT = 250
# The market's move that the section's sentence tells of.
CRASH = -0.2
# How many options the first pages list.
MOST_OPTIONS = 8
LEFT_OUT = (
    "They are priced by Black and Scholes, and their implied volatility rises as the underlying falls. Early exercise, "
    "skew, interest and dividends are left out. Exposure is by delta."
)


def _stage(study: BookStudy) -> str:
    """The book that is held, unless only a what-if has options. Empty if neither has."""
    for stage in (NOW, WHAT_IF):
        if stage in study.books and study.books[stage].weights[study.forecast.is_option].any():
            return stage
    return ""


def _profile(study: BookStudy) -> Profile | None:
    stage = _stage(study)
    return option_profile(study.books[stage].weights, study.forecast) if stage else None


def option_tables(study: BookStudy) -> dict[str, pd.DataFrame]:
    """The tables of each option held and of the profit as the market moves. Empty without options."""
    profile = _profile(study)
    if profile is None:
        return {}
    book, rows = study.books[_stage(study)].book, []
    for instrument, contracts, value in zip(book.instruments, book.quantities, book.exposures, strict=True):
        if instrument.option and value:
            terms, delta = instrument.option.terms, delta_of(instrument.option)
            rows.append(
                {
                    "ticker": instrument.ticker,
                    "underlying": terms.underlying,
                    "kind": terms.right,
                    "strike": terms.strike,
                    "expiry": pd.Timestamp(terms.expiry),
                    "implied_volatility": instrument.option.volatility,
                    "delta": delta,
                    "exposure": delta * contracts * instrument.multiplier * instrument.option.spot * instrument.rate,
                    "contracts": contracts,
                    "multiplier": instrument.multiplier,
                    "value": value,
                    "volatility_source": "value" if instrument.option.is_implied else "forecast",
                }
            )
    moves = {"move": profile.moves, "with_options": profile.profit, "without_options": profile.profit_without_options}
    return {"options": pd.DataFrame(rows), "option_profile": pd.DataFrame(moves)}


def _market_name(profile: Profile) -> str:
    return profile.market or "the book's stocks"


def options_section(study: BookStudy) -> dict[str, Section]:
    """The options held, and what they would do in a crash. Empty without options."""
    profile = _profile(study)
    if profile is None:
        return {}
    crash = int(np.abs(profile.moves - CRASH).argmin())
    outcomes = (profile.profit[crash], profile.profit_without_options[crash])
    with_them, without = (f"{'gain' if profit > 0 else 'lose'} {abs(profit):.1%}" for profit in outcomes)
    book = "the book" if _stage(study) == NOW else "the what-if book"
    sentence = (
        f"If {_market_name(profile)} fell {-CRASH:.0%} at once, {book} would {with_them} with its options, and "
        f"{without} without them."
    )
    table = study.tables["options"][["ticker", "kind", "strike", "expiry", "implied_volatility", "delta", "exposure"]]
    return {"options": Section("Options", table, LEFT_OUT, lines=[sentence], most_rows=MOST_OPTIONS)}


def _reading(profile: Profile) -> str:
    return f"Each holding moves by its beta to {_market_name(profile)}, and no time passes."


def option_charts(study: BookStudy) -> dict[str, Chart]:
    """The page's chart of the profit as the market moves. Empty without options."""
    profile = _profile(study)
    if profile is None:
        return {}
    traces = [
        line(profile.moves, profile.profit, "With its options"),
        line(profile.moves, profile.profit_without_options, "Without them", 1, line={"dash": "dash"}),
    ]
    axes = {"xaxis": axis(f"Move of {_market_name(profile)}", "+.0%"), "yaxis": axis("Share of value", "+.0%")}
    return {"options": Chart(TITLE, _reading(profile), traces, axes | {"height": HEIGHT + 50}, "options")}


def option_drawings(study: BookStudy) -> Charts:
    """The workbook's chart of the profit as the market moves. Empty without options."""
    profile = _profile(study)
    return {"options": partial(_draw_profile, study, profile)} if profile else {}


def _draw_profile(study: BookStudy, profile: Profile, page: Page) -> None:
    table = study.tables["option_profile"]
    page.workbook.diagnostic("Options", "Each option", study.tables["options"], LEFT_OUT)
    placed = page.workbook.diagnostic("Market moves", TITLE, table, _reading(profile)).tables[0]
    titles = (TITLE, f"Move of {_market_name(profile)}", "Share of value")
    draw_lines(page, placed, list(table.columns), "shares", titles, "0%", HEIGHT)
