"""Fragments of long episodes, which go on from one iteration to the next.

The episodes form groups, each of which is one batched game. The groups are staggered, so that each iteration learns
from all parts of an episode. A checkpoint holds no game: it holds the learners' actions, which are played again.
"""

import copy
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game.players import Player, Seats
from coop_envs.game.seating import Table
from coop_envs.learning.plan import Plan
from coop_envs.scoring.rollout import Totals, play_on, seat_table
from coop_training.base import sampling
from coop_training.base.sampling import Purpose, stream
from coop_training.ppo.networks.modules import is_built_in
from coop_training.ppo.sampling import batched_runner
from coop_training.ppo.sampling.batched_runner import LearningPlayer
from coop_training.ppo.sampling.sample import Sample, SamplingRequest, joined_samples

Streams = Callable[[Purpose], np.random.Generator]
Requester = Callable[[int, int, Streams], SamplingRequest]
"""Decides who plays with whom, given the iteration, the number of episodes for each pair, and random streams."""


class Scored(NamedTuple):
    """Episodes that have ended: who sat where, and their totals."""

    seating: Array
    totals: Totals


@dataclass
class Progress:
    """All that a checkpoint holds of one group."""

    began: tuple[int, int]
    """The iteration in which its episodes began, and how many sets of episodes it had played before."""
    actions: list[Array] = field(default_factory=list)
    """Every seat's actions in each fragment so far, indexed [step, episode, seat]."""
    memories: dict[int, Any] = field(default_factory=dict)
    """The recurrent state of each module that plays in it."""
    sums: Totals = field(default_factory=dict)
    finished: tuple[Array, Totals] | None = None
    """The seating and the totals of the last episodes that it has played to their end."""


class _Repeating(Player):
    """Repeats stored actions, which are indexed [step, episode, seat]."""

    def __init__(self, actions: Array) -> None:
        self._actions = actions

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        return seats.take(self._actions[seats.batch.cycle]), None


class Group:
    """Episodes that start together and step together. They start again when the last of them has ended."""

    def __init__(self, config: Any, plan: Plan, requester: Requester, index: int, progress: Progress) -> None:
        self._config = config
        self._learners = len(plan.agents)
        self._requester = requester
        self._index = index
        self._episodes = len(np.array_split(np.arange(plan.episodes), plan.groups)[index])
        self.progress = progress
        self._begin()

    def _stream(self, purpose: Purpose, *indices: int) -> np.random.Generator:
        return stream(self._config.seed, Purpose.GROUPS, self._index, *self.progress.began, purpose, *indices)

    def _begin(self) -> None:
        """Starts the episodes that `progress` names, and repeats whatever they have played."""
        progress, task = self.progress, self._config.task
        request = self.request = self._requester(progress.began[0], self._episodes, self._stream)
        actions = np.concatenate(progress.actions or [np.empty(0)])
        players = [*[_Repeating(actions)] * self._learners, *request.fixed]
        self.table: Table = seat_table(
            task, request.game, players, request.seating, self._stream(Purpose.SAMPLING)
        )
        if not len(actions):
            return
        repeated = play_on(task, self.table, len(actions)).sums()
        if not all(np.allclose(repeated[name], progress.sums[name]) for name in repeated):
            raise InputError(
                "the episodes of the checkpoint did not repeat, so this run cannot go on. A game must draw all its "
                "random numbers from self.rng, and a player from rng"
            )

    def play(self, learners: list[LearningPlayer], iteration: int, first_episode: int | None) -> Sample:
        """Plays the next fragment. `first_episode` is the group's place in the batch, if a method needs that."""
        if self.table.batch.over:
            self.progress = Progress((iteration, self.progress.began[1] + 1), finished=self.progress.finished)
            self._begin()
        progress = self.progress
        learning = {index: sitter for index, sitter in self.table.sitters.items() if index < self._learners}
        for index, sitter in learning.items():
            sitter.player = learners[index]
            sitter.rng = self._stream(Purpose.SAMPLING, self.table.batch.cycle, index)
            sitter.memory = sitter.player.start(sitter.seats, sitter.rng)
            sitter.memory.state = progress.memories.get(index, sitter.memory.state)
        request = self.request._replace(first_episode=first_episode)
        sample, actions = batched_runner.sample_table(self._config, request, self.table)
        progress.memories = {index: sitter.memory.state for index, sitter in learning.items()}
        smallest = np.min_scalar_type(actions.max()) if actions.dtype == int else actions.dtype
        progress.actions.append(actions.astype(smallest))
        progress.sums = {name: progress.sums.get(name, 0) + sums for name, sums in sample.totals.items()}
        if self.table.batch.over:
            progress.finished = (request.seating, self._config.task.with_episode_metrics(progress.sums))
        return sample


