"""What the reports of ``risk`` and ``run`` share."""
