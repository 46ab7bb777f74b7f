"""What follows from a PPO run's settings: its agents, its stages, and who plays with whom."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from coop_envs.agents.coding import Inputs, Outputs
from coop_envs.agents.policies import background_players, is_code, is_scripted, make_player
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.resources import check_memory
from coop_envs.game.batched_game import Spaces
from coop_envs.game.players import Player
from coop_envs.game.seating import balanced_draws, checked_focal, seating_with_partners
from coop_envs.game.spaces import observation_bytes
from coop_envs.game.teams import with_teammates
from coop_envs.learning.method_checks import has_hook
from coop_envs.learning.settings import POOL, Networks, PPOTraining
from coop_envs.tasks.scenario import Scenario, find_scenario
from coop_envs.tasks.task import Task
from coop_envs.tasks.variants import background_changes, variant_of

MAX_AGENTS = 512
MAX_EMBEDDINGS = 2**24
"""Up to this number, float32 can hold the index of an embedding."""
ScenarioChoice = tuple[str | tuple[Any, ...], dict[str, Any], bool]
"""The arguments of `chosen_scenario`. They are plain values, which a checkpoint can hold."""


def chosen_scenario(
    task: Task, name: str | tuple[Any, ...], changes: dict[str, Any], clone_partners: bool
) -> Scenario:
    """Returns the task's scenario of this name with these changes to its background, or that of these co-players."""
    if not isinstance(name, str):
        return Scenario("co_players", seats=[((policy,), 1) for policy in name], held_out=False)
    scenario = variant_of(find_scenario(task, name), changes)
    return scenario.with_clones() if clone_partners else scenario


