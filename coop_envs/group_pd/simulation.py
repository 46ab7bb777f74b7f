"""The group dilemma's agents as one society, and `simulate`."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.group_pd import players, rules
from coop_envs.group_pd.batch import GroupBatch
from coop_envs.group_pd.custom import STRATEGY_PLUGINS, address_of, check_name
from coop_envs.group_pd.settings import PRODUCT, RECIPES, Game, Players, Training
from coop_envs.group_pd.strategies import READERS, STRATEGIES
from coop_envs.jit.streams import draw_keys
from coop_envs.population.population import Crowd, Population, read_only
from coop_envs.running import simulation
from coop_envs.running.simulation import Simulation
from coop_envs.user_code.inspection import where_defined
from coop_envs.user_code.plugins import names_of


class Societies(Crowd):
    """Societies that play side by side, in one set of arrays. Users' strategies are read when an episode begins."""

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
    """Birk's learning agents, with their preferences among strategies. `simulate` makes and runs one.

    Args:
        game: The game's settings.
        settings: The learners' settings.
        seed: The random seed.
    """

    task = "group-pd"
    players_settings = Players
    training_settings = Training
    recipes = RECIPES
    late_share = 0.1
    most_steps_per_iteration = 100
    crowd = Societies
    _has_payoffs = False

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
        """Warns of constants that no strategy reads. A refusal would lock out runs of the first release."""
        recipe = PRODUCT if players.reading == "product" else {}
        return [
            f"{name} has no effect without {' or '.join(readers)} among the strategies."
            for name, readers in READERS.items()
            if getattr(players, name) not in (Players.model_fields[name].default, recipe.get(name))
            and not any(reader in players.strategies for reader in readers)
        ]

    @property
    def preferences(self) -> Array:
        """The preferences, indexed [agent, strategy]. With reading=product they are read-only."""
        preferences = self.arrays.preferences.view()
        preferences.flags.writeable = not self.arrays.product
        return preferences

    def favourites(self) -> Array:
        """Returns each agent's most preferred strategy. Ties are broken at random, without affecting the run."""
        rng = np.random.default_rng([self.seed, self.rounds])
        tied = self.preferences == self.preferences.max(axis=1, keepdims=True)
        return read_only((tied + rng.random(tied.shape)).argmax(axis=1))

    def favourite_shares(self) -> Array:
        """Returns, for each strategy, the share of agents whose favourite it is."""
        return np.bincount(self.favourites(), minlength=len(self.strategy_names)) / self.size

    def measures(self) -> dict[str, float]:
        """Returns the share of agents whose favourite is each strategy, and what each strategy last paid.

        `prefer_STRATEGY` is that share. `payoff_STRATEGY` is the mean payoff for each game of the last time step,
        among the agents who played the strategy in it. It is left out if none did.
        """
        shares = self.favourite_shares()
        measures = {f"prefer_{name}": float(shares[index]) for index, name in enumerate(self.strategy_names)}
        if self._has_payoffs and not self._games_played:
            counts = np.bincount(self.arrays.active)
            totals = np.bincount(self.arrays.active, self.arrays.earned)
            for index in np.flatnonzero(counts):
                mean = totals[index] / (counts[index] * self.game.games)
                measures[f"payoff_{self.strategy_names[index]}"] = float(mean)
        return measures

    def get_state(self) -> dict[str, Array]:
        last_step = {"active": self.arrays.active.copy(), "earned": self.arrays.earned.copy()}
        return super().get_state() | (last_step if self._has_payoffs else {})

    def set_state(self, state: Mapping[str, Array]) -> None:
        super().set_state(state)
        self._has_payoffs = "earned" in state  # earlier releases did not store them
        if self._has_payoffs:
            self.arrays.active[:] = state["active"]
            self.arrays.earned[:] = state["earned"]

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
        self._has_payoffs = True
        self.rounds += 1

    def levels(self, arrays: players.PlayerArrays, round_: int, games_played: int) -> Array:
        """Returns the next level of each agent in `arrays`, whose groups have played `games_played` games."""
        levels = np.empty(len(arrays.active))
        self._refuse_fault(players.act(arrays, round_ * self.size, games_played == 0, levels))
        return levels

    def code_key(self) -> Hashable:
        return tuple(self._linked_arrays().addresses.tolist())

    def frames(self, steps: int, count: int) -> list[Array]:
        """Learns for `steps` time steps, and returns pictures of the `count` games that follow."""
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
        self._has_payoffs = True

    def _arrays(self) -> dict[str, Array]:
        names = ["preferences", "observations", *(["log_preferences"] if self.arrays.product else [])]
        return {name: getattr(self.arrays, name) for name in names}

    def _check_state(self, state: Mapping[str, Array]) -> None:
        if (state["preferences"] < 0).any():
            raise InputError("the society's preferences must not be negative")
        if "earned" in state:
            active, earned = np.asarray(state.get("active")), np.asarray(state["earned"])
            known = np.isin(active, range(len(self.strategy_names))).all()
            if not (active.shape == earned.shape == (self.size,) and known and np.isfinite(earned).all()):
                raise InputError("the society's active and earned must give each agent's strategy and payoff")

    def _observe(self, observations: Array) -> None:
        if np.shape(observations) != self.arrays.observations.shape:
            raise InputError(f"the observations must have the shape {self.arrays.observations.shape}")
        self.arrays.observations[:] = observations

    def _linked_arrays(self) -> players.PlayerArrays:
        """Returns the agents' arrays, after compiling users' strategies and noting their addresses in this process."""
        for index, strategy in enumerate(self.players.strategies):
            if strategy not in STRATEGIES:
                self.arrays.addresses[index] = address_of(strategy)
        return self.arrays

    def _refuse_fault(self, strategy: int) -> None:
        """Raises an error that names the strategy with this index, unless the index is NO_FAULT."""
        if strategy != players.NO_FAULT:
            name = self.strategy_names[strategy]
            listed = self.players.strategies[strategy]
            where = "" if listed in STRATEGIES else where_defined(STRATEGY_PLUGINS.load(listed))
            raise InputError(
                f"the strategy {name} returned NaN or infinity, or raised an error. It must give a level{where}"
            )


def simulate(
    steps: int = 10_000, seed: int = 0, *, record_every: int | None = None, **settings: Any
) -> Simulation[Society]:
    """Runs a society of Birk's learners, without RLlib.

    Args:
        steps: The number of time steps. The groups are drawn anew for each.
        seed: The random seed. The same seed gives the same run.
        record_every: The number of steps between rows of the society's measures. With None, none are kept.
        settings: Any settings of the game or the learners, such as `group_size` or `sharpness`.

    Returns:
        The mean level of cooperation in each step, the society at the end, and the measures.

    Example:
        >>> simulate(100, strategies=["NA"]).final_cooperation
        0.0
    """
    return simulation.simulate(Society, seed, record_every, {"steps": steps, **settings})


def load(path: str | Path, strategies: str | Sequence[str] | None = None) -> Simulation[Society]:
    """Reads a stored society. It runs no code of the user's.

    Args:
        path: A run's folder, or a file that `Simulation.save` wrote.
        strategies: The user's strategies as FILE.py:NAME, which are needed only to play on. The files may have moved,
            but their content must be unchanged.

    Returns:
        The simulation as it stood when it was stored.
    """
    return Simulation.load(Society, path, STRATEGY_PLUGINS.named_again(strategies))
