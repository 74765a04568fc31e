"""How stocks move together: one file for each model."""
