"""Registers a task's environments with PettingZoo and Gymnasium."""

import functools
import warnings

import gymnasium
import pettingzoo
from gymnasium.envs.registration import get_env_id, parse_env_id


@functools.cache
def register_environments(name: str, env_id: str) -> None:
    """Registers the parallel, AEC, single-agent, vector and joint environments of the task with this name."""
    with warnings.catch_warnings(action="ignore"):  # about an id that is registered again
        for api in ("parallel", "aec"):
            pettingzoo.register(api, env_id, f"coop_envs.wrappers.parallel:{api}_env", kwargs={"task": name})
        single, vector = "coop_envs.wrappers.seat:SeatEnv", "coop_envs.wrappers.seat:SeatVectorEnv"
        gymnasium.register(env_id, single, vector_entry_point=vector, kwargs={"task": name})
        # Gymnasium's checker would warn about the list of rewards.
        joint = "coop_envs.wrappers.joint:JointEnv"
        gymnasium.register(joint_id(env_id), joint, disable_env_checker=True, kwargs={"task": name})


def joint_id(env_id: str) -> str:
    """Returns the id of a task's joint environment, such as `coop/CoinGame-joint-v0` for `coop/CoinGame-v0`."""
    namespace, name, version = parse_env_id(env_id)
    return get_env_id(namespace, f"{name}-joint", version)
