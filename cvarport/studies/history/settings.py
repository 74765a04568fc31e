"""The settings of ``history``."""

from typing import Any, Self

from pydantic import Field, model_validator

from cvarport.market.settings import Day, Paths
from cvarport.settings import Settings
from cvarport.studies.book_settings import HeldLines
from cvarport.studies.settings import ModelSettings


class FolderList(Settings):
    """The runs to join"""

    folders: Paths = Field(
        default=(), description="output folders of risk and run, or folders of them; they need no flag"
    )


class TransactionFiles(Settings):
    """The fund's transactions"""

    transactions: Paths = Field(
        default=(), description="files of trades, flows, dividends and fees: beside folders or --holdings, or alone"
    )


class HistorySettings(HeldLines, ModelSettings):
    """The period"""

    start: Day | None = Field(default=None, description="count from the close of this day (unset: the first book)")
    end: Day | None = Field(default=None, description="count to the close of this day (unset: the last book)")

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        if self.own_models:
            raise ValueError("A history is measured on the yardstick, and takes no models of your own")
        return self

    @property
    def for_each_day(self) -> dict[str, Any]:
        """The settings that were changed, and that only a history of holdings can use."""
        usual = HistorySettings().deciding_values()
        changed = [name for name, value in self.deciding_values().items() if value != usual[name]]
        return {name: getattr(self, name) for name in changed if name not in ("start", "end")}
