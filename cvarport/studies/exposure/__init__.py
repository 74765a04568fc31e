"""Any book's risk, limits and stresses. ``risk`` and ``run`` share this."""
