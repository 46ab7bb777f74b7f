"""How long work shows itself. By default it does not: a library call prints nothing."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from pathlib import Path

Progress = Callable[[float], None]
"""Takes the share of the work that is done."""


class Display:
    """Shows the progress of long work. This base class shows nothing."""

    @contextlib.contextmanager
    def progress(self, description: str) -> Iterator[Progress]:
        """Shows a task for the length of the block, and yields the function that reports its progress."""
        yield lambda done: None

    @contextlib.contextmanager
    def ray_output(self, log: Path) -> Iterator[None]:
        """Surrounds a session of Ray, so that a display can send even its native code's output to `log`."""
        yield

    def announce(self, text: str) -> None:
        """Shows what is worth knowing before the work ends, such as how long it will take."""


CURRENT = contextvars.ContextVar("display", default=Display())  # noqa: B039 (it has no state)


def current() -> Display:
    return CURRENT.get()
