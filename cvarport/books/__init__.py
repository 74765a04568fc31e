"""What is held: its value, how it drifts, and the orders that change it."""
