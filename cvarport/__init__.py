"""Least-CVaR portfolios with capped risk shares, compared across dependence models.

>>> study = cvarport.compare(cvarport.load_prices(universe="demo"))
>>> study.portfolio.weights
>>> cvarport.save(study, "results/demo")
"""

import lazy_loader

__version__ = "0.4.0"

# The public names are in __init__.pyi. Each is imported on first use, so that `cvarport --help` does not wait.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
