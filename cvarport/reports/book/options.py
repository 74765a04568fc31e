"""A book's options: each one's delta and exposure, and what they do to its profit as the market moves."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.reports.brief import Section
from cvarport.reports.excel.charts import draw_lines
from cvarport.reports.excel.common import Charts
from cvarport.reports.excel.workbook import Page
from cvarport.reports.html.figures import Chart, axis, line
from cvarport.risk.options import delta_of
from cvarport.studies.assessment.book_study import NOW, BookStudy
from cvarport.studies.assessment.option_profile import Profile, option_profile
from cvarport.studies.assessment.study import WHAT_IF

# The market's move that the section's sentence tells of. A judgement: a round figure for a crash.
CRASH = -0.2
# How many options the first pages list: a judgement of the room there.
MOST_OPTIONS = 8
_ASSUMPTIONS = (
    "They are priced by Black and Scholes, and their implied volatility rises as the underlying falls. Early exercise, "
    "skew, interest and dividends are left out. Exposure is by delta."
)


class _ProfitPicture(NamedTuple):
    """The profit with and without the options as the market moves, which the page and the workbook both draw."""

    profile: Profile
    title: str = "Profit as the market moves"
    y_title: str = "Share of value"
    height: int = 250  # in pixels

    @property
    def x_title(self) -> str:
        return f"Move of {_market_name(self.profile)}"

    @property
    def reading(self) -> str:
        return f"Each holding moves by its beta to {_market_name(self.profile)}, and no time passes."

    def chart(self) -> Chart:
        profile = self.profile
        traces = [
            line(profile.moves, profile.profit, "With its options"),
            line(profile.moves, profile.profit_without_options, "Without them", 1, line={"dash": "dash"}),
        ]
        layout = {"xaxis": axis(self.x_title, "+.0%"), "yaxis": axis(self.y_title, "+.0%"), "height": self.height + 50}
        return Chart(self.title, self.reading, traces, layout, "options")

    def draw(self, page: Page) -> None:
        table = _profile_table(self.profile)
        placed = page.workbook.diagnostic("Market moves", self.title, table, self.reading).tables[0]
        titles = (self.title, self.x_title, self.y_title)
        draw_lines(page, placed, list(table.columns), "shares", titles, "0%", self.height)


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
    return {"options": _options_table(study.books[_stage(study)].book), "option_profile": _profile_table(profile)}


def _options_table(book: Book) -> pd.DataFrame:
    rows = []
    for instrument, contracts, value in zip(book.instruments, book.quantities, book.exposures, strict=True):
        option = instrument.option
        if not (option and value):
            continue
        terms, delta = option.terms, delta_of(option)
        volatility_source = "value" if option.is_implied else "forecast"
        rows.append(
            {
                "ticker": instrument.ticker,
                "underlying": terms.underlying,
                "kind": terms.right,
                "strike": terms.strike,
                "expiry": pd.Timestamp(terms.expiry),
                "implied_volatility": option.volatility,
                "delta": delta,
                "exposure": delta * contracts * instrument.multiplier * option.spot * instrument.rate,
                "contracts": contracts,
                "multiplier": instrument.multiplier,
                "value": value,
                "volatility_source": volatility_source,
            }
        )
    return pd.DataFrame(rows)


def _profile_table(profile: Profile) -> pd.DataFrame:
    return pd.DataFrame(
        {"move": profile.moves, "with_options": profile.profit, "without_options": profile.profit_without_options}
    )


def _market_name(profile: Profile) -> str:
    return profile.market or "the book's stocks"


def options_section(study: BookStudy) -> dict[str, Section]:
    """The options held, and what they would do in a crash. Empty without options."""
    profile = _profile(study)
    if profile is None:
        return {}
    crash = int(np.abs(profile.moves - CRASH).argmin())
    with_them, without = _gain_or_lose(profile.profit[crash]), _gain_or_lose(profile.profit_without_options[crash])
    book = "the book" if _stage(study) == NOW else "the what-if book"
    sentence = (
        f"If {_market_name(profile)} fell {-CRASH:.0%} at once, {book} would {with_them} with its options, and "
        f"{without} without them."
    )
    table = study.tables["options"][["ticker", "kind", "strike", "expiry", "implied_volatility", "delta", "exposure"]]
    return {"options": Section("Options", table, _ASSUMPTIONS, lines=[sentence], most_rows=MOST_OPTIONS)}


def _gain_or_lose(profit: float) -> str:
    verb = "gain" if profit > 0 else "lose"
    return f"{verb} {abs(profit):.1%}"


def option_charts(study: BookStudy) -> dict[str, Chart]:
    """The page's chart of the profit as the market moves. Empty without options."""
    profile = _profile(study)
    if profile is None:
        return {}
    return {"options": _ProfitPicture(profile).chart()}


def option_drawings(study: BookStudy) -> Charts:
    """The workbook's chart of the profit as the market moves, with a sheet of the options. Empty without any."""
    profile = _profile(study)
    if profile is None:
        return {}

    def draw(page: Page) -> None:
        page.workbook.diagnostic("Options", "Each option", study.tables["options"], _ASSUMPTIONS)
        _ProfitPicture(profile).draw(page)

    return {"options": draw}
