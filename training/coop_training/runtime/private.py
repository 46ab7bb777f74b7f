"""Ray's private names, but for the hooks that our RLlib subclasses override. They are why its range is narrow."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
import ray
from ray._private import ray_constants, services
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.node import Node
from ray._raylet import GcsClient  # type: ignore[attr-defined]

from coop_training.runtime import janitor

SMALLEST_OBJECT_STORE: int = ray_constants.OBJECT_STORE_MINIMUM_MEMORY_BYTES
_get_node = services.get_node


def on_loopback() -> contextlib.AbstractContextManager[Any]:
    """In this block, Ray takes this machine's address to be the loopback one."""
    return mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)


def ensure_token() -> None:
    ensure_token_if_auth_enabled()


def restore_authentication(cluster: Any) -> None:
    cluster._auth_mode.restore()


def ask_to_stop(nodes: list[Any], processes: list[psutil.Process]) -> None:
    """Gives a user's actors the time to close their files, as Ray does."""
    processes[:] = janitor.with_descendants(processes)  # while the workers can still be found
    for node in reversed(nodes or [ray._private.worker._global_node]):
        Node.kill_all_processes(node, check_alive=False, allow_graceful=True)


@contextlib.contextmanager
def starting_nodes(folder: Path, environment: dict[str, str]) -> Iterator[None]:
    """Nodes that start in this block keep their files in `folder`, stay on loopback and contact no other host.

    Ray has no public switch for this. Left alone, it listens on every interface, and its API server asks the
    cloud metadata addresses where it runs, even with the dashboard and the usage statistics off.
    """
    variables = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_TMPDIR": str(folder), **environment}
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        with (
            mock.patch.object(Node, "start_api_server"),
            mock.patch.object(Node, "start_monitor"),  # the autoscaler, which has no machines to add
            mock.patch.object(services, "get_node", _node_once_it_is_up),
        ):
            yield
    except Exception:
        for log in folder.glob("ray/session_latest/logs/*.err"):  # they are about to be removed
            if text := log.read_text(errors="replace"):
                print(f"{log.name}:\n{text}", file=sys.stderr)
        raise
    finally:
        for name in variables:  # these alone, because Ray sets others that must stay
            del os.environ[name]
        os.environ.update(before)


def _node_once_it_is_up(gcs_address: str, node_id: str) -> Any:
    """Ray itself looks once a second, and so waits about twice as long as a node needs."""
    client = GcsClient(address=gcs_address)
    deadline = time.monotonic() + 2
    while ray.NodeID.from_hex(node_id) not in client.get_all_node_info() and time.monotonic() < deadline:
        time.sleep(0.02)
    return _get_node(gcs_address, node_id)


def trials_on_waiting_workers() -> contextlib.AbstractContextManager[Any]:
    """Tune would start new processes, only to hand on variables that matter to Lightning and to other machines."""
    return mock.patch.multiple(
        "ray.tune.execution.class_cache", DEFAULT_ENV_VARS={}, ENV_VARS_TO_PROPAGATE=()
    )


@contextlib.contextmanager
def collecting(processes: list[psutil.Process]) -> Iterator[None]:
    """Adds each process that Ray starts in this block, which it would lose track of if the start failed."""
    start_process = services.start_ray_process

    def start_and_collect(*args: Any, **kwargs: Any) -> Any:
        info = start_process(*args, **kwargs)
        processes.append(psutil.Process(info.process.pid))
        return info

    with mock.patch.object(services, "start_ray_process", start_and_collect):
        yield


@contextlib.contextmanager
def keeping_signal_handlers() -> Iterator[None]:
    """Ray would replace the program's handler of SIGTERM, and abort a process that takes 3 s to obey it."""
    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
        if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
            patches.enter_context(mock.patch("ray._private.utils.set_sigterm_handler"))
        yield


def close_at_shutdown(stack: contextlib.ExitStack) -> None:
    """Ray has no hook for this. But `ray.shutdown()`, which also runs at exit, ends with this call."""
    node = ray._private.worker._global_node
    kill_all_processes = node.kill_all_processes

    def close_and_kill(*args: Any, **kwargs: Any) -> None:
        stack.close()
        kill_all_processes(*args, **kwargs)

    node.kill_all_processes = close_and_kill


def seed_next_episodes(runner: Any, seed: int) -> None:
    runner._seed = seed
    runner._needs_initial_reset = True


def forget_unlogged_episodes(runner: Any) -> None:
    runner._done_episodes_for_metrics.clear()


def remove_agent(episode: Any, agent_id: str) -> None:
    episode._del_agent(agent_id)
