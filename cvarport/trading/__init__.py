"""From a target to orders in whole shares that keep to the limits."""
