"""A grid's axes as users give them: lists of values, and ranges."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs.core.errors import InputError
from coop_envs.core.settings import as_typed

Axes = dict[str, list[Any]]
"""The values on each axis of a grid, by the name of its setting."""
MAX_RUNS = 200_000
_RANGE = re.compile(r"[\d.eE+\- ]+(:[\d.eE+\- ]*)+(: *log)?")


def as_axes(grid: Mapping[str, Any]) -> Axes:
    """Returns the values of each axis of a user's grid, with ranges expanded and each value as a label."""
    axes = {}
    for key, values in grid.items():
        if isinstance(values, str) and _RANGE.fullmatch(values):
            values = [values]
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"the grid's {key} must be a list of values or a range, not {values!r}")
        axes[key] = [label for value in values for label in _expanded(key, _as_label(key, value))]
        if not axes[key]:
            raise InputError(f"the grid's {key} has no values")
    return axes


def _expanded(key: str, label: Any) -> list[Any]:
    """Returns the values that a label stands for. `FIRST:LAST:COUNT` is a range, which `:log` spaces by ratios."""
    if not isinstance(label, str) or not _RANGE.fullmatch(label):
        return [label]
    fields = [text.strip() for text in label.split(":")]
    logarithmic = fields[-1] == "log"
    try:
        first, last, count = map(float, fields[: len(fields) - logarithmic])
    except ValueError:
        count = 0
    if not (2 <= count <= MAX_RUNS and count % 1 == 0 and math.isfinite(first - last) and first != last):
        raise InputError(
            f"--grid {key}={label}: a range is FIRST:LAST:COUNT, with different ends and a count from 2 to "
            f"{MAX_RUNS:,}, as in 0:0.4:21"
        )
    if logarithmic and min(first, last) <= 0:
        raise InputError(f"--grid {key}={label}: a logarithmic range must lie above 0")
    spaced = (np.geomspace if logarithmic else np.linspace)(first, last, int(count))
    if not logarithmic:
        spaced[np.abs(spaced) < 1e-12 * abs(last - first)] = 0
    # Rounded, so that 0.06 is the number that a user would type, and a finer range keeps the old points.
    return [float(f"{number:.12g}") for number in spaced]


def _as_label(key: str, value: Any) -> Any:
    """Returns a value of the axis `key` as the number or text that labels its row. A list is joined by `+`."""
    if isinstance(value, Path | None):
        return as_typed(value)
    if isinstance(value, numbers.Number | str | np.bool_):
        return value.item() if isinstance(value, np.generic) else value
    entry_types = (str, Path, numbers.Real)
    if isinstance(value, list | tuple) and all(isinstance(entry, entry_types) for entry in value):
        return "+".join(map(str, value))
    raise InputError(
        f"a value on the grid's {key} must be a number, a name or a file, to label its row. Give code as FILE.py:NAME"
    )
