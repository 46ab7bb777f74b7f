"""Names the file and line at which a user's code failed, in whichever process it ran."""

import contextlib
import re
import signal
import traceback
from collections.abc import Iterator

from coop_envs.core.errors import InputError, RunFailed, UserCodeFailed
from coop_envs.user_code.origins import is_users_file

_FRAME = re.compile(r'^[ |]*File "(?P<file>.+)", line (?P<line>\d+), in (?P<function>.+)$', re.MULTILINE)

_ERROR_LINE = re.compile(r"^(?:[\w<>]+\.)*(?P<text>\w.*)$", re.MULTILINE)
_SENT_CODE = "<dynamic-code>"
"""The file name that cloudpickle gives to a function which it sends from a script or a notebook."""


def is_from_user_code(error: BaseException) -> bool:
    """Whether the error passed through a file that belongs to neither this project nor an installed library."""
    return any(_is_users_frame(frame) for frame in _frames(error))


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
    frames = [frame for frame in frames if _is_users_frame(frame)] or frames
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


def _is_users_frame(frame: re.Match[str]) -> bool:
    return frame["file"] == _SENT_CODE or is_users_file(frame["file"])