class Fragments:
    """A run's groups of episodes, which play side by side where that is safe."""

    def __init__(self, config: Any, plan: Plan, requester: Requester) -> None:
        self._plan = plan
        self._new_group = partial(Group, config, plan, requester)
        self._threads = ThreadPoolExecutor(config.num_cpus_for_main_process)
        self._groups: list[Group] = []

    def sample(self, runner: Any, iteration: int, afresh: bool, with_places: bool) -> Sample:
        """Plays a fragment of every group. With `afresh`, new episodes first take the place of the present ones."""
        learners = batched_runner.learning_players(runner)
        plan = self._plan
        # Code that we do not know may keep a state outside its arguments, which threads would change in any order.
        has_fixed_players = plan.scenario or plan.training.pool_partners
        has_other_modules = not all(map(is_built_in, runner.module.values()))
        in_turn = has_fixed_players or has_other_modules or plan.task.rules.checked
        side_by_side: Any = map if in_turn else self._threads.map
        with batched_runner.on_one_core(stream(runner.config.seed, Purpose.SAMPLING, iteration)):
            if afresh or not self._groups:
                stagger = partial(self._staggered, learners, iteration)
                self._groups = list(side_by_side(stagger, range(plan.groups)))
            firsts = np.cumsum([0, *(len(group.request.seating) for group in self._groups)]).tolist()

            def play(group: Group, first_episode: int) -> Sample:
                return group.play(learners, iteration, first_episode if with_places else None)

            sample = joined_samples(list(side_by_side(play, self._groups, firsts)), plan.agents)
        ended = [group.progress.finished for group in self._groups if group.table.batch.over]
        sampling.log_sampled(runner, sample.env_steps, sum(len(each[0]) for each in ended if each))
        batched_runner.log_episodes(runner, *self.finished())
        return sample

    def _staggered(self, learners: list[LearningPlayer], iteration: int, index: int) -> Group:
        """Returns a new group that has played its share of an episode, from which nothing is learned.

        The first group plays whole episodes, so that there are scores from the first iteration on.
        """
        plan = self._plan
        group = self._new_group(index, Progress((iteration, 0)))
        fragments = math.ceil(plan.game.max_cycles / plan.steps)
        for _ in range(math.ceil(fragments * (plan.groups - index) / plan.groups)):
            group.play(learners, iteration, None)
        return group

    def finished(self) -> Scored:
        """Returns the last episodes that each group has played to their end."""
        finished = [group.progress.finished for group in self._groups if group.progress.finished]
        seatings, totals = zip(*finished, strict=True)
        joined = {name: np.concatenate([each[name] for each in totals]) for name in totals[0]}
        return Scored(np.concatenate(seatings), joined)

    def get_state(self) -> list[dict[str, Any]]:
        return copy.deepcopy([vars(group.progress) for group in self._groups])

    def set_state(self, state: list[dict[str, Any]]) -> None:
        stored = enumerate(copy.deepcopy(state))
        self._groups = [self._new_group(index, Progress(**progress)) for index, progress in stored]
