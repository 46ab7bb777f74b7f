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
from coop_envs.lattice_pd import passes, players, render, rules
from coop_envs.lattice_pd.arrays import OBSERVATIONS, Link, PlayerArrays, RuleArrays, layout_of, link
from coop_envs.lattice_pd.graphs import Edges, as_edges
from coop_envs.lattice_pd.measures import advance_measuring, check_rule_names, measure, measure_names
from coop_envs.lattice_pd.settings import RECIPES, RULE_PLUGINS, Game, Players, Training, as_rule, ships
from coop_envs.lattice_pd.update_rules import MAX_CELLS, MAX_STATES, READERS, RULES, SOURCE_UPDATING, Rule
from coop_envs.population.population import MOVES_PER_CALL, Crowd, Flag, Population, read_only
from coop_envs.running import simulation
from coop_envs.running.simulation import Simulation
from coop_envs.user_code.inspection import names_in
from coop_envs.user_code.plugins import names_of

LOG = logging.getLogger(__name__)
ROUNDS_BETWEEN_CHECKS = 50
CHEQUERBOARD = Flag(
    name="a chequerboard",
    measure="unlike_neighbours",
    threshold=0.75,  # halfway from the most that a random mix gives to a whole chequerboard
    explanation="over 75% of neighbours did the opposite of each other (last_unlike_neighbours). "
    "Cooperation then measures that pattern, and is no mixed population's level.",
)


class Lattices(Crowd):
    """Rules' code is taken as it stands when an episode begins."""

    def __init__(self, populations: Sequence["Lattice"]) -> None:
        super().__init__(populations)
        self._links: list[Link] = []
        self._rounds = populations[0].rounds

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_links": []}

    def begin(self, observations: Array) -> None:
        for lattice, seen in zip(self.populations, observations, strict=True):
            lattice.see(seen)
        self._links = []

    def act(self) -> Array:
        actions = np.empty((len(self.populations), self.populations[0].size), np.int64)
        self._run(players.act, actions)
        return actions

    def learn(self, observations: Array, rewards: Array) -> None:
        self._run(players.learn, observations, rewards)
        self._rounds += 1
        if self._rounds % ROUNDS_BETWEEN_CHECKS == 0:
            for lattice in self.populations:
                lattice.refuse_nan()

    def _run(self, kernel: Any, *arrays: Array) -> None:
        if not self._links:
            self._links = [lattice.linked() for lattice in self.populations]
            self._places = np.array([own.place for own in self._links])
        self._links[0].refuse(kernel(self._places, self._rounds, *arrays))


