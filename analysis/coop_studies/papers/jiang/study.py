"""The study of Jiang et al.'s paper, which `coop reproduce nose-poke` runs."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import coop_analysis as ca
from coop_envs.core.arrays import Array
from coop_studies.papers.claims import claims_table, write_claims
from coop_studies.papers.jiang import ablation, experiments
from coop_studies.papers.jiang.claims import CLAIMS, Findings, column
from coop_studies.papers.jiang.figures import INDEPENDENT, all_figures
from coop_studies.reporting.plots import BLUE, GREEN, GREY, curve, dot_plot, panels
from coop_studies.reporting.report import Report
from coop_studies.work import display
from coop_studies.work.workers import Workers

OURS = "Our choice"
CONSTANTS = (
    ("The task's rules and rewards, the network, ten 500-step episodes, numbers of shuffles", "The paper"),
    ("Pauses after drinks, what is observed, the scoring of repeated pokes", "The authors' code"),
    ("Recipe fast: about a thirtieth of the paper's steps, other learning rates, a lighter penalty", OURS),
    ("The unmotivated agent's noise, the fixed ports, the baseline of a value's rise, all criteria", OURS),
)


def run(out: Path, full: bool, seed: int, workers: Workers) -> list[dict[str, Any]]:
    """Analyses the shipped agents, or with `full` new ones. Writes the report, and returns each claim's finding."""
    if full:
        runs = 3 * experiments.PAIRS
        display.current().announce(
            f"Estimated time for nose-poke: {runs} pairs and a pool, at a quarter of a minute of one core for each."
        )
    agents = experiments.trained(out, seed, workers) if full else experiments.shipped()
    data = experiments.measured(agents, out, seed, workers)
    findings = [claim.judge(data, agents.fresh) for claim in CLAIMS]
    with Report(out, "Jiang et al.: how two artificial agents cooperate") as report:
        counts = {group: len(data[group]) for group in ("cooperative", "blind", "unmotivated")}
        report.text(
            f"{counts['cooperative']} {'newly trained' if full else 'shipped'} pairs at both stages, {counts['blind']} "
            f"trained blind, {counts['unmotivated']} with an unmotivated partner, and {len(data.pool_with_strangers)} "
            "from one pool, whose members are not independent of each other. All used recipe fast, not the paper's "
            "settings, so a claim that fails here may still hold for the paper's agents. A claim with fewer than six "
            "pairs behind it is inconclusive.",
            warning=True,
        )
        if full:
            last_seed = agents.first_seed + experiments.PAIRS - 1
            report.text(f"They trained with the seeds {agents.first_seed} to {last_seed}.")
        else:
            report.text(
                "Some readings of the paper were found on these very pairs, and so are not judged here."
            )
        report.heading("Claims")
        claims_table(report, findings)
        title = "The paper's analyses of variance. All but the first use readings found after the fact"
        report.table(_analyses_of_variance(data), folded=title)
        report.heading("Figures")
        report.text("A dot is a pair, and a bar the mean. Bands are 95% intervals over pairs.")
        if agents.runs:
            caption = "Fig. 6C. Training. The first stage is shaded."
            report.figure("learning", _learning(agents.runs), caption, vector=True)
        conditions = {INDEPENDENT: data["independent"], "Cooperative": data["cooperative"]}
        for name, figure, caption in all_figures(conditions):
            report.figure(name, figure, caption, vector=True)
        report.text(_matched_reach(data))
        caption = (
            "(a) Figs. 6D and S11E-K: the controls. (b) Play with strangers. (c) Fig. 7E by pair, and (d) by agent, "
            "over the steps on which that agent is ahead. A line joins a pair's agents. Both stop the look-back at the "
            "last trial. That, and the reading by agent, were found after the fact. The returns with strangers span "
            f"{data.with_strangers.min():.1f} to {data.with_strangers.max():.1f}, which is all that waiting could "
            "explain."
        )
        report.figure("controls", _controls(data), caption, vector=True)
        report.heading("Where the constants come from")
        report.table({"Constant": constant, "Source": source} for constant, source in CONSTANTS)
        write_claims(report, findings)
    return findings


def _matched_reach(data: Findings) -> str:
    """Returns the sentences that say how many coding units the controls could match in variance."""
    reach = [
        len(pair.get(f"ablation_random_as_{kind}", [0])) - 1
        for pair in data["cooperative"]
        for kind in ablation.CODING
    ]
    return (
        f"The non-significant units have enough variance to match the strongest {min(reach)} to {max(reach)} hold or "
        "proceed units, by pair and kind. The claims of Fig. S11L-P rest on those counts alone."
    )


