"""The scores of a finished PPO run, from fresh episodes that its saved agents play."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from coop_envs.agents.policies import make_player, scripted_names
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game.players import Player
from coop_envs.learning.plan import Plan
from coop_envs.running.run import Run
from coop_envs.scoring.cross_play import cross_play
from coop_envs.scoring.intervals import episode_interval
from coop_envs.scoring.means import seat_means
from coop_envs.scoring.rollout import default_episodes, mean_scores, play_totals
from coop_envs.tasks.task import Task
from coop_studies.measuring.cross_play import CrossPlay, cross_play_matrix
from coop_studies.measuring.frames import run_frames
from coop_studies.measuring.run_agents import run_agents

EPISODES = 200
HELD_OUT_EPISODES = 25
MOST_FRAMES = 200
Scores = dict[str, Any]
"""The scores by name. A metric that no episode defined is None, and `undefined` counts the episodes without one."""


class RunScores(NamedTuple):
    """What was measured of a finished PPO run."""

    plan: Plan
    agents: Sequence[Player]
    trained: Scores
    references: dict[str, Scores]
    """The scores of scripted players in the agents' seats, by name."""
    held_out: dict[str, float]
    """A pool's mean return beside the held-out agents, after and before it trained. Other runs have none."""
    cross_play: CrossPlay | None
    """Only a run with several pairs has a cross-play matrix."""
    frames: list[Array]
    """The pictures of one episode."""

    @property
    def notes(self) -> list[str]:
        """A sentence for each of the players that left a metric undefined in some episodes."""
        episodes = scored_episodes(self.plan.task)
        played = {"the trained agents": (self.trained, episodes * self.plan.pairs)}
        played |= {f"the scripted {name}": (scores, episodes) for name, scores in self.references.items()}
        return [
            f"For {players}, the means leave out the episodes in which a metric is undefined: "
            + ", ".join(f"{count} of {total} for {name}" for name, count in scores["undefined"].items())
            + "."
            for players, (scores, total) in played.items()
            if "undefined" in scores
        ]


def scored_episodes(task: Task) -> int:
    """Returns the number of fresh episodes in which each pair of a run of this task is scored."""
    return default_episodes(task, EPISODES)


def score_run(run: Run) -> RunScores:
    """Loads the run's saved agents, and plays all the episodes that its summary and report need."""
    task, seed = run.task, run.seed
    plan = Plan(*run.resolved())
    agents = run_agents(run)
    trained = _evaluate(plan, agents, seed)
    scripted = scripted_names(task, plan.last_game)[:2] or ["random"]
    references = {name: _evaluate(plan, [make_player(task, name)], seed) for name in scripted}
    _check_metrics(run, {"the trained agents": trained, **references})
    held_out = {}
    before_pool = run.folder / "agents" / task.stages[-1].name
    if plan.training.held_out_pairs and before_pool.exists():
        earlier_agents = run_agents(run, before_pool)
        held_out["held_out_return"] = held_out_return(plan, agents, agents, seed)
        held_out["held_out_return_before_pool"] = held_out_return(plan, earlier_agents, agents, seed)
    matrix = None
    if plan.pairs > 1:
        matrix = cross_play_matrix(task, dict(zip(plan.agents, agents, strict=True)), seed, plan.last_game)
    frames = list(run_frames(run, {}, seed, animated=True, most=MOST_FRAMES))
    return RunScores(plan, agents, trained, references, held_out, matrix, frames)


def _check_metrics(run: Run, scores: dict[str, Scores]) -> None:
    """Refuses a metric that is not finite. `scores` are keyed by the words for whoever played."""
    for players, by_metric in scores.items():
        for metric in run.task.metrics:
            if not metric.from_episode and not math.isfinite(by_metric[metric.name]):
                raise InputError(
                    f"the metric {metric.name} is {by_metric[metric.name]} for {players}, and must always be a finite "
                    f"number. The agents are kept in {run.folder / 'agents'}"
                )


def _evaluate(plan: Plan, agents: Sequence[Player], seed: int) -> Scores:
    """Returns the mean scores of the run's agents, or of one player that takes all their seats."""
    background = plan.background()
    seating = plan.pair_seating(scored_episodes(plan.task), len(background), np.random.default_rng(seed))
    if len(agents) < len(plan.agents):
        seating = seating[:: plan.pairs]
        agents = [*agents] * len(plan.agents)
    players = [*agents, *background]
    totals = play_totals(plan.task, plan.last_game, players, seating, np.random.default_rng(seed))
    learning = {name: values[:, plan.learning_seats] for name, values in totals.items()}
    returns = totals["return"]
    scores: Scores = mean_scores(plan.task, learning)
    by_episode = seat_means(totals, plan.learning_seats)
    for metric in plan.task.episode_metrics:
        if count := int(np.isnan(by_episode[metric.name]).sum()):
            scores.setdefault("undefined", {})[metric.name] = count
        if count == len(seating):
            scores[metric.name] = None
    scores["return_interval"] = episode_interval(by_episode["return"])
    seated = [index for index in range(len(plan.agents)) if index in seating]
    scores["return_by_agent"] = [float(returns[seating == index].mean()) for index in seated]
    if background:
        scores["background_return"] = float(returns[seating >= len(plan.agents)].mean())
    return scores


def held_out_return(plan: Plan, scored: Sequence[Player], final: Sequence[Player], seed: int) -> float:
    """Returns the mean return of the pool's agents among `scored`, beside the held-out agents among `final`."""
    pool_size = plan.agents_per_pair * plan.pool_pairs
    players = [*scored[:pool_size], *final[pool_size:]]
    game = plan.last_game
    if game.symmetric:
        pool, held_out = players[:pool_size], players[pool_size:]
        return float(cross_play(plan.task, pool, held_out, HELD_OUT_EPISODES, game, seed).mean())
    # The seats differ, so each agent joins a held-out pair in which all keep their own.
    rng = np.random.default_rng(seed)
    pairs = plan.pair_seating(1, 0, rng)
    returns = []
    for pair, seat in np.ndindex(plan.pool_pairs, plan.spaces.seats):
        seating = np.tile(pairs[plan.pool_pairs :], (HELD_OUT_EPISODES, 1))
        seating[:, seat] = pairs[pair, seat]
        returns.append(play_totals(plan.task, game, players, seating, rng)["return"][:, seat])
    return float(np.mean(returns))
