"""The lattice dilemma's players as one population, and `simulate`."""

import logging
import math
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs import migrations, user_code
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError, unknown
from coop_envs.core.settings import is_default
from coop_envs.jit.native import COMPILE_ERRORS
from coop_envs.lattice_pd import absorption, passes, players, render, rules
from coop_envs.lattice_pd.arrays import OBSERVATIONS, STATE_ARRAYS, Link, PlayerArrays, RuleArrays, layout_of
from coop_envs.lattice_pd.crowd import Lattices
from coop_envs.lattice_pd.game_settings import Game
from coop_envs.lattice_pd.graphs import Edges, as_edges
from coop_envs.lattice_pd.measures import advance_measuring, check_rule_names, measure, measure_names
from coop_envs.lattice_pd.settings import (
    ONE_HOT_UNUSED,
    RECIPES,
    RULE_PLUGINS,
    Players,
    Training,
    is_built_in,
    load_rule,
)
from coop_envs.lattice_pd.update_rules import MAX_CELLS, MAX_STATES, READERS, SOURCE_UPDATING, Rule
from coop_envs.population.population import MOVES_PER_CALL, Flag, Layer, Population, read_only
from coop_envs.running import simulation
from coop_envs.running.simulation import Simulation
from coop_envs.user_code.inspection import names_in
from coop_envs.user_code.plugins import names_of

LOG = logging.getLogger(__name__)
CHEQUERBOARD = Flag(
    name="a chequerboard",
    measure="unlike_neighbours",
    threshold=0.75,  # halfway from the most that a random mix gives to a whole chequerboard
    explanation="over 75% of neighbours did the opposite of each other (last_unlike_neighbours). "
    "Cooperation then measures that pattern, and is no mixed population's level.",
)


