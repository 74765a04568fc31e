"""The optimised portfolios of every study. Each is named for its `Objective`, as ``module:class``."""

EQUAL_WEIGHT = "equal_weight"
MIN_CVAR = "min_cvar"
OBJECTIVES = {
    MIN_CVAR: "cvarport.allocation.objectives:LeastCVaR",
    "min_concentration": "cvarport.allocation.objectives:LeastConcentration",
}
