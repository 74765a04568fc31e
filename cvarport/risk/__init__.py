"""CVaR, always a positive loss as a fraction of portfolio value, and each stock's part in it."""
