"""The cores and the memory that this process may use, which on a shared machine are fewer than it has."""

import contextlib
import ctypes
import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from coop_envs.core.errors import InputError

CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
M_ARENA_MAX = -8


def cores() -> int:
    """The number of cores that the process's affinity and its cgroups' quotas allow."""
    import joblib  # here, because it is slow to import and a refusal should come at once

    return int(min([joblib.cpu_count(), *map(math.ceil, _cpu_quotas())]))


def memory() -> int:
    """The bytes that this process may use."""
    return int(min(total_memory(), process_limit() or math.inf))


def total_memory() -> int:
    """The bytes that this process and those that it starts may use together."""
    limits = [psutil.virtual_memory().total]
    for folder in _cgroups("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            limits += _numbers(folder / name)
    return int(min(limits))


def process_limit() -> int | None:
    """The bytes that `ulimit -v` or `ulimit -d` allows each process, or None if neither is set."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return None
    limits = [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min((limit for limit in limits if limit != psutil.RLIM_INFINITY), default=None)


def training_overhead() -> float:
    """The bytes that a tiny training run needs: under `ulimit` in its largest process, and otherwise in all."""
    return 1.8e9 if memory() == process_limit() else 1.0e9


def spare_address_space() -> None:
    """Under `ulimit`, stops libraries from reserving memory that they may never use, here and in new processes.

    The reservations count against the limit: 64 MB or more for each thread, and 1 GB for Arrow.
    """
    if process_limit() is None:
        return
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if "MALLOC_ARENA_MAX" not in os.environ:
        os.environ["MALLOC_ARENA_MAX"] = "1"
        with contextlib.suppress(AttributeError):  # only glibc has arenas, and it read the variable long ago
            ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def memory_allowance() -> str:
    """A clause for messages, which says how much memory there is and what limits it."""
    allowed = memory()
    if allowed == process_limit():
        return f"ulimit allows each process {_gigabytes(allowed)}"
    if allowed < psutil.virtual_memory().total:
        return f"this job's cgroup allows {_gigabytes(allowed)}"
    return f"this machine has {_gigabytes(allowed)}"


SURELY_FREE = 10**7
"""Bytes for which no limit is read, which would take longer than a small job."""


def check_memory(what: str, needed: float) -> None:
    """Refuses a job, which the message calls `what`, if it needs more bytes than this process may use."""
    if needed > SURELY_FREE and needed > memory():
        raise InputError(f"{what} needs about {_gigabytes(needed)} of memory; {memory_allowance()}")


def _gigabytes(size: float) -> str:
    decimals = 1 if size < 1e10 else 0
    return f"{size / 1e9:,.{decimals}f} GB"


def _cpu_quotas() -> Iterator[float]:
    """Yields the number of cores that each of the process's cgroups allows."""
    for folder in _cgroups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            match [number for name in names for number in _numbers(folder / name)]:
                case [quota, period]:
                    yield quota / period


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroups and of all above them, in versions 1 and 2.

    Libraries read the topmost alone. That is a container's limit, but Slurm and systemd set theirs lower down.
    """
    for line in _read(CGROUP_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            for level in (group, *group.parents):
                yield CGROUP_ROOT / controllers / level


def _numbers(file: Path) -> list[int]:
    """Returns the numbers in a cgroup's file, without "max" and -1, which stand for no limit."""
    return [int(word) for word in _read(file).split() if word.isdigit()]


def _read(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text()
    return ""
