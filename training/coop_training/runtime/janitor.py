"""Clears away a local Ray: its processes and its temporary folders.

Its owner does that at shutdown. In case the owner is killed, this file also runs as a program that waits for that:
`janitor.py OWNER FOLDER...`. Most of Ray's processes would follow their owner by themselves, but its agents, and
workers that are still starting, may take a minute.
"""

import contextlib
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

MARK = "COOP_RAY_FOLDER"
"""The variable that every process of one Ray inherits. Unlike its parent, it still identifies an orphan."""


def mark(folders: Sequence[Path]) -> dict[str, str]:
    """Returns the environment variables that mark a process as part of the Ray that uses these folders."""
    return {MARK: str(folders[0]), "SPT_NOENV": "1"}  # or a process's title would overwrite its environment


def clear_away(folders: Sequence[Path]) -> None:
    """Kills the processes of the Ray that uses `folders`, and then removes those."""
    deadline = time.monotonic() + 5
    doomed: list[psutil.Process] = []
    # Until all are gone, because one might start another or write a last log.
    while (doomed := _marked(folders) or list(filter(_lives, doomed))) and time.monotonic() < deadline:
        for process in doomed:
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.01)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def start(folders: Sequence[Path]) -> None:
    """Starts a program that clears away the Ray that uses `folders` if this process dies."""
    # -P keeps this package's modules from shadowing the standard library's.
    command = [sys.executable, "-P", __file__, str(psutil.Process().pid), *map(str, folders)]
    nowhere = subprocess.DEVNULL
    janitor = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
    threading.Thread(target=janitor.wait, daemon=True).start()


def _watch(owner_pid: int, folders: list[Path]) -> None:
    """Waits until the owner has died or has removed the folders, and in the first case clears its Ray away."""
    # A scheduler signals every process of a job, and this one must be the last to go.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with contextlib.suppress(psutil.NoSuchProcess):
        owner = psutil.Process(owner_pid)  # not always the parent, which may be a launcher
        while _lives(owner) and any(folder.exists() for folder in folders):
            time.sleep(0.2)
        if _lives(owner):
            return
    clear_away(folders)


def _marked(folders: Sequence[Path]) -> list[psutil.Process]:
    marked = []
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(MARK) == str(folders[0]):
                marked.append(process)
    return marked


def _lives(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


if __name__ == "__main__":
    _watch(int(sys.argv[1]), list(map(Path, sys.argv[2:])))
