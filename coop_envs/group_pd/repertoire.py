"""The strategies that a society holds, as users name them. Nothing here runs a user's code."""

import hashlib
import inspect
import re
from pathlib import Path
from typing import Any

STRATEGIES = ("JS", "OSC-JS", "OC-JS", "FTM", "HIM", "CTM", "NA", "AWD")
SNOBS = STRATEGIES[:3]
ARGUMENTS = ("level", "mean", "payoff", "progress", "chance")
MAX_STRATEGIES = 64

IN_A_FILE = re.compile(r"(?P<path>.+):(?P<name>\w+)(?:@(?P<digest>[0-9a-f]{12}))?")
"""FILE.py:NAME. The digest of the file is added, so that a run never goes on with another rule."""
UNSTORED = "<function>:"
"""What files hold in place of a function, which they cannot."""


def as_repertoire(value: Any) -> tuple[Any, ...]:
    if isinstance(value, str):
        value = re.split(r"[,+]", value)
    if not isinstance(value, list | tuple) or not 1 <= len(value) <= MAX_STRATEGIES:
        raise ValueError(f"must list 1 to {MAX_STRATEGIES} strategies")
    repertoire = tuple(map(_checked, value))
    names = [name_of(strategy) for strategy in repertoire]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two strategies are named {name}")
    return repertoire


def as_stored(repertoire: tuple[Any, ...]) -> list[str]:
    return [UNSTORED + name_of(strategy) if callable(strategy) else strategy for strategy in repertoire]


def name_of(strategy: Any) -> str:
    if callable(strategy):
        return str(strategy.__name__)
    return str(strategy.rpartition(":")[2].partition("@")[0])


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def check_function(function: Any) -> Any:
    function = getattr(function, "py_func", function)  # the user has compiled it already
    if not inspect.isfunction(function) or len(inspect.signature(function).parameters) != len(ARGUMENTS):
        raise ValueError(f"a strategy is a plain function of ({', '.join(ARGUMENTS)})")
    if function.__name__ in STRATEGIES:
        raise ValueError(f"{function.__name__} is the name of one of the paper's strategies")
    return function


def _checked(strategy: Any) -> Any:
    if not isinstance(strategy, str):
        return check_function(strategy)
    strategy = strategy.strip()
    if strategy.upper() in STRATEGIES:
        return strategy.upper()
    parts = IN_A_FILE.fullmatch(strategy)
    if strategy.startswith(UNSTORED) or (parts and parts["digest"]):
        return strategy
    if not parts:
        raise ValueError(f"{strategy!r} is neither one of {', '.join(STRATEGIES)} nor FILE.py:NAME")
    path = Path(parts["path"]).resolve()
    try:
        return f"{path}:{parts['name']}@{digest(path)}"
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
