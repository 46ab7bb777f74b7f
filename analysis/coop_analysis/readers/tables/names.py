"""How the names and values that a user gives are matched with those in a file."""

import fnmatch
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from coop_analysis.readers.tables.numbers import is_missing, is_number
from coop_analysis.segments import Array

Where = Mapping[str, str | float | Sequence[str | float]]
"""Maps the names of some columns to the value or values that mark the rows to read."""


def name_key(text: Any) -> str:
    """Returns a name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(text)).casefold())


def places_of(name: str, names: Sequence[str]) -> list[int]:
    """Returns the indices of `name` among `names`, as it is spelled or else ignoring case and punctuation."""
    key = name_key(name)
    exact = [place for place, other in enumerate(names) if other == name]
    return exact or [place for place, other in enumerate(names) if key and name_key(other) == key]


def listed(names: Sequence[str]) -> str:
    """Joins names for a message of one line."""
    shown = [name[:50] for name in names if name]
    return ", ".join(shown[:30]) + (", ..." if len(shown) > 30 else "")


def matching(values: Array, wanted: str | float | Sequence[str | float]) -> Array:
    """Marks the `values` that are among the `wanted` ones, in which `*` stands for any text that is there."""
    patterns = list(map(_value_key, [wanted] if isinstance(wanted, str | float | int) else wanted))
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    fits = [
        key in patterns or (not is_missing(key) and any(fnmatch.fnmatchcase(key, p) for p in patterns))
        for key in map(_value_key, distinct)
    ]
    return np.asarray(np.array(fits, bool)[codes])


def _value_key(value: Any) -> str:
    """Gives `1`, `1.0` and `True` one spelling, and so too labels that differ in letter case."""
    text = unicodedata.normalize("NFKC", str(value)).casefold()
    text = {"true": "1", "false": "0"}.get(text, text)
    return re.sub(r"[.,]0+$", "", text) if is_number(text) else text
