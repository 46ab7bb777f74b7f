"""Converts the settings that say how players start, from the forms that users give to the form that is stored."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.payoff_tables import MAX_ACTIONS
from coop_envs.core.settings import is_none, split_list
from coop_envs.user_code.plugins import names_of

SINGLES = ("single_defector", "single_cooperator")


def as_start(value: Any) -> float | str | tuple[float, ...]:
    """Returns the setting `start` as a chance of cooperating, one of `SINGLES`, or a list of actions or of shares."""
    if isinstance(value, str) and value in SINGLES:
        return value
    wanted = (
        f"must be a share from 0 to 1, {' or '.join(SINGLES)}, strategies' shares, or an array of 0 and 1"
    )
    numbers = _numbers(value, wanted)
    if numbers.size == 1 and 0 <= numbers.item() <= 1:
        return float(numbers.item())
    if numbers.size > 1 and np.isin(numbers, range(MAX_ACTIONS)).all():
        return tuple(numbers.astype(int).ravel().tolist())
    if not _are_shares(numbers):
        raise ValueError(wanted)
    return tuple(numbers.ravel().tolist())


def _are_shares(numbers: Any) -> bool:
    return bool(np.min(numbers) >= 0 and abs(np.sum(numbers) - 1) <= 1e-6)


def as_shares(value: Any) -> tuple[float, ...] | None:
    if is_none(value):
        return None
    wanted = "must list a number from 0 to 1 for each rule, and their sum must be 1"
    shares = _numbers(value, wanted).ravel()
    if not _are_shares(shares):
        raise ValueError(wanted)
    return tuple(shares.tolist())


def as_modes(value: Any, rules: Sequence[Any]) -> tuple[int, ...] | None:
    """Returns the setting `start_rules` as each player's index in `rules`."""
    if is_none(value):
        return None
    names = names_of(rules)
    wanted = f"must be an array of {', '.join(names)}, or of their places from 0 to {len(names) - 1}"
    indices = {name: index for index, name in enumerate(names)}
    entries = split_list(value) if isinstance(value, str) else np.array(value, object).ravel().tolist()
    modes = _numbers([indices.get(mode, mode) if isinstance(mode, str) else mode for mode in entries], wanted)
    if not np.isin(modes, range(len(names))).all():
        raise ValueError(wanted)
    return tuple(modes.astype(int).tolist())


def as_values(value: Any) -> Any:
    """Returns the setting `start_q` as a number, or as nested tuples of numbers."""
    if is_none(value):
        return None
    values = _numbers(value, "must be a number, or an array of finite numbers")
    return values.item() if values.size == 1 else _nested(values)


def as_parameters(value: Any) -> dict[str, float]:
    """Returns the values of rules' parameters by name, given a mapping or text such as `greed:0.5,patience:3`."""
    if is_none(value):
        return {}
    if isinstance(value, str):
        value = dict(entry.partition(":")[::2] for entry in split_list(value))
    if not (isinstance(value, Mapping) and all(str(name).isidentifier() for name in value)):
        raise ValueError("must give names and numbers, as in greed:0.5,patience:3")
    parameters = {}
    for name, given in value.items():
        wanted = f"{name} must be one finite number, not {str(given)[:60]}"
        number = _numbers(given, wanted)
        if number.size > 1 or isinstance(given, bool):
            raise ValueError(wanted)
        parameters[name] = number.item()
    return parameters


def parameters_text(value: Any) -> str | None:
    """Returns the values of rules' parameters in the one form that is stored."""
    pairs = sorted(as_parameters(value).items())
    return ",".join(f"{name}:{number!r}".replace("+", "") for name, number in pairs) or None


def _nested(values: Array) -> tuple[Any, ...]:
    return tuple(values.tolist()) if values.ndim == 1 else tuple(map(_nested, values))


def _numbers(value: Any, wanted: str) -> Array:
    """Returns the value as an array of finite numbers, or raises an error with the message `wanted`."""
    try:
        numbers = np.array(split_list(value) if isinstance(value, str) else value, float)
    except (TypeError, ValueError):
        raise ValueError(wanted) from None
    if not numbers.size or not np.isfinite(numbers).all():
        raise ValueError(wanted)
    return numbers
