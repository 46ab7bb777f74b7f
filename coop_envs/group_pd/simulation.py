"""The group dilemma's agents as one society, and `simulate`."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.group_pd import custom, players, rules
from coop_envs.group_pd.batch import GroupBatch
from coop_envs.group_pd.repertoire import STRATEGIES, STRATEGY_PLUGINS, check_name
from coop_envs.group_pd.settings import PRODUCT, RECIPES, Game, Players, Training
from coop_envs.group_pd.strategies import READERS
from coop_envs.jit.streams import draw_keys
from coop_envs.population.population import Crowd, Population, read_only
from coop_envs.running import simulation
from coop_envs.running.simulation import Simulation
from coop_envs.user_code.inspection import where_defined
from coop_envs.user_code.plugins import names_of


class Societies(Crowd):
    """All their agents in one set of arrays. Strategies' code is taken as it stands when an episode begins."""

    def __init__(self, populations: Sequence["Society"]) -> None:
        super().__init__(populations)
        self._first = populations[0]
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(society.arrays, name) for society in populations])
            for name in players.BY_AGENT
        }
        self._arrays = self._first.arrays._replace(**joined)
        self._rounds = self._first.rounds
        self._games_played = 0
        self._linked = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_linked": False}

    def begin(self, observations: Array) -> None:
        self._arrays.observations[:] = observations.reshape(-1, 4)
        self._games_played = 0
        self._linked = False

    def act(self) -> Array:
        if not self._linked:
            self._arrays.addresses[:] = self._first.code_key()
            self._linked = True
        levels = self._first.levels(self._arrays, self._rounds, self._games_played)
        return levels.reshape(len(self.populations), -1, 1)

    def learn(self, observations: Array, rewards: Array) -> None:
        games = self._first.game.games
        self._arrays.observations[:] = observations.reshape(-1, 4)
        self._games_played = (self._games_played + 1) % games
        players.learn(self._arrays, rewards.reshape(len(self._arrays.earned)), games, self._games_played == 0)
        self._rounds += 1


