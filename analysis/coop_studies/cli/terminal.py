"""What long work shows in a terminal: progress bars and notes, and none of Ray's chatter."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from coop_studies.work import display


class Bars(display.Display):
    """Shows progress bars on the standard error stream."""

    @contextlib.contextmanager
    def progress(self, description: str) -> Iterator[display.Progress]:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        with self._screen() as screen:
            bar = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TaskProgressColumn(),
                TimeRemainingColumn(elapsed_when_finished=True),
                console=Console(file=screen),
                redirect_stdout=False,
                redirect_stderr=False,
                refresh_per_second=2,
                speed_estimate_period=600,
            )
            with bar:
                task = bar.add_task(description, total=1)
                try:
                    yield lambda done: bar.update(task, completed=done)
                except BaseException:
                    bar.live.transient = True  # leave the error alone on the screen
                    raise

    def _screen(self) -> contextlib.AbstractContextManager[IO[str]]:
        return contextlib.nullcontext(sys.stderr)

    def announce(self, text: str) -> None:
        print(text, flush=True)


class Terminal(Bars):
    """The display of a command, which owns its process and so may redirect its output to keep Ray's off the screen."""

    def _screen(self) -> contextlib.AbstractContextManager[IO[str]]:
        # A copy of the descriptor, which still leads to the terminal while Ray's output goes to a file.
        return os.fdopen(os.dup(2), "w")

    @contextlib.contextmanager
    def ray_output(self, log: Path) -> Iterator[None]:
        saved = [os.dup(1), os.dup(2)]
        with log.open("ab") as file:
            _point_output([file.fileno()] * 2)
        try:
            yield
        finally:
            _point_output(saved)
            for descriptor in saved:
                os.close(descriptor)


def _point_output(targets: list[int]) -> None:
    """Redirects standard output and standard error to these two file descriptors."""
    for stream, descriptor, target in zip((sys.stdout, sys.stderr), (1, 2), targets, strict=True):
        with contextlib.suppress(OSError):  # a full disk must not keep the terminal from coming back
            stream.flush()
        os.dup2(target, descriptor)


@contextlib.contextmanager
def progress_bars(bars: Bars | None = None) -> Iterator[None]:
    """Returns a context manager. The jobs that are called in its block show their progress and their notes.

    Args:
        bars: The display to use. By default, bars on the standard error stream.
    """
    notes = logging.StreamHandler(sys.stderr)
    notes.setFormatter(logging.Formatter("Note: %(message)s"))
    logger = logging.getLogger("coop_studies")
    logger.addHandler(notes)
    token = display.CURRENT.set(bars or Bars())
    try:
        yield
    finally:
        display.CURRENT.reset(token)
        logger.removeHandler(notes)
