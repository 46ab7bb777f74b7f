"""The errors that a command explains without a traceback, and the text that names the line at fault."""

import contextlib
import difflib
import functools
import importlib.metadata
import re
import signal
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path

_FRAME = re.compile(r'^[ |]*File "(?P<file>.+)", line (?P<line>\d+), in (?P<function>.+)$', re.MULTILINE)
_ERROR_LINE = re.compile(r"^(?:[\w<>]+\.)*(?P<text>\w.*)$", re.MULTILINE)
_SENT_CODE = "<dynamic-code>"
"""The file name that cloudpickle gives to a function which it sends from a script or a notebook."""
_OUR_PACKAGES = {"coop_envs", "coop_training", "coop_analysis", "coop_studies"}
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


class InputError(ValueError):
    """A setting, action or file that cannot be used. The message names the cause."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is none of the `known` ones."""
    known = list(known)
    close = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
    return InputError(f"unknown {kind} {name!r}. {hint}")


class RunFailed(RuntimeError):
    """Work that was under way and could not finish. What it had finished is kept."""


class UserCodeFailed(RunFailed):
    """A user's own code raised an error or called `sys.exit`. The message names its file and line."""


def is_from_user_code(error: BaseException) -> bool:
    """Whether the error passed through a file that belongs to neither this project nor an installed library."""
    return any(_is_user_file(frame["file"]) for frame in _frames(error))


def is_stray_exit(error: BaseException) -> bool:
    """Whether this is a `sys.exit` from the work itself, and not from a signal's handler, which must be obeyed."""
    if not isinstance(error, SystemExit):
        return False
    handlers = [getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()]
    return not any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


def failure_text(error: BaseException) -> str:
    """Describes an error in one line, as in `/home/me/game.py, line 12, in advance: KeyError: 'stock'`.

    The place is the innermost one in the user's code, or the innermost of all if no such code was running. The
    error is the one that was raised there, even if a library has since wrapped it in its own.
    """
    frames = _frames(error)
    frames = [frame for frame in frames if _is_user_file(frame["file"])] or frames
    if not frames or not (raised := _ERROR_LINE.search(frames[-1].string, frames[-1].end())):
        return f"{type(error).__name__}: {error}".splitlines()[0]
    cause = re.sub(r"^SystemExit(?:: (.*))?$", r"it called sys.exit(\1)", raised["text"])
    return "{file}, line {line}, in {function}: {cause}".format(**frames[-1].groupdict(), cause=cause)


@contextlib.contextmanager
def naming_user_code() -> Iterator[None]:
    """Turns an error or a `sys.exit` of the user's code into `UserCodeFailed`. It also serves as a decorator.

    A worker needs this around all that it does: an exit would end it without a word, and an error of the user's
    own class may not survive pickling.
    """
    try:
        yield
    except (InputError, RunFailed):
        raise
    except (Exception, SystemExit) as error:
        if is_stray_exit(error) or (isinstance(error, Exception) and is_from_user_code(error)):
            raise UserCodeFailed(failure_text(error)) from error
        raise


def _frames(error: BaseException) -> list[re.Match[str]]:
    """Reads the frames from the traceback's text, because that is all that comes back from another process."""
    text = "".join(traceback.format_exception(error))
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename == _SENT_CODE and "__file__" in frame.f_globals:
            text = text.replace(_SENT_CODE, frame.f_globals["__file__"], 1)
    return list(_FRAME.finditer(text))


@functools.cache
def _task_packages() -> set[str]:
    """The installed packages that provide tasks, whose code is a user's too."""
    return {
        entry.module.partition(".")[0] for entry in importlib.metadata.entry_points(group="coop_envs.tasks")
    }


def _top_level_name(path: Path) -> str:
    """The name of the installed package or module to which a file belongs."""
    return next(part.stem for part in (path, *path.parents) if part.parent.name in _LIBRARY_FOLDERS)


def _is_user_file(name: str) -> bool:
    path = Path(name)
    if not path.is_absolute():  # generated code, or the source of a compiled extension
        return name == _SENT_CODE
    if _LIBRARY_FOLDERS & set(path.parts):
        return _top_level_name(path) in _task_packages()
    if path.is_relative_to(sysconfig.get_path("stdlib")):
        return False
    # A clone or a virtual environment may have one of these names too, but it is no package.
    return not any(
        folder.name in _OUR_PACKAGES and (folder / "__init__.py").exists() for folder in path.parents
    )