class Lattice(Population):
    """The players of the lattice dilemma, with all that they have learned. `simulate` makes and runs one.

    Args:
        game: The game's settings.
        settings: The players' settings.
        seed: The random seed.
    """

    task = "lattice-pd"
    players_settings = Players
    training_settings = Training
    recipes = RECIPES
    late_share = 0.2
    most_steps_per_iteration = 10_000
    flag = CHEQUERBOARD
    crowd = Lattices

    def __init__(self, game: Game, settings: Players, seed: int) -> None:
        super().__init__(game, settings, seed)
        _refuse_unread_settings(settings)
        self.many = game.strategies > 2
        self.rule_names = names_of(settings.rules)
        self._measure_names = measure_names(self.rule_names, game.strategies)
        self._user_rules = [index for index, rule in enumerate(settings.rules) if not is_built_in(rule)]
        # A rule whose code may not run gets its layout later, from `set_state`.
        layouts = [
            layout_of(load_rule(rule)) if user_code.can_load(rule) else (0, 0) for rule in settings.rules
        ]
        self._set_up(rules.edges_of(game, self._world_rng), layouts)
        self._place_start()

    @classmethod
    def check_code(cls, players: Players) -> None:
        check_rule_names(players.rules)
        _refuse_unread_settings(players)

    @classmethod
    def rule_parameters(cls, players: Players) -> dict[str, float]:
        return players.all_parameter_values

    @classmethod
    def how_played(cls, game: Game, players: Players) -> list[str]:
        how = "all at once" if players.updating == "synchronous" else "one at a time, in random order"
        sentences = [f"With updating={players.updating}, the players updated {how}."]
        for rule, updating in SOURCE_UPDATING.items():
            if rule in players.rules and updating != players.updating:
                sentences.append(f"The published results of {rule} are for updating={updating}, and differ.")
        return [*sentences, *game.inputs_read(), *game.table_reading]

    def _set_up(self, edges: Edges | None, layouts: list[tuple[int, int]]) -> None:
        """Builds the board and new arrays for the players. `layouts` has each rule's cells of memory and table rows."""
        self.edges = edges  # the pairs of neighbours, or None on the torus
        self.board = rules.make_board(self.game, edges)
        self.arrays = PlayerArrays(self.board, self.players, layouts, self._players_rng)
        self._link: Link | None = None
        self._linked_code: Hashable = None

    def _place_start(self) -> None:
        """Gives the players their first actions, their rules' first memory, and the values of `start_q`."""
        observations = np.empty(self.size, np.uint32)
        (actions,) = rules.first_actions(self.game, self._world_rng, 1)
        rules.observe(self.board, (actions == rules.COOPERATE).view(np.uint8), observations)
        if self.many:
            self.arrays.actions[:] = actions
        (self._noise_key,) = rules.noise_keys(self.game, self._world_rng, 1)
        self.see(observations)
        if not all(map(user_code.can_load, self.players.rules)):
            return
        for rule, rule_arrays in zip(self.players.rules, self.arrays.rules, strict=True):
            rule_arrays.memory.T[:] = load_rule(rule).memory
        if self.players.start_q is not None:
            for rule_arrays in self._with_tables():
                rule_arrays.fill_tables(self.players.start_q)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_link": None}

    @property
    def actions(self) -> Array:
        """Each player's last action. It is read-only: the setting `start` places actions."""
        return read_only(
            (self.arrays.actions if self.many else self.arrays.observations & 1).astype(np.uint8)
        )

    @property
    def modes(self) -> Array:
        """The index in `rule_names` of the rule behind each player's last action. Set it with `start_rules`."""
        return read_only(self.arrays.modes.astype(int))

    @property
    def tft(self) -> Array:
        """Whether Tit-for-Tat chose each player's last action."""
        return read_only((np.array(self.rule_names) == "tit_for_tat")[self.arrays.modes])

    @property
    def learners(self) -> Array:
        """The players who learn by the first rule that has a table of Q values."""
        for number, rule in enumerate(self.arrays.rules):
            if len(rule.table):
                return read_only(self.arrays.holders(self.players, number))
        return np.zeros(0, np.uint32)

    def q_table(self, player: int) -> Array:
        """Returns a read-only copy of a player's values for the first rule with a table, indexed [state, action]."""
        return read_only(self._with_tables()[0].table_of(player))

    @property
    def q_tables(self) -> Array:
        """A writable view of the values of the first rule with a table, indexed [player, state, action]."""
        return self._with_tables()[0].tables

    def memory(self, rule: str) -> Array:
        """Returns a writable view of the players' memory for the rule of this name, indexed [player, cell]."""
        if rule not in self.rule_names:
            raise unknown("rule", rule, self.rule_names)
        return self.arrays.rules[self.rule_names.index(rule)].memory.T

    def count_neighbours(self, marked: Array) -> Array:
        """Returns how many of each player's neighbours are marked, given a boolean for each player."""
        observations = np.empty(self.size, np.uint32)
        rules.observe(self.board, np.asarray(marked, bool).reshape(self.size).astype(np.uint8), observations)
        return (observations >> 1).astype(int)

    def measures(self) -> dict[str, float]:
        """Returns each rule's share, cooperation and payoff, and the other measures that the manual lists."""
        row = np.empty(len(self._measure_names))
        arrays = self.arrays
        measure(
            self.board,
            arrays.modes,
            arrays.observations,
            arrays.payoffs,
            arrays.actions,
            len(self.rule_names),
            row,
        )
        return self._named(row.tolist())

    def learned_values(self) -> float:
        tables = [rule.table for rule in self.arrays.rules]
        return float(sum(table.sum(where=np.isfinite(table)) for table in tables))

    def _named(self, row: list[float]) -> dict[str, float]:
        """Returns a row of measures by name, without those that are NaN because no player belongs to them."""
        pairs = zip(self._measure_names, row, strict=True)
        return {name: value for name, value in pairs if name and not math.isnan(value)}

    def advance_measuring(self, cooperation: Array, every: int) -> list[dict[str, float]]:
        at_once = MOVES_PER_CALL // (self.size * every) * every
        if self.players.updating == "asynchronous" or not at_once or self._watch():
            return super().advance_measuring(cooperation, every)
        link = self.linked()
        measured = []
        for start in range(0, len(cooperation), at_once):
            chunk = cooperation[start : start + at_once]
            steps = self.rounds + np.append(np.arange(every, len(chunk), every), len(chunk))
            rows = np.empty((len(steps), len(self._measure_names)))
            link.refuse_fault(advance_measuring(self.board, link.address, self.rounds, chunk, every, rows))
            self.refuse_nan()
            self.rounds += len(chunk)
            pairs = zip(steps.tolist(), rows.tolist(), strict=True)
            measured += [{"step": step, **self._named(row)} for step, row in pairs]
        return measured

    def begin(self, observations: Array) -> None:
        seen = self._checked_observations(self.game.as_numbers(observations))
        self.note_actions(observations)
        self.see(seen)

    def note_actions(self, observations: Array) -> None:
        """Keeps the players' actions from an environment's observations, if there are more than two strategies."""
        if self.many:
            actions = np.asarray(observations)[:, 0]
            if not np.isin(actions, range(self.game.strategies)).all():
                raise InputError(f"an observation begins with an action from 0 to {self.game.strategies - 1}")
            self.arrays.actions[:] = actions

    def see(self, observations: Array) -> None:
        """Starts an episode as `begin` does, but from observations that are numbers, and need no check."""
        arrays = self.arrays
        arrays.observations[:] = observations
        arrays.last_observations[:] = observations
        if self.many:
            rules.settle(self.board, arrays.actions, arrays.observations, arrays.payoffs)
        else:
            rules.pay(self.board, arrays.observations, arrays.payoffs)
        arrays.paid[:] = arrays.payoffs
        arrays.last_turns[:] = players.NO_TURN
        self.absorbed_at = None

    def act(self) -> Array:
        return np.asarray(Lattices([self]).act()[0])

    def learn(self, observations: Array, rewards: Array) -> None:
        seen = self._checked_observations(self.game.as_numbers(observations)).astype(np.int64)
        self.note_actions(observations)
        Lattices([self]).learn_from_numbers(seen[None], np.array(rewards, float).reshape(1, self.size))
        self.rounds += 1
        self.absorbed_at = None

    def played(self, actions: Array, observations: Array) -> Array:
        if self.many:
            return np.asarray(observations)[..., 0].astype(np.int64)
        return np.asarray(self.game.as_numbers(observations) & 1)

    def frame(self) -> Array:
        return render.frame(self.edges, self.actions, self.rounds, self.arrays.modes > 0)

    def snapshot(self) -> list[Layer]:
        return render.snapshot(self.edges, self.actions, self.game.strategies, self.modes, self.rule_names)

    def frames(self, steps: int, count: int) -> list[Array]:
        """Plays on for `steps` steps, and returns `count` evenly spaced pictures of the players as they learn."""
        pictures = []
        for stride in np.diff(np.unique(np.linspace(0, steps, count + 1).astype(int))):
            self.advance(stride)
            pictures.append(self.frame())
        return pictures

    def frames_of_run(self, count: int) -> list[Array]:
        """Returns `count` pictures of the run so far. Only its last step is stored, so it is played again."""
        if count > 1:
            again = Lattice(self.game, self.players, self.seed)
            pictures = again.frames(self.steps, count)
            if pictures and np.array_equal(again.arrays.observations, self.arrays.observations):
                return pictures
            LOG.warning("This run was not one unbroken simulation, so only its last step can be drawn.")
        return [self.frame()]

    def code_key(self) -> Hashable:
        keys = []
        for index in self._user_rules:
            rule = load_rule(self.players.rules[index])
            keys.append(
                (passes.addresses_of(rule, self.rule_names[index], self.many), *rule.memory, rule.states)
            )
        return tuple(keys)

    def loaded_rules(self) -> list[Rule]:
        """Returns the rules in the order of `rule_names`. It loads the user's files that they name."""
        return list(map(load_rule, self.players.rules))

    def linked(self) -> Link:
        """Returns the link through which kernels reach the players. It is made anew if a user's rule has changed."""
        code = self.code_key() if self._user_rules else None
        if self._link is None or code != self._linked_code:
            self._link = Link(self.board, self.arrays, self.players, self.loaded_rules(), self._noise_key)
            self._linked_code = code
        return self._link

    def get_state(self) -> dict[str, Array]:
        state = super().get_state() | {"layouts": np.array([rule.layout for rule in self.arrays.rules])}
        if self.edges and isinstance(self.game.graph, str):
            # Another version of networkx may draw another graph from the same seed.
            state["edges"] = self.edges.array.copy()
        if self.absorbed_at is not None:
            state["absorbed_at"] = np.array(self.absorbed_at)
        return state

    def set_state(self, state: Mapping[str, Array]) -> None:
        state = migrations.lattice_state(state, self.get_state)
        layouts = _checked_layouts(state.get("layouts"), len(self.rule_names))
        edges = self.edges
        stored_edges = state.get("edges", ())
        if edges and isinstance(self.game.graph, str) and not np.array_equal(stored_edges, edges.array):
            edges = self._checked_edges(stored_edges)
        if edges is not self.edges or layouts != [rule.layout for rule in self.arrays.rules]:
            key = self.arrays.key
            self._set_up(edges, layouts)
            self.arrays.key = key
        modes = self.arrays.modes.copy()
        super().set_state(state)
        self.absorbed_at = int(state["absorbed_at"]) if "absorbed_at" in state else None
        if self.players.mixing == "structural" and (modes != self.arrays.modes).any():
            self._link = None  # it lists each rule's players

    def _advance(self, cooperation: Array) -> None:
        if not (watch := self._watch()):
            self.drive(None, len(cooperation), cooperation)
            return
        played = 0
        if self.absorbed_at is None:
            played, absorbed = self.drive(absorption.until_absorbed, len(cooperation), watch, cooperation)
            if absorbed and (
                played or not self.rounds
            ):  # or else it was absorbed earlier, at an unknown step
                self.absorbed_at = self.rounds + played
        cooperation[played:] = np.count_nonzero(self.arrays.observations & 1) / self.size

    def _watch(self) -> absorption.Watch | None:
        """Returns the test of whether the run is absorbed, or None if something can always change."""
        if self.game.action_noise:
            return None
        return absorption.watch_of_run(self.loaded_rules(), self.arrays.modes, self.players.mixing)

    def drive(self, driver: Any, steps: int, *arguments: Any) -> list[Any]:
        """Plays up to `steps` steps by the main loop, and raises an error if a rule was at fault.

        `driver` is a kernel of `absorption` that calls the loop, or None. Returns what it gives besides the fault.
        """
        link = self.linked()
        if self.players.updating == "synchronous":
            loop = absorption.all_at_once
        elif len(self.rule_names) == 1:
            loop = passes.alone_one_by_one(
                self.loaded_rules()[0], self.rule_names[0], self.many, steps * self.size
            )
        else:
            loop = passes.by_address(self.many)
        arguments = (self.board, link.address, self.rounds, *arguments)
        try:
            fault, *results = absorption.run(driver, loop, *arguments) if driver else (loop(*arguments),)
        except COMPILE_ERRORS:
            raise
        except Exception:  # a user's rule that is inlined into its loop may raise anything
            if len(self.rule_names) > 1 or not self._user_rules:
                raise
            fault, results = passes.RAISED, []
        link.refuse_fault(fault)
        self.refuse_nan()
        return results

    def refuse_nan(self) -> None:
        """Refuses a user's rule that has stored NaN. To check each write instead would slow Q-learning by a fifth."""
        for index in self._user_rules:
            name, arrays = self.rule_names[index], self.arrays.rules[index]
            if np.isnan(arrays.memory).any() or np.isnan(arrays.table).any():
                raise InputError(f"the rule {name} has stored NaN, which 0 / 0 and inf - inf give")

    def _with_tables(self) -> list[RuleArrays]:
        """Returns the arrays of the rules that have a table, or raises an error if none has."""
        found = [rule for rule in self.arrays.rules if len(rule.table)]
        if not found:
            raise InputError(f"there are no Q values: none of {', '.join(self.rule_names)} has a table")
        return found

    def _arrays(self) -> dict[str, Array]:
        arrays = {name: getattr(self.arrays, name) for name in STATE_ARRAYS}
        for number, rule_arrays in enumerate(self.arrays.rules):
            arrays |= {f"table_{number}": rule_arrays.table, f"memory_{number}": rule_arrays.memory}
        return {name: array for name, array in arrays.items() if array.size}

    def _unbounded(self) -> set[str]:
        return {f"{array}_{index}" for array in ("table", "memory") for index in self._user_rules}

    def _check_state(self, state: Mapping[str, Array]) -> None:
        self._checked_observations(state["observations"])
        self._checked_observations(state["last_observations"])
        limits = {"modes": len(self.rule_names), "switching": 2, "actions": self.game.strategies}
        for name, limit in limits.items():
            if not np.isin(state.get(name, ()), range(limit)).all():
                raise InputError(f"the population's {name} must be whole numbers from 0 to {limit - 1}")

    def _checked_edges(self, pairs: Any) -> Edges:
        try:
            edges = as_edges(pairs)
        except ValueError as error:
            raise InputError(f"the population's graph {error}") from None
        if edges.nodes != self.size:
            raise InputError(f"the population's graph must have {self.size} nodes")
        return edges

    def _checked_observations(self, observations: Array) -> Array:
        seen = np.asarray(observations)
        fits = seen.shape == (self.size,) and seen.dtype.kind in "iu"
        if not fits or (seen < 0).any() or (seen > 2 * self.board.degrees + 1).any():
            wanted = "a whole observation from 0 to 2 * neighbours + 1"
            raise InputError(f"the {self.size} players each need {wanted}")
        return seen.astype(np.uint32)


