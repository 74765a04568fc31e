"""The tables of an earlier output folder that a change in risk is explained from."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.roles import text_in

TABLES = {
    "risk": ["book", "date", "horizon", "confidence", "value", "var", "cvar"],
    "positions": ["book", "ticker", "weight"],
    "covariance_yardstick": [],
}


@dataclass(frozen=True, eq=False)
class Earlier:
    """One book as it was measured. `covariance` is over the horizon, and `tables` are those that it was read from."""

    book: str
    date: pd.Timestamp
    horizon: int
    confidence: float
    var: float
    cvar: float
    weights: "pd.Series[float]"
    covariance: pd.DataFrame
    tables: dict[str, pd.DataFrame]


def read_earlier(folder: Path) -> Earlier:
    """The book that was held then or, from a ``run`` without holdings, its target."""
    try:
        tables = {name: _read(folder / "tables" / f"{name}.csv", columns) for name, columns in TABLES.items()}
        row = tables["risk"].to_dict("records")[0]
        positions = tables["positions"].query("book == @row['book']")
        covariance = tables["covariance_yardstick"].astype(float)
        weights = positions.set_index("ticker")["weight"].astype(float).reindex(covariance.index, fill_value=0.0)
        figures = int(row["horizon"]), float(row["confidence"]), float(row["var"]), float(row["cvar"])
        return Earlier(row["book"], pd.Timestamp(row["date"]), *figures, weights, covariance, tables)
    except FileNotFoundError as error:
        raise DataError(
            f"--since needs the output folder of cvarport risk or run, and there is no {error.filename}. If 0.1.0 "
            "wrote that folder, run its recipe again first."
        ) from None
    except (OSError, ValueError, KeyError, IndexError) as error:
        raise DataError(f"The tables in {folder} are not as cvarport wrote them: {error}") from None


def _read(path: Path, columns: list[str]) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False).map(text_in).rename(columns=text_in)
    return table[columns] if columns else table.set_index(table.columns[0]).rename_axis("ticker")
