"""The one place where Ray is started."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
import ray
from ray._private import ray_constants
from ray._private.node import Node

from coop_envs.errors import InputError


def start_ray(address: str | None = None, **options: Any) -> None:
    """Starts a Ray that listens on loopback alone and contacts no other host, or joins the one at `address`.

    Does nothing if this process already uses Ray. `options` go to `ray.init`.
    """
    if ray.is_initialized():
        current = ray.get_runtime_context().gcs_address
        if address not in (None, "auto", current):
            raise InputError(f"this process already uses the Ray at {current}, so it cannot join {address}")
        return
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        options = {"include_dashboard": False, **options}
    here = address is None or address.startswith(("127.", "localhost:", "[::1]:"))
    with on_loopback() if here else contextlib.nullcontext():
        ray.init(address=address or "local", **options)
    if address is None:
        _start_janitor()


def _start_janitor() -> None:
    node = ray._private.worker._global_node
    started = [psutil.Process(info.process.pid) for infos in node.all_processes.values() for info in infos]
    pids = [str(process.pid) for parent in started for process in (parent, *parent.children(recursive=True))]
    quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    # -P keeps this package's modules from shadowing the standard library's.
    command = [sys.executable, "-P", str(Path(__file__).with_name("janitor.py")), str(os.getpid()), *pids]
    threading.Thread(
        target=subprocess.Popen(command, start_new_session=True, **quiet).wait, daemon=True
    ).start()


@contextlib.contextmanager
def on_loopback() -> Iterator[None]:
    """Nodes that start in this block listen on loopback alone, and contact no other host.

    Ray has no public switch for this. Left alone, it listens on every interface, and its API server asks the
    cloud metadata addresses where it runs, even with the dashboard and the usage statistics off.
    """
    ray_constants.ENABLE_RAY_CLUSTER = False
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
    with mock.patch.object(Node, "start_api_server"):
        yield
