"""Payoff tables as settings, which are given as lists of rows or as text such as `3 0/5 1`."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from coop_envs.core.arrays import Array
from coop_envs.core.settings import Added, is_none

MAX_ACTIONS = 32
MAX_PAYOFF = 1e6


def parse_table(table: Any) -> Array:
    """Returns a payoff table that is given as a list of rows, or as text such as `3 0/5 1`."""
    if isinstance(table, str):
        table = [row.replace(",", " ").split() for row in table.split("/")]
    try:
        payoffs = np.array(table, float, order="C")
    except (TypeError, ValueError):
        payoffs = np.empty(0)
    if payoffs.ndim != 2 or not 2 <= min(payoffs.shape) <= max(payoffs.shape) <= MAX_ACTIONS:
        raise ValueError(f"should have 2 to {MAX_ACTIONS} rows and columns of numbers, as in '3 0/5 1'")
    if not (np.abs(payoffs) <= MAX_PAYOFF).all():
        raise ValueError(f"should hold payoffs between -{MAX_PAYOFF:,.0f} and {MAX_PAYOFF:,.0f}")
    return payoffs


def _table_text(table: Any) -> str | None:
    """Returns a checked table in the one form that is stored, which `--set` and `--grid` take too."""
    if is_none(table):
        return None
    return "/".join(" ".join(repr(x).removesuffix(".0") for x in row) for row in parse_table(table).tolist())


Table = Annotated[str | None, BeforeValidator(_table_text), Added(before=None)]
