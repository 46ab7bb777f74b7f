"""The one place where Ray is started."""

import contextlib
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray.cluster_utils import Cluster

from coop_envs.errors import InputError


def start_ray(address: str | None = None, nodes: Sequence[int] = (), **options: Any) -> None:
    """Starts a Ray that listens on loopback alone and contacts no other host, or joins the one at `address`.

    Does nothing if this process already uses Ray. `options` go to `ray.init`. To rehearse a cluster on
    this machine, `nodes` gives the number of CPUs of each of its nodes.
    """
    if ray.is_initialized():
        current = ray.get_runtime_context().gcs_address
        if address not in (None, "auto", current):
            raise InputError(f"this process already uses the Ray at {current}, so it cannot join {address}")
        return
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is not None:
        if nodes:
            raise InputError("give address to join a cluster, or nodes to start one, and not both")
        if not address.startswith(("127.", "localhost:", "[::1]:")):
            ray.init(address=address, **options)
            return
    if (quoted := shlex.quote(sys.executable)) != sys.executable and os.name == "posix":
        # Ray hands this path to a shell as it is, and would wait for ever for workers that cannot start.
        options["runtime_env"] = {"py_executable": quoted, **(options.get("runtime_env") or {})}
    with _on_loopback():
        if address is not None:
            ray.init(address=address, **options)
            return
        cluster = Cluster()
        started = [cluster.add_node(num_cpus=cpus, include_dashboard=False) for cpus in nodes]
        ray.init(**{"address": cluster.address if nodes else "local", "include_dashboard": False, **options})
    _start_janitor(started or [ray._private.worker._global_node])


def _start_janitor(nodes: list[Node]) -> None:
    started = [
        psutil.Process(info.process.pid)
        for node in nodes
        for infos in node.all_processes.values()
        for info in infos
    ]
    pids = [str(process.pid) for parent in started for process in (parent, *parent.children(recursive=True))]
    quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    # -P keeps this package's modules from shadowing the standard library's.
    command = [sys.executable, "-P", str(Path(__file__).with_name("janitor.py")), str(os.getpid()), *pids]
    threading.Thread(
        target=subprocess.Popen(command, start_new_session=True, **quiet).wait, daemon=True
    ).start()


@contextlib.contextmanager
def _on_loopback() -> Iterator[None]:
    """Nodes that start in this block listen on loopback alone, and contact no other host.

    Ray has no public switch for this. Left alone, it listens on every interface, and its API server asks the
    cloud metadata addresses where it runs, even with the dashboard and the usage statistics off.
    """
    ray_constants.ENABLE_RAY_CLUSTER = False
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    with mock.patch.object(Node, "start_api_server"):
        yield
