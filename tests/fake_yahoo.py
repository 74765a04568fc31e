"""A loopback server that answers as Yahoo's chart service does."""

import json
import socketserver
import threading
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd


def error_reply(code, description):
    return json.dumps({"chart": {"result": None, "error": {"code": code, "description": description}}})


def chart(close, volume, adjusted=None, splits=None, dividends=None, currency="AUD", zone="Australia/Sydney"):
    """Bars are stamped at the 10:00 open, which in the Sydney summer is 23:00 UTC of the day before."""

    def stamp(date):
        return int((date + pd.Timedelta(hours=10)).tz_localize(zone).timestamp())

    def values(series):
        return [None if np.isnan(value) else float(value) for value in series]

    quote = dict.fromkeys(("open", "high", "low", "close"), values(close)) | {"volume": values(volume)}
    events = {
        "splits": {
            str(stamp(date)): {"date": stamp(date), "numerator": new, "denominator": old, "splitRatio": f"{new}:{old}"}
            for date, (new, old) in (splits or {}).items()
        },
        "dividends": {str(stamp(day)): {"date": stamp(day), "amount": paid} for day, paid in (dividends or {}).items()},
    }
    result = {
        "meta": {"currency": currency, "instrumentType": "EQUITY", "exchangeTimezoneName": zone, "validRanges": ["5d"]},
        "timestamp": [stamp(date) for date in close.index],
        "indicators": {"quote": [quote], "adjclose": [{"adjclose": values(close if adjusted is None else adjusted)}]},
        "events": {name: found for name, found in events.items() if found},
    }
    return json.dumps({"chart": {"result": [result], "error": None}})


class FakeYahoo(socketserver.ThreadingTCPServer):
    """`charts` maps symbols to replies; `failures` maps them to a list of (status, body) to send first, and `delays`
    to the seconds to wait before each reply."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.charts, self.failures, self.requests, self.delays = {}, {}, [], {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that has timed out hangs up."""

    def stock(self, close, volume):
        self.charts |= {f"{ticker}.AX": chart(close[ticker], volume[ticker]) for ticker in close}

    def symbols_asked(self):
        return {path.rsplit("/", 1)[1] for path in self.requests if "/chart/" in path}

    def answer(self, path):
        self.requests.append(path)
        symbol = unquote(path.rsplit("/", 1)[1])
        if "getcrumb" in path:
            return 200, "crumb"
        if "/v7/" in path:
            return 200, json.dumps({"quoteResponse": {"result": []}})
        if self.delays.get(symbol):
            time.sleep(self.delays[symbol].pop(0))
        if self.failures.get(symbol):
            return self.failures[symbol].pop(0)
        if symbol in self.charts:
            return 200, self.charts[symbol]
        return 404, error_reply("Not Found", "No data found, symbol may be delisted")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.answer(urlsplit(self.path).path)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
