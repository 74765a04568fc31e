"""Limits on a portfolio, their conflicts, and the independent check."""