class Lattice(Population):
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
        self.rule_names = names_of(settings.rules)
        self._measure_names = measure_names(self.rule_names)
        self._own_rules = [index for index, rule in enumerate(settings.rules) if not ships(rule)]
        # A rule that cannot be loaded has the layout of the state that is to come.
        layouts = [layout_of(_load(rule)) if user_code.can_load(rule) else (0, 0) for rule in settings.rules]
        self._set_up(rules.edges_of(game, self._world_rng), layouts)
        self._place_first()

    @classmethod
    def check_code(cls, players: Players) -> None:
        check_rule_names(players.rules)
        _refuse_unread_settings(players)

    @classmethod
    def how_played(cls, players: Players) -> list[str]:
        how = "all at once" if players.updating == "synchronous" else "one at a time, in random order"
        sentences = [f"With updating={players.updating}, the players updated {how}."]
        for rule, updating in SOURCE_UPDATING.items():
            if rule in players.rules and updating != players.updating:
                sentences.append(f"The published results of {rule} are for updating={updating}, and differ.")
        return sentences

    def _set_up(self, edges: Edges | None, layouts: list[tuple[int, int]]) -> None:
        self.edges = edges
        """The pairs of neighbours, or None on the torus."""
        self.board = rules.make_board(self.game, edges)
        self.arrays = PlayerArrays(self.board, self.players, layouts, self._players_rng)
        self._link: Link | None = None
        self._linked_code: Hashable = None

    def _place_first(self) -> None:
        observations = np.empty(self.size, np.uint32)
        rules.observe(self.board, rules.first_actions(self.game, self._world_rng, 1)[0], observations)
        (self._noise_key,) = rules.noise_keys(self.game, self._world_rng, 1)
        self.see(observations)
        if not all(map(user_code.can_load, self.players.rules)):
            return
        for rule, own in zip(self.players.rules, self.arrays.rules, strict=True):
            own.memory.T[:] = _load(rule).memory
        if self.players.start_q is not None:
            for own in self._with_tables():
                own.place(self.players.start_q)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_link": None}

    @property
    def actions(self) -> Array:
        """Each player's last action. It is read-only: the setting `start` places actions."""
        return read_only((self.arrays.observations & 1).astype(np.uint8))

    @property
    def modes(self) -> Array:
        """The rule that chose each player's last action, as its place in `rule_names`.

        It is read-only: the setting `start_rules` places rules.
        """
        return read_only(self.arrays.modes.astype(int))

    @property
    def tft(self) -> Array:
        """Whether Tit-for-Tat chose each player's last action."""
        return read_only((np.array(self.rule_names) == "tit_for_tat")[self.arrays.modes])

    @property
    def learners(self) -> Array:
        """The players who update their Q values."""
        if not any(len(own.table) for own in self.arrays.rules):
            return np.zeros(0, np.uint32)
        return read_only(self.arrays.holders(self.players, self.arrays.rules.index(self._learning())))

    def q_table(self, player: int) -> Array:
        """A read-only copy of one player's values, indexed [state, action], for the first rule that has a table."""
        return read_only(self._learning().table_of(player))

    @property
    def q_tables(self) -> Array:
        """All of that rule's values, indexed [player, state, action]. What you write to it holds."""
        return self._learning().tables

    def memory(self, rule: str) -> Array:
        """The players' memory for a rule, indexed [player, cell]. What you write to it holds."""
        if rule not in self.rule_names:
            raise unknown("rule", rule, self.rule_names)
        return self.arrays.rules[self.rule_names.index(rule)].memory.T

    @property
    def unlike_neighbours(self) -> float:
        """The share of pairs of neighbours whose last actions differ.

        Where half cooperate, it is 1 on a chequerboard, 0.5 in a random mix, and near 0 in large clusters.
        """
        return self.measures()["unlike_neighbours"]

    def count_neighbours(self, marked: Array) -> Array:
        """How many of each player's neighbours are marked."""
        observations = np.empty(self.size, np.uint32)
        rules.observe(self.board, np.asarray(marked, bool).reshape(self.size).astype(np.uint8), observations)
        return (observations >> 1).astype(int)

    def measures(self) -> dict[str, float]:
        """The rules' shares, cooperation by rule and kind of pair, and `unlike_neighbours`."""
        row = np.empty(len(self._measure_names))
        measure(self.board, self.arrays.modes, self.arrays.observations, len(self.rule_names), row)
        return self._named(row.tolist())

    def learned_values(self) -> float:
        tables = [rule.table for rule in self.arrays.rules]
        return float(sum(table.sum(where=np.isfinite(table)) for table in tables))

    def _named(self, row: list[float]) -> dict[str, float]:
        pairs = zip(self._measure_names, row, strict=True)
        return {name: value for name, value in pairs if name and not math.isnan(value)}

    def advance_measuring(self, cooperation: Array, every: int) -> list[dict[str, float]]:
        at_once = MOVES_PER_CALL // (self.size * every) * every
        if self.players.updating == "asynchronous" or not at_once:
            return super().advance_measuring(cooperation, every)
        own = self.linked()
        arrays = self.arrays.modes, self.arrays.observations, len(self.rule_names)
        measured = []
        for start in range(0, len(cooperation), at_once):
            part = cooperation[start : start + at_once]
            steps = self.rounds + np.append(np.arange(every, len(part), every), len(part))
            rows = np.empty((len(steps), len(self._measure_names)))
            own.refuse(advance_measuring(self.board, own.place, self.rounds, part, every, arrays, rows))
            self.refuse_nan()
            self.rounds += len(part)
            pairs = zip(steps.tolist(), rows.tolist(), strict=True)
            measured += [{"step": step, **self._named(row)} for step, row in pairs]
        return measured

    def begin(self, observations: Array) -> None:
        self.see(self._checked(observations))

    def see(self, observations: Array) -> None:
        """`begin`, from observations that the game itself has made."""
        arrays = self.arrays
        arrays.observations[:] = observations
        arrays.last_observations[:] = observations
        rules.pay(self.board, arrays.observations, arrays.payoffs)
        arrays.paid[:] = arrays.payoffs
        arrays.last_turns[:] = players.NO_TURN

    def act(self) -> Array:
        return np.asarray(Lattices([self]).act()[0])

    def learn(self, observations: Array, rewards: Array) -> None:
        seen = self._checked(observations).astype(np.int64)
        Lattices([self]).learn(seen[None], np.array(rewards, float).reshape(1, self.size))
        self.rounds += 1

    def played(self, actions: Array, observations: Array) -> Array:
        return observations & 1

    def frame(self) -> Array:
        return render.frame(self.edges, self.actions, self.rounds, self.arrays.modes > 0)

    def frames(self, steps: int, count: int) -> list[Array]:
        """The players are shown as they learn, at evenly spaced steps."""
        pictures = []
        for stride in np.diff(np.unique(np.linspace(0, steps, count + 1).astype(int))):
            self.advance(stride)
            pictures.append(self.frame())
        return pictures

    def frames_of_run(self, count: int) -> list[Array]:
        """Only the last step is stored, so the earlier ones are played again from the seed."""
        if count > 1:
            again = Lattice(self.game, self.players, self.seed)
            pictures = again.frames(self.steps, count)
            if pictures and np.array_equal(again.arrays.observations, self.arrays.observations):
                return pictures
            LOG.warning("This run was not one unbroken simulation, so only its last step can be drawn.")
        return [self.frame()]

    def code_key(self) -> Hashable:
        own = ((_load(self.players.rules[index]), self.rule_names[index]) for index in self._own_rules)
        return tuple((passes.addresses_of(rule, name), *rule.memory, rule.states) for rule, name in own)

    def linked(self) -> Link:
        """Addresses hold in one process alone, and a user's code is first compiled when it has to play."""
        code = self.code_key() if self._own_rules else None
        if self._link is None or code != self._linked_code:
            loaded = list(map(_load, self.players.rules))
            self._link = link(self.board, self.arrays, self.players, loaded, self._noise_key)
            self._linked_code = code
        return self._link

    def get_state(self) -> dict[str, Array]:
        state = super().get_state() | {"layouts": np.array([own.layout for own in self.arrays.rules])}
        # Another version of networkx may draw another graph from the same seed.
        return state | (
            {"edges": self.edges.array.copy()} if self.edges and isinstance(self.game.graph, str) else {}
        )

    def set_state(self, state: Mapping[str, Array]) -> None:
        state = migrations.lattice_state(state, self.get_state)
        layouts = _checked_layouts(state.get("layouts"), len(self.rule_names))
        edges = self.edges
        if (
            edges
            and isinstance(self.game.graph, str)
            and not np.array_equal(state.get("edges", ()), edges.array)
        ):
            edges = self._checked_edges(state.get("edges", ()))
        if edges is not self.edges or layouts != [own.layout for own in self.arrays.rules]:
            key = self.arrays.key
            self._set_up(edges, layouts)
            self.arrays.key = key
        modes = self.arrays.modes.copy()
        super().set_state(state)
        if self.players.mixing == "structural" and (modes != self.arrays.modes).any():
            self._link = None  # it lists each rule's players

    def _advance(self, cooperation: Array) -> None:
        own = self.linked()
        arguments = self.board, own.place, self.rounds, cooperation
        if self.players.updating == "synchronous":
            own.refuse(players.advance(*arguments, 0))
        elif len(self.rule_names) == 1:
            own.refuse(passes.alone_one_by_one(_load(self.players.rules[0]), self.rule_names[0])(*arguments))
        else:
            own.refuse(players.advance_one_by_one(*arguments))
        self.refuse_nan()

    def refuse_nan(self) -> None:
        """Every comparison with a NaN is quietly false. To look at each write would slow Q-learning by a fifth."""
        for index in self._own_rules:
            own = self.arrays.rules[index]
            if np.isnan(own.memory).any() or np.isnan(own.table).any():
                raise InputError(
                    f"the rule {self.rule_names[index]} has stored NaN, which 0 / 0 and inf - inf give"
                )

    def _learning(self) -> RuleArrays:
        return self._with_tables()[0]

    def _with_tables(self) -> list[RuleArrays]:
        found = [own for own in self.arrays.rules if len(own.table)]
        if not found:
            raise InputError(f"there are no Q values: none of {', '.join(self.rule_names)} has a table")
        return found

    def _arrays(self) -> dict[str, Array]:
        names = ("modes", "switching", "observations", "last_observations", "payoffs", "paid", "last_turns")
        arrays = {name: getattr(self.arrays, name) for name in names}
        for number, own in enumerate(self.arrays.rules):
            arrays |= {f"table_{number}": own.table, f"memory_{number}": own.memory}
        return {name: array for name, array in arrays.items() if array.size}

    def _unbounded(self) -> set[str]:
        return {f"{kind}_{index}" for kind in ("table", "memory") for index in self._own_rules}

    def _check_state(self, state: Mapping[str, Array]) -> None:
        self._checked(state["observations"])
        self._checked(state["last_observations"])
        for name, limit in (("modes", len(self.rule_names)), ("switching", 2)):
            if not np.isin(state[name], range(limit)).all():
                raise InputError(f"the population's {name} must be whole numbers from 0 to {limit - 1}")

    def _checked_edges(self, pairs: Any) -> Edges:
        try:
            edges = as_edges(pairs)
        except ValueError as error:
            raise InputError(f"the population's graph {error}") from None
        if edges.nodes != self.size:
            raise InputError(f"the population's graph must have {self.size} nodes")
        return edges

    def _checked(self, observations: Array) -> Array:
        seen = np.asarray(observations)
        fits = seen.shape == (self.size,) and seen.dtype.kind in "iu"
        if not fits or (seen < 0).any() or (seen > 2 * self.board.degrees + 1).any():
            raise InputError(
                f"the {self.size} players each need a whole observation from 0 to 2 * neighbours + 1"
            )
        return seen.astype(np.uint32)


