"""The comparison's tables, words, sheets and charts."""

from cvarport.reports.comparison.charts import make_charts
from cvarport.reports.comparison.sheets import write_sheets
from cvarport.reports.comparison.tables import make_tables
from cvarport.reports.comparison.words import make_brief
from cvarport.reports.registry import Report
from cvarport.studies.comparison.study import compare

REPORT = Report(compare, "comparison.xlsx", make_tables, make_brief, write_sheets, make_charts)
