"""Each stock by itself: ARMA-GARCH filtering, diagnostics and distribution fits."""
