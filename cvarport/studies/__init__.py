"""Whole jobs: settings in, tables out."""
