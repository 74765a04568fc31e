"""The built-in dependence models. Each is a module with ``fit(margins, settings) -> Dependence``.

They are named here and imported when used, as some of their libraries are slow to load.
"""

from typing import NamedTuple


class Registered(NamedTuple):
    """A model's title in the reports, the module that fits it, and whether it is fitted unless others are named."""

    title: str
    module: str
    default: bool = False


MODELS = {
    "t_copula": Registered("Student-t copula", "cvarport.dependence.t_copula", default=True),
    "t_copula_margins": Registered(
        "Student-t copula with separate margins", "cvarport.dependence.t_copula_margins", default=True
    ),
    "c_vine": Registered("Gaussian C-vine", "cvarport.dependence.c_vine", default=True),
    "glasso": Registered("Graphical lasso", "cvarport.dependence.glasso", default=True),
    "adaptive_glasso": Registered("Adaptive graphical lasso", "cvarport.dependence.adaptive_glasso", default=True),
    "r_vine": Registered("Regular vine of mixed families", "cvarport.dependence.r_vine"),
    "filtered_historical": Registered("Filtered historical simulation", "cvarport.dependence.filtered_historical"),
    "desparsified": Registered("Desparsified lasso", "cvarport.dependence.desparsified"),
    "sample": Registered("Sample correlation", "cvarport.dependence.sample"),
    "ledoit_wolf": Registered("Ledoit-Wolf shrinkage", "cvarport.dependence.ledoit_wolf"),
}
DEFAULT_MODELS = tuple(name for name, model in MODELS.items() if model.default)
