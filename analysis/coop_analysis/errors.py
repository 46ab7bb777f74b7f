"""The two ways in which data can fail an analysis."""


class DataError(ValueError):
    """Data that cannot be read or used. The message names the cause."""


class NotEnoughData(ValueError):
    """Sound data that is too little for a number."""

    def __str__(self) -> str:
        return f"not enough data: {self.args[0]}"
