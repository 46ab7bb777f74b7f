"""The one place where Ray is started."""

import contextlib
import os
import shlex
import signal
import sys
import threading
from collections.abc import Sequence
from typing import Any

import ray
from ray.cluster_utils import Cluster

from coop_envs.core import resources
from coop_envs.core.errors import InputError
from coop_training.runtime import janitor, private, temporary

NICENESS = "RAY_worker_niceness"
_STARTING = threading.Lock()


def start_ray(address: str | None = None, nodes: Sequence[int] = (), **options: Any) -> None:
    """Starts a Ray that listens on loopback alone and contacts no other host, or joins a running one.

    It does nothing if this process already uses Ray. `ray.shutdown()`, or the end of the program, ends what was
    started here and removes its temporary files.

    Args:
        address: The address of a cluster to join.
        nodes: To rehearse a cluster on this machine, the number of CPUs of each of its nodes.
        options: Further arguments of `ray.init`.
    """
    with _STARTING:
        _start(address, nodes, options)


def _start(address: str | None, nodes: Sequence[int], options: dict[str, Any]) -> None:
    """Starts or joins a Ray, and arranges for a local one to be cleared away at `ray.shutdown()`."""
    if ray.is_initialized():
        current = ray.get_runtime_context().gcs_address
        if address not in (None, "auto", current):
            raise InputError(f"this process already uses the Ray at {current}, so it cannot join {address}")
        return
    if address is not None and nodes:
        raise InputError("give address to join a cluster, or nodes to start one, and not both")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    local = address is None or address.startswith(("127.", "localhost:", "[::1]:"))
    if runtime_env := _runtime_env(options, joining=address is not None, local=local):
        options["runtime_env"] = runtime_env
    with (
        contextlib.ExitStack() as at_shutdown,
        private.keeping_signal_handlers(),
        private.workers_import_as_this_program(),
    ):
        if local:
            at_shutdown.enter_context(private.on_loopback())
        if address is None:
            at_shutdown.push(_started_here(nodes, options))
        else:
            ray.init(address=address, **options)
        if local:
            private.close_at_shutdown(at_shutdown.pop_all())


def _runtime_env(options: dict[str, Any], joining: bool, local: bool) -> dict[str, Any]:
    """Returns the caller's runtime environment, with the niceness and the Python path that our workers need."""
    callers_env = options.get("runtime_env") or getattr(options.get("job_config"), "runtime_env", None)
    runtime_env = dict(callers_env or {})
    if joining:
        runtime_env["env_vars"] = {NICENESS: _niceness(), **runtime_env.get("env_vars", {})}
    quoted = shlex.quote(sys.executable)
    if local and quoted != sys.executable and os.name == "posix":
        # Ray hands this path to a shell as it is, and would wait for ever for workers that cannot start.
        runtime_env.setdefault("py_executable", quoted)
    return runtime_env


def _niceness() -> str:
    """Returns the workers' niceness. At Ray's own default of 15, any busy process starves them."""
    return os.environ.get(NICENESS, "0")


def _started_here(nodes: Sequence[int], options: dict[str, Any], tries: int = 2) -> contextlib.ExitStack:
    """Starts a local Ray, and returns the stack that ends it. A busy machine may time out, so it tries again."""
    try:
        with contextlib.ExitStack() as at_shutdown:
            _start_here(nodes, options, at_shutdown)
            return at_shutdown.pop_all()
    except Exception as error:
        if tries == 1 or "timed out during startup" not in str(error):
            raise
    return _started_here(nodes, options, tries - 1)


def _start_here(nodes: Sequence[int], options: dict[str, Any], at_shutdown: contextlib.ExitStack) -> None:
    """Starts a local Ray in new temporary folders, and pushes onto `at_shutdown` all that clears it away."""
    try:
        private.ensure_token()
    except RuntimeError as error:
        raise InputError(f"{error}. Set RAY_AUTH_TOKEN to a secret of your own") from None
    resources.spare_address_space()
    path, folders = temporary.make_folders()
    at_shutdown.callback(temporary.remove_unused_torch_cache)
    at_shutdown.callback(janitor.clear_away, folders)
    janitor.start(folders)
    started: list[Any] = []
    with private.starting_nodes(path, {NICENESS: _niceness(), **janitor.mark(folders)}):
        if nodes:
            cluster = Cluster(shutdown_at_exit=False)
            at_shutdown.callback(private.restore_authentication, cluster)
            started = [cluster.add_node(num_cpus=cpus, include_dashboard=False) for cpus in nodes]
            defaults = {"address": cluster.address}
        else:
            defaults = {"address": "local", **_resources()}
        ray.init(**{**defaults, "include_dashboard": False, **options})
    sigterm_is_blocked = os.name == "posix" and signal.SIGTERM in signal.pthread_sigmask(signal.SIG_BLOCK, [])
    if not sigterm_is_blocked:  # the nodes inherited that, and would only keep us waiting
        at_shutdown.callback(private.ask_to_stop, started)


def _resources() -> dict[str, Any]:
    """Returns the cores and memory that this process may use, as arguments of `ray.init`.

    Ray would count the whole machine's, and map 30% of its memory into every process as the object store.
    Only batches and weights pass through the store, and what does not fit goes to the temporary folder.
    """
    store = min(max(resources.memory() // 40, private.SMALLEST_OBJECT_STORE), 2 * 10**9)
    return {"num_cpus": resources.cores(), "object_store_memory": store, "_memory": resources.total_memory()}