def unread_settings(settings: Players) -> list[str]:
    """Returns those of `alpha`, `gamma`, `epsilon` and `temperature` that none of the rules reads."""
    if not all(map(user_code.can_load, settings.rules)):
        return []
    users_rules = [load_rule(rule) for rule in settings.rules if not is_built_in(rule)]
    read = names_in([(rule.choose, rule.learn) for rule in users_rules])
    return [name for name in READERS if not settings.built_in_reads(name) and name not in read]


def _refuse_unread_settings(settings: Players) -> None:
    for name in unread_settings(settings):
        if not is_default(settings, name):
            raise InputError(f"{name} has no effect, since none of the rules reads me.{name}")


def _checked_layouts(layouts: Any, count: int) -> list[tuple[int, int]]:
    """Returns a stored state's cells of memory and table rows for each of `count` rules, if they are valid."""
    table = np.asarray(layouts)
    fits = table.shape == (count, 2) and table.dtype.kind == "i"
    if not fits or (table < (0, OBSERVATIONS)).any() or (table > (MAX_CELLS, MAX_STATES)).any():
        raise InputError(f"the population's layouts must give the cells and states of {count} rules")
    return [(cells, rows) for cells, rows in table.tolist()]


def refuse_one_hot(settings: Mapping[str, Any]) -> None:
    if settings.get("one_hot"):
        raise InputError(f"one_hot has no effect {ONE_HOT_UNUSED}")


