"""Checks of the arrays that rules and players return. `what`, `where` or `who` names their source in an error."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_count
from coop_envs.game.spaces import (
    ACTION_MASK,
    as_dict,
    as_records,
    choice_counts,
    forbidden,
    is_masked,
    mask_parts,
)


def spaces(where: str, declared: Any) -> tuple[int, Space[Any], Space[Any]]:
    """Returns the seats, observation space and action space that a game declared, if they are supported."""
    if not isinstance(declared, tuple) or len(declared) != 3:
        wanted = "coop_envs.Spaces(seats, observation, action)"
        raise InputError(f"{where} must return {wanted}, not {declared!r}")
    seats, observation, action = declared
    parts = (
        observation.spaces if isinstance(observation, Dict) and observation.spaces else {None: observation}
    )
    for key, part in parts.items():
        role = "observation" if part is observation else f"observation {key!r}"
        _require_kind(f"{where} gave the {role}", part, (Box, Discrete, MultiDiscrete, MultiBinary))
        if part is not observation and not (key and isinstance(key, str)):
            raise InputError(f"{where} gave a Dict with the key {key!r}. Its keys must be names")
    _require_kind(f"{where} gave the action", action, (Box, Discrete, MultiDiscrete))
    if isinstance(action, MultiDiscrete) and len(action.shape) != 1:
        raise InputError(f"{where} gave the action space {action}. A MultiDiscrete of actions is a vector")
    is_float_vector = isinstance(action, Box) and len(action.shape) == 1 and action.low.dtype.kind == "f"
    if isinstance(action, Box) and not (is_float_vector and action.is_bounded()):
        wanted = "A Box of actions is a bounded vector of floats"
        raise InputError(f"{where} gave the action space {action}. {wanted}")
    if is_masked(observation):
        _require_mask_space(where, observation[ACTION_MASK], action)
    return check_count(f"the seats from {where}", seats, 1, 10**8), observation, action


def state_space(where: str, space: Any) -> Any:
    """Returns a game's state space, if a central critic can read it."""
    _require_kind(f"{where} gave the state", space, (Box, MultiDiscrete))
    return space


def _require_kind(what: str, space: Any, kinds: tuple[type, ...]) -> None:
    if not isinstance(space, kinds):
        names = ", ".join(kind.__name__ for kind in kinds)
        flat_dict = ". Observations may also be one flat Dict of those" if MultiBinary in kinds else ""
        raise InputError(f"{what} space {space}. It must be one of {names}{flat_dict}")
    if np.any(getattr(space, "start", 0)):
        raise InputError(f"{what} space {space}. It must be a {type(space).__name__} from 0")


def _require_mask_space(where: str, mask: Any, action: Any) -> None:
    if isinstance(action, Box):
        raise InputError(f"{where} gave an {ACTION_MASK}, which needs Discrete or MultiDiscrete actions")
    width = int(choice_counts(action).sum())
    if mask.shape != (width,) or mask.dtype != np.int8:  # Gymnasium samples with masks of no other type.
        raise InputError(f"{where} gave an {ACTION_MASK} in {mask}, but {action} needs MultiBinary({width})")


def actions(what: str, values: Any, shape: tuple[int, ...], space: Any) -> Array:
    """Returns actions of this shape in the space: as int64, or float64 for a Box, with a vector's axis last."""
    array = _array(what, values)
    if isinstance(space, Discrete):
        if array.shape != shape or array.dtype.kind not in "iub":
            given = f"{array.dtype} of shape {array.shape}"
            raise InputError(f"{what} must be whole numbers of shape {shape}, not {given}")
        last = int(space.n) - 1
        if array.min() < 0 or array.max() > last:
            raise InputError(f"{what} must be from 0 to {last}, but run from {array.min()} to {array.max()}")
        return np.ascontiguousarray(array, np.int64)
    if space.shape == (1,) and array.shape == shape:
        array = array[..., None]
    if array.shape != (*shape, *space.shape):
        raise InputError(f"{what} must have the shape {(*shape, *space.shape)}, not {array.shape}")
    if isinstance(space, MultiDiscrete):
        if array.dtype.kind == "f":
            raise InputError(f"{what} must be whole numbers, not {array.dtype}")
        if array.min() < 0 or (array >= space.nvec).any():
            _refuse(f"{what} must lie in {space}, but are", array, _outside(array, space))
        return np.ascontiguousarray(array, np.int64)
    # Values within the tightest bounds need no closer look, which is slow. NaN fails this test.
    plainly_inside = max(space.low.tolist()) <= array.min() and array.max() <= min(space.high.tolist())
    if not plainly_inside and (outside := _outside(array, space)).any():
        _refuse(f"{what} must lie in {space}, but are", array, outside)
    return np.ascontiguousarray(array, float)


