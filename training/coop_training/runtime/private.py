"""Every use of Ray's private names, except the hooks that our subclasses override. They keep its range narrow."""

import contextlib
import importlib
import inspect
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO
from unittest import mock

import ray
from ray._private import ray_constants, services
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.node import Node
from ray._raylet import GcsClient  # type: ignore[attr-defined]
from ray.job_config import JobConfig

from coop_envs.core import environment

SMALLEST_OBJECT_STORE: int = ray_constants.OBJECT_STORE_MINIMUM_MEMORY_BYTES
ensure_token = ensure_token_if_auth_enabled
_get_node = services.get_node
QUICK_START = {
    # A node often asks for its object store a moment too soon, and by default then sleeps for a second.
    "RAY_raylet_client_connect_timeout_milliseconds": "10",
    "RAY_raylet_client_num_connect_attempts": "1000",
    "RAY_enable_metrics_collection": "0",  # there is no dashboard to read them
}
"""Ray's internal settings for the processes of a local node."""


def on_loopback() -> contextlib.AbstractContextManager[Any]:
    """In this block, Ray takes this machine's address to be the loopback one."""
    return mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)


def speed_up_connectors() -> None:
    """Lets RLlib's connectors find the frame of their caller without reading the whole stack.

    Each new connector calls `inspect.stack()`, which searches all loaded modules for every frame that has no file,
    as under `python -m` or in a worker. That can be most of the time that building an algorithm takes.
    """
    connectors: Any = importlib.import_module("ray.rllib.connectors.connector_v2")

    def stack() -> list[SimpleNamespace]:
        caller = sys._getframe(1)
        return [SimpleNamespace(frame=caller), SimpleNamespace(frame=caller.f_back)]

    connectors.inspect = SimpleNamespace(stack=stack, getargvalues=inspect.getargvalues)


def restore_authentication(cluster: Any) -> None:
    cluster._auth_mode.restore()


def ask_to_stop(nodes: list[Any]) -> None:
    """Gives a user's actors the time to close their files, as Ray does."""
    for node in reversed(nodes or [ray._private.worker._global_node]):
        Node.kill_all_processes(node, check_alive=False, allow_graceful=True)


@contextlib.contextmanager
def starting_nodes(folder: Path, inherited: dict[str, str]) -> Iterator[None]:
    """Nodes that start in this block keep their files in `folder`, stay on loopback and contact no other host.

    Ray has no public switch for this. Left alone, it listens on every interface, and its API server asks the
    cloud metadata addresses where it runs, even with the dashboard and the usage statistics off.
    The variables in `inherited` go to the nodes' processes, and to no other that this program starts meanwhile.
    """
    start_process = services.start_ray_process

    def start(*args: Any, fate_share: bool, env_updates: Any = None, **kwargs: Any) -> Any:
        # Linux would kill the process as soon as the thread that started it ends.
        fate_share = fate_share and threading.current_thread() is threading.main_thread()
        env_updates = QUICK_START | inherited | (env_updates or {})
        return start_process(*args, fate_share=fate_share, env_updates=env_updates, **kwargs)

    try:
        with (
            environment.variables(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_TMPDIR=str(folder)),
            mock.patch.object(services, "start_ray_process", start),
            mock.patch.object(Node, "start_api_server"),
            mock.patch.object(Node, "start_monitor"),  # the autoscaler, which has no machines to add
            mock.patch("ray._private.utils.get_dashboard_dependency_error"),  # it imports a web server
            mock.patch.object(services, "get_node", _node_once_it_is_up),
        ):
            yield
    except Exception:
        for log in folder.glob("ray/session_latest/logs/*.err"):  # they are about to be removed
            if text := log.read_text(errors="replace"):
                print(f"{log.name}:\n{text}", file=sys.stderr)
        raise


def _node_once_it_is_up(gcs_address: str, node_id: str) -> Any:
    """Returns Ray's record of a node as soon as it is up. Ray itself looks only once a second."""
    importlib.import_module("ray.tune")  # training needs it next, and this process would only wait
    client = GcsClient(address=gcs_address)
    deadline = time.monotonic() + 2
    while ray.NodeID.from_hex(node_id) not in client.get_all_node_info() and time.monotonic() < deadline:
        time.sleep(0.02)
    return _get_node(gcs_address, node_id)


def trials_on_waiting_workers() -> contextlib.AbstractContextManager[Any]:
    """Within the block, trials run on idle workers. Tune would start new ones to hand on needless variables."""
    actor_cache = "ray.tune.execution.class_cache"
    return mock.patch.multiple(actor_cache, DEFAULT_ENV_VARS={}, ENV_VARS_TO_PROPAGATE=())


def workers_import_as_this_program() -> contextlib.AbstractContextManager[Any]:
    """Workers of a job that starts in this block search the working folder only if and where this program does.

    Ray would put it first on their path, where a file such as `random.py` shadows a library.
    """
    serialize = JobConfig._serialize

    def with_our_path(config: Any) -> Any:
        search_path = [os.path.abspath(entry) for entry in sys.path]  # noqa: PTH100 (as Ray spells them)
        places = [search_path.index(entry) for entry in config._py_driver_sys_path if entry in search_path]
        needed = search_path[: max(places, default=-1) + 1]
        config._py_driver_sys_path = needed[::-1]  # a worker puts each in front of the last
        config._cached_pb = None
        return serialize(config)

    return mock.patch.object(JobConfig, "_serialize", with_our_path)


def workers_printing_to(file: TextIO) -> contextlib.AbstractContextManager[Any]:
    """In this block, what Ray's workers print and its nodes report goes to `file`."""
    print_logs = ray._private.worker.print_worker_logs

    def print_to_file(data: Any, screen: TextIO, *args: Any, **kwargs: Any) -> None:
        with contextlib.suppress(OSError, ValueError):  # the disk is full, or the block has just ended
            print_logs(data, file, *args, **kwargs)

    return mock.patch.object(ray._private.worker, "print_worker_logs", print_to_file)


@contextlib.contextmanager
def keeping_signal_handlers() -> Iterator[None]:
    """Within the block, Ray neither replaces the handler of SIGTERM nor aborts a process that is slow to obey it."""
    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
        if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
            patches.enter_context(mock.patch("ray._private.utils.set_sigterm_handler"))
        yield


def close_at_shutdown(stack: contextlib.ExitStack) -> None:
    """Closes `stack` when Ray shuts down, by wrapping the last call of `ray.shutdown()`, for which Ray has no hook."""
    node = ray._private.worker._global_node
    kill_all_processes = node.kill_all_processes

    def close_and_kill(*args: Any, **kwargs: Any) -> None:
        stack.close()
        kill_all_processes(*args, **kwargs)

    node.kill_all_processes = close_and_kill


def seed_next_episodes(runner: Any, seed: int) -> None:
    """Makes RLlib's stock runner reset its environments with this seed before it next samples."""
    runner._seed = seed
    runner._needs_initial_reset = True


def forget_unlogged_episodes(runner: Any) -> None:
    runner._done_episodes_for_metrics.clear()


def remove_agent(episode: Any, agent_id: str) -> None:
    episode._del_agent(agent_id)
