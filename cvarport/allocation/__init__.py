"""The search for the best portfolio that a mandate allows."""