class Society(Population):
    task = "group-pd"
    players_settings = Players
    training_settings = Training
    recipes = RECIPES
    late_share = 0.1
    most_steps_per_iteration = 100
    crowd = Societies

    def __init__(self, game: Game, settings: Players, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.strategy_names = names_of(settings.strategies)
        self.groups = rules.make_groups(game, draw_keys(self._world_rng))
        self.arrays = players.make_player_arrays(settings, rules.first_observations(game), self._players_rng)
        self._games_played = 0

    @classmethod
    def check_code(cls, players: Players) -> None:
        for strategy in players.strategies:
            if strategy not in STRATEGIES:
                check_name(strategy)
                STRATEGY_PLUGINS.load(strategy)

    @classmethod
    def idle_settings(cls, players: Players) -> list[str]:
        """They are not refused, since the first release's runs may have them. A recipe's are not the user's."""
        recipe = PRODUCT if players.reading == "product" else {}
        return [
            f"{name} has no effect without {' or '.join(readers)} among the strategies."
            for name, readers in READERS.items()
            if getattr(players, name) not in (Players.model_fields[name].default, recipe.get(name))
            and not any(reader in players.strategies for reader in readers)
        ]

    @property
    def preferences(self) -> Array:
        """Indexed [agent, strategy], in the order of `strategy_names`. In the product reading, it is read-only."""
        preferences = self.arrays.preferences.view()
        preferences.flags.writeable = not self.arrays.product
        return preferences

    def favourites(self) -> Array:
        """Each agent's most preferred strategy. Ties are broken at random, without a trace in the run."""
        rng = np.random.default_rng([self.seed, self.rounds])
        tied = self.preferences == self.preferences.max(axis=1, keepdims=True)
        return read_only((tied + rng.random(tied.shape)).argmax(axis=1))

    def measures(self) -> dict[str, float]:
        """The share of agents who prefer each strategy most."""
        counts = np.bincount(self.favourites(), minlength=len(self.strategy_names)).tolist()
        return {
            f"prefer_{name}": count / self.size
            for name, count in zip(self.strategy_names, counts, strict=True)
        }

    def begin(self, observations: Array) -> None:
        self._observe(observations)
        self._games_played = 0

    def act(self) -> Array:
        return self.levels(self._linked_arrays(), self.rounds, self._games_played).astype(np.float32)[:, None]

    def learn(self, observations: Array, rewards: Array) -> None:
        payoffs = np.array(rewards, float).reshape(self.size)
        self._observe(observations)
        self._games_played = (self._games_played + 1) % self.game.games
        players.learn(self.arrays, payoffs, self.game.games, self._games_played == 0)
        self.rounds += 1

    def levels(self, arrays: players.PlayerArrays, round_: int, games_played: int) -> Array:
        """The next levels of these agents, who belong to societies like this one."""
        levels = np.empty(len(arrays.active))
        self._refuse_fault(players.act(arrays, round_ * self.size, games_played == 0, levels))
        return levels

    def code_key(self) -> Hashable:
        return tuple(self._linked_arrays().addresses.tolist())

    def frames(self, steps: int, count: int) -> list[Array]:
        """The games that follow the learning."""
        self.advance(steps)
        batch = GroupBatch(self.game.changed({"max_cycles": count}), 1, self.seed)
        self.begin(batch.observations[0])
        pictures = []
        while not batch.over:
            batch.step(self.act()[None])
            self.learn(batch.observations[0], batch.rewards[0])
            pictures.append(batch.frame(0))
        return pictures

    def _advance(self, cooperation: Array) -> None:
        self._refuse_fault(players.advance(self.groups, self._linked_arrays(), self.steps, cooperation))

    def _arrays(self) -> dict[str, Array]:
        names = ["preferences", "observations", *(["log_preferences"] if self.arrays.product else [])]
        return {name: getattr(self.arrays, name) for name in names}

    def _check_state(self, state: Mapping[str, Array]) -> None:
        if (state["preferences"] < 0).any():
            raise InputError("the society's preferences must not be negative")

    def _observe(self, observations: Array) -> None:
        if np.shape(observations) != self.arrays.observations.shape:
            raise InputError(f"the observations must have the shape {self.arrays.observations.shape}")
        self.arrays.observations[:] = observations

    def _linked_arrays(self) -> players.PlayerArrays:
        """Addresses hold in one process alone, and a user's code is first run when it has to play."""
        for index, strategy in enumerate(self.players.strategies):
            if strategy not in STRATEGIES:
                self.arrays.addresses[index] = custom.address_of(strategy)
        return self.arrays

    def _refuse_fault(self, strategy: int) -> None:
        if strategy != players.NO_FAULT:
            name = self.strategy_names[strategy]
            given = self.players.strategies[strategy]
            where = "" if given in STRATEGIES else where_defined(STRATEGY_PLUGINS.load(given))
            raise InputError(
                f"the strategy {name} returned NaN or infinity, or raised an error. It must give a level{where}"
            )


def simulate(
    steps: int = 10_000, seed: int = 0, *, record_every: int | None = None, **settings: Any
) -> Simulation[Society]:
    """One run of `steps` regroupings, with any setting of the game or the players."""
    return simulation.simulate(Society, seed, record_every, {"steps": steps, **settings})


def load(path: str | Path, strategies: str | Sequence[str] | None = None) -> Simulation[Society]:
    """Reads a run, or what `Simulation.save` wrote. It runs no code.

    Args:
        path: The run's folder, or the file.
        strategies: To play on, the society's own strategies as FILE.py:NAME. The files may lie anywhere, and
            must have the content that it learned with.
    """
    return Simulation.load(Society, path, STRATEGY_PLUGINS.named_again(strategies))
