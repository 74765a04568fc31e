"""Any book's risk, limits and stresses: the ``risk`` command, whose code ``run`` shares."""
