"""PPO's iteration: seat the players, sample, learn, and log."""

import copy
import itertools
import math
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tree
from ray.rllib.algorithms.ppo import PPO
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, LEARNER_RESULTS

from coop_envs.agents.network import Network
from coop_envs.agents.policies import make_player
from coop_envs.core.errors import InputError
from coop_envs.learning.batch import Batch, JointPlay
from coop_envs.learning.plan import Plan
from coop_envs.learning.run_methods import RunMethods
from coop_envs.learning.settings import POOL
from coop_envs.scoring.rollout import mean_scores
from coop_training.base.algorithm import TaskAlgorithm
from coop_training.base.sampling import Purpose, stream
from coop_training.ppo import export
from coop_training.ppo.learning.inputs import UpdateInputs
from coop_training.ppo.learning.method_loss import method_loss
from coop_training.ppo.learning.schedules import Clock, clock, coefficients, decay_progress
from coop_training.ppo.learning.sequences import PAST_COLUMNS
from coop_training.ppo.networks.module_player import SEAT
from coop_training.ppo.sampling import rewards
from coop_training.ppo.sampling.batched_runner import sample_batched
from coop_training.ppo.sampling.fragments import Fragments, Scored, Streams
from coop_training.ppo.sampling.past_selves import Weights, seat_past_selves
from coop_training.ppo.sampling.sample import Sample, SamplingRequest, joined, joined_samples
from coop_training.ppo.sampling.stock_runner import sample_stock

STATS = (
    *("policy_loss", "vf_loss", "entropy", "kl", "kl_coeff", "recurrent_norm", "central_vf_loss"),
    *("curiosity_bonus", "forward_loss", "inverse_loss"),
    "on_tape",
)
COPIED_STATE = ("stage_weights", "best", "altered", "past")
"""The algorithm's attributes that a checkpoint holds as they are."""
MAX_GROWTH = 8
"""A round has at most this many times the episodes of the iteration's earlier rounds."""


