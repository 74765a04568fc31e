"""The history's tables, words, sheets and charts."""

from cvarport.reports.history.charts import make_charts
from cvarport.reports.history.inputs import write_sources
from cvarport.reports.history.sheets import write_sheets
from cvarport.reports.history.tables import make_tables
from cvarport.reports.history.words import make_brief
from cvarport.reports.registry import Report
from cvarport.studies.history.study import history

REPORT = Report(history, "history.xlsx", make_tables, make_brief, write_sheets, make_charts, write_sources)
