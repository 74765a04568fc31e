"""One symbol's whole history through yfinance, telling "Yahoo does not know it" from "the download failed"."""

import datetime as dt
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import tenacity
import yfinance as yf
from curl_cffi import CurlECode, CurlError
from curl_cffi.requests.exceptions import DNSError, ProxyError, SSLError, Timeout
from yfinance.data import YfData
from yfinance.exceptions import YFPricesMissingError, YFRateLimitError, YFTzMissingError

from cvarport.market.yahoo.replies import DownloadError, EmptyReplyError, ShortReplyError, UnknownSymbolError
from cvarport.market.yahoo.sessions import finished_bars, next_finish
from cvarport.market.yahoo.store import FIELDS, StoredHistory

# Seconds to connect, and further seconds for the whole reply. Only the first is spent when nothing answers.
TIMEOUT = (4, 60)
# The wait doubles after each attempt, so a symbol is given up after seven seconds of waiting.
ATTEMPTS = 4
FIRST_WAIT_SECONDS = 1.0
# A reply with under this share of the stored days is taken to be cut off. A judgement: a higher share would
# refuse histories that Yahoo has shortened on purpose.
LEAST_SHARE_OF_STORED = 0.5
_COLUMNS = dict(zip(("Close", "Adj Close", "Volume", "Dividends", "Stock Splits"), FIELDS, strict=True))
_UNKNOWN = re.compile(r"no data found|delisted|data doesn't exist", re.I)


def download(symbol: str, today: dt.date, stored_days: int, has_answered: bool) -> StoredHistory:
    """Fetch a symbol's whole history.

    Back off and retry when Yahoo is slow, busy or sends too little. Any failure is a `DownloadError`.

    A network that has never answered is reported at once, and so is an unknown symbol with no stored history.
    """

    def worth_retrying(error: BaseException) -> bool:
        if isinstance(error, UnknownSymbolError):
            return stored_days > 0
        return isinstance(error, Exception) and (has_answered or not _is_unreachable(error))

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(worth_retrying),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(multiplier=FIRST_WAIT_SECONDS),
        reraise=True,
    )
    try:
        with _raising_errors():
            return retrying(_fetch, symbol, today, stored_days)
    except DownloadError:
        raise
    except Exception as error:  # yfinance lets through whatever its HTTP and JSON libraries raise
        raise DownloadError(_cause(error)) from error


def _is_unreachable(error: BaseException) -> bool:
    if isinstance(error, Timeout):
        # libcurl has one code for every time limit, and says "Operation" only once it has a connection.
        return "Operation timed out" not in str(error)
    refused = isinstance(error, CurlError) and error.code == CurlECode.COULDNT_CONNECT
    return refused or isinstance(error, DNSError | ProxyError | SSLError)


def _cause(error: Exception) -> str:
    if isinstance(error, YFRateLimitError):
        return "Yahoo is limiting requests (429)"
    if not isinstance(error, CurlError) or isinstance(error, ValueError):  # the latter is a reply that is not JSON
        return f"Yahoo sent an error, not prices ({getattr(error, 'yahoo_reason', None) or error})"
    detail = re.sub(r"^Failed to perform, |\.? See https://curl\.se.*", "", str(error))
    return f"Yahoo could not be reached ({detail})" if _is_unreachable(error) else f"no whole reply came ({detail})"


@contextmanager
def _raising_errors() -> Iterator[None]:
    """By default yfinance logs a failure and returns an empty table. The caller's own setting is put back."""
    logger = logging.getLogger("yfinance")
    hidden = yf.config.debug.hide_exceptions
    level = logger.level
    yf.config.debug.hide_exceptions = False
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        yf.config.debug.hide_exceptions = hidden
        logger.setLevel(level)


def _fetch(symbol: str, today: dt.date, stored_days: int) -> StoredHistory:
    """One attempt at a symbol's history."""
    YfData.cache_get.cache_clear()  # it remembers error replies too
    ticker = yf.Ticker(symbol)
    try:
        try:
            table = ticker.history(period="max", auto_adjust=False, timeout=TIMEOUT)
        except YFTzMissingError:
            # Any error reply to yfinance's time-zone probe ends here. This request brings back Yahoo's reason.
            ticker.history(period="5d", timeout=TIMEOUT)
            raise
    except YFPricesMissingError as error:
        if _UNKNOWN.search(error.yahoo_reason or ""):
            raise UnknownSymbolError("Yahoo says that it has no such symbol") from None
        if ticker.history_metadata.get("instrumentType"):
            raise EmptyReplyError("Yahoo's reply had no prices") from None
        raise
    bars = table.reindex(columns=list(_COLUMNS)).rename(columns=_COLUMNS).astype(float)
    bars = bars.where(np.isfinite(bars))
    currency = ticker.history_metadata["currency"] or ""
    due = next_finish(bars.index.tz, symbol, currency)
    history = StoredHistory(today, currency, finished_bars(bars, table["Open"], symbol, currency), due)
    if not history.days:
        raise EmptyReplyError("Yahoo's reply had no prices")
    if history.days < LEAST_SHARE_OF_STORED * stored_days:
        raise ShortReplyError(f"Yahoo sent {history.days:,} days of prices, and {stored_days:,} are stored")
    return history
