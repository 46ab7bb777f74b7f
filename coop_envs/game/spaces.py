"""How a batch holds the values of each supported space, action masks, and the default global state.

A batch holds `Dict` observations as records: one structured array with a field for each key. They can then be
indexed, stacked and masked like any other array.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, flatten_space

from coop_envs.core.arrays import Array

ACTION_MASK = "action_mask"
"""The key of a `Dict` observation that holds 1 for each allowed action. A `MultiDiscrete`'s parts lie end to end."""


def observation_dtype(space: Any) -> np.dtype[Any]:
    """Returns the type of a batch's observations in this space, which for a `Dict` has a field for each key."""
    if isinstance(space, Dict):
        return np.dtype([(key, part.dtype, part.shape) for key, part in space.items()], align=True)
    dtype: np.dtype[Any] = space.dtype
    return dtype


def observation_bytes(space: Any) -> int:
    """Returns the memory that one seat's observation takes in a batch."""
    return observation_dtype(space).itemsize * int(np.prod(space.shape or ()))


def as_records(space: Any, observations: Any) -> Any:
    """Returns a dict of arrays with the same leading axes as one structured array. An array is returned as it is."""
    if not isinstance(observations, Mapping):
        return observations
    key, part = next(iter(space.items()))
    shape = np.shape(observations[key])
    records = np.zeros(shape[: len(shape) - len(part.shape)], observation_dtype(space))
    for key in space:
        records[key] = observations[key]
    return records


def as_dict(records: Any) -> Any:
    """Returns a structured array, or one of its records, as a dict of new arrays. Others are returned as they are."""
    if not isinstance(records, np.ndarray | np.void) or records.dtype.names is None:
        return records
    return {key: records[key].copy() for key in records.dtype.names}


def split_records(arrays: Mapping[str, Any]) -> dict[str, Array]:
    """Returns copies of named arrays, with each field of a structured one as an array of its own, `NAME_KEY`."""
    plain: dict[str, Array] = {}
    for name, values in arrays.items():
        array = np.asarray(values)
        fields = {f"{name}_{key}": array[key] for key in array.dtype.names or ()} or {name: array}
        plain |= {label: field.copy() for label, field in fields.items()}
    return plain


def is_masked(space: Any) -> bool:
    """Whether the observations in this space hold an action mask."""
    return isinstance(space, Dict) and ACTION_MASK in space.spaces


def choice_counts(space: Any) -> Array:
    """Returns how many values each entry of a `Discrete`, `MultiDiscrete` or `MultiBinary` can take, flattened."""
    if isinstance(space, MultiBinary):
        return np.full(space.shape, 2).ravel()
    return np.ravel(space.n if isinstance(space, Discrete) else space.nvec).astype(np.int64)


def mask_parts(masks: Array, action_space: Any) -> list[Array]:
    """Splits the last axis of action masks into one boolean array for each part of the action."""
    return np.split(masks != 0, np.cumsum(choice_counts(action_space))[:-1], axis=-1)


def forbidden(actions: Array, masks: Array, action_space: Any) -> Array:
    """Returns whether each action, or any part of it, is forbidden by its mask."""
    counts = choice_counts(action_space)
    places = actions.reshape(*masks.shape[:-1], -1) + np.cumsum(counts) - counts
    return np.asarray((np.take_along_axis(masks, places, axis=-1) == 0).any(axis=-1))


def joint_space(space: Any, seats: int) -> Space[Any]:
    """Returns the space of `joined` observations.

    It is a `MultiDiscrete` if an observation holds a `MultiDiscrete` and no `Box`, so that a grid stays small.
    Otherwise it is a `Box` of float32, with each seat's observation flattened as Gymnasium does.
    """
    if _joins_as_codes(space):
        counts = np.concatenate([choice_counts(part) for part in _parts(space)])
        dtype: Any = np.min_scalar_type(counts.max())
        return MultiDiscrete(np.tile(counts, seats), dtype)
    flat: Any = flatten_space(space)
    low, high = np.tile(np.array([flat.low, flat.high], np.float32), seats)
    return Box(low, high)


def joined(space: Any, observations: Array) -> Array:
    """Returns observations that are indexed [episode, seat, ...] as one vector for each episode."""
    episodes, seats = observations.shape[:2]
    arrays = [observations[key] for key in space] if isinstance(space, Dict) else [observations]
    columns = [array.reshape(episodes, seats, -1) for array in arrays]
    dtype: Any = np.float32
    if _joins_as_codes(space):
        dtype = np.min_scalar_type(max(choice_counts(part).max() for part in _parts(space)))
    else:
        columns = [_flattened(part, column) for part, column in zip(_parts(space), columns, strict=True)]
    return np.concatenate(columns, axis=-1, dtype=dtype, casting="unsafe").reshape(episodes, -1)


def _parts(space: Any) -> list[Any]:
    return list(space.values()) if isinstance(space, Dict) else [space]


def _joins_as_codes(space: Any) -> bool:
    has_box = any(isinstance(part, Box) for part in _parts(space))
    return not has_box and any(isinstance(part, MultiDiscrete) for part in _parts(space))


def _flattened(space: Any, values: Array) -> Array:
    """Returns values whose last axis holds a space's entries, with each categorical entry in one-hot form."""
    if not isinstance(space, Discrete | MultiDiscrete):
        return values
    counts = choice_counts(space)
    one_hot = np.zeros((*values.shape[:-1], counts.sum()), np.float32)
    np.put_along_axis(one_hot, np.cumsum(counts) - counts + values.astype(np.int64), 1, axis=-1)
    return one_hot
