"""The columns of a block of rows, as pandas cuts and converts them."""

import csv
import io
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cvarport.market.files.cells.numbers import LARGEST, SMALLEST
from cvarport.market.files.prices.numbering import Labels
from cvarport.market.files.text.rows import CELL_END, ROW_END, Rows
from cvarport.numerics.arrays import Floats, Ints, Mask

# `read_number` knows more, but a column with any other word in it is read a cell at a time.
_USUAL_BLANKS = ["", "null", "NA", "N/A", "#N/A", "NaN", "-"]
# With fewer labels than this to a column, converters are used in place of types. It changes only the speed.
_LABELS_PER_TYPED_COLUMN = 1_000


@dataclass(slots=True)
class Columns:
    """A block's columns of labels, such as dates and tickers, and its columns of figures."""

    rows: Rows
    labels: dict[int, Ints]  # by column, the number of each row's label
    numbers: Floats  # (rows, columns of figures)
    unread: Mask  # of that shape: the cells that pandas did not take for ordinary numbers

    @classmethod
    def of(cls, rows: Rows, labels: dict[int, Labels], figures: list[int], decimal: str) -> Self:
        """Cut rows into their columns. `labels` numbers the texts of each of its columns; `figures` are of numbers."""
        frame = _with_labels_numbered(rows, labels, figures, decimal)
        columns = frame.columns.to_numpy()
        table = frame.to_numpy()
        if table.dtype == object:
            # A column with a word in it is all text. As infinity, it is too large, and so unread.
            table[:, [dtype.kind not in "fi" for dtype in frame.dtypes]] = np.inf
        table = table.astype(float, copy=False)
        numbers = table[:, columns.searchsorted(figures)]
        tiny = (numbers > -SMALLEST) & (numbers < SMALLEST) & (numbers != 0)
        unread = tiny | (numbers > LARGEST) | (numbers < -LARGEST)
        labelled = {column: table[:, columns.searchsorted(column)].astype(np.intp) for column in labels}
        return cls(rows, labelled, numbers, unread)

    def __getitem__(self, kept: Mask) -> "Columns":
        labels = {column: codes[kept] for column, codes in self.labels.items()}
        return Columns(self.rows[kept], labels, self.numbers[kept], self.unread[kept])


def texts_in(rows: Rows, columns: list[int]) -> np.ndarray:
    """The cells of these columns as written, of shape (rows, columns), and empty where a row is too short."""
    return _cut(rows, columns, dtype=object, na_filter=False)[columns].to_numpy()


def _with_labels_numbered(rows: Rows, labels: dict[int, Labels], figures: list[int], decimal: str) -> pd.DataFrame:
    """Labels are taken as written: the ticker NA is not missing, and the ticker 360 is no number."""
    columns = [*labels, *figures]
    # pandas spends time on every column if it is given types, and on every label if it is given converters.
    if len(rows) * len(labels) < _LABELS_PER_TYPED_COLUMN * len(columns):
        converters = {column: numbering.__getitem__ for column, numbering in labels.items()}
        return _cut(rows, columns, converters=converters, na_values=_USUAL_BLANKS, decimal=decimal)
    blanks = dict.fromkeys(figures, _USUAL_BLANKS)
    frame = _cut(rows, columns, dtype=dict.fromkeys(labels, object), na_values=blanks, decimal=decimal)
    for column, numbering in labels.items():
        frame[column] = numbering.numbers_of(frame[column].tolist())
    return frame


def _cut(rows: Rows, columns: list[int], **options: Any) -> pd.DataFrame:
    """These columns of the rows, as `pandas.read_csv` reads them with the `options`."""
    texts = rows.padded(max(columns) + 1)
    # pandas would end a cell at a null character, and so read part of a damaged number.
    block = (ROW_END.join(texts) + ROW_END).replace("\0", "\ufffd")
    frame: pd.DataFrame = pd.read_csv(
        io.BytesIO(block.encode()),
        sep=CELL_END,
        lineterminator=ROW_END,
        quoting=csv.QUOTE_NONE,
        header=None,
        usecols=sorted(set(columns)),
        keep_default_na=False,
        skip_blank_lines=False,
        low_memory=False,
        **options,
    )
    return frame
