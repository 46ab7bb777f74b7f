"""What every job does as it begins and ends."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from coop_envs.core.errors import UserCodeFailed
from coop_envs.user_code import loader
from coop_envs.user_code.failures import failure_text, is_stray_exit

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")
_UNDER_WAY: set[object] = set()


def as_job(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Marks a job. It reads the user's files anew, and a `sys.exit` in them does not end the caller's program."""

    @functools.wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Outcome:
        if not _UNDER_WAY:  # a job in another thread still uses the modules that it has loaded
            loader.forget_all()
        _UNDER_WAY.add(call := object())
        try:
            return function(*args, **kwargs)
        except SystemExit as error:
            if is_stray_exit(error):
                raise UserCodeFailed(failure_text(error)) from error
            raise
        finally:
            _UNDER_WAY.remove(call)

    return run
