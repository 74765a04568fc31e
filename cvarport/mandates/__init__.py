"""Limits on a portfolio: one class a kind, what they ask of a search, and where they conflict."""
