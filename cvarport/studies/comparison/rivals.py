"""Other strategies' portfolios, measured and checked as ours are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from cvarport.allocation.measure import Portfolio, measured
from cvarport.allocation.region import Region
from cvarport.dependence.model import Dependence
from cvarport.errors import CvarportError
from cvarport.mandates.mandate import Mandate
from cvarport.studies.assessment.book_risk import Assessor, BookRisk
from cvarport.studies.model_run import MODEL_FAILURES
from cvarport.studies.strategies import choice_of


class Rival(NamedTuple):
    """Another strategy's result. Its portfolio is on the yardstick, against the limits that the user set."""

    portfolio: Portfolio
    book: BookRisk
    left_out: list[str]


def rivals_of(
    strategies: Mapping[str, Any], mandate: Mandate, assessor: Assessor, dependence: Dependence
) -> dict[str, Rival | CvarportError]:
    """Each strategy's result, or the error that stopped it.

    Holdings that cannot be traded stay, and each strategy shares out the rest.
    """
    fund = mandate.fund
    checked = replace(mandate.without_defaults(), on_yardstick=True, may_short=True, headroom=0.0)
    kept = fund.current * ~fund.is_tradable
    rivals: dict[str, Rival | CvarportError] = {}
    for name, strategy in strategies.items():
        try:
            chosen = choice_of(name, strategy, fund, assessor.forecast)
        except MODEL_FAILURES as error:
            rivals[name] = error
            continue
        weights = kept + chosen.weights * fund.is_tradable * (mandate.budget - fund.invested(kept))
        portfolio = measured(fund.yardstick, weights, Region.of(checked).investing(fund.invested(weights)))
        book = assessor.assess({name: fund.book_of(weights)}, checked, dependence)[name]
        rivals[name] = Rival(portfolio, book, chosen.left_out)
    return rivals