def _load(rule: Any) -> Rule:
    return RULES[rule] if ships(rule) else as_rule(RULE_PLUGINS.load(rule))


def _refuse_unread_settings(settings: Players) -> None:
    if not all(map(user_code.can_load, settings.rules)):
        return
    users_rules = [_load(rule) for rule in settings.rules if not ships(rule)]
    read = names_in([(rule.choose, rule.learn) for rule in users_rules])
    for name, reader in READERS.items():
        if not is_default(settings, name) and reader not in settings.rules and name not in read:
            raise InputError(f"{name} has no effect, since none of the rules reads me.{name}")


def _checked_layouts(layouts: Any, count: int) -> list[tuple[int, int]]:
    given = np.asarray(layouts)
    fits = given.shape == (count, 2) and given.dtype.kind == "i"
    if not fits or (given < (0, OBSERVATIONS)).any() or (given > (MAX_CELLS, MAX_STATES)).any():
        raise InputError(f"the population's layouts must give the cells and states of {count} rules")
    return [(cells, rows) for cells, rows in given.tolist()]


def simulate(
    steps: int = 100_000, seed: int = 0, *, record_every: int | None = None, **settings: Any
) -> Simulation[Lattice]:
    """One unbroken run, as in `simulate(5000, rules="fermi", updating="asynchronous").final_cooperation`.

    Args:
        steps: Its length.
        seed: It repeats the run, and draws any random graph.
        record_every: Keep the population's measures after every so many steps.
        settings: Any of the game or the players. The torus's side is 100 by default.
    """
    return simulation.simulate(Lattice, seed, record_every, {"steps": steps, **settings})


def load(path: str | Path, rules: str | Sequence[str] | None = None) -> Simulation[Lattice]:
    """Reads a run, or what `Simulation.save` wrote. It runs no code but what `rules` names.

    Args:
        path: The run's folder, or the file.
        rules: To play on, the population's own rules as FILE.py:NAME. The files may lie anywhere, and must have
            the content that it learned with.
    """
    return Simulation.load(Lattice, path, RULE_PLUGINS.named_again(rules))
