"""From tickers, Yahoo and files to cleaned returns."""
