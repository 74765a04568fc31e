"""Files of prices, in any layout, joined into one table."""
