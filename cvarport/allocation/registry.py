"""The optimised portfolios of every study. Each is named for its `Objective`, as ``module:class``."""

from typing import Literal

SearchMethod = Literal["hybrid", "evolution"]

EQUAL_WEIGHT = "equal_weight"
MIN_CVAR = "min_cvar"
MIN_CONCENTRATION = "min_concentration"
# These two need a benchmark, and expected returns with a CVaR budget.
MIN_ACTIVE_CVAR = "min_active_cvar"
MAX_RETURN = "max_return"
# The cheapest orders that bring a book back inside its limits. It is the same for every model.
CURE = "cure"
OBJECTIVES = {
    MIN_CVAR: "cvarport.allocation.objectives:LeastCVaR",
    MIN_CONCENTRATION: "cvarport.allocation.objectives:LeastConcentration",
}
