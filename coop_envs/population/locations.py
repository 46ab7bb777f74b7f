"""Where a user's compiled function is defined, since compiled code leaves no traceback."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]


def where_defined(function: Callable[..., Any]) -> str:
    """Returns a sentence to append to a message. It is empty for this package's own functions."""
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(function, "py_func", function).__code__
    if Path(code.co_filename).is_relative_to(PACKAGE):
        return ""
    return f". It is defined in {code.co_filename}, line {code.co_firstlineno}"
