"""Runs Ray for the length of a job, with its output in a log."""

import contextlib
import importlib.util
import logging
import threading
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from coop_envs.core import resources
from coop_envs.core.errors import InputError, RunFailed
from coop_envs.user_code.failures import failure_text
from coop_studies.work import display, signals

_TURN = threading.RLock()
"""A process has one Ray, so jobs in several threads take turns with it."""


def require_training_extra() -> None:
    """Refuses to train without Ray and torch, or without the memory to load them."""
    if not all(importlib.util.find_spec(name) for name in ("ray", "torch")):
        raise InputError(
            "this needs Ray and torch, from the extra [train]: pip install '.[train]' in a clone"
        )
    resources.check_memory("training", resources.training_overhead())


@contextlib.contextmanager
def ray_session(log: Path, address: str | None) -> Iterator[None]:
    """Runs Ray for the length of the block, with all output in `log`. A failure keeps the log and names it."""
    resources.spare_address_space()  # before Ray is imported
    # In a notebook, importing Ray would advise widgets that no job uses.
    warnings.filterwarnings("ignore", "IProgress not found")
    logging.getLogger("ray.widgets").setLevel(logging.WARNING)
    with _TURN, display.current().ray_output(log), log.open("a", buffering=1) as file:
        try:
            with _ray_printing_to(file), _running_ray(address):
                yield
        except (InputError, OSError):
            raise
        except Exception as error:
            traceback.print_exc(file=file)
            cause = str(error).partition("\n")[0] if isinstance(error, RunFailed) else failure_text(error)
            if resources.process_limit():  # that limit shows as all kinds of errors
                cause += f" ({resources.memory_allowance()})"
            raise RunFailed(f"{cause}\nWhat was finished is kept for --resume. Ray's log is {log}") from None


@contextlib.contextmanager
def _running_ray(address: str | None) -> Iterator[None]:
    """Starts Ray, or joins the cluster at `address`, for the block. A Ray that was already running stays."""
    import ray

    from coop_training import start_ray

    was_running = ray.is_initialized()
    try:
        try:
            with signals.kept_from_children():
                start_ray(address)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            turned_away = isinstance(error, ConnectionError | ValueError | ray.exceptions.AuthenticationError)
            if address is not None and turned_away:
                raise InputError(f"cannot join a Ray cluster at {address}: {cause}") from None
            if isinstance(error, InputError):
                raise InputError(f"Ray could not start: {cause}") from None
            raise RunFailed(f"Ray could not start: {cause or type(error).__name__}") from error
        yield
    finally:
        if not was_running:
            ray.shutdown()


@contextlib.contextmanager
def _ray_printing_to(file: TextIO) -> Iterator[None]:
    """Sends Ray's messages and its workers' output to `file`. The program's own streams and loggers are left alone."""
    from coop_training.runtime import private

    handler = logging.StreamHandler(file)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logger = logging.getLogger("ray")
    handlers, logger.handlers = logger.handlers, [handler]
    try:
        with private.workers_printing_to(file):
            yield
    finally:
        logger.handlers = handlers