def action(who: str, value: Any, space: Any) -> Any:
    """Returns one action that lies in the space: as an int, or as a vector."""
    if isinstance(space, Discrete):
        number = value.item() if isinstance(value, np.generic | np.ndarray) and value.size == 1 else value
        if isinstance(number, int) and 0 <= number < int(space.n):
            return int(number)
        raise InputError(f"{who}'s action {value!r} is not a whole number from 0 to {int(space.n) - 1}")
    if isinstance(space, MultiDiscrete):
        return actions(f"{who}'s action {value!r}", value, (), space)
    vector = np.asarray(value)
    if vector.size == space.low.size and vector.dtype.kind in "fiu":
        if vector.size == 1 and space.low[0] <= vector.item() <= space.high[0]:
            return [float(vector.item())]
        if not _outside(vector.ravel(), space).any():
            return vector.ravel().astype(float)
    wanted = f"a number in [{space.low[0]:g}, {space.high[0]:g}]" if space.shape == (1,) else f"in {space}"
    raise InputError(f"{who}'s action {value!r} is not {wanted}")


def allowed(what: str, chosen: Array, masks: Array, space: Any, ended: Array) -> None:
    """Refuses any of the checked actions that its mask forbids, except in the episodes that have `ended`."""
    wrong = forbidden(chosen, masks, space)
    wrong[ended] = False
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0].tolist())
        place = f" at index {list(index)}" if wrong.size > 1 else ""
        mask = masks[index].astype(int)
        raise InputError(f"{what}: {chosen[index]}{place} is forbidden by the {ACTION_MASK} {mask}")


def masks(what: str, values: Array, space: Any, ended: Array) -> None:
    """Refuses masks, indexed [episode, seat, action], that leave a seat no action before its episode has `ended`."""
    _refuse(f"{what} that is not 0 or 1:", values, (values != 0) & (values != 1) & ~ended[:, None, None])
    stuck = ~np.all([part.any(axis=-1) for part in mask_parts(values, space)], axis=0)
    stuck[ended] = False
    if stuck.any():
        episode, seat = np.argwhere(stuck)[0].tolist()
        raise InputError(
            f"{what} that leaves agent_{seat} no action in episode {episode}, which has not ended: "
            f"{values[episode, seat].astype(int)}. Allow one action at least, such as one that does nothing"
        )


def numbers(what: str, values: Any, shape: tuple[int, ...], ended: Array) -> Array:
    """Returns a copy of finite rewards or events of this shape, with zeros in the episodes that have `ended`."""
    array = _shaped(what, values, shape)
    array = array.astype(np.uint8 if array.dtype == bool else array.dtype)
    array[ended] = 0
    _refuse(f"{what} that are not finite:", array, ~np.isfinite(array))
    return array


def observations(what: str, values: Any, shape: tuple[int, ...], space: Any, ended: Array) -> Array:
    """Returns a copy of observations in the space's type. Episodes that have `ended` may lie outside the space."""
    if isinstance(space, Dict):
        given = as_dict(values)
        if not isinstance(given, Mapping) or given.keys() != space.keys():
            found = (
                f"with the keys {list(given)}" if isinstance(given, Mapping) else f"as {type(given).__name__}"
            )
            raise InputError(f"{what} {found}, not as a dict with the keys {list(space)}")
        parts = {key: observations(f"{what} {key!r}", given[key], shape, space[key], ended) for key in space}
        return np.asarray(as_records(space, parts))
    array = _shaped(what, values, (*shape, *space.shape))
    outside = _outside(array, space)
    outside[ended] = False
    if outside.any():
        _refuse(f"{what} outside {space}:", array, outside)
    with np.errstate(invalid="ignore"):
        return array.astype(space.dtype)


def terminations(what: str, values: Any, shape: tuple[int, int]) -> Array:
    """Returns whether each episode has terminated, from flags indexed [episode] or [episode, seat]."""
    array = _array(what, values)
    if array.dtype != bool or array.shape not in (shape, shape[:1]):
        given = f"{array.dtype} of shape {array.shape}"
        raise InputError(f"{what} as {given}. It must be bool of shape {shape[:1]}")
    if array.shape == shape[:1]:
        return array
    _refuse(f"{what} for some seats alone, but an episode ends for all:", array, array != array[:, :1])
    return array[:, 0]


def _array(what: str, values: Any) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:  # rows of unequal length
        raise InputError(f"{what}: the rows differ in length") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{what}: {str(values)[:40]} is no array of numbers")
    return array


def _shaped(what: str, values: Any, shape: tuple[int, ...]) -> Array:
    array = _array(what, values)
    if array.shape != shape:
        raise InputError(f"{what} of shape {array.shape}, not {shape}")
    return array


def _outside(values: Array, space: Any) -> Array:
    """Returns a mask of the values that do not belong to the space."""
    if isinstance(space, Box):
        low, high = space.low, space.high
    else:
        low, high = np.array(0), choice_counts(space).reshape(space.shape) - 1
    inside: Any
    if space.dtype.kind == "f":  # at the space's own precision, in which its bounds were rounded
        with np.errstate(over="ignore"):
            values = values.astype(space.dtype, copy=False)
        inside = np.isfinite(values)
    else:
        inside = values == np.floor(values) if values.dtype.kind == "f" else True
    return np.asarray(~(inside & (values >= low) & (values <= high)))


def _refuse(what: str, values: Array, wrong: Array) -> None:
    """Raises an error that shows the first of the values that the mask `wrong` marks, if it marks any."""
    if wrong.any():
        index = np.argwhere(wrong)[0].tolist()
        raise InputError(f"{what} {values[tuple(index)]} at index {index}")
