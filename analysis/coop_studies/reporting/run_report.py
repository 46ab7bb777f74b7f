"""The summary and report of a PPO run."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from coop_envs.core.settings import as_typed
from coop_envs.learning.plan import Plan
from coop_envs.learning.settings import POOL
from coop_envs.running.run import Run
from coop_envs.tasks.task import Metric, Task
from coop_studies.measuring.run_scores import (
    HELD_OUT_EPISODES,
    MOST_FRAMES,
    RunScores,
    Scores,
    scored_episodes,
)
from coop_studies.reporting.animation import gif
from coop_studies.reporting.cross_play import add_cross_play
from coop_studies.reporting.plots import BLACK, BLUE, COLOURS, GREY, literal, panel_grid
from coop_studies.reporting.report import AddToReport, Report, interval_text

MOST_AGENT_CURVES = 4
LEARNER_CURVES = {
    "recurrent_norm": "Norm of the recurrent weights",
    "curiosity_bonus": "Curiosity bonus per step",
    "entropy": "Entropy of the policy",
}


def write_report(run: Run, scores: RunScores, add_to_report: AddToReport) -> dict[str, Any]:
    """Writes the report into the run's folder, with what `add_to_report` adds for its task. Returns the summary."""
    task, plan, references = run.task, scores.plan, scores.references
    episodes = scored_episodes(task)
    summary = {**scores.trained, "episodes": episodes, "references": references, **scores.held_out}
    last_stage = list(plan.training.stages)[-1]
    if changes := _stage_changes(plan, last_stage):
        summary["notes"] = [f"The run ended in the {last_stage} stage{changes}, and is scored in that game."]
    metrics = pd.read_csv(run.folder / "metrics.csv")
    with Report(run.folder, f"{task.name}: recipe {run.recipe}, seed {run.seed}") as report:
        scenario = plan.training.scenario
        where = f" in the focal seats of the scenario {scenario}" if scenario else ""
        where += " beside the frozen co_players" if plan.training.co_players else ""
        report.text(
            f"The agents trained for {int(metrics['env_steps'].iloc[-1]):,} steps. The table gives means per agent "
            f"over {episodes} fresh episodes of up to {plan.game.max_cycles} steps{where}, played with sampled actions "
            "from the saved agent files. The scripted players take the same seats: they are a yardstick, not an "
            "optimum."
        )
        report.warnings([*plan.game.warnings(), *summary.get("notes", ()), *scores.notes])
        report.table(
            [_score_row(task, "Trained agents", scores.trained)]
            + [_score_row(task, f"Scripted: {name}", scripted) for name, scripted in references.items()]
        )
        report.heading("Learning")
        curves = _learning_curves(plan, metrics, references)
        report.figure("learning_curves", curves, _curves_caption(plan), vector=True)
        if scores.held_out:
            after, before = scores.held_out.values()
            report.text(
                f"Beside the held-out agents, whom they never met, the pool's agents return {after:.1f}. "
                f"Before the pool they returned {before:.1f}. Each meeting has {HELD_OUT_EPISODES} episodes."
            )
        if scores.cross_play:
            add_cross_play(report, scores.cross_play)
        report.heading("The trained agents" if plan.pairs == 1 else "The first pair")
        whole = plan.game.max_cycles <= MOST_FRAMES
        caption = "One episode." if whole else f"Up to {MOST_FRAMES} steps of an episode."
        report.image("episode.gif", gif(scores.frames, task.rules.frames_per_second), caption)
        summary |= add_to_report(report, run, scores.agents) or {}
        report.settings(run.settings)
    return summary


def _shown_metrics(task: Task) -> list[Metric]:
    """Returns the return and the task's declared metrics. A task that declares none shows its events."""
    declared = {"return", *(metric.name for metric in task.metrics)}
    return [metric for metric in task.all_metrics if metric.name in declared or not task.metrics]


def _score_row(task: Task, label: str, scores: Scores) -> dict[str, Any]:
    row = {"Players": label, "Return": scores["return"]}
    row["95% interval over episodes"] = interval_text(scores["return_interval"])
    if "background_return" in scores:
        row["The background's return"] = scores["background_return"]
    values = {metric.label: scores[metric.name] for metric in _shown_metrics(task)[1:]}
    return row | {label: "undefined" if value is None else value for label, value in values.items()}


def _stage_changes(plan: Plan, stage: str) -> str:
    """Returns how a stage's game differs from that of the task's last stage, as in ", with dirt_limit=0.75"."""
    final, game = plan.game_in(plan.task.stages[-1].name).as_json(), plan.game_in(stage).as_json()
    changes = [f"{name}={as_typed(value)[:40]}" for name, value in game.items() if value != final[name]]
    return f", with {' and '.join(changes)}" if changes else ""


def _curves_caption(plan: Plan) -> str:
    episodes = "each iteration's episodes"
    if plan.training.fragment_length:
        episodes = "the last episodes that had ended at each iteration"
    caption = f"Means over {episodes}. Returns are the game's own."
    if early := [stage for stage in plan.training.stages if plan.is_early(stage)]:
        stages = (f"the {stage} stage{_stage_changes(plan, stage)}" for stage in early)
        caption += f" The shaded iterations are {', and '.join(stages)}."
    return caption + (" An upright line starts the pool." if POOL in plan.training.stages else "")


def _learning_curves(plan: Plan, metrics: pd.DataFrame, references: dict[str, Scores]) -> Figure:
    """Draws the scores and some of the learner's `metrics` by iteration, with the scripted players' scores."""
    shown = _shown_metrics(plan.task)
    learners = [name for name in LEARNER_CURVES if metrics.get(f"agent_0/{name}", pd.Series()).any()]
    learners = learners[: max(6 - len(shown), 1)]
    count = len(shown) + len(learners)
    figure, axes = panel_grid(count, 3)
    steps = metrics["iteration"]
    early = metrics["stage"].map(plan.is_early)
    span = (steps.min() if early.all() else steps[~early].min(), steps.max())
    for ax, metric in zip(axes, shown, strict=False):
        ax.plot(steps, metrics[metric.name], color=BLUE, label="Trained agents")
        for (name, scores), style in zip(references.items(), ("--", ":"), strict=False):
            if (level := scores[metric.name]) is not None:
                ax.plot(span, [level] * 2, style, color=BLACK, label=f"Scripted: {name}", linewidth=1)
        ax.set_ylabel(literal(metric.label))
    for ax, name in zip(axes[len(shown) :], learners, strict=False):
        for agent, colour in zip(plan.agents[:MOST_AGENT_CURVES], COLOURS[1:], strict=False):
            ax.plot(steps, metrics[f"{agent}/{name}"], color=colour, label=agent)
        ax.set_ylabel(LEARNER_CURVES[name])
    for ax in axes:
        ax.set(xlabel="Iteration", xlim=(0, steps.max()))
        for pool_start in steps[metrics["stage"] == POOL][:1]:
            ax.axvline(pool_start, color=GREY, linewidth=0.8)
        if early.any():
            ax.axvspan(0, steps[early].max(), color=GREY, alpha=0.12, linewidth=0)
    handles = {handle.get_label(): handle for ax in axes for handle in ax.get_legend_handles_labels()[0]}
    columns = min(len(handles), 5, 2 * count)
    figure.legend(handles=list(handles.values()), loc="outside upper center", ncols=columns)
    return figure
