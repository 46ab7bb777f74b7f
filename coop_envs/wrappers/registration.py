"""Registers a task's environments with PettingZoo and Gymnasium."""

import functools
import warnings

import gymnasium
import pettingzoo


@functools.cache
def register_environments(name: str, env_id: str) -> None:
    """Registers the parallel, AEC, single-agent and vector environments of the task with this name."""
    with warnings.catch_warnings(action="ignore"):  # about an id that is registered again
        for api in ("parallel", "aec"):
            pettingzoo.register(api, env_id, f"coop_envs.wrappers.parallel:{api}_env", kwargs={"task": name})
        single, vector = "coop_envs.wrappers.seat:SeatEnv", "coop_envs.wrappers.seat:SeatVectorEnv"
        gymnasium.register(env_id, single, vector_entry_point=vector, kwargs={"task": name})
