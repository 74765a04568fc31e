"""The walk-forward test: decide on the past, trade, and score what followed."""
