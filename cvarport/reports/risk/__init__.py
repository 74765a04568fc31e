"""The held book's tables, words, sheets and charts."""

from cvarport.reports.registry import Report
from cvarport.reports.risk.charts import make_charts
from cvarport.reports.risk.sheets import write_sheets
from cvarport.reports.risk.tables import make_tables
from cvarport.reports.risk.words import make_brief
from cvarport.studies.assessment.study import assess

REPORT = Report(assess, "risk.xlsx", make_tables, make_brief, write_sheets, make_charts)
