"""What a file is, judged by its first bytes: exports are often named for another format."""

import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from lzma import LZMAError
from pathlib import Path
from typing import TextIO
from zipfile import ZipFile

from cvarport.errors import DataError
from cvarport.market.files.text.limits import Tally
from cvarport.market.tickers import name_some

# Of all the price files together, unpacked. A judgement, like the limits in `limits.py`.
MAX_BYTES = 4 * 2**30
# How much text the encoding is judged by.
SAMPLE_BYTES = 2**20
# A gzipped file that unpacks to less is held in memory.
HELD_BYTES = 16 * 2**20
# How much text is searched for signs of a binary file or a web page.
_OPENING_CHARACTERS = 200
# A sample is extended to an ASCII byte, two bytes at a time as UTF-16 needs, but not without end.
_MOST_READS_TO_END_CHARACTER = 500
_GZIP_START = b"\x1f\x8b"
_MARKUP = re.compile(r"<(!doctype|html|head|meta|body|table|div|style|\?xml)\b|mime-version:", re.I)
_SAVE_AGAIN = "Save the table as CSV or as an Excel workbook."


class Format(Enum):
    """The kinds of file that can be read, each of which needs its own reader."""

    TEXT = auto()
    ZIPPED_WORKBOOK = auto()
    OLD_WORKBOOK = auto()
    PARQUET = auto()


def price_tally() -> Tally:
    """A new count against the limits that all the price files of one reading share."""
    return Tally(MAX_BYTES, "Use fewer stocks or a shorter history.")


def format_of(path: Path) -> Format:
    """The file's format. A PDF, or a zip archive that is no workbook, is refused."""
    start = _first_bytes(path)
    if start == b"%PDF":
        raise DataError(f"{path} is a PDF document. {_SAVE_AGAIN}")
    if start == b"PK\x03\x04":
        _require_workbook(path)
        return Format.ZIPPED_WORKBOOK
    if start == b"\xd0\xcf\x11\xe0":
        return Format.OLD_WORKBOOK
    if start == b"PAR1":
        return Format.PARQUET
    return Format.TEXT


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


@contextmanager
def open_archive(path: Path) -> Iterator[ZipFile]:
    """Open a zip archive. Failures to unpack it become `DataError`."""
    try:
        with ZipFile(path) as archive:
            yield archive
    # These are how zipfile reports a password, an unknown version or compression, and a garbled name.
    except (RuntimeError, LZMAError, UnicodeDecodeError) as error:
        raise DataError(f"{path} cannot be unpacked: {error}. {_SAVE_AGAIN}") from None


def _require_workbook(path: Path) -> None:
    with open_archive(path) as archive:
        names = archive.namelist()
    if not any(name.startswith("xl/") or name == "content.xml" for name in names):
        raise DataError(f"{path} is a zip archive of {name_some(names, most=3)}. Unpack it, and give what is inside.")


@contextmanager
def open_text(path: Path, tally: Tally) -> Iterator[TextIO]:
    """The text as a stream, gzipped or not, from after any byte-order mark."""
    with path.open("rb") as file, _unpacked(file) as binary:
        encoding = _encoding(_sample(binary, path, tally))
        binary.seek(0)
        text = io.TextIOWrapper(binary, encoding, newline="")
        start = text.read(_OPENING_CHARACTERS)
        if "\0" in start:
            raise DataError(f"{path} is not text, a workbook or Parquet. {_SAVE_AGAIN}")
        if _MARKUP.match(start.lstrip("\ufeff \t\r\n")):
            raise DataError(f"{path} is a web page (HTML or XML), whatever its name. Open it in Excel. {_SAVE_AGAIN}")
        text.seek(0)
        if start.startswith("\ufeff"):
            text.read(1)
        yield text


def _unpacked(file: io.BufferedReader) -> io.BufferedReader | io.BytesIO | gzip.GzipFile:
    """A file's bytes, unpacked if it is gzipped.

    Finding the encoding takes a pass through the text, so a small file is held, and not unpacked twice.
    """
    if file.peek(2)[:2] != _GZIP_START:
        return file
    stream = gzip.GzipFile(fileobj=file)
    start = stream.read(HELD_BYTES)
    stream.seek(0)
    return io.BytesIO(start) if len(start) < HELD_BYTES else stream


def _encoding(sample: bytes) -> str | None:
    # Most files leave nothing to detect, and the library is slow to import.
    if sample.isascii():
        return "utf-8"
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252"]).original_encoding


def _sample(binary: io.BufferedIOBase, path: Path, tally: Tally) -> bytes:
    """The first block that is not plain ASCII, up to the end of a character. A file may be too large to hold whole."""
    block = binary.read(SAMPLE_BYTES)
    while block.isascii() and len(block) == SAMPLE_BYTES:
        tally.require_room(binary.tell(), path)
        block = binary.read(SAMPLE_BYTES)
    for _ in range(_MOST_READS_TO_END_CHARACTER):
        if block[-1:].isascii():
            break
        block += binary.read(2)
    return block
