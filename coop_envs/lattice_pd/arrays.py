"""The arrays that hold the state of a lattice's players, and the record through which compiled code reaches them."""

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
from coop_envs.lattice_pd.update_rules import RULES, Rule
from coop_envs.lattice_pd.view import GRAIN, Slot, World
from coop_envs.user_code.inspection import names_in, where_defined
from coop_envs.user_code.plugins import names_of

OBSERVATIONS = -1
"""As a layout's number of rows, this means that the table has a row for each observation."""
STATE_ARRAYS = (
    "modes",
    "switching",
    "actions",
    "observations",
    "last_observations",
    "payoffs",
    "paid",
    "last_turns",
)


def layout_of(rule: Rule) -> tuple[int, int]:
    """Returns a rule's layout: the number of its cells of memory, and of rows in its table."""
    return len(rule.memory), OBSERVATIONS if rule.states == "observations" else rule.states


class RuleArrays:
    """The memory and the table of values that every player has for one rule."""

    def __init__(self, layout: tuple[int, int], degrees: Array, rng: np.random.Generator) -> None:
        self.layout = layout
        cells, rows = layout
        count = len(degrees)
        self.states = 2 * (degrees + 1) if rows == OBSERVATIONS else np.full(count, rows, np.uint32)
        sizes = 2 * self.states.astype(np.int64)
        check_memory("a rule's memory and table", 8 * (cells * count + int(sizes.sum())))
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
        """Returns a copy of one player's table, indexed [state, action]."""
        entries = int(self.table_starts[player]) + self.state_stride * np.arange(self.states[player])
        return np.column_stack([self.table[entries], self.table[entries + 1]])

    @property
    def tables(self) -> Array:
        """A writable view of all tables, indexed [player, state, action]."""
        if not self.interleaved:
            raise InputError("on this graph the players' tables differ in size. Use q_table(player)")
        return self.table.reshape(-1, len(self.states), 2).transpose(1, 0, 2)

    def fill_tables(self, values: Any) -> None:
        """Sets the tables from one number, a pair for the two actions, one table for all, or one for each player."""
        start_q = np.array(values, float)
        target = self.table.reshape(-1, 2) if start_q.ndim < 2 else self.tables
        try:
            target[...] = start_q
        except ValueError:
            raise InputError(
                f"start_q has the shape {start_q.shape}, which does not fit [player, state, action]: "
                f"({len(self.states)}, {self.states.max()}, 2)"
            ) from None


class PlayerArrays:
    """The players' modes (the rules that they play), what they last saw and got, and each rule's arrays."""

    def __init__(
        self, board: Board, settings: Players, layouts: list[tuple[int, int]], rng: np.random.Generator
    ) -> None:
        count = len(board.degrees)
        self.key = draw_keys(rng)
        # The k-th is the summed share of the rules after the k-th.
        self.later_shares = np.append(np.cumsum(settings.rule_shares[:0:-1])[::-1], 0)
        self.modes = self._first_modes(settings, count, rng).astype(np.uint8)
        self.rules = [RuleArrays(layout, board.degrees, rng) for layout in layouts]
        self.switching = np.zeros(count, np.uint8)  # in adaptive mixing, who changes rule at the next update
        self.actions = np.zeros(count if len(board.table) else 0, np.uint8)  # with more than two strategies
        self.observations = np.zeros(count, np.uint32)
        self.last_observations = np.zeros(count, np.uint32)
        self.payoffs = np.zeros(count)
        self.paid = np.zeros(count)  # in adaptive mixing, the payoff that each player last compared
        waits = settings.updating == "asynchronous" and settings.learn_at == "next_turn"
        self.last_turns = np.full(count if waits else 0, NO_TURN, np.int64)
        """For each player, the number of the update in which it made the move that it has yet to learn from."""

    def _first_modes(self, settings: Players, count: int, rng: np.random.Generator) -> Array:
        """Returns the index of each player's first rule: as placed by `start_rules`, or else drawn at random."""
        if settings.start_rules is not None:
            return np.array(settings.start_rules)
        if settings.q_learners is not None:
            learner = settings.rules.index("q_learning")
            return np.where(rng.permutation(count) < settings.q_learners, learner, 1 - learner)
        return np.searchsorted(-self.later_shares, -rng.random(count))

    def holders(self, settings: Players, rule: int) -> Array:
        """Returns the players who learn by a rule: those who play it in structural mixing, and otherwise everyone."""
        is_holder = self.modes == rule if settings.mixing == "structural" else np.ones(len(self.modes))
        return np.flatnonzero(is_holder).astype(np.uint32)