def simulate(
    steps: int = 100_000, seed: int = 0, *, record_every: int | None = None, **settings: Any
) -> Simulation[Lattice]:
    """Runs the lattice's players in one unbroken episode, without RLlib.

    Args:
        steps: The number of rounds.
        seed: The random seed, which also draws any random graph. The same seed gives the same run.
        record_every: The number of steps between rows of the population's measures. With None, none are kept.
        settings: Any settings of the game or the players, such as `rules` or `size`, which is 100 by default.

    Returns:
        The share of cooperators in each step, the population at the end, the measures, and any `absorbed_at`.

    Example:
        >>> simulate(100, size=10, mixing="adaptive").cooperation.shape
        (100,)
    """
    refuse_one_hot(settings)
    finished = simulation.simulate(Lattice, seed, record_every, {"steps": steps, **settings})
    for warning in finished.population.game.warnings():
        LOG.warning(warning)
    return finished


def load(path: str | Path, rules: str | Sequence[str] | None = None) -> Simulation[Lattice]:
    """Reads a stored lattice. It runs no code of the user's but what `rules` names.

    Args:
        path: A run's folder, or a file that `Simulation.save` wrote.
        rules: The user's rules as FILE.py:NAME, which are needed only to play on. The files may have moved, but their
            content must be unchanged.

    Returns:
        The simulation as it stood when it was stored.
    """
    return Simulation.load(Lattice, path, RULE_PLUGINS.named_again(rules))
