"""The web page, and the charts in it."""
