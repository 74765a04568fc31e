"""The held book's words, sheets and charts."""

from cvarport.reports.registry import Report
from cvarport.reports.risk.charts import make_charts
from cvarport.reports.risk.sheets import write_sheets
from cvarport.reports.risk.words import make_brief
from cvarport.studies.assessment import assess

REPORT = Report(assess, "risk.xlsx", make_brief, write_sheets, make_charts)
