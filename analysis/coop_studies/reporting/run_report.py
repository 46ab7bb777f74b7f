"""The summary and report of a PPO run, from fresh episodes that its saved agent files play."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coop_envs.agents.agent_file import load_agents
from coop_envs.agents.policies import make_player
from coop_envs.core.errors import InputError
from coop_envs.game.players import Player
from coop_envs.learning.plan import POOL, Plan
from coop_envs.running.run import Run
from coop_envs.scoring.cross_play import cross_play
from coop_envs.scoring.intervals import episode_interval
from coop_envs.scoring.rollout import mean_scores, play_totals
from coop_envs.tasks.task import Metric, Task
from coop_studies.reporting.animation import gif, run_frames
from coop_studies.reporting.cross_play import add_cross_play
from coop_studies.reporting.plots import BLACK, BLUE, COLOURS, GREY, literal, panels
from coop_studies.reporting.report import Report, interval_text

EPISODES = 200
HELD_OUT_EPISODES = 25
MOST_FRAMES = 200
MOST_AGENT_CURVES = 4
LEARNER_CURVES = {
    "recurrent_norm": "Norm of the recurrent weights",
    "curiosity_bonus": "Curiosity bonus per step",
    "entropy": "Entropy of the policy",
}
Scores = dict[str, Any]


def write_report(run: Run) -> dict[str, Any]:
    """Returns the summary."""
    task = run.task
    plan = Plan(*run.resolved())
    agents = load_agents(run.folder / "agents", task)
    scores = _evaluate(plan, agents, run.seed)
    yardsticks = list(task.players)[:2] or ["random"]
    references = {name: _evaluate(plan, [make_player(task, name)], run.seed) for name in yardsticks}
    _check_metrics(run, {"the trained agents": scores, **references})
    summary = {**scores, "episodes": EPISODES, "references": references}
    metrics = pd.read_csv(run.folder / "metrics.csv")
    with Report(run.folder, f"{task.name}: recipe {run.recipe}, seed {run.seed}") as report:
        report.text(_method(plan, int(metrics["env_steps"].iloc[-1])))
        report.warnings(plan.game.warnings())
        rows = {"Trained agents": scores, **{f"Scripted: {name}": own for name, own in references.items()}}
        report.table(_score_row(task, label, own) for label, own in rows.items())
        report.heading("Learning")
        report.figure(
            "learning_curves", _learning_curves(plan, metrics, references), _curves_caption(plan), vector=True
        )
        summary |= _held_out_scores(run, plan, agents, report)
        if plan.pairs > 1:
            add_cross_play(
                report, task, dict(zip(plan.agents, agents, strict=True)), run.seed, plan.last_game
            )
        report.heading("The trained agents" if plan.pairs == 1 else "The first pair")
        frames = run_frames(run, {}, run.seed, MOST_FRAMES)
        whole = plan.game.max_cycles <= MOST_FRAMES
        report.image(
            "episode.gif",
            gif(frames, task.rules.frames_per_second),
            "One episode." if whole else f"Up to {MOST_FRAMES} steps of an episode.",
        )
        if add_own_parts := task.hook("report"):
            summary |= add_own_parts(report, run, agents) or {}
        report.settings(run.settings)
    return summary


def _check_metrics(run: Run, scores: dict[str, Scores]) -> None:
    for players, own in scores.items():
        for metric in run.task.metrics:
            if not math.isfinite(own[metric.name]):
                raise InputError(
                    f"the metric {metric.name} is {own[metric.name]} for {players}, and must always be a finite "
                    f"number. The agents are kept in {run.folder / 'agents'}"
                )


def _method(plan: Plan, env_steps: int) -> str:
    scenario = plan.training.scenario
    where = f" in the focal seats of the scenario {scenario}" if scenario else ""
    return (
        f"The agents trained for {env_steps:,} steps. The table gives means per agent over {EPISODES} fresh episodes "
        f"of up to {plan.game.max_cycles} steps{where}, played with sampled actions from the saved agent files. "
        "The scripted players take the same seats: they are a yardstick, not an optimum."
    )


def _evaluate(plan: Plan, agents: Sequence[Player], seed: int) -> Scores:
    """Of the run's agents, or of one player in all the seats of one pair."""
    background = plan.background()
    seating = plan.pair_seating(EPISODES, len(background), np.random.default_rng(seed))
    if len(agents) < len(plan.agents):
        seating = seating[:: plan.pairs]
        agents = [*agents] * len(plan.agents)
    totals = play_totals(
        plan.task, plan.last_game, [*agents, *background], seating, np.random.default_rng(seed)
    )
    learning = {name: values[:, plan.learning_seats] for name, values in totals.items()}
    returns = totals["return"]
    scores: Scores = mean_scores(plan.task, learning)
    scores["return_interval"] = episode_interval(learning["return"].mean(axis=1))
    seated = [index for index in range(len(plan.agents)) if index in seating]
    scores["return_by_agent"] = [float(returns[seating == index].mean()) for index in seated]
    if background:
        scores["background_return"] = float(returns[seating >= len(plan.agents)].mean())
    return scores


