"""The backtest's tables, words, sheets and charts."""

from cvarport.reports.backtest.charts import make_charts
from cvarport.reports.backtest.sheets import write_sheets
from cvarport.reports.backtest.tables import make_tables
from cvarport.reports.backtest.words import make_brief
from cvarport.reports.registry import Report
from cvarport.studies.backtest.study import backtest

REPORT = Report(backtest, "backtest.xlsx", make_tables, make_brief, write_sheets, make_charts)
