"""The main study: every model on the same data."""
