"""Bringing the stored histories up to date, without losing any."""

import datetime as dt
from typing import NamedTuple

from cvarport.errors import DataError
from cvarport.market.cache import cache_folder
from cvarport.market.yahoo import store
from cvarport.market.yahoo.replies import DownloadError, EmptyReplyError, ShortReplyError, UnknownSymbolError
from cvarport.progress import progress_bar

# Both are judgements. A stock that Yahoo had this recently has more likely met a fault at Yahoo than been delisted.
LATELY = dt.timedelta(days=7)
# A new history with under this share of the stored days gets a note, and the old one is kept beside it.
NOTED_SHORTFALL = 0.95


class Renewal(NamedTuple):
    """The histories that were downloaded, by ticker, and what the user should know of them."""

    histories: dict[str, store.StoredHistory]
    notes: list[str]


def renew(
    symbols: dict[str, str], stored: dict[str, store.StoredHistory], today: dt.date, allow_missing: bool
) -> Renewal:
    """Download each ticker's symbol. One that Yahoo has no prices for gets an empty history."""
    from cvarport.market.yahoo.download import download  # yfinance is slow to import

    fresh: dict[str, store.StoredHistory] = {}
    notes: list[str] = []
    doubtful = []
    for ticker, symbol in progress_bar(symbols.items(), "Downloading from Yahoo"):
        old = stored.get(ticker) or store.StoredHistory.empty(today)
        try:
            history = download(symbol, today, old.days, has_answered=bool(fresh))
        except (UnknownSymbolError, EmptyReplyError) as error:
            fresh[ticker] = store.StoredHistory.empty(today)
            if isinstance(error, UnknownSymbolError) and not old.days:
                notes += _save(symbol, fresh[ticker])
            elif not (allow_missing or (old.days and today - old.fetched > LATELY)):
                doubtful.append((symbol, error, old))
            elif old.days:
                notes.append(f"Yahoo no longer has {ticker}. Its prices as of {old.fetched} are still stored.")
            continue
        except DownloadError as error:
            raise _failure(symbol, error, stored.get(ticker) or next(iter(stored.values()), old)) from error
        if history.days < NOTED_SHORTFALL * old.days:
            notes.append(
                f"Yahoo now has {history.days:,} days of {ticker}, not {old.days:,}. The store keeps a copy of the old."
            )
            notes += _save(f"{symbol}-until-{old.fetched}", old)
        fresh[ticker] = history
        notes += _save(symbol, history)
    # The others are renewed first, so that --allow-missing or --offline then needs no more downloads of them.
    if doubtful:
        raise _failure(*doubtful[0])
    return Renewal(fresh, list(dict.fromkeys(notes)))


def _save(symbol: str, history: store.StoredHistory) -> list[str]:
    try:
        store.save(symbol, history)
    except OSError as error:
        return [f"The prices could not be stored in {cache_folder()}: {error.strerror}."]
    return []


def _failure(symbol: str, error: DownloadError, old: store.StoredHistory) -> DataError:
    ways = ["What was fetched is stored, so a later run will resume."]
    if isinstance(error, ShortReplyError):
        ways = [f"The stored prices are kept. If the short history is right, delete {store.file_of(symbol)}."]
    elif isinstance(error, UnknownSymbolError | EmptyReplyError):
        ways = ["If it has been delisted, pass --allow-missing."]
    if old.days:
        ways.append(f"Prices downloaded on {old.fetched} are stored: run the same command with --offline to use them.")
    else:
        ways.append("Or use your own files with --prices, or try --universe demo.")
    return DataError(f"The download of {symbol} failed: {error}. {' '.join(ways)}")
