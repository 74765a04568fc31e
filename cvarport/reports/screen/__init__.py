"""The screen's words, sheets and charts."""

from cvarport.reports.registry import Report
from cvarport.reports.screen.charts import make_charts
from cvarport.reports.screen.sheets import write_sheets
from cvarport.reports.screen.words import make_brief
from cvarport.studies.screen import screen

REPORT = Report(screen, "screen.xlsx", lambda study: {"screen": study.ranking}, make_brief, write_sheets, make_charts)
