"""Invented holdings of a fund, which serve as holdings and as a universe."""

FUND_WITH_CASH = """Fund Holdings as of,"17-Feb-2025"

Ticker,Name,Sector,Asset Class,Market Value,Weight (%),Shares,Price,Exchange
"AAA","ALPHA MINING","Materials","Equity","10,350.00","60.00","1,000.00","10.35","ASX"
"BBB","BRAVO GOLD","Materials","Equity","4,220.00","25.00","2,000.00","2.11","ASX"
"AUD","AUD CASH","Cash and/or Derivatives","Cash","2,000.00","12.00","2,000.00","100.00","-"
"EUR","EUR CASH","Cash and/or Derivatives","Cash","500.00","3.00","300.00","166.00","-"
"XPH5","SPI MAR 25","Cash and/or Derivatives","Futures","0.00","0.00","2.00","8,400.00","Asx"
"""
FUND_WITH_FOOTER = """Example Funds Portfolio Holdings,
,
Fund Name,Example Resources ETF
Fund ASX Code,ZZZ
Date,2025-02-17
,
Ticker,Name,Asset Class,Sector,Country,Currency,Weight (%),Shares/Units (#),Market Value (AUD)
AAA AT,ALPHA MINING,Equities,Materials,Australia,AUD,70.0,1000.0,10350.0
BBB AT,BRAVO GOLD,Equities,Materials,Australia,AUD,28.5,2000.0,4220.0
XPH5 Index,INDEX FUTURE MAR25,Index Futures,,,AUD,,2.0,
AUD,AUSTRALIAN DOLLAR,Cash,,,AUD,1.5,221.37,221.37
""
"Figures are rounded, and can change without notice."
"""
