"""Small tables with a row for each stock, on which the readers of holdings and transactions build too."""
