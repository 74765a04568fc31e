"""What the results of ``risk`` and ``run`` have in common."""

from dataclasses import dataclass

from cvarport.mandates.mandate import Mandate
from cvarport.studies.exposure.coverage import Coverage
from cvarport.studies.settings import ExposureSettings
from cvarport.studies.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class BookStudy(Study):
    settings: ExposureSettings
    coverage: Coverage
    mandate: Mandate
