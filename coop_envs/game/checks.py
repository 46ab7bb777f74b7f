"""Checks of the arrays that rules and players return. Each error names who gave what."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_count


def _is_discrete(space: Any) -> bool:
    return isinstance(space, Discrete)


def spaces(where: str, given: Any) -> tuple[int, Space[Any], Space[Any]]:
    if not isinstance(given, tuple) or len(given) != 3:
        raise InputError(f"{where} must return coop_envs.Spaces(seats, observation, action), not {given!r}")
    seats, observation, action = given
    for kind, space in (("observation", observation), ("action", action)):
        if not (isinstance(space, Box) or (isinstance(space, Discrete) and space.start == 0)):
            raise InputError(f"{where} gave the {kind} space {space}. It must be a Box, or a Discrete from 0")
    if isinstance(action, Box) and not (
        len(action.shape) == 1 and action.is_bounded() and action.low.dtype.kind == "f"
    ):
        raise InputError(
            f"{where} gave the action space {action}. A Box of actions is a bounded vector of floats"
        )
    return check_count(f"the seats from {where}", seats, 1, 10**8), observation, action


def actions(what: str, values: Any, shape: tuple[int, ...], space: Any) -> Array:
    """Actions as the rules take them: int64, or float64 with the Box's axis last."""
    given = _array(what, values)
    if _is_discrete(space):
        if given.shape != shape or given.dtype.kind not in "iub":
            raise InputError(
                f"{what} must be whole numbers of shape {shape}, not {given.dtype} of shape {given.shape}"
            )
        if given.min() < 0 or given.max() >= space.n:
            raise InputError(
                f"{what} must be from 0 to {space.n - 1}, but run from {given.min()} to {given.max()}"
            )
        return np.ascontiguousarray(given, np.int64)
    if space.shape == (1,) and given.shape == shape:
        given = given[..., None]
    if given.shape != (*shape, *space.shape):
        raise InputError(f"{what} must have the shape {(*shape, *space.shape)}, not {given.shape}")
    if not _plainly_inside(given, space):
        _refuse(f"{what} must lie in {space}, but are", given, _outside(given, space))
    return np.ascontiguousarray(given, float)


def action(who: str, value: Any, space: Any) -> Any:
    """One action as a plain number, or as a vector of floats."""
    if _is_discrete(space):
        number = value.item() if isinstance(value, np.generic | np.ndarray) and value.size == 1 else value
        if isinstance(number, int) and 0 <= number < space.n:
            return int(number)
        raise InputError(f"{who}'s action {value!r} is not a whole number from 0 to {int(space.n) - 1}")
    vector = np.asarray(value)
    if vector.size == space.low.size and vector.dtype.kind in "fiu":
        if vector.size == 1 and space.low[0] <= vector.item() <= space.high[0]:
            return [float(vector.item())]
        if not _outside(vector.ravel(), space).any():
            return vector.ravel().astype(float)
    wanted = f"a number in [{space.low[0]:g}, {space.high[0]:g}]" if space.shape == (1,) else f"in {space}"
    raise InputError(f"{who}'s action {value!r} is not {wanted}")


def numbers(what: str, values: Any, shape: tuple[int, ...], ended: Array) -> Array:
    """A copy of finite numbers, which are 0 in the episodes that have `ended`."""
    given = _shaped(what, values, shape)
    given = given.astype(np.uint8 if given.dtype == bool else given.dtype)
    given[ended] = 0
    _refuse(f"{what} that are not finite:", given, ~np.isfinite(given))
    return given


def observations(what: str, values: Any, shape: tuple[int, ...], space: Any, ended: Array) -> Array:
    """A copy in the space's type. The episodes that have `ended` are not checked."""
    given = _shaped(what, values, (*shape, *space.shape))
    outside = _outside(given, space)
    outside[ended] = False
    _refuse(f"{what} outside {space}:", given, outside)
    with np.errstate(invalid="ignore"):
        return given.astype(space.dtype)


def terminations(what: str, values: Any, shape: tuple[int, int]) -> Array:
    given = _array(what, values)
    if given.dtype != bool or given.shape not in (shape, shape[:1]):
        raise InputError(
            f"{what} as {given.dtype} of shape {given.shape}. It must be bool of shape {shape[:1]}"
        )
    if given.shape == shape[:1]:
        return given
    _refuse(f"{what} for some seats alone, but an episode ends for all:", given, given != given[:, :1])
    return given[:, 0]


def _array(what: str, values: Any) -> Array:
    try:
        given = np.asarray(values)
    except ValueError:  # rows of unequal length
        raise InputError(f"{what}: the rows differ in length") from None
    if given.dtype.kind not in "fiub":
        raise InputError(f"{what}: {str(values)[:40]} is no array of numbers")
    return given


def _shaped(what: str, values: Any, shape: tuple[int, ...]) -> Array:
    given = _array(what, values)
    if given.shape != shape:
        raise InputError(f"{what} of shape {given.shape}, not {shape}")
    return given


def _plainly_inside(values: Array, space: Any) -> bool:
    """A quick test for one bounded float, which a NaN fails."""
    if space.shape != (1,) or not values.size:
        return False
    return bool(space.low.item() <= values.min().item() and values.max().item() <= space.high.item())


def _outside(values: Array, space: Any) -> Array:
    low, high = (0, space.n - 1) if _is_discrete(space) else (space.low, space.high)
    inside: Any
    if space.dtype.kind == "f":  # at the space's own precision, in which its bounds were rounded
        with np.errstate(over="ignore"):
            values = values.astype(space.dtype, copy=False)
        inside = np.isfinite(values)
    else:
        inside = values == np.floor(values) if values.dtype.kind == "f" else True
    return np.asarray(~(inside & (values >= low) & (values <= high)))


def _refuse(what: str, values: Array, wrong: Array) -> None:
    if wrong.any():
        index = np.argwhere(wrong)[0].tolist()
        raise InputError(f"{what} {values[tuple(index)]} at index {index}")
