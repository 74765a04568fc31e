"""The global search, and the choice of which stocks to hold."""