def _analyses_of_variance(data: Findings) -> list[dict[str, Any]]:
    """Returns a row with the p of each effect in the paper's analyses of variance, or why it has none."""
    tests: dict[str, Callable[[], dict[str, Any]]] = {}
    for suffix, label in {"_15_steps": "over all 15 steps", "": "since the last trial"}.items():
        tests[f"Fig. 7D, waiting {label}"] = functools.partial(_waiting_tests, data, suffix)
    for reading in ablation.READINGS:
        units = " and ".join(ablation.CODING[kind].lower() for kind in reading)
        for outcome in ablation.OUTCOMES:
            name = f"Fig. 7P-S, {outcome}, {units}"
            tests[name] = functools.partial(_ablation_tests, data, reading, outcome)
    rows: list[dict[str, Any]] = []
    for name, test in tests.items():
        try:
            rows += [{"Test": name, "Effect": effect, "p": p} for effect, p in test().items()]
        except ca.NotEnoughData as reason:
            rows.append({"Test": name, "Effect": str(reason), "p": None})
    return rows


def _waiting_tests(data: Findings, suffix: str) -> dict[str, Any]:
    """Tests whether waiting differs between correct, missed and independent pokes. `suffix` picks the look-back."""
    samples = (("cooperative", "correct"), ("cooperative", "missed"), ("independent", "all"))
    names = ("correct", "missed", "independent")
    waiting = np.column_stack([column(data[group], f"waiting_{pokes}{suffix}") for group, pokes in samples])
    waiting = waiting[np.isfinite(waiting).all(axis=1)]
    tests: dict[str, Any] = ca.repeated_measures_anova(waiting, ["kind of poke"])
    tukey = {f"{names[a]} against {names[b]} (Tukey)": p for (a, b), p in ca.tukey_test(waiting).items()}
    return tests | tukey


def _ablation_tests(data: Findings, reading: tuple[str, str], outcome: str) -> dict[str, Any]:
    """Returns the p of the kind of silenced unit, of their count and of the interaction, for one outcome."""
    curves: list[list[Array]] = [
        [pair[f"ablation_{kind}"] for kind in (*reading, "random")]
        for pair in data["cooperative"]
        if "ablation_random" in pair
    ]
    if not curves:
        raise ca.NotEnoughData("no pair has units to silence")
    counts = slice(5, min(len(outcomes) for pair in curves for outcomes in pair), 5)
    index = list(ablation.OUTCOMES).index(outcome)
    table = np.array([[outcomes[counts, index] for outcomes in pair] for pair in curves])
    return ca.repeated_measures_anova(table, ["kind of unit", "count (5, 10, ...)"])


def _learning(runs: list[Path]) -> Figure:
    """Draws the return and the trials during training, as a mean over the runs in these folders."""
    figure, axes = panels(1, 3)
    metrics = [pd.read_csv(run / "metrics.csv") for run in runs]
    labels = {"return": "Return", "correct": "Correct trials", "missed": "Missed trials"}
    for ax, (name, label) in zip(axes, labels.items(), strict=True):
        curve(ax, metrics[0]["iteration"], [table[name] for table in metrics])
        ax.axvspan(0, (metrics[0]["stage"] == "independent").sum(), color=GREY, alpha=0.12, linewidth=0)
        ax.set(xlabel="Iteration", ylabel=label)
    return figure


def _controls(data: Findings) -> Figure:
    """Draws the control groups' correct trials, the returns with strangers, and those against waiting."""
    figure, (controls, strangers, by_pair, by_agent) = panels(1, 4, width=2.9, height=2.9)
    groups = ("untrained", "cooperative", "blind", "unmotivated")
    correct = {group.capitalize(): (column(data[group], "correct"), BLUE) for group in groups}
    dot_plot(controls, correct, "Correct trials per episode", linked=False)
    with_strangers = data.with_strangers.mean(axis=1)
    returns = {
        "Pairs,\nown partner": (data.own_partner, BLUE),
        "Pairs,\nstrangers": (with_strangers, BLUE),
        "Pool,\nstrangers": (data.pool_with_strangers, GREEN),
    }
    dot_plot(strangers, returns, "Return per 200 steps", linked=False)
    by_pair.plot(column(data["cooperative"], "waiting_correct"), with_strangers, "o")
    by_agent.plot(data.waiting_by_agent.T, data.with_strangers.T, color=GREY, linewidth=0.4)
    by_agent.plot(data.waiting_by_agent.ravel(), data.with_strangers.ravel(), "o", color=BLUE)
    for ax, title in ((by_pair, "By pair"), (by_agent, "By agent")):
        ax.set(xlabel="Gap closed per step", ylabel="Return with strangers", title=title)
        ax.locator_params(axis="x", nbins=4)
    return figure