def _held_out_scores(run: Run, plan: Plan, agents: Sequence[Player], report: Report) -> dict[str, float]:
    """The pool's agents beside the held-out ones, after the pool and before it."""
    earlier = run.folder / "agents" / run.task.stages[-1].name
    if not plan.training.held_out_pairs or not earlier.exists():
        return {}
    after = held_out_return(plan, agents, agents, run.seed)
    before = held_out_return(plan, load_agents(earlier, run.task), agents, run.seed)
    report.text(
        f"Beside the held-out agents, whom they never met, the pool's agents return {after:.1f}. "
        f"Before the pool they returned {before:.1f}. Each meeting has {HELD_OUT_EPISODES} episodes."
    )
    return {"held_out_return": after, "held_out_return_before_pool": before}


def held_out_return(plan: Plan, scored: Sequence[Player], final: Sequence[Player], seed: int) -> float:
    """The mean return of the pool's agents among `scored`, beside the held-out agents among `final`."""
    inside = plan.agents_per_pair * plan.pool_pairs
    players = [*scored[:inside], *final[inside:]]
    game = plan.last_game
    if game.symmetric:
        return float(
            cross_play(plan.task, players[:inside], players[inside:], HELD_OUT_EPISODES, game, seed).mean()
        )
    # The seats differ, so each agent joins a held-out pair in which all keep their own.
    rng = np.random.default_rng(seed)
    pairs = plan.pair_seating(1, 0, rng)
    returns = []
    for pair, seat in np.ndindex(plan.pool_pairs, plan.spaces.seats):
        seating = np.tile(pairs[plan.pool_pairs :], (HELD_OUT_EPISODES, 1))
        seating[:, seat] = pairs[pair, seat]
        returns.append(play_totals(plan.task, game, players, seating, rng)["return"][:, seat])
    return float(np.mean(returns))


def _shown_metrics(task: Task) -> list[Metric]:
    """The return and the declared metrics. A task that declares none shows its events."""
    declared = {"return", *(metric.name for metric in task.metrics)}
    return [metric for metric in task.all_metrics if metric.name in declared or not task.metrics]


def _score_row(task: Task, label: str, scores: Scores) -> dict[str, Any]:
    row = {"Players": label, "Return": scores["return"]}
    row["95% interval over episodes"] = interval_text(scores["return_interval"])
    if "background_return" in scores:
        row["The background's return"] = scores["background_return"]
    return row | {metric.label: scores[metric.name] for metric in _shown_metrics(task)[1:]}


def _curves_caption(plan: Plan) -> str:
    caption = "Means over each iteration's episodes. Returns are the game's own."
    if early := [stage for stage in plan.training.stages if plan.is_early(stage)]:
        caption += f" The shaded iterations are the {' and '.join(early)} stage."
    return caption + (" An upright line starts the pool." if POOL in plan.training.stages else "")


def _learning_curves(plan: Plan, metrics: pd.DataFrame, references: dict[str, Scores]) -> Figure:
    shown = _shown_metrics(plan.task)
    learners = [name for name in LEARNER_CURVES if metrics.get(f"agent_0/{name}", pd.Series()).any()]
    learners = learners[: max(6 - len(shown), 1)]
    count = len(shown) + len(learners)
    figure, axes = panels(math.ceil(count / 3), min(count, 3))
    for ax in axes[count:]:
        ax.remove()
    steps = metrics["iteration"]
    early = metrics["stage"].map(plan.is_early)
    span = (steps.min() if early.all() else steps[~early].min(), steps.max())
    for ax, metric in zip(axes, shown, strict=False):
        ax.plot(steps, metrics[metric.name], color=BLUE, label="Trained agents")
        for (name, scores), style in zip(references.items(), ("--", ":"), strict=False):
            ax.plot(
                span, [scores[metric.name]] * 2, style, color=BLACK, label=f"Scripted: {name}", linewidth=1
            )
        ax.set_ylabel(literal(metric.label))
    for ax, name in zip(axes[len(shown) :], learners, strict=False):
        for agent, colour in zip(plan.agents[:MOST_AGENT_CURVES], COLOURS[1:], strict=False):
            ax.plot(steps, metrics[f"{agent}/{name}"], color=colour, label=agent)
        ax.set_ylabel(LEARNER_CURVES[name])
    for ax in axes[:count]:
        _mark_stages(ax, metrics, early)
    handles = {
        handle.get_label(): handle for ax in axes[:count] for handle in ax.get_legend_handles_labels()[0]
    }
    figure.legend(
        handles=list(handles.values()), loc="outside upper center", ncols=min(len(handles), 5, 2 * count)
    )
    return figure


def _mark_stages(ax: Axes, metrics: pd.DataFrame, early: pd.Series) -> None:
    steps = metrics["iteration"]
    ax.set(xlabel="Iteration", xlim=(0, steps.max()))
    for start in steps[metrics["stage"] == POOL][:1]:
        ax.axvline(start, color=GREY, linewidth=0.8)
    if early.any():
        ax.axvspan(0, steps[early].max(), color=GREY, alpha=0.12, linewidth=0)
