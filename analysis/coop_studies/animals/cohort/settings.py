"""The keys that a cohort file has beside those of a session file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from coop_envs.core.files import read_toml
from coop_envs.core.settings import Settings
from coop_studies.animals.loading.description import Name


class CohortSettings(Settings):
    sessions: Any
    """A list, the name of a table, or a pattern of file names."""
    sessions_sheet: Name | None = None
    conditions: dict[str, dict[str, Any]] = Field(default_factory=dict)
    pairs: dict[str, dict[str, Any]] = Field(default_factory=dict)
    control: Name | None = None
    compare: list[Annotated[list[Name], Field(min_length=2)]] | None = None
    last_days: int = Field(5, ge=1)
    decoding_bouts: int = Field(25, ge=10)
    session: str | None = None  # PAIR,DAY names one session to analyse alone.

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        is_list = isinstance(self.sessions, list) and all(isinstance(row, dict) for row in self.sessions)
        if not self.sessions or not (is_list or isinstance(self.sessions, str)):
            forms = "a table's name, a pattern of file names, or [[sessions]] entries"
            raise ValueError(f"sessions must be {forms}")
        if self.sessions_sheet and (is_list or "{" in self.sessions):
            raise ValueError("sessions_sheet is for a workbook of sessions")
        if self.control and self.compare:
            raise ValueError("give either control or compare, whose lists each begin with their control")
        return self


def is_cohort_file(source: Path) -> bool:
    return source.suffix.lower() == ".toml" and "sessions" in read_toml(source)
