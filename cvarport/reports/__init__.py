"""The console summary, CSV files and workbooks, all made from a study's tables."""
