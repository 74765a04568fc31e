"""Limits, and the search for portfolios that meet them."""
