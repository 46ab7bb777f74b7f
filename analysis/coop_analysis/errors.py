"""The two ways in which data can fail an analysis."""

import contextlib
from collections.abc import Iterator


class DataError(ValueError):
    """The data cannot be read or used. The message names the cause."""


class NotEnoughData(ValueError):
    """The data are valid, but too few for the result that was asked for."""

    def __str__(self) -> str:
        return f"not enough data: {self.args[0]}"


class Gaps(dict[str, str]):
    """Maps each analysis that was skipped for too little data to the reason."""

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """Runs a block and, if it raises `NotEnoughData`, stores the reason under the name `what`."""
        try:
            yield
        except NotEnoughData as reason:
            self[what] = str(reason)
