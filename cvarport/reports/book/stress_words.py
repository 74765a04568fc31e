"""The stresses of each book side by side, and what to make of them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.market.tickers import name_some
from cvarport.reports.book.tables import shock_name
from cvarport.reports.brief import Section
from cvarport.reports.phrases import LEAST_SHOWN, loss_or_gain
from cvarport.reports.titles import capitalised
from cvarport.settings import percent
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.assessment.book_study import BookStudy
from cvarport.studies.assessment.shocks import Shock

# How many stresses the first pages show: a judgement of the room there.
MOST_STRESSES = 8
# A rise in a stress's loss that is judged to be worth saying: half a point.
NOTABLE_RISE = 0.005


class Stress(NamedTuple):
    """A shock or a past period, with a book's loss and the share of it whose returns were modelled."""

    name: str
    loss: float
    stand_in_share: float = 0.0


def stresses_section(study: BookStudy, books: Mapping[str, BookRisk], model: str | None, value: float) -> Section:
    """Each book's loss under each stress.

    The largest loss comes first. `books` are by stage, and `model` carries the shocks.
    """
    by_stage = {stage: stresses_of(study, book) for stage, book in books.items()}
    table = pd.DataFrame({"stress": [stress.name for stress in next(iter(by_stage.values()))]})
    for stage, stresses in by_stage.items():
        table[f"loss_{stage}"] = [stress.loss for stress in stresses]
        table[f"amount_{stage}"] = table[f"loss_{stage}"] * value
    if study.benchmark:
        table["loss_benchmark"] = [stress.loss for stress in stresses_of(study, study.benchmark)]
    table = table.sort_values(f"loss_{next(iter(books))}", ascending=False, kind="stable", ignore_index=True)
    reading = _reading(study, list(by_stage.values()), model)
    first, *later = books.values()
    lines = [*_dominant(first), *_beyond_history(study)]
    cautions = _made_worse(study, first, later[-1]) if later else []
    return Section("The worst stresses", table, reading, lines=lines, cautions=cautions, most_rows=MOST_STRESSES)


def _reading(study: BookStudy, by_book: list[list[Stress]], model: str | None) -> str:
    shock_model = study.settings.titles[model] if model else "the common yardstick"
    reading = [
        "A crisis is at its worst point, with today's weights restored each month.",
        f"A shock is carried to the other stocks by {shock_model}.",
    ]
    if study.forecast.is_driver.any():
        reading.append("A driver's is carried by their measured response, over that day and the next.")
    modelled = max(stress.stand_in_share for stresses in by_book for stress in stresses)
    if modelled >= LEAST_SHOWN:
        reading.append(f"Stocks without prices then, up to {modelled:.1%} of the book, have modelled returns.")
    if len(by_book) > 1 or study.benchmark:
        reading.append("Each has its own worst day and month.")
    return " ".join(reading)


def stresses_of(study: BookStudy, book: BookRisk) -> list[Stress]:
    """A book's losses under the shocks, its worst day and month, and the replays, in one order for all books."""
    since = f"since {study.margins.returns.dates[0]:%Y}"
    day, month = (next(one for one in book.worst_periods if one.period == period) for period in ("day", "month"))
    return [
        *(Stress(_shock_words(one.shock), one.expected_loss) for one in book.shocks),
        Stress(f"Worst day {since}", day.loss, day.stand_in_share),
        Stress(f"Worst 21 days {since}", month.loss, month.stand_in_share),
        *(Stress(capitalised(one.period), one.loss, one.stand_in_share) for one in book.replays),
    ]


def _shock_words(shock: Shock) -> str:
    if shock.is_joint:
        return f"{shock_name(shock)} in a day"
    ((name, move),) = shock.asked.items()
    verb = "falls" if move < 0 else "rises"
    return f"{capitalised(name)} {verb} {percent(abs(move))} in a day"


def _dominant(book: BookRisk) -> list[str]:
    named = [
        f"{replay.dominant} ({replay.dominant_return:+.0%}) in {replay.period}"
        for replay in book.replays
        if replay.dominant
    ]
    if not named:
        return []
    return [f"One holding dominates a replay: {'; '.join(named)}."]


def _beyond_history(study: BookStudy) -> list[str]:
    """A shock that is larger than any day of the data can lose more than any day did."""
    returns = study.assessor.periods.window.returns
    beyond = {}
    for shock in study.assessor.shocks.shocks:
        for name, move in shock.asked.items():
            if name in study.forecast.series:
                past_moves = returns[:, study.forecast.places([name])[0]]
                largest = past_moves.min() if move < 0 else past_moves.max()
                if np.abs(move) > np.abs(largest):
                    beyond[name] = f"{name} ({largest:+.1%} at most)"
    if not beyond:
        return []
    since = study.margins.returns.dates[0]
    return [f"These shocks are larger than any day since {since:%Y}: {name_some(beyond.values())}."]


def _made_worse(study: BookStudy, before: BookRisk, after: BookRisk) -> list[str]:
    """A caution if the trades cut the CVaR but raise the loss under some stress."""
    pairs = zip(stresses_of(study, before), stresses_of(study, after), strict=True)
    worse = sorted((old.loss - new.loss, old, new) for old, new in pairs if new.loss - old.loss >= NOTABLE_RISE)
    if not worse or after.cvar >= before.cvar:
        return []
    listed = name_some((f"{old.name} ({_from_to(old.loss, new.loss)})" for _, old, new in worse), 3)
    return [f"The trades cut the CVaR, but make these stresses worse: {listed}."]


def _from_to(before: float, after: float) -> str:
    if before >= 0:
        return f"{before:.1%} to {after:.1%}"
    return f"{loss_or_gain(before)} to {loss_or_gain(after)}"
