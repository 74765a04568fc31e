"""Any book's risk, limits and stresses. ``risk`` and ``run`` share this, and ``backtest`` its benchmark and limits."""
