"""What a user's rule or strategy draws on."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from coop_envs.core.errors import InputError
from coop_envs.user_code.compiling import content_of

_GENERATOR = re.compile(r"numba_get_\w+_random_state")
"""How compiled code reaches `numpy.random` and `random`, under any name and from any helper."""


def refuse_other_randomness(entry: Any, who: str, instead: str) -> None:
    """`entry` is from `entry_point`. No seed reaches numba's generators, so no run with them could be repeated."""
    if _GENERATOR.search(entry.inspect_llvm()):
        raise InputError(
            f"{who} draws from numpy.random or random, so the seed would not repeat the run. Use {instead}"
        )


def names_in(functions: Any) -> set[str]:
    """The attributes and texts in the code of these functions, and of all that they call."""
    return set(_names(content_of(functions)))


def _names(content: Any) -> Iterator[str]:
    if isinstance(content, CodeType):
        yield from content.co_names
        yield from _names(content.co_consts)
    elif isinstance(content, tuple):
        for part in content:
            yield from _names(part)
    elif isinstance(content, str):
        yield content


PACKAGE = Path(__file__).parents[1]


def where_defined(function: Callable[..., Any]) -> str:
    """Returns a sentence to append to a message. It is empty for this package's own functions."""
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(function, "py_func", function).__code__
    if Path(code.co_filename).is_relative_to(PACKAGE):
        return ""
    return f". It is defined in {code.co_filename}, line {code.co_firstlineno}"
