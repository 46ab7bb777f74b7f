"""A lattice's measures, from counts that one compiled call makes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.native import unpack
from coop_envs.lattice_pd import players, rules
from coop_envs.lattice_pd.rules import Board
from coop_envs.lattice_pd.settings import PAPERS_RULES, is_built_in
from coop_envs.lattice_pd.view import World
from coop_envs.user_code.plugins import name_of, names_of

_SHORT = {"q_learning": "q", "tit_for_tat": "tft"}
u32 = np.uint32
"""Counts are summed in 32 bits, which vectorises well and is enough for the edges of any graph."""
_LANES = 256
"""Payoffs are added up in this many sums side by side, which vectorises and gives the same bits on any processor."""


def measure_names(rule_names: list[str], strategies: int = 2) -> list[str | None]:
    """Returns the name of each number that `measure` writes, or None for one that is not reported."""
    short = [name if _SHORT.get(name) in rule_names else _SHORT.get(name, name) for name in rule_names]
    shares: list[str | None] = [f"{name}_share" for name in short]
    if tuple(rule_names) == PAPERS_RULES:
        shares[0] = None  # the paper has one share
    pairs = [f"{short[i]}_{short[j]}" for i, j in ((0, 0), (0, 1), (1, 1))] if len(short) == 2 else []
    cooperation = [f"cooperation_{kind}" for kind in (*short, *pairs)]
    playing = [f"playing_{strategy}" for strategy in range(strategies if strategies > 2 else 0)]
    return [*shares, *cooperation, *(f"payoff_{name}" for name in short), *playing, "unlike_neighbours"]


def check_rule_names(listed: Sequence[Any]) -> None:
    """Refuses a user's rule whose measures would be taken for another rule's, or for another measure."""
    built_in = {name: rule for rule in filter(is_built_in, listed) for name in (rule, _SHORT.get(rule, rule))}
    for name in (name_of(rule) for rule in listed if not is_built_in(rule)):
        if name in built_in:
            raise InputError(
                f"your rule {name} and the built-in {built_in[name]} would share their measures, such as "
                f"cooperation_{name}. Give yours another name"
            )
    columns = [*filter(None, measure_names(names_of(listed))), "cooperation_variance"]
    for column, count in Counter(columns).items():
        if count > 1:
            raise InputError(f"two measures would be named {column}. Give your rule another name")


@kernel
def measure(
    board: Board,
    modes: Array,
    observations: Array,
    payoffs: Array,
    actions: Array,
    rule_count: int,
    row: Array,
) -> None:
    """Fills `row` with the measures that `measure_names` lists. One to which no player belongs is NaN."""
    unlike = u32(0)
    for player in range(len(modes)):
        seen = observations[player]
        unlike = u32(unlike + (u32(0) if seen & 1 else u32(seen >> 1)))  # a defector's cooperating neighbours
    row[-1] = 2 * unlike / len(board.neighbours)
    first_playing = len(row) - 1 - len(board.table)
    if len(board.table):
        _measure_strategies(board, actions, row[first_playing:])
    for rule in range(rule_count):
        members = cooperators = u32(0)
        for player in range(len(modes)):
            member = u32(modes[player] == np.uint8(rule))
            members = u32(members + member)
            cooperators = u32(cooperators + u32(member & observations[player]))
        row[rule] = members / len(modes)
        row[rule_count + rule] = cooperators / members
        row[first_playing - rule_count + rule] = _summed_payoff(modes, payoffs, rule) / members
    if rule_count == 2:
        row[4], row[5], row[6] = _pairs(board, modes, observations)


@inlined
def _summed_payoff(modes: Array, payoffs: Array, rule: int) -> float:
    sums = np.zeros(_LANES)
    for first in range(0, len(modes), _LANES):
        block_modes, block_payoffs = modes[first:], payoffs[first:]
        for lane in range(min(_LANES, len(block_modes))):
            sums[lane] += block_payoffs[lane] * (block_modes[lane] == np.uint8(rule))
    total = 0.0
    for lane in range(min(_LANES, len(modes))):
        total += sums[lane]
    return total


@inlined
def _measure_strategies(board: Board, actions: Array, row: Array) -> None:
    """Fills `row` with the share of each of more than two strategies, and then that of unlike pairs of neighbours."""
    for index in range(len(row)):
        row[index] = 0
    for player in range(len(actions)):
        row[actions[player]] += 1
        first = np.int64(board.first_edges[player])
        for edge in range(first, first + board.degrees[player]):
            row[-1] += actions[board.neighbours[edge]] != actions[player]
    for strategy in range(len(row) - 1):
        row[strategy] /= len(actions)
    row[-1] /= len(board.neighbours)


@inlined
def _pairs(board: Board, modes: Array, observations: Array) -> tuple[float, float, float]:
    """Returns the cooperation in pairs of neighbours whose rules are both the first, mixed, and both the second."""
    around = np.empty(len(modes), u32)
    rules.observe(board, modes, around)
    # A pair has two ends. An end counts as mixed or as second, and the rest are first.
    mixed = second = cooperating = cooperating_mixed = cooperating_second = u32(0)
    for player in range(len(modes)):
        degree = board.degrees[player]
        second_neighbours = u32(around[player] >> 1)
        mixed_ends = u32(degree - second_neighbours) if around[player] & 1 else second_neighbours
        second_ends = second_neighbours if around[player] & 1 else u32(0)
        mask = u32(0 - (observations[player] & 1))
        mixed = u32(mixed + mixed_ends)
        second = u32(second + second_ends)
        cooperating = u32(cooperating + (degree & mask))
        cooperating_mixed = u32(cooperating_mixed + (mixed_ends & mask))
        cooperating_second = u32(cooperating_second + (second_ends & mask))
    first = len(board.neighbours) - mixed - second
    cooperating_first = cooperating - cooperating_mixed - cooperating_second
    return cooperating_first / first, cooperating_mixed / mixed, cooperating_second / second


@kernel
def advance_measuring(
    board: Board, address: int, first_round: int, cooperation: Array, every: int, rows: Array
) -> int:
    """Plays as `players.advance` does, and measures into the next of `rows` after each `every` steps and the last."""
    world = unpack(address, World)
    modes = players.by_player(world, world.modes, np.uint8)
    observations = players.by_player(world, world.observations, np.uint32)
    payoffs = players.by_player(world, world.payoffs, np.float64)
    actions = players.by_player(world, world.actions, np.uint8)  # read only with more than two strategies
    for index in range(len(rows)):
        done = index * every
        fault = players.advance(board, address, first_round + done, cooperation[done : done + every], done)
        if fault:
            return fault
        measure(board, modes, observations, payoffs, actions, world.rules, rows[index])
    return 0
