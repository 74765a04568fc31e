"""A Parquet file as rows, headings first, a batch at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.text.limits import MAX_COLUMNS, Tally, require_within
from cvarport.market.prices import MAX_CELLS

# The size of a batch, which trades calls against memory.
CELLS_A_BATCH = 10_000_000
# A row is counted as this many cells wider, which keeps a narrow table's batches from being very long.
_ROW_OVERHEAD_CELLS = 10


def parquet_rows(path: Path, tally: Tally) -> Iterator[Iterable[object]]:
    """A row for each level of headings, and then the rows of values. Size is checked before any are read."""
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise DataError(f'{path}: reading Parquet needs pyarrow. Run: pip install ".[parquet]"') from None
    try:
        metadata = parquet.read_metadata(path)
        require_within(metadata.num_columns, MAX_COLUMNS, "columns", path)
        require_within(metadata.num_rows * metadata.num_columns, MAX_CELLS, "cells", path)
        tally.add_bytes(sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)), path)
        columns = [metadata.schema.column(n) for n in range(metadata.num_columns)]
        lists = [column.path for column in columns if column.max_repetition_level]
        if lists:
            raise DataError(f"{path} has lists in its column {lists[0].partition('.')[0]}. Give one value a cell.")
        # Text that is stored once for many rows is then held once too.
        texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
        with parquet.ParquetFile(path, metadata=metadata, read_dictionary=texts) as file:
            batches = file.iter_batches(CELLS_A_BATCH // (len(columns) + _ROW_OVERHEAD_CELLS), use_threads=False)
            for number, batch in enumerate(batches):
                frame = _frame_of(batch, path)
                if number == 0:
                    yield from map(frame.columns.get_level_values, range(frame.columns.nlevels))
                yield from frame.itertuples(index=False, name=None)
    except ArrowException as error:
        raise DataError(f"{path} cannot be read as Parquet: {error}") from None


def _frame_of(batch: Any, path: Path) -> pd.DataFrame:
    """A batch as a table, with any index but bare row numbers among its columns."""
    try:
        frame: pd.DataFrame = batch.to_pandas(use_threads=False)
    # pyarrow trusts the file's JSON description of its index and types.
    except (ValueError, LookupError, TypeError, AttributeError, SyntaxError) as error:
        raise DataError(
            f"{path} cannot be read as Parquet: its description of its columns is damaged ({error})."
        ) from None
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    for column in np.flatnonzero(frame.dtypes == "category").tolist():
        # Rows of objects share each text, where rows of pandas' own strings would copy it.
        texts = frame.iloc[:, column].cat
        frame.isetitem(column, pd.Categorical.from_codes(texts.codes.to_numpy(), texts.categories.astype(object)))
    return frame
