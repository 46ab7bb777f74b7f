"""Translates an outside environment's observations and actions to and from the spaces that a batched game has."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, flatten, flatten_space

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game.spaces import ACTION_MASK, choice_counts


class Translation(NamedTuple):
    """A space of the batched game, with a function that converts observations to it, or actions from it."""

    space: Any
    convert: Callable[..., Any]


def shared_space(env: Any, role: str) -> Any:
    """Returns the space that all agents have for the `role` "observation" or "action", and refuses unequal ones."""
    spaces = {agent: getattr(env, f"{role}_space")(agent) for agent in env.possible_agents}
    first, space = next(iter(spaces.items()))
    for agent, other in spaces.items():
        if other == space:
            continue
        if isinstance(space, Box | Discrete) and type(other) is type(space):
            wrapper = "pad_observations_v0" if role == "observation" else "pad_action_space_v0"
            advice = f"Add supersuit.{wrapper} to wrappers=[...]"
        else:
            advice = "SuperSuit pads only Box and Discrete spaces, so these need a wrapper of your own"
        raise InputError(
            f"all agents need one {role} space, but {first} has {space} and {agent} has {other}. {advice}"
        )
    return space


def translate_actions(space: Any) -> Translation:
    """Returns an action space whose values are numbers from 0 or vectors, and the way back to the environment's."""
    if isinstance(space, Discrete):
        start = int(space.start)
        return Translation(Discrete(int(space.n)), lambda action: int(action) + start)

    def restored(action: Array) -> Array:
        return np.array(action.reshape(space.shape) + getattr(space, "start", 0), space.dtype)

    if isinstance(space, MultiDiscrete | MultiBinary):
        return Translation(MultiDiscrete(choice_counts(space)), restored)
    if isinstance(space, Box) and space.low.dtype.kind == "f" and space.is_bounded():
        dtype: Any = space.dtype
        return Translation(Box(space.low.ravel(), space.high.ravel(), dtype=dtype), restored)
    raise InputError(
        f"the action space {space} is no Discrete, MultiDiscrete, MultiBinary or bounded Box of floats. "
        "Map one of those onto it with supersuit.action_lambda_v1"
    )


def translate_observations(space: Any, actions: Any, mask_in_info: bool) -> Translation:
    """Returns a supported observation space, and a function of an agent's observation and info that gives a copy in it.

    Args:
        space: The environment's observation space.
        actions: The batched game's action space.
        mask_in_info: Whether the agents' infos hold action masks. The observations then become a `Dict`.
    """
    is_dict = isinstance(space, Dict) and all(isinstance(key, str) for key in space)
    mask_in_observation = is_dict and ACTION_MASK in space.spaces
    if not (is_dict or mask_in_info):
        whole = translate_array(space)
        return Translation(whole.space, lambda observation, info: whole.convert(observation))
    named = space.spaces if is_dict else {"observation": space}
    parts = {key: translate_array(part) for key, part in named.items() if key != ACTION_MASK}
    spaces = {key: part.space for key, part in parts.items()}
    if mask_in_observation or mask_in_info:
        if isinstance(actions, Box):
            raise InputError(f"an {ACTION_MASK} needs discrete actions, not {actions}")
        spaces[ACTION_MASK] = MultiBinary(int(choice_counts(actions).sum()))

    def convert(observation: Any, info: Mapping[str, Any]) -> dict[str, Array]:
        values = observation if is_dict else {"observation": observation}
        converted = {key: part.convert(values[key]) for key, part in parts.items()}
        if ACTION_MASK in spaces:
            mask = (values if mask_in_observation else info)[ACTION_MASK]
            # Gymnasium gives a MultiDiscrete a tuple of masks, one for each part.
            converted[ACTION_MASK] = (
                np.concatenate(mask, axis=None) if isinstance(mask, tuple) else np.ravel(mask).copy()
            )
        return converted

    return Translation(Dict(spaces), convert)


def translate_array(space: Any) -> Translation:
    """Returns a space of arrays whose codes start at 0, and a function that copies a value into it."""
    if isinstance(space, Box | MultiBinary):
        return Translation(space, np.array)
    if isinstance(space, Discrete | MultiDiscrete):
        from_zero = (
            Discrete(int(space.n))
            if isinstance(space, Discrete)
            else MultiDiscrete(space.nvec, space.nvec.dtype.name)
        )
        return Translation(
            from_zero, lambda value: np.asarray(value, np.int64) - space.start.astype(np.int64)
        )
    if not space.is_np_flattenable:
        raise InputError(
            f"the space {space} has no fixed size. Give it one with supersuit.observation_lambda_v0"
        )
    return Translation(flatten_space(space), functools.partial(flatten, space))
