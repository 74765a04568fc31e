"""CSV files in which numbers keep every digit and text cannot act as a formula."""

import csv
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd


def write_csv(table: pd.DataFrame, path: Path, simulated: bool = False) -> None:
    """Save a table, labelled if its data are `simulated`.

    A table with a named index, such as a matrix, keeps that as its first column.
    """
    if table.index.name:
        corner = str(table.index.name)
        if simulated:
            corner += " (simulated)"
        table = table.reset_index(names=corner, allow_duplicates=True)
    elif simulated:
        # With no rows to carry the warning, the heading must.
        label = "data" if len(table) else "data (simulated)"
        table = table.assign(**{label: "simulated"})
    header = _text_rows([table.columns])
    rows = [",".join(pieces) for pieces in zip(*_pieces_of_rows(table), strict=True)]
    text = "\n".join([*header, *rows, ""])
    # Without a byte-order mark, Excel reads anything but ASCII as Windows-1252.
    path.write_text(text, encoding="ascii" if text.isascii() else "utf-8-sig", newline="")


def _pieces_of_rows(table: pd.DataFrame) -> Iterable[list[str]]:
    """For each run of neighbouring columns of one kind, its part of every row."""
    if not len(table):
        return
    floats = [dtype == np.float64 for dtype in table.dtypes]
    for is_float, places in groupby(range(len(floats)), lambda place: floats[place]):
        part = table.iloc[:, list(places)]
        if is_float:  # numbers need no quoting, which would double the time
            yield [",".join(map(repr, row)).replace("nan", "") for row in part.to_numpy().tolist()]
        else:
            yield _text_rows(zip(*(_cells(column) for _, column in part.items()), strict=True))


def _cells(column: pd.Series) -> list[object]:
    if pd.api.types.is_datetime64_any_dtype(column):
        values = np.datetime_as_string(column.to_numpy(), "D").astype(object)
    else:
        values = column.to_numpy(dtype=object)
    return list(np.where(column.isna(), "", values))


def _text_rows(rows: Iterable[Iterable[object]]) -> list[str]:
    lines: list[str] = []
    # The spare cell keeps a lone blank from being quoted.
    csv.writer(SimpleNamespace(write=lines.append)).writerows([*map(_as_text, row), None] for row in rows)
    return [line.removesuffix(",\r\n") for line in lines]


def _as_text(value: object) -> object:
    """Spreadsheets run a cell that starts like a formula. Our own reader takes the apostrophe off again."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "'", "\t", "\r")):
        return f"'{value}"
    return value
