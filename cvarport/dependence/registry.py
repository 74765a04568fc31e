"""The dependence models. Each is a module of this package with ``fit(margins, settings) -> Dependence``."""

MODELS = {
    "t_copula": "Student-t copula",
    "t_copula_margins": "Student-t copula with separate margins",
    "c_vine": "Gaussian C-vine",
    "glasso": "Graphical lasso",
    "adaptive_glasso": "Adaptive graphical lasso",
    "r_vine": "Regular vine of mixed families",
    "filtered_historical": "Filtered historical simulation",
    "desparsified": "Desparsified lasso",
    "sample": "Sample correlation",
    "ledoit_wolf": "Ledoit-Wolf shrinkage",
}
DEFAULT_MODELS = tuple(MODELS)[:5]
