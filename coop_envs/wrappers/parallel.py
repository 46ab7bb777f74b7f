"""The PettingZoo environment of any task: a batch of one episode, with a background in the seats that are not focal."""

import contextlib
import contextvars
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Dict, MultiDiscrete, Space
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game import checks
from coop_envs.game.spaces import as_dict, is_masked, mask_parts
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.scenario import Scenario, find_scenario
from coop_envs.tasks.variants import background_values
from coop_envs.wrappers.substrate import Substrate, checked_render_mode

ByAgent = dict[str, Any]
ACCOUNT = "game_account"
_ACCOUNTING = contextvars.ContextVar("accounting", default=False)


class Account(NamedTuple):
    """One agent's step as the game itself had it, before any wrapper changed its observation, action or reward."""

    observation: Any
    action: Any
    totals: dict[str, float]
    """The agent's return, steps and counts of events so far in the episode."""
    rewards: Array
    """Every seat's reward in this step, the background's too."""
    all_totals: dict[str, Array]
    """The same totals for every seat of the game, the background's too."""


@contextlib.contextmanager
def accounting() -> Iterator[None]:
    """In this block, each agent's info also holds an `Account`, under the key `ACCOUNT`."""
    token = _ACCOUNTING.set(True)
    try:
        yield
    finally:
        _ACCOUNTING.reset(token)


