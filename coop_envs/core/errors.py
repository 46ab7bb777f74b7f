"""The errors that a command explains without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A setting, action or file that cannot be used. The message names the cause."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Returns the error for a name that is none of the `known` ones, with the closest as a hint."""
    known = list(known)
    close = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
    return InputError(f"unknown {kind} {name!r}. {hint}")


class RunFailed(RuntimeError):
    """Work that was under way and could not finish. What it had finished is kept."""


class UserCodeFailed(RunFailed):
    """A user's own code raised an error or called `sys.exit`. The message names its file and line."""
