"""SIGTERM, which a scheduler sends, and SIGHUP, from a closed terminal, stop a command as Ctrl-C does."""

import contextlib
import math
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
STOPPED = "Stopped. What was finished is kept: add --resume to go on."
REPEAT_SECONDS = 5
"""A signal often comes twice, to the process and to its group. The second must not break off the cleaning up."""
NOTICE_SECONDS = 3
CLEAN_UP_SECONDS = 20


@contextlib.contextmanager
def as_interrupts() -> Iterator[list[int]]:
    """Makes SIGINT, SIGTERM and SIGHUP raise KeyboardInterrupt in the block. Yields a list of those received."""
    received: list[int] = []
    raised_at = -math.inf

    def interrupt(number: int, frame: object) -> None:
        nonlocal raised_at
        received.append(number)
        if time.monotonic() - raised_at > REPEAT_SECONDS:
            raised_at = time.monotonic()
            raise KeyboardInterrupt

    heeded = [number for number in STOPS if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    before = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        with _exiting_if_stuck(received):
            yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _exiting_if_stuck(received: list[int]) -> Iterator[None]:
    """Ends the process if a signal does not end the block, which is safe because every job survives SIGKILL.

    Python runs no handler while compiled code loops, and a user's code may swallow the interrupt. But each
    signal's number is written to the wakeup socket at once, where a thread waits for it.
    """
    reader, writer = socket.socketpair()
    screen = os.dup(2)  # which still leads to the terminal while Ray's output goes to a file
    ended = threading.Event()

    def watch() -> None:
        numbers = (byte[0] for byte in iter(lambda: reader.recv(1), b""))
        number = next((number for number in numbers if number in STOPS), None)
        if number is None or ended.wait(NOTICE_SECONDS) or (received and ended.wait(CLEAN_UP_SECONDS)):
            return
        with contextlib.suppress(OSError):
            show_cursor = "\x1b[?25h" if os.isatty(screen) else ""  # a progress bar hides it
            os.write(screen, f"{show_cursor}\n{STOPPED}\n".encode())
        os._exit(128 + number)

    watcher = threading.Thread(target=watch, daemon=True)
    with kept_from_children():
        watcher.start()
    writer.setblocking(False)
    before = signal.set_wakeup_fd(writer.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
        ended.set()
        writer.shutdown(socket.SHUT_WR)
        watcher.join()
        reader.close()
        writer.close()
        os.close(screen)


@contextlib.contextmanager
def kept_from_children() -> Iterator[None]:
    """Blocks the stop signals for the processes and threads that start in this block, so only the command gets them.

    If a child died of the signal first, the command would take its own stop for a failure.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