class Link:
    """Packs the players' arrays and compiled rules into a `World`, whose `address` is valid in this process alone."""

    def __init__(
        self, board: Board, arrays: PlayerArrays, settings: Players, rules: list[Rule], noise_key: Any
    ) -> None:
        self._rules = rules
        self._names = names_of(settings.rules)
        self._kept_alive: list[Array] = []
        self._settings = settings
        self._many = len(board.table) > 0
        keep = self._keep
        if "death_birth" in settings.rules:
            _refuse_negative_fitness(board, settings)
        count = len(arrays.modes)
        slots = [
            self._pack_slot(number, rule_arrays, arrays.holders(settings, number))
            for number, rule_arrays in enumerate(arrays.rules)
        ]
        keys = [arrays.key, bits(arrays.key, -2), bits(arrays.key, -3), noise_key, bits(arrays.key, -4)]
        key, order_key, extra_key, noise_key, imitation_key = (
            np.array(keys, np.uint64).view(np.int64).tolist()
        )
        payoff_scale = board.synergy if board.public_goods else max(map(abs, _pairwise_payoffs(board)))
        state = {name: keep(getattr(arrays, name)) for name in STATE_ARRAYS}
        learns = settings.mixing == "adaptive" or any(rule.learn for rule in rules)
        if not (learns and len(arrays.last_turns)):
            state["last_turns"] = 0
        world = World(
            key=key,
            order_key=order_key,
            extra_key=extra_key,
            noise_key=noise_key,
            imitation_key=imitation_key,
            mixing=MIXINGS.index(settings.mixing),
            rules=len(rules),
            size=count,
            strategies=len(board.table) or 2,
            alpha=settings.alpha,
            gamma=settings.gamma,
            epsilon=round(settings.epsilon / GRAIN) * GRAIN,
            temperature=settings.temperature,
            tie=1e-14 * payoff_scale * int(board.degrees.max()),
            degrees=keep(board.degrees),
            first_edges=keep(board.first_edges),
            neighbours=keep(board.neighbours),
            slots=keep(np.array(slots, np.int64)),
            thresholds=keep(np.round(arrays.later_shares / GRAIN).astype(np.uint64)),
            everyone=keep(np.arange(count, dtype=np.uint32)),
            draws=keep(np.zeros(count, np.uint32)),
            chosen=keep(np.zeros(count, np.uint8)),
            **state,
        )
        self.address = keep(pack(world))

    def refuse_fault(self, fault: int) -> None:
        """Raises an error that names the rule at fault, unless the kernel that played returned 0."""
        if fault:
            rule, cause = divmod(fault, FAULT_KINDS)
            where = where_defined(self._rules[rule].choose)
            raise InputError(f"the rule {self._names[rule]} {passes.FAULTS[cause]}{where}")

    def _keep(self, array: Array) -> int:
        """Returns an array's address, and keeps the array alive so that the address stays valid."""
        self._kept_alive.append(array)
        return address(array)

    def _pack_slot(self, number: int, arrays: RuleArrays, holders: Array) -> int:
        """Compiles the rule with this index, packs it with its arrays into a `Slot`, and returns the address."""
        rule, name = self._rules[number], self._names[number]
        if layout_of(rule) != arrays.layout:
            raise InputError(f"the rule {name} has another memory or table than the stored players")
        choose, learn = passes.addresses_of(rule, name, self._many)
        reads_neighbours = rule is not RULES.get(name) and "neighbour_recall" in names_in(
            (rule.choose, rule.learn)
        )
        needs_copy = reads_neighbours and self._settings.updating == "synchronous"
        given = self._settings.parameter_values
        choose_values, learn_values = (
            np.array([given.get(*pair) for pair in defaults.items()], float) for defaults in rule.parameters
        )
        slot = Slot(
            number=number,
            choose=choose,
            learn=learn,
            holders=self._keep(holders),
            holder_count=len(holders),
            memory=self._keep(arrays.memory),
            shown_memory=self._keep(arrays.memory.copy() if needs_copy else arrays.memory),
            cells=len(arrays.memory),
            choose_parameters=self._keep(choose_values),
            learn_parameters=self._keep(learn_values),
            table=self._keep(arrays.table),
            table_starts=self._keep(arrays.table_starts),
            state_stride=arrays.state_stride,
            states=self._keep(arrays.states),
            equal_states=int(arrays.states[0]) if arrays.interleaved else 0,
        )
        return self._keep(pack(slot))


def _pairwise_payoffs(board: Board) -> list[float]:
    return [board.reward, board.sucker, board.temptation, board.punishment, *board.table.ravel().tolist()]


def _refuse_negative_fitness(board: Board, settings: Players) -> None:
    """Refuses a `selection` so strong that the lowest payoff on this board gives no chance in death-birth updating."""
    selection = (RULES["death_birth"].parameters[0] | settings.parameter_values)["selection"]
    most_neighbours = int(board.degrees.max())
    if board.public_goods:
        lowest, games = board.synergy / (most_neighbours + 1) - 1, most_neighbours + 1
    else:
        lowest, games = min(_pairwise_payoffs(board)), most_neighbours + board.self_play
    lowest *= 1 if board.average else games
    if 1 - selection + selection * lowest < -1e-12:
        raise InputError(
            f"with selection={selection:g}, a payoff of {lowest:g} would give death_birth a negative fitness. "
            f"Keep selection below {1 / (1 - lowest):.4g}"
        )
