"""Write the example input files in this folder. Every company and figure in them is simulated."""

from pathlib import Path

import pandas as pd

from cvarport.market.demo import CONSOLIDATION, demo_prices
from cvarport.reports.csv_table import write_csv
from cvarport.reports.saved_inputs import universe_table

HERE = Path(__file__).parent
STOCKS = ["SIM-FE1", "SIM-FE2", "SIM-AU1", "SIM-AU2", "SIM-CU1", "SIM-CO1", "SIM-CO3", "SIM-LI2"]

demo = demo_prices().select(STOCKS)
ticker, day, ratio = CONSOLIDATION
example = demo.between(demo.close.index[day - 400], demo.close.index[day + 300])
write_csv(example.close, HERE / "prices.csv", simulated=True)
write_csv(example.volume.astype("Int64"), HERE / "volumes.csv", simulated=True)
write_csv(universe_table(demo, STOCKS), HERE / "universe.csv")

long = pd.DataFrame({"Close": example.close.stack(), "Volume": example.volume.stack().astype("Int64")})
long = long.rename_axis(["Date (simulated)", "Ticker"]).reset_index()
write_csv(long[long["Ticker"].isin(STOCKS[:3])].tail(900), HERE / "prices_long.csv")

action = [ticker, demo.close.index[day], 1 / ratio, "simulated one-for-ten consolidation"]
write_csv(pd.DataFrame([action], columns=["ticker", "date", "ratio", "note"]), HERE / "actions.csv")

holdings = {"Code": [*STOCKS[:5], "SIM-GONE"], "Units": [1500, 2400, 800, 5000, 250, 10_000], "Account": "simulated"}
# SIM-GONE has no prices, so it is worth what the file says.
write_csv(pd.DataFrame(holdings).assign(Value=pd.array([None] * 5 + [1200], dtype="Int64")), HERE / "holdings.csv")

units = [3000, 18_000, 5000, 14_000, 12_000, 4000]
book = pd.DataFrame({"Code": STOCKS[:6], "Units": pd.array(units, dtype="Int64")})
book = pd.concat([book, pd.DataFrame({"Code": ["CASH"], "Value": [50_000]})])
write_csv(book.assign(Account="simulated"), HERE / "book.csv")

forecasts = {ticker: f"{4 + 2 * int(ticker[-1])}%" for ticker in demo_prices().tickers}
write_csv(pd.DataFrame(forecasts.items(), columns=["ticker", "expected_return"]), HERE / "expected_returns.csv", True)