class PPOAlgorithm(TaskAlgorithm, PPO):
    """PPO over a batched game, with stages, pools, and methods that change what is learned from."""

    def setup(self, config: Any) -> None:
        self.stage_weights: dict[str, Weights] = {}
        """The networks' weights at the end of each finished stage."""
        self.best: dict[str, Any] = {"return": -np.inf}
        """With `restore_best`, the learner as it was at this stage's best iteration."""
        self.seated: set[tuple[int, int]] = set()
        """On the stock runner, the (seat, module) indices of all the seatings that have occurred."""
        self.altered = False
        """Whether a wrapper or a connector has changed what the modules see or do."""
        self.past: list[Weights] = []
        """With `past_self_share`, the earlier copies of the networks."""
        super().setup(config)
        self.plan: Plan = self.config.plan()
        self.fixed_players = self.plan.fixed_players()
        training = self.plan.training
        random_play = cache(partial(rewards.random_play, self.plan, self.config.seed))
        lowest_reward = float(random_play().rewards.min()) if training.svo_weight or training.method else 0

        def new_methods() -> RunMethods:
            return RunMethods(training, lowest_reward).start(
                self.plan, stream(self.config.seed, Purpose.METHOD)
            )

        self.fragments = (
            Fragments(self.config, self.plan, self._request) if training.fragment_length else None
        )
        # The scale is fitted with methods of its own, so that the run's never see random play.
        self.reward_scale = training.reward_scale or rewards.fitted_scale(
            self.plan, random_play(), new_methods()
        )
        self.methods = new_methods()
        self.founders = [make_player(self.plan.task, source) for source in self.plan.training.pool_from or ()]
        if self.founders:
            self._start_from_founders()
        self._mark_seats()
        if self.methods.change_loss:  # the only hook that is shown the networks
            (networks,) = self.learner_group.foreach_learner(lambda learner: learner.module).ignore_errors()
            for module_id, module in networks.get().items():
                parts = (*module.named_modules(prefix=module_id), *module.named_parameters(module_id))
                self.methods.live |= {f"<{name}>": part for name, part in parts}

    def get_module(self, *args: Any, **kwargs: Any) -> Any:
        self._mark_seats()  # on the stock runner, they follow from the episodes so far
        return super().get_module(*args, **kwargs)

    def _mark_seats(self) -> None:
        """Tells each module in which seat it trained, so that it plays that seat when it is used as a policy."""
        in_every_seat = self.plan.networks.share_parameters and not self.plan.scenario
        for module_id, seat in reversed(export.module_seats(self)):
            setattr(self.env_runner.module[module_id], SEAT, None if in_every_seat else seat)

    def training_step(self) -> None:
        """Plays one iteration's episodes, lets the learner update the networks, and logs a row of metrics."""
        now = clock(self.plan, len(self.history), self.history[-1]["env_steps"] if self.history else 0)
        if self.config.past_self_share and now.iteration % self.config.past_self_every == 0:
            weights = copy.deepcopy(self.learner_group.get_weights())
            self.past = [*self.past, weights][-self.config.past_selves :]
        sample = self.sample(now)
        scored = self.fragments.finished() if self.fragments else sample
        learning = scored.seating < len(self.plan.agents)
        totals = {name: values[learning] for name, values in scored.totals.items()}
        scores = mean_scores(self.plan.task, totals)
        keeps_best = self.config.restore_best and self.plan.is_early(now.stage)
        if keeps_best and scores["return"] > self.best["return"]:
            self.best = {"return": scores["return"], "learner": self.learner_group.get_state()}

        results = self.learner_group.update(**sample.data, timesteps={"inputs": self._inputs(now, sample)})
        self.metrics.aggregate(results, key=LEARNER_RESULTS)
        logged = self.methods.learn(self._batch)

        if keeps_best and now.ends_stage:
            self.learner_group.set_state(self.best["learner"])
            self.best = {"return": -np.inf}
        if now.ends_stage:
            self.stage_weights[now.stage] = copy.deepcopy(self.learner_group.get_weights())
        self.share_weights()
        self.history.append(self._metrics_row(now, sample.env_steps, scored, scores, results[0]) | logged)

    def sample(self, now: Clock) -> Sample:
        """Plays an iteration's episodes, and returns them with `data` as the arguments of the learner's `update`."""
        plan = self.plan
        if self.fragments:
            new_stage = bool(self.history) and self.history[-1]["stage"] != now.stage
            sample = self.fragments.sample(self.env_runner, now.iteration, new_stage, self._needs_places)
            self.metrics.aggregate([self.env_runner.get_metrics()], key=ENV_RUNNER_RESULTS)
        else:
            sample = self._whole_episodes(now)
        play = JointPlay(sample.steps) if sample.steps else None
        decayed = decay_progress(self.config, now)
        self._batch = Batch(sample.rewards, sample.first_steps, now.iteration, decayed, play)
        if self.methods.change_rewards:
            rewards.replace_rewards(plan, sample, self.methods.rewards(self._batch))
        if self.config.runner == "stock":
            pairs = {(seat, module) for row in sample.seating.tolist() for seat, module in enumerate(row)}
            self.seated |= {(seat, module) for seat, module in pairs if module < len(plan.agents)}
            self.altered |= sample.altered
            return sample._replace(data={"episodes": sample.data})
        batches = {name: SampleBatch(columns) for name, columns in sample.data.items()}
        return sample._replace(data={"batch": MultiAgentBatch(batches, sample.env_steps)})

    def _whole_episodes(self, now: Clock) -> Sample:
        """Plays a batch of whole episodes.

        It first plays as many episodes as would fill the batch at `max_cycles` steps each. Where some end early,
        it plays further rounds of episodes until the batch is full.
        """
        plan = self.plan
        samples = self._play(now, plan.episodes)
        first_episodes = sum(len(sample.seating) for sample in samples)
        batch_steps = first_episodes * plan.game.max_cycles
        for round_number in itertools.count(1):
            episodes = sum(len(sample.seating) for sample in samples)
            steps = sum(sample.env_steps for sample in samples)
            if steps >= batch_steps or plan.training.count_unplayed_steps:
                break
            more_episodes = _further_episodes(episodes, steps, batch_steps, plan.game.max_cycles)
            for_each_pair = math.ceil(more_episodes * plan.episodes / first_episodes)
            samples += self._play(now, for_each_pair, round_number, episodes)
        return joined_samples(samples, plan.agents)

    def _play(self, now: Clock, episodes: int, round_number: int = 0, first_episode: int = 0) -> list[Sample]:
        """Plays one round of `episodes` for each pair, and returns a sample from each runner that had a share."""
        streams = partial(_round_stream, self.config.seed, now.iteration, round_number)
        request = self._request(now.iteration, episodes, streams)
        shares = np.array_split(np.arange(len(request.seating)), max(self.config.num_env_runners, 1))
        requests = {
            index: request._replace(
                seating=request.seating[share],
                first_episode=first_episode + int(share[0]) if self._needs_places else None,
            )
            for index, share in enumerate(shares)
            if len(share)
        }

        def job(runner: Any) -> Sample | None:  # it is pickled, so it must not hold the algorithm
            index = max((runner.worker_index or 0) - 1, 0)
            if index not in requests:
                return None
            sampler = sample_batched if runner.config.runner == "batched" else sample_stock
            return sampler(runner, requests[index], streams(Purpose.SAMPLING, index))

        return [sample for sample in self.on_runners(job) if sample is not None]

    def _request(self, iteration: int, episodes: int, streams: Streams) -> SamplingRequest:
        """Decides who plays with whom in episodes that begin in this iteration."""
        plan = self.plan
        now = clock(plan, iteration)
        if now.stage == POOL:
            seating = plan.pool_seating(streams(Purpose.SEATING), episodes)
        else:
            seating = plan.pair_seating(episodes, len(self.fixed_players), streams(Purpose.SEATING))
        past: list[Any] = []
        if self.past:
            first_index = len(plan.agents) + len(self.fixed_players)
            rng = streams(Purpose.PAST_SELVES)
            seating, past = seat_past_selves(plan, seating, self.past, first_index, rng)
        game = plan.game_in(now.stage)
        terminal_end, keeps_states = plan.ends_terminal(now.stage), plan.state_space is not None
        request = SamplingRequest(
            game, seating, plan.steps, self.fixed_players, past, terminal_end, keeps_states
        )
        return request._replace(keeps_steps=plan.training.method is not None)

    @property
    def _needs_places(self) -> bool:
        """Whether a method needs each step's place in the array [episode, step, seat] while the agents learn."""
        return self.methods.change_advantages or self.methods.change_loss

    def _inputs(self, now: Clock, sample: Sample) -> UpdateInputs:
        """Returns what the learner needs beside the episodes."""
        methods = self.methods
        shape = (len(sample.seating), self.plan.steps, self.plan.spaces.seats)
        past = [{name: columns[name] for name in PAST_COLUMNS} for columns in sample.past]
        return UpdateInputs(
            now,
            self.reward_scale,
            partial(methods.advantages, self._batch) if methods.change_advantages else None,
            shape,
            joined(past) if past else None,
            sample.states,
            sample.seating,
            partial(method_loss, methods, self._batch, shape) if methods.change_loss else None,
        )

    def _metrics_row(
        self,
        now: Clock,
        env_steps: int,
        scored: Sample | Scored,
        scores: dict[str, float],
        results: dict[str, Any],
    ) -> dict[str, Any]:
        """Returns an iteration's row of `metrics.csv`, from the game's `scores` and the learner's `results`."""
        row = {
            "iteration": now.iteration + 1,
            "stage": now.stage,
            "env_steps": now.env_steps + env_steps,
            **scores,
            "lr": coefficients(self.config, now).lr,
        }
        for index, name in enumerate(self.plan.agents):
            if index not in scored.seating:
                continue
            row[f"{name}/return"] = float(scored.totals["return"][scored.seating == index].mean())
            if name in self.config.algorithm_config_overrides_per_module:
                row[f"{name}/lr"] = coefficients(self.config.get_config_for_module(name), now).lr
            stats = {stat: float(value.peek()) for stat, value in results.get(name, {}).items()}
            row |= {f"{name}/{stat}": stats[stat] for stat in STATS if not np.isnan(stats.get(stat, np.nan))}
        return row

    def _start_from_founders(self) -> None:
        """Gives the networks the weights of the trained agents in `pool_from`, after checking that they fit."""
        weights = self.learner_group.get_weights()
        founders = zip(self.plan.agents, self.plan.training.pool_from or (), self.founders, strict=True)
        for index, (name, source, agent) in enumerate(founders):
            misfit = "and does not fit this run's networks"
            if not isinstance(agent, Network):
                raise InputError(f"{source} has no agent, {misfit}")
            shapes = dict(tree.map_structure(np.shape, weights[name]))
            if tree.map_structure(np.shape, agent.weights) != shapes:
                raise InputError(f"{source} has network={agent.kind} with {agent.units} units, {misfit}")
            agent.check_fits(self.plan.game, *self.plan.spaces[1:])
            if not self.plan.game.symmetric and not agent.suits(self.plan.seat_of(index)):
                raise InputError(f"{source} trained in seat {agent.seat}, but pool_from puts it in another")
            weights[name] = agent.weights
        self.learner_group.set_weights(weights)
        self.stage_weights[self.plan.task.stages[-1].name] = weights
        self.share_weights()

    @property
    def progress(self) -> float:
        return len(self.history) / sum(self.plan.training.stages.values())

    @property
    def at_milestone(self) -> bool:
        return clock(self.plan, len(self.history) - 1).ends_stage

    def export_agents(self, folder: Path) -> None:
        export.export_agents(self, folder)

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        copies = {name: copy.copy(getattr(self, name)) for name in COPIED_STATE}
        copies["methods"] = self.methods.get_state()
        copies["fragments"] = self.fragments.get_state() if self.fragments else []
        return {**super().get_state(*args, **kwargs), **copies, "seated": sorted(self.seated)}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        for name in state.keys() & COPIED_STATE:
            setattr(self, name, copy.copy(state[name]))
        self.methods.set_state(state.get("methods", {}))
        if self.fragments and "fragments" in state:
            self.fragments.set_state(state["fragments"])
        self.seated = set(state.get("seated", self.seated))


def _round_stream(
    seed: int, iteration: int, round_number: int, purpose: Purpose, *indices: int
) -> np.random.Generator:
    """Returns the random numbers for one purpose in one of an iteration's rounds of episodes."""
    if round_number == 0:
        return stream(seed, purpose, iteration, *indices)
    return stream(seed, Purpose.FURTHER_EPISODES, round_number, purpose, iteration, *indices)


def _further_episodes(episodes: int, steps: int, batch_size: int, max_cycles: int) -> int:
    """Returns how many episodes to play next, after `episodes` gave only `steps` of a batch's steps.

    A few episodes say little about the mean length. So this errs on the short side, and the batch overshoots little.
    """
    generous_length = min(steps / episodes * (1 + 2 / math.sqrt(episodes)), max_cycles)
    return min(math.ceil((batch_size - steps) / generous_length), MAX_GROWTH * episodes)
