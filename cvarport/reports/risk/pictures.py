"""Which books page one's pictures show: the one held, and any what-if."""

from cvarport.reports.book.pictures import book_pictures
from cvarport.reports.picture import Picture
from cvarport.studies.assessment.study import Assessment


def make_pictures(study: Assessment) -> dict[str, Picture]:
    """The pictures of the limits, holdings and stresses for ``risk``."""
    return book_pictures(study, {stage: book.risk_shares for stage, book in study.books.items()})
