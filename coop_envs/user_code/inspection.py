"""Inspects the code of a user's compiled rule or strategy, to refuse mistakes and to say where they are."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from coop_envs.core.errors import InputError
from coop_envs.user_code.compiling import content_of

_GENERATOR = re.compile(r"numba_get_\w+_random_state")
"""Matches the call by which compiled code reaches `numpy.random` and `random`, under any name and from any helper."""


def refuse_other_randomness(entry: Any, who: str, instead: str) -> None:
    """Refuses a compiled `entry` point that uses numba's global generators, which no run's seed reaches.

    The message names the code as `who`, and tells the user to draw from `instead`.
    """
    if _GENERATOR.search(entry.inspect_llvm()):
        raise InputError(
            f"{who} draws from numpy.random or random, so the seed would not repeat the run. Use {instead}"
        )


def names_in(functions: Any) -> set[str]:
    """Returns the global names, attribute names and strings in these functions, and in all that they call."""
    return set(_names(content_of(functions)))


def _names(content: Any) -> Iterator[str]:
    """Yields the names and strings in a nested tuple of code objects and constants."""
    if isinstance(content, CodeType):
        yield from content.co_names
        yield from _names(content.co_consts)
    elif isinstance(content, tuple):
        for item in content:
            yield from _names(item)
    elif isinstance(content, str):
        yield content


def where_defined(function: Callable[..., Any]) -> str:
    """Returns a sentence that locates a user's function, as compiled code leaves no traceback. Ours give none."""
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(function, "py_func", function).__code__
    if Path(code.co_filename).is_relative_to(Path(__file__).parents[1]):
        return ""
    return f". It is defined in {code.co_filename}, line {code.co_firstlineno}"
