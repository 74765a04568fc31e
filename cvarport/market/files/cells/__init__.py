"""What one cell or heading says: a date, a number, a unit, or the role of its column."""
