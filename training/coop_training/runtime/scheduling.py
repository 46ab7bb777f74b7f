"""What a Ray cluster can run. Ray itself waits for ever for a request that fits none of its nodes."""

import contextlib
from typing import NamedTuple

import ray

from coop_envs.core.errors import InputError, RunFailed

CHECK_SECONDS = 5
"""How often waiting work checks that the nodes which it needs are still there."""


class Needs(NamedTuple):
    """What one run needs beside its one CPU."""

    runners: int = 0
    gpus: float = 0


def most_cpus(needs: Needs, runs_at_once: int = 1) -> int:
    """Returns how many CPUs a run's main process may have, all of which must lie on one node.

    Raises:
        InputError: If the cluster cannot hold even one such run.
    """
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cores = sum(int(node.get("CPU", 0)) for node in nodes)
    if not cores:
        raise InputError("no node of the Ray cluster has a CPU. Add one that has")
    needed = needs.runners + 1
    if needed > cores:
        raise InputError(f"num_env_runners={needs.runners} needs {needed} CPUs, but Ray finds {cores}")
    largest = max((int(node.get("CPU", 0)) for node in nodes if node.get("GPU", 0) >= needs.gpus), default=0)
    if not largest:
        raise InputError(f"num_gpus_per_learner={needs.gpus:g}, but Ray finds no GPU on a node with a CPU")
    return min(max(cores // runs_at_once - needs.runners, 1), largest)


def check_nodes_remain(needs: Needs, cpus: int = 1) -> None:
    """Fails work that is under way if the cluster has lost the nodes on which a run with `cpus` could be placed."""
    with contextlib.suppress(InputError):
        if most_cpus(needs) >= cpus:
            return
    raise RunFailed("the Ray cluster has lost the nodes that these runs need")
