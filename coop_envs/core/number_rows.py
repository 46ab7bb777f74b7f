"""A setting that holds a long table of numbers, such as a graph's edges, which is costly to copy or to search."""

import functools
from typing import Any


class ListedRows(list[list[int]]):
    """Such a table as JSON holds it. It has no text, and many settings share it, so it must not be changed."""

    rows: "NumberRows | None" = None
    """The checked table that this lists, which may know more, such as the file that it came from."""

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # so that no checkpoint names this class


class NumberRows(tuple[tuple[int, ...], ...]):
    """Such a table as checked settings hold it."""

    file: str | None = None
    """The name of the file that held the table. It is not stored with the rows."""

    @functools.cached_property
    def listed(self) -> ListedRows:
        listed = ListedRows(map(list, self))
        listed.rows = self
        return listed

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (tuple(self),)  # without what is cached