class FlatMaskMultiDiscrete(MultiDiscrete):
    """A `MultiDiscrete` whose `sample` also takes an observation's `action_mask`, as PettingZoo's users expect."""

    def sample(self, mask: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(mask, np.ndarray):
            mask = tuple(part.astype(np.int8) for part in mask_parts(mask, self))
        return super().sample(mask, *arguments, **keywords)


class GameEnv(ParallelEnv):
    """A task's PettingZoo parallel environment, which `pettingzoo.make` and `make_scenario` return.

    Its agents `agent_0`, `agent_1` and so on are the game's focal seats. A call that is refused changes nothing.
    """

    def __init__(self, substrate: Substrate) -> None:
        self.substrate = substrate
        self.metadata = dict(substrate.metadata)
        self.possible_agents = [f"agent_{index}" for index in range(len(self.focal))]
        self.agents: list[str] = []
        self._seats = list(zip(self.possible_agents, self.focal, strict=True))
        _, observation, action = substrate.spaces
        if is_masked(observation) and isinstance(action, MultiDiscrete):
            action = FlatMaskMultiDiscrete(action.nvec, action.nvec.dtype.name)
        # Each agent's space has its own generator, and those of a Dict are in its parts.
        duplicate = copy.deepcopy if isinstance(observation, Dict) else copy.copy
        self.observation_spaces = {agent: duplicate(observation) for agent in self.possible_agents}
        self.action_spaces = {agent: copy.copy(action) for agent in self.possible_agents}
        self.state_space = substrate.task.rules.state_space(self.game)
        # Made at the first reset, so that pickled copies of a new environment do not share a stream.
        self._rng: np.random.Generator | None = None
        self._totals: dict[str, Array] = {}

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    @property
    def game(self) -> Any:
        """The game's settings. New ones, such as `env.game.changed({...})`, hold from the next reset."""
        return self.substrate.game

    @game.setter
    def game(self, game: Any) -> None:
        self.substrate.change_game(game)

    @property
    def max_cycles(self) -> int:
        """The game's setting of this name, which PettingZoo lets users set on the environment."""
        return self.substrate.game.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self.game = self.game.changed({"max_cycles": steps})

    @property
    def render_mode(self) -> str | None:
        return self.substrate.render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self.substrate.render_mode = checked_render_mode(mode)

    @property
    def focal(self) -> list[int]:
        """The seats of the game that the agents take."""
        return self.substrate.focal

    @property
    def batch(self) -> Any:
        """The episode under way, as a batch of one."""
        return self.substrate.batch

    @property
    def np_random(self) -> np.random.Generator:
        """The generator from which the next episodes are drawn. Setting it seeds them."""
        if self._rng is None:
            self._rng = np.random.default_rng()
        return self._rng

    @np_random.setter
    def np_random(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        rng = self.np_random if seed is None else np.random.default_rng(seed)
        self.substrate.begin(1, rng, options)
        self._rng = rng
        self.agents = self.possible_agents.copy()
        self._totals = {}
        return self._observations(), self._infos()

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents:
            raise InputError("call reset() before step(): no episode is under way")
        batch = self.substrate.step(np.array([self._checked(actions)]))
        terminated = batch.any_terminated
        truncated = batch.cycle >= batch.game.max_cycles and not terminated
        if terminated or truncated:
            self.agents = []
        return (
            self._observations(),
            self._by_agent(batch.rewards[0].tolist()),
            dict.fromkeys(self.possible_agents, terminated),
            dict.fromkeys(self.possible_agents, truncated),
            self._infos(),
        )

    def state(self) -> Array:
        return self.substrate.batch.state(0)

    def render(self) -> Array | str | None:
        return self.substrate.render(0)

    def _observations(self) -> ByAgent:
        observations = self.batch.observations[0]
        by_agent = self._by_agent(observations)
        return (
            {agent: as_dict(seen) for agent, seen in by_agent.items()}
            if observations.dtype.names
            else by_agent
        )

    def _by_agent(self, by_seat: Any) -> ByAgent:
        return {agent: by_seat[seat] for agent, seat in self._seats}

    def _checked(self, actions: Mapping[str, Any]) -> list[Any]:
        """Returns the agents' actions in their order, and refuses any that is missing, extra or outside the space."""
        if not isinstance(actions, dict | Mapping):
            raise InputError(f"actions must be a dict with one entry per agent, not {type(actions).__name__}")
        space = self.substrate.spaces.action
        try:
            checked = [checks.action(agent, actions[agent], space) for agent in self.agents]
        except KeyError as missing:
            raise InputError(f"no action was given for {missing.args[0]}") from None
        if len(actions) > len(checked):
            stranger = (actions.keys() - self.agents).pop()
            raise InputError(f"an action was given for {stranger!r}, who is not playing")
        return checked

    def _infos(self) -> ByAgent:
        """Returns each agent's info, which holds its events of the last step."""
        events = self.substrate.infos.items()
        infos: ByAgent = {}
        for agent, seat in self._seats:
            infos[agent] = {name: values.item(seat) + 0 for name, values in events}  # a flag as 0 or 1
        if _ACCOUNTING.get():
            self._add_accounts(infos)
        return infos

    def _add_accounts(self, infos: ByAgent) -> None:
        """Adds the last step to the episode's totals, and puts an `Account` into each agent's info."""
        batch = self.batch
        for name, values in {"return": batch.rewards, **batch.events}.items():
            self._totals[name] = self._totals.get(name, 0.0) + values[0].astype(float)
        all_totals = {**self._totals, "steps": np.full(batch.seats, float(batch.cycle))}
        for agent, seat in self._seats:
            action = None if batch.last_actions is None else batch.last_actions[0, seat]
            totals = {name: float(values[seat]) for name, values in all_totals.items()}
            observation = np.array(batch.observations[0, seat])
            infos[agent][ACCOUNT] = Account(observation, action, totals, batch.rewards[0], all_totals)


def parallel_env(task: TaskLike, render_mode: str | None = None, **settings: Any) -> GameEnv:
    """Returns the task's PettingZoo parallel environment, with an agent in every seat."""
    return GameEnv(Substrate(find_task(task), settings, None, None, render_mode))


def aec_env(task: TaskLike, **settings: Any) -> AECEnv:
    return parallel_to_aec(parallel_env(task, **settings))


def make_scenario(
    task: TaskLike,
    name: str | Scenario | None = None,
    *,
    focal: Sequence[int] | None = None,
    render_mode: str | None = None,
    **settings: Any,
) -> GameEnv:
    """Makes a PettingZoo parallel environment in which you play the focal seats, and a scenario plays the others.

    A background that learns goes on from one episode to the next, and starts afresh when `reset` gets a seed.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        name: One of the task's scenarios, its name, or a composition such as `cleaner:2,free_rider:4`.
            By default, the first.
        focal: The seats that you play, by default the scenario's own. They become `agent_0`, `agent_1` and so on.
        render_mode: `rgb_array` or `ansi`.
        settings: Settings of the game or of the background, which make your own variant of the scenario.

    Returns:
        The environment.

    Example:
        >>> import coop_envs
        >>> coop_envs.make_scenario("matrix-game", "tit_for_tat", max_cycles=10).possible_agents
        ['agent_0']
    """
    task = find_task(task)
    scenario = find_scenario(task, name)
    of_background = type(scenario.background).model_fields.keys() - task.settings.model_fields.keys()
    changes = background_values(task, [scenario], settings, of_background)
    settings = {key: value for key, value in settings.items() if key not in changes}
    if focal is None:
        focal = scenario.focal_seats(task.rules.checked_spaces(task.settings(**settings)).seats)
    return GameEnv(Substrate(task, settings, focal, scenario.background.changed(changes), render_mode))