@dataclass(frozen=True)
class Plan:
    """A run's three classes of settings, and all that follows from them.

    Agents are numbered from 0, pair after pair, where a pair has one agent for each seat. A seating is an array
    [episode, seat] of such numbers, in which the players that do not learn come after the agents.
    """

    game: Any
    networks: Networks
    training: PPOTraining

    @property
    def task(self) -> Task:
        return self.training.task

    @cached_property
    def spaces(self) -> Spaces:
        return self.task.rules.checked_spaces(self.game)

    @cached_property
    def state_space(self) -> Any:
        """The space of the global state that central critics read, or None if the run has none."""
        return self.task.rules.state_space(self.game) if self.networks.critic == "central" else None

    @cached_property
    def learning_seats(self) -> list[int]:
        if self.scenario is None:
            return list(range(self.spaces.seats))
        if self.training.focal is None:
            return self.scenario.focal_seats(self.spaces.seats)
        return checked_focal(self.training.focal, self.spaces.seats)

    @property
    def agents_per_pair(self) -> int:
        return 1 if self.networks.share_parameters else len(self.learning_seats)

    @property
    def pairs(self) -> int:
        return self.training.pairs or len(self.training.pool_from or ()) // self.agents_per_pair

    @property
    def pool_pairs(self) -> int:
        return self.pairs - self.training.held_out_pairs

    @property
    def agents(self) -> list[str]:
        return [f"agent_{index}" for index in range(self.pairs * self.agents_per_pair)]

    @property
    def steps(self) -> int:
        """The most steps that an episode plays in one iteration."""
        return int(min(self.training.fragment_length or self.game.max_cycles, self.game.max_cycles))

    @property
    def episodes(self) -> int:
        """The episodes of each pair in an iteration, if none ends early."""
        return self.training.train_batch_size // self.steps

    @property
    def groups(self) -> int:
        """Into how many staggered groups the episodes fall, if they play fragments."""
        return min(self.training.staggered_groups, self.episodes)

    @property
    def memory(self) -> int:
        """An estimate of the bytes that the batches and the networks take in training."""
        units = self.networks.hidden_size
        inputs = Inputs.of(self.spaces.observation)
        width = units + Outputs.of(self.spaces.action).size
        # Observations are copied as they are gathered, cut into sequences and laid side by side.
        seen = 4 * observation_bytes(self.spaces.observation) + 4 * inputs.size
        move_bytes = len(self.learning_seats) * (16 * width + seen)
        weights = units * (width + inputs.size + inputs.embeddings)
        if self.state_space:
            state = Inputs.of(self.state_space)
            move_bytes += 4 * observation_bytes(self.state_space) + 4 * state.size
            weights += units * (units + state.size + state.embeddings)
        return self.pairs * (
            self.training.train_batch_size * move_bytes + 60 * weights * self.agents_per_pair
        )

    def seat_of(self, agent: int) -> int:
        """Returns an agent's seat, or the first of its seats if it plays in several."""
        return self.learning_seats[agent % self.agents_per_pair]

    def game_in(self, stage: str) -> Any:
        """Returns the game's settings in one stage. A pool plays the game of the task's last stage."""
        changes = {task_stage.name: task_stage.game for task_stage in self.task.stages}
        return self.game.changed(changes.get(stage, self.task.stages[-1].game))

    @property
    def last_game(self) -> Any:
        return self.game_in(list(self.training.stages)[-1])

    def is_early(self, stage: str) -> bool:
        """Whether a stage only prepares for a later one of the curriculum."""
        return stage not in (POOL, self.task.stages[-1].name)

    def ends_terminal(self, stage: str) -> bool:
        """Whether no value is counted after the last step of a stage's truncated episodes."""
        when = self.training.terminal_end
        return when == "always" or (when == "last_stage" and not self.is_early(stage))

    @cached_property
    def scenario_choice(self) -> ScenarioChoice | None:
        changes = background_changes(self.task, self.training)
        if self.training.scenario is not None:
            return self.training.scenario, changes, self.training.clone_partners
        if changes:
            raise InputError(f"the background's {min(changes)} has no effect without a scenario")
        return (self.training.co_players, {}, False) if self.training.co_players else None

    @cached_property
    def scenario(self) -> Scenario | None:
        """The scenario that the run trains in, with the user's changes to its background."""
        return chosen_scenario(self.task, *self.scenario_choice) if self.scenario_choice else None

    def background(self) -> list[Player]:
        """Returns the scenario's players, which are none if the run has no scenario."""
        return background_players(self.scenario.background, self.task, self.game) if self.scenario else []

    def fixed_players(self) -> list[Player]:
        """Returns the players that do not learn: the scenario's background, or the pool's partners."""
        if self.scenario:
            return self.background()
        partners = [make_player(self.task, policy) for policy in self.training.pool_partners or ()]
        if self.training.clone_partners:
            return partners
        return with_teammates(partners, self.game, self.spaces.seats)

    def pair_seating(self, episodes: int, fixed: int, rng: np.random.Generator) -> Array:
        """Seats each pair for `episodes` episodes: by itself, or with one of the scenario's `fixed` players."""
        seats = np.arange(len(self.learning_seats)) % self.agents_per_pair
        learners = np.tile(self.agents_per_pair * np.arange(self.pairs)[:, None] + seats, (episodes, 1))
        if self.scenario is None:
            return learners
        partners = len(self.agents) + balanced_draws(fixed, len(learners), rng)
        return seating_with_partners(partners, self.spaces.seats, self.learning_seats, learners)

    def pool_seating(self, rng: np.random.Generator, episodes: int | None = None) -> Array:
        """Seats the pool, so that each agent plays as many episodes as in its pair and meets the others evenly.

        An agent always keeps its own seat, because the seats may differ.
        """
        seats, pairs = self.spaces.seats, self.pool_pairs
        fixed = len(self.training.pool_partners or ())
        episodes = episodes or self.episodes
        with_fixed = max(round(episodes * self.training.pool_partner_share), 1) if fixed else 0
        mixed = episodes - with_fixed
        columns = [np.tile(np.arange(pairs), mixed)]
        for _ in range(1, seats):
            order = rng.permutation(pairs)
            shifts = balanced_draws(pairs, mixed, rng)
            columns.append(np.array([np.roll(order, shift) for shift in shifts], int).ravel())
        rows = [self._agent(np.column_stack(columns), np.arange(seats))]
        for pair, seat in np.ndindex(pairs if fixed else 0, seats):
            partners = len(self.agents) + balanced_draws(fixed, with_fixed, rng)
            rows.append(seating_with_partners(partners, seats, [seat], self._agent(pair, seat)))
        return np.concatenate(rows)

    def _agent(self, pair: Any, seat: Any) -> Any:
        """Returns the number of a pair's agent in a seat. Both may be arrays."""
        return pair * self.agents_per_pair + seat % self.agents_per_pair

    def check(self) -> None:
        """Refuses a mix of settings that cannot be run."""
        self._check_scenario()
        self._check_pool()
        self._check_methods()
        self._check_sampling()
        self._check_stages()
        self._check_sizes()

    def _check_scenario(self) -> None:
        if self.scenario is None:
            return
        if self.training.has_pool:
            raise InputError(
                "a pool seats its own partners, so it cannot train in a scenario: set scenario=none"
            )
        if len(self.learning_seats) == self.spaces.seats:
            raise InputError("focal leaves no seat for the scenario's background: set scenario=none")
        if co_players := self.training.co_players:
            if self.training.scenario:
                raise InputError("co_players takes the place of a scenario: set scenario=none")
            if len(co_players) not in (1, left := self.spaces.seats - len(self.learning_seats)):
                raise InputError(f"co_players takes one policy, or one for each of the {left} other seats")

    def _check_pool(self) -> None:
        training = self.training
        if sources := training.pool_from:
            names = [name for name in sources if isinstance(name, str)]
            untrained = any(is_scripted(self.task, name) or is_code(name) for name in names)
            if untrained or len(sources) % self.agents_per_pair:
                raise InputError(
                    "pool_from takes whole pairs of trained agents. Other policies go in pool_partners"
                )
        too_few = self.pool_pairs < (1 if training.pool_partners else 2)
        if (training.pool_from or training.held_out_pairs) and too_few:
            raise InputError(
                f"{self.pairs} pairs with held_out_pairs={training.held_out_pairs} leave no pool, "
                "which needs two pairs, or one and pool_partners"
            )
        if training.has_pool and self.spaces.seats == 1:
            raise InputError("a game of one seat has no partners, and so no pool")
        if training.runner == "stock" and training.has_pool:
            raise InputError(
                'a pool needs runner="batched", which alone seats partners evenly and by the seed'
            )

    def _check_methods(self) -> None:
        training = self.training
        among_learners = ("alignment_weight", "past_self_share")
        social = ("team_reward", "reward_sharing", "envy", "guilt", "svo_weight", *among_learners)
        used = [name for name in social if getattr(training, name)]
        if used and self.spaces.seats == 1:
            raise InputError(f"{used[0]} has no effect in a game of one seat")
        if training.team_reward and (also := [name for name in used[1:] if name not in among_learners]):
            raise InputError(f"{also[0]} would be added to the team reward: set team_reward=false")
        if training.team_reward and has_hook(training.method_class, "rewards"):
            raise InputError("the method's rewards would be added to the team reward: set team_reward=false")
        if training.method and self.scenario and training.runner == "stock":
            raise InputError(
                "runner=stock cannot show a method the scenario's background: set runner=batched"
            )
        if self.scenario and (alone := [name for name in used if name in among_learners]):
            raise InputError(f"{alone[0]} needs learners in every seat: set scenario=none")
        if training.past_self_share and training.pool_partner_share == 1 and training.pool_from:
            raise InputError("past_self_share has no effect when every episode is with pool_partners")

    def _check_sampling(self) -> None:
        """Refuses fragments and central critics where the run's other settings would leave them out."""
        training = self.training
        central = self.networks.critic == "central"
        if training.runner == "stock" and (central or training.fragment_length):
            raise InputError("runner=stock needs critic=local and fragment_length=none")
        for name in (
            ("num_env_runners", "past_self_share", "restore_best") if training.fragment_length else ()
        ):
            if getattr(training, name):
                raise InputError(f"{name} needs whole episodes: set fragment_length=none")
        hooked = (
            training.alignment_weight
            or training.advantage_fn
            or has_hook(training.method_class, "advantages")
        )
        if central and training.past_self_share and hooked:
            raise InputError("past selves have no central critic, and so no advantages: set critic=local")

    def _check_stages(self) -> None:
        if not self.training.stages:
            raise InputError("no stage has any iterations")
        games = {stage: self.game_in(stage) for stage in self.training.stages}
        for stage, game in games.items():
            if game == self.game:
                continue
            if self.task.rules.spaces(game) != self.spaces or game.max_cycles != self.game.max_cycles:
                raise InputError(
                    f"the stage {stage} changes the seats, the spaces or max_cycles, which it may not"
                )

    def _check_sizes(self) -> None:
        training, cycles = self.training, self.game.max_cycles
        networks = self.pairs * self.agents_per_pair
        if networks > MAX_AGENTS:
            raise InputError(
                f"this run has {networks:,} networks, and the limit is {MAX_AGENTS}. Set share_parameters=true"
            )
        inputs = Inputs.of(self.spaces.observation)
        outputs = Outputs.of(self.spaces.action).size
        check_memory(
            f"train_batch_size={training.train_batch_size} for {self.pairs} pairs "
            f"of networks with {inputs.size + inputs.entries:,} inputs and {outputs:,} outputs",
            self.memory,
        )
        if inputs.embeddings > MAX_EMBEDDINGS:
            raise InputError(
                f"the observations have {inputs.embeddings:,} codes, and the limit is {MAX_EMBEDDINGS:,}"
            )
        if training.train_batch_size % (training.fragment_length or 1):
            raise InputError(
                f"train_batch_size={training.train_batch_size} must be a multiple of "
                f"fragment_length={training.fragment_length}"
            )
        if training.train_batch_size % cycles and not training.fragment_length:
            raise InputError(
                f"train_batch_size={training.train_batch_size} must be a multiple of max_cycles={cycles}, "
                f"such as {(self.episodes + 1) * cycles}, because batches hold whole episodes"
            )
        sequence = 1 if self.networks.network == "mlp" else training.max_seq_len
        if not sequence <= training.minibatch_size <= training.train_batch_size:
            raise InputError(
                f"minibatch_size={training.minibatch_size} must lie between max_seq_len={training.max_seq_len} "
                f"and train_batch_size={training.train_batch_size}"
            )
        if training.num_env_runners > self.episodes:
            raise InputError(
                f"num_env_runners={training.num_env_runners} is more than the episodes in a batch"
            )
