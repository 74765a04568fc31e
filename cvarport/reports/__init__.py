"""The console summary, CSV files, workbooks and web page, all made from a study's tables."""
