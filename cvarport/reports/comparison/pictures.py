"""Which books the pictures show: before and after the orders, or else the target."""

from cvarport.reports.book.pictures import book_pictures
from cvarport.reports.picture import Picture
from cvarport.studies.assessment.book_study import AFTER, NOW
from cvarport.studies.comparison.study import TARGET, Comparison


def pictures_follow(study: Comparison) -> str:
    """The key of the section that the pictures are drawn after."""
    return "orders" if study.rebalance else "limits"


def make_pictures(study: Comparison) -> dict[str, Picture]:
    """The pictures of the limits, holdings and stresses for ``run``."""
    if study.rebalance is None:
        return book_pictures(study, {TARGET: study.limited_shares(study.headline, study.settings.leading)})
    stages = (NOW, AFTER) if study.holds_stocks else (AFTER,)
    return book_pictures(study, {stage: study.books[stage].risk_shares for stage in stages})
