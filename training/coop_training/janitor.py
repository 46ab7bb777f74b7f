"""Ends a local Ray's processes when the process that started them is killed: `janitor.py OWNER PID...`.

Most of them follow their owner at once, but Ray's agents first spend a minute trying to report its death.
"""

import contextlib
import os
import sys
import time

import psutil


def watch(owner: int, pids: list[int]) -> None:
    processes = []
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            processes.append(psutil.Process(pid))  # it remembers the start time, so a reused id is safe
    while processes and os.getppid() == owner:
        time.sleep(0.5)
        processes = [process for process in processes if process.is_running()]
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    watch(int(sys.argv[1]), list(map(int, sys.argv[2:])))
