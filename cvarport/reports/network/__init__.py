"""The network's tables, words, sheets and charts."""

from cvarport.reports.network.charts import make_charts
from cvarport.reports.network.sheets import write_sheets
from cvarport.reports.network.tables import make_tables
from cvarport.reports.network.words import make_brief
from cvarport.reports.registry import Report
from cvarport.studies.network import network

REPORT = Report(network, "network.xlsx", make_tables, make_brief, write_sheets, make_charts)
