"""The two ways in which data can fail an analysis."""

import contextlib
from collections.abc import Iterator


class DataError(ValueError):
    """Data that cannot be read or used. The message names the cause."""


class NotEnoughData(ValueError):
    """Sound data that is too little for a number."""

    def __str__(self) -> str:
        return f"not enough data: {self.args[0]}"


class Gaps(dict[str, str]):
    """The analyses that had too little data, each with the reason."""

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        try:
            yield
        except NotEnoughData as reason:
            self[what] = str(reason)
