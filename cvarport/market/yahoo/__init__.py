"""Prices from Yahoo Finance, through a local store."""
