"""One symbol's whole history through yfinance, telling "Yahoo does not know it" from "the download failed"."""

import datetime as dt
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import tenacity
import yfinance as yf
from yfinance.data import YfData
from yfinance.exceptions import YFPricesMissingError, YFRateLimitError, YFTzMissingError

from cvarport.errors import DataError
from cvarport.market.yahoo.store import FIELDS, History

# Seconds to connect, and then to read. They are short until Yahoo has answered once, so that no network shows soon.
FIRST_TIMEOUT = (3, 4)
TIMEOUT = (5, 25)
ATTEMPTS = 4
FIRST_WAIT_SECONDS = 1.0
_COLUMNS = dict(zip(("Close", "Adj Close", "Volume", "Dividends", "Stock Splits"), FIELDS, strict=True))
_UNKNOWN = re.compile(r"no data found|delisted|data doesn't exist", re.I)
_WAYS_OUT = "Use your own files with --prices, stored prices with --offline, or try --universe demo."


def download(symbol: str, today: dt.date, reached_before: bool) -> History:
    """Back off and retry when Yahoo is busy. A network that has never answered is reported at once."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(
            lambda error: isinstance(error, Exception) and (reached_before or not _is_network_failure(error))
        ),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(multiplier=FIRST_WAIT_SECONDS),
        reraise=True,
    )
    try:
        with _raising_errors():
            return retrying(_fetch, symbol, today, TIMEOUT if reached_before else FIRST_TIMEOUT)
    except Exception as error:  # yfinance lets through whatever its HTTP and JSON libraries raise
        if _is_network_failure(error):
            raise DataError(f"Yahoo could not be reached while fetching {symbol}. {_WAYS_OUT}") from error
        cause = "is limiting requests (429)" if isinstance(error, YFRateLimitError) else "sent an error, not prices"
        raise DataError(
            f"The download of {symbol} failed {ATTEMPTS} times: Yahoo {cause}. What was fetched is stored, so a "
            f"later run will resume. {_WAYS_OUT}"
        ) from error


def _is_network_failure(error: BaseException) -> bool:
    # curl_cffi's errors are all OSError; the one for a reply that is not JSON is a ValueError too.
    return isinstance(error, OSError) and not isinstance(error, ValueError) and type(error).__name__ != "HTTPError"


@contextmanager
def _raising_errors() -> Iterator[None]:
    """By default yfinance logs a failure and returns an empty table. The caller's own setting is put back."""
    logger = logging.getLogger("yfinance")
    hidden, level = yf.config.debug.hide_exceptions, logger.level
    yf.config.debug.hide_exceptions = False
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        yf.config.debug.hide_exceptions = hidden
        logger.setLevel(level)


def _fetch(symbol: str, today: dt.date, timeout: tuple[int, int]) -> History:
    YfData.cache_get.cache_clear()  # it remembers error replies too
    ticker = yf.Ticker(symbol)
    try:
        try:
            table = ticker.history(period="max", auto_adjust=False, timeout=timeout)
        except YFTzMissingError:
            # Any error reply to yfinance's time-zone probe ends here. This request brings back Yahoo's reason.
            ticker.history(period="5d", timeout=timeout)
            raise
    except YFPricesMissingError as error:
        if not (_UNKNOWN.search(error.yahoo_reason or "") or ticker.history_metadata.get("instrumentType")):
            raise
        return History(today, "", pd.DataFrame(columns=FIELDS, index=pd.DatetimeIndex([]), dtype=float))
    bars = table.reindex(columns=list(_COLUMNS)).rename(columns=_COLUMNS).astype(float)
    bars = bars.where(np.isfinite(bars))
    # Dates are the exchange's own, and its bar for today is still moving.
    bars = bars[bars.index < pd.Timestamp.now(bars.index.tz).normalize()]
    bars.index = bars.index.tz_localize(None).normalize().as_unit("s").rename("Date")
    return History(today, ticker.history_metadata["currency"] or "", bars[~bars.index.duplicated(keep="last")])
