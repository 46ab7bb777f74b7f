"""All that a lattice's players hold, and the record through which compiled code reaches it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.resources import check_memory
from coop_envs.jit.native import address, pack
from coop_envs.jit.streams import bits, draw_keys
from coop_envs.lattice_pd import passes
from coop_envs.lattice_pd.players import FAULT_KINDS, MIXINGS, NO_TURN
from coop_envs.lattice_pd.rules import Board
from coop_envs.lattice_pd.settings import Players
from coop_envs.lattice_pd.update_rules import Rule
from coop_envs.lattice_pd.view import GRAIN, Slot, World
from coop_envs.user_code.inspection import where_defined
from coop_envs.user_code.plugins import names_of

OBSERVATIONS = -1
"""In a layout, a table with a row for each observation."""


def layout_of(rule: Rule) -> tuple[int, int]:
    """Its cells of memory and the rows of its table."""
    return len(rule.memory), OBSERVATIONS if rule.states == "observations" else rule.states


class RuleArrays:
    """What the players hold for one rule."""

    def __init__(self, layout: tuple[int, int], degrees: Array, rng: np.random.Generator) -> None:
        self.layout = layout
        cells, rows = layout
        count = len(degrees)
        self.states = 2 * (degrees + 1) if rows == OBSERVATIONS else np.full(count, rows, np.uint32)
        sizes = 2 * self.states.astype(np.int64)
        needed = 8 * (cells * count + int(sizes.sum()))
        check_memory("a rule's memory and table", needed)
        if sizes.sum() >= 2**32:
            raise InputError("a rule's tables may have 4 billion entries in all. Use fewer states or players")
        # Where tables are equal, they are interleaved: most players are in one state, and so in one run of memory.
        self.interleaved = not np.ptp(sizes)
        starts = 2 * np.arange(count) if self.interleaved else np.cumsum(sizes) - sizes
        self.table_starts = starts.astype(np.uint32)
        self.state_stride = 2 * count if self.interleaved else 2
        self.table = rng.random(int(sizes.sum()))
        self.memory = np.zeros((cells, count))

    def table_of(self, player: int) -> Array:
        cells = int(self.table_starts[player]) + self.state_stride * np.arange(self.states[player])
        return np.column_stack([self.table[cells], self.table[cells + 1]])

    @property
    def tables(self) -> Array:
        if not self.interleaved:
            raise InputError("on this graph the players' tables differ in size. Use q_table(player)")
        return self.table.reshape(-1, len(self.states), 2).transpose(1, 0, 2)

    def place(self, values: Any) -> None:
        """One number for all, a pair for the two actions, one table for all, or a table for each player."""
        given = np.array(values, float)
        target = self.table.reshape(-1, 2) if given.ndim < 2 else self.tables
        try:
            target[...] = given
        except ValueError:
            raise InputError(
                f"start_q has the shape {given.shape}, which does not fit [player, state, action]: "
                f"({len(self.states)}, {self.states.max()}, 2)"
            ) from None


class PlayerArrays:
    """What the players hold: their modes, what they last saw and got, and each rule's arrays.

    Args:
        board: Whom they play.
        settings: The players'.
        layouts: For each rule, its `layout_of`.
        rng: For their first modes and values.
    """

    def __init__(
        self, board: Board, settings: Players, layouts: list[tuple[int, int]], rng: np.random.Generator
    ) -> None:
        count = len(board.degrees)
        self.key = draw_keys(rng)
        # A number below the k-th of these stands for a rule after the k-th.
        self.later_shares = np.append(np.cumsum(settings.rule_shares[:0:-1])[::-1], 0)
        self.modes = self._first_modes(settings, count, rng).astype(np.uint8)
        self.rules = [RuleArrays(layout, board.degrees, rng) for layout in layouts]
        self.switching = np.zeros(count, np.uint8)
        self.observations = np.zeros(count, np.uint32)
        self.last_observations = np.zeros(count, np.uint32)
        self.payoffs = np.zeros(count)
        self.paid = np.zeros(count)
        """In adaptive mixing, the payoff that each player last compared."""
        waits = settings.updating == "asynchronous" and settings.learn_at == "next_turn"
        self.last_turns = np.full(count if waits else 0, NO_TURN, np.int64)
        """For each player, the number of the update in which it made the move that it has yet to learn from."""

    def _first_modes(self, settings: Players, count: int, rng: np.random.Generator) -> Array:
        if settings.start_rules is not None:
            return np.array(settings.start_rules)
        if settings.q_learners is not None:
            learner = settings.rules.index("q_learning")
            return np.where(rng.permutation(count) < settings.q_learners, learner, 1 - learner)
        return np.searchsorted(-self.later_shares, -rng.random(count))

    def holders(self, settings: Players, rule: int) -> Array:
        """The players who learn by a rule."""
        held = self.modes == rule if settings.mixing == "structural" else np.ones(len(self.modes))
        return np.flatnonzero(held).astype(np.uint32)


@dataclass(frozen=True)
class Link:
    """A packed `World`. It holds in one process, and for the arrays that it was made from."""

    place: int
    names: list[str]
    rules: list[Rule]
    kept_alive: list[Any]

    def refuse(self, fault: int) -> None:
        if fault:
            rule, kind = divmod(fault, FAULT_KINDS)
            where = where_defined(self.rules[rule].choose)
            raise InputError(f"the rule {self.names[rule]} {passes.FAULTS[kind]}{where}")


def link(board: Board, arrays: PlayerArrays, settings: Players, rules: list[Rule], noise_key: Any) -> Link:
    kept_alive: list[Any] = []

    def kept(array: Array) -> int:
        kept_alive.append(array)
        return address(array)

    names = names_of(settings.rules)
    count = len(arrays.modes)
    slots = []
    for number, (rule, own) in enumerate(zip(rules, arrays.rules, strict=True)):
        if layout_of(rule) != own.layout:
            raise InputError(f"the rule {names[number]} has another memory or table than the stored players")
        holders = arrays.holders(settings, number)
        choose, learn = passes.addresses_of(rule, names[number])
        slot = Slot(
            number=number,
            choose=choose,
            learn=learn,
            holders=kept(holders),
            holder_count=len(holders),
            memory=kept(own.memory),
            cells=len(own.memory),
            table=kept(own.table),
            table_starts=kept(own.table_starts),
            state_stride=own.state_stride,
            states=kept(own.states),
            equal_states=int(own.states[0]) if own.interleaved else 0,
        )
        slots.append(kept(pack(slot)))
    keys = [arrays.key, bits(arrays.key, -2), bits(arrays.key, -3), noise_key]
    key, order_key, extra_key, noise_key = np.array(keys, np.uint64).view(np.int64).tolist()
    stakes = (
        (board.synergy,)
        if board.public_goods
        else (board.reward, board.sucker, board.temptation, board.punishment)
    )
    learns = settings.mixing == "adaptive" or any(rule.learn for rule in rules)
    world = World(
        key=key,
        order_key=order_key,
        extra_key=extra_key,
        noise_key=noise_key,
        mixing=MIXINGS[settings.mixing],
        rules=len(rules),
        slots=kept(np.array(slots, np.int64)),
        thresholds=kept(np.round(arrays.later_shares / GRAIN).astype(np.uint64)),
        size=count,
        alpha=settings.alpha,
        gamma=settings.gamma,
        epsilon=round(settings.epsilon / GRAIN) * GRAIN,
        temperature=settings.temperature,
        tie=1e-14 * max(map(abs, stakes)) * int(board.degrees.max()),
        degrees=kept(board.degrees),
        first_edges=kept(board.first_edges),
        neighbours=kept(board.neighbours),
        everyone=kept(np.arange(count, dtype=np.uint32)),
        modes=kept(arrays.modes),
        switching=kept(arrays.switching),
        observations=kept(arrays.observations),
        last_observations=kept(arrays.last_observations),
        payoffs=kept(arrays.payoffs),
        paid=kept(arrays.paid),
        last_turns=kept(arrays.last_turns) if learns and len(arrays.last_turns) else 0,
        draws=kept(np.zeros(count, np.uint32)),
        chosen=kept(np.zeros(count, np.uint8)),
    )
    return Link(kept(pack(world)), names, rules, kept_alive)
