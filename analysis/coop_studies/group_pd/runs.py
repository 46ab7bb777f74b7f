"""A group run's summary, report and animation."""

from typing import Any

import numpy as np
import pandas as pd

from coop_envs.compiled import Array
from coop_envs.errors import InputError
from coop_envs.group_pd import STRATEGIES, GroupPDEnv, Society
from coop_envs.runs import Run
from coop_envs.settings import resolve, without_rllib
from coop_studies import simulations
from coop_studies.group_pd.figures import favourites_over_time
from coop_studies.plots import panels
from coop_studies.population_runs import FRAMES, bin_means, load_run, played_on
from coop_studies.report import Report

HEADLINE = ("cooperation",)
MEASURED = "Cooperation is the mean level over the last tenth of a run."


def warnings(settings: dict[str, Any]) -> list[str]:
    game = resolve("group-pd", settings).game
    reason = game.why_no_dilemma()
    where = f"gain={game.gain:g}, cost={game.cost:g} and group_size={game.group_size}"
    return [f"With {where}, this game is no dilemma: {reason}."] if reason else []


def report_run(run: Run) -> dict[str, Any]:
    simulation = load_run(Society, run)
    society, summary = simulation.population, simulations.summary(simulation)
    metrics = pd.read_csv(run.folder / "metrics.csv")
    edges = np.unique(np.linspace(0, society.steps, 401).astype(int))
    with Report(
        run.folder, f"Group dilemma: sharpness {society.players.sharpness:g}, seed {run.seed}"
    ) as report:
        report.text(
            f"{society.size:,} agents in groups of {society.game.group_size}, {society.steps:,} time steps. "
            f"Cooperation over the last tenth of the run: {summary['cooperation']:.3f}."
        )
        for warning in warnings(run.settings):
            report.text(warning, warning=True)
        if society.players.sharpness == 1:
            report.text(
                "This is the paper's plain roulette wheel, with which we have not seen the paper's rise of "
                "cooperation. `coop reproduce group-pd` sets it beside a sharp wheel."
            )
        figure, (levels, favourites) = panels(1, 2, width=4.6, height=3)
        levels.plot(edges[1:], bin_means(simulation.cooperation, edges), linewidth=0.9)
        levels.set(xlabel="Time step", ylabel="Cooperation", ylim=(0, 1))
        first = Society(society.game, society.players, run.seed).measures()
        shares = np.vstack([list(first.values()), metrics[list(first)]])
        favourites_over_time(favourites, np.r_[0, metrics["step"]], shares, society.strategy_names)
        figure.legend(loc="outside right center", reverse=True)
        report.figure(
            "learning_curves", figure, "(a) The mean level. (b) Which strategy the agents prefer most."
        )
        report.table(({"Measure": name, "Value": value} for name, value in summary.items()), folded="Summary")
        report.settings(run.settings)
    return summary


def frames(subject: Run | str | None, given: dict[str, Any], seed: int) -> list[Array]:
    """The games that follow a run, or that follow a new society's learning."""
    if isinstance(subject, Run) and not set(subject.settings["strategies"]) <= set(STRATEGIES):
        raise InputError(
            "drawing a run does not execute the strategy files that it names. "
            "Name them yourself: coop render group-pd --set strategies=..."
        )
    society, steps = played_on(Society, subject, given, seed)
    society.advance(steps)
    env, pictures = GroupPDEnv("rgb_array", **without_rllib(dict(society.game)), max_cycles=FRAMES), []
    society.begin(np.array(list(env.reset(seed=seed)[0].values())))
    while env.agents:
        observations, rewards, *_ = env.step(dict(zip(env.agents, society.act(), strict=True)))
        society.learn(np.array(list(observations.values())), np.array(list(rewards.values())))
        pictures.append(np.asarray(env.render()))
    return pictures
