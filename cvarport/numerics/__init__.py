"""Numerical tools that know no finance."""
