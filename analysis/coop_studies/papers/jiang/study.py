"""`coop reproduce nose-poke`."""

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
from coop_studies.papers.jiang.claims import CLAIMS
from coop_studies.papers.jiang.figures import INDEPENDENT, all_figures
from coop_studies.papers.jiang.findings import Findings, column
from coop_studies.reporting.plots import BLUE, GREEN, GREY, curve, dot_plot, panels
from coop_studies.reporting.report import Report
from coop_studies.work import display
from coop_studies.work.workers import Workers

CONSTANTS = (
    ("The task's rules and rewards, the network, ten 500-step episodes, numbers of shuffles", "The paper"),
    ("Pauses after drinks, what is observed, the scoring of repeated pokes", "The authors' code"),
    (
        "Recipe fast: about a thirtieth of the paper's steps, with other rates and a lighter penalty",
        "Our choice",
    ),
    (
        "The unmotivated agent's noise, the fixed ports, the baseline of a value's rise, and all criteria",
        "Our choice",
    ),
)


def run(out: Path, full: bool, seed: int, workers: Workers) -> list[dict[str, Any]]:
    if full:
        runs = 3 * experiments.PAIRS
        display.current().announce(
            f"Estimated time for nose-poke: {runs} pairs and a pool, at a quarter of a minute of one core for each."
        )
    cohort = experiments.trained(out, seed, workers) if full else experiments.shipped()
    data = experiments.measured(cohort, out, seed, workers)
    findings = [claim.judge(data, cohort.fresh) for claim in CLAIMS]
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
            last_seed = cohort.first_seed + experiments.PAIRS - 1
            report.text(f"They trained with the seeds {cohort.first_seed} to {last_seed}.")
        else:
            report.text(
                "Some readings of the paper were found on these very pairs, and so are not judged here."
            )
        report.heading("Claims")
        claims_table(report, findings)
        report.table(
            _analyses_of_variance(data),
            folded="The paper's analyses of variance. All but the first use readings found after the fact",
        )
        report.heading("Figures")
        report.text("A dot is a pair, and a bar the mean. Bands are 95% intervals over pairs.")
        if cohort.runs:
            report.figure(
                "learning", _learning(cohort.runs), "Fig. 6C. Training. The first stage is shaded.", True
            )
        for name, figure, caption in all_figures(
            {INDEPENDENT: data["independent"], "Cooperative": data["cooperative"]}
        ):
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
    tests: dict[str, Callable[[], dict[str, Any]]] = {}
    for steps, label in {"_15_steps": "over all 15 steps", "": "since the last trial"}.items():
        tests[f"Fig. 7D, waiting {label}"] = functools.partial(_waiting_tests, data, steps)
    for reading in ablation.READINGS:
        units = " and ".join(ablation.CODING[kind].lower() for kind in reading)
        for outcome in ablation.OUTCOMES:
            tests[f"Fig. 7P-S, {outcome}, {units}"] = functools.partial(
                _ablation_tests, data, reading, outcome
            )
    rows: list[dict[str, Any]] = []
    for name, test in tests.items():
        try:
            rows += [{"Test": name, "Effect": effect, "p": p} for effect, p in test().items()]
        except ca.NotEnoughData as reason:
            rows.append({"Test": name, "Effect": str(reason), "p": None})
    return rows


def _waiting_tests(data: Findings, steps: str) -> dict[str, Any]:
    kinds = (("cooperative", "correct"), ("cooperative", "missed"), ("independent", "all"))
    names = ("correct", "missed", "independent")
    waiting = np.column_stack([column(data[group], f"waiting_{kind}{steps}") for group, kind in kinds])
    waiting = waiting[np.isfinite(waiting).all(axis=1)]
    tests: dict[str, Any] = ca.repeated_measures_anova(waiting, ["kind of poke"])
    return tests | {
        f"{names[a]} against {names[b]} (Tukey)": p for (a, b), p in ca.tukey_test(waiting).items()
    }


def _ablation_tests(data: Findings, reading: tuple[str, str], outcome: str) -> dict[str, Any]:
    curves: list[list[Array]] = [
        [pair[f"ablation_{kind}"] for kind in (*reading, "random")]
        for pair in data["cooperative"]
        if "ablation_random" in pair
    ]
    if not curves:
        raise ca.NotEnoughData("no pair has units to silence")
    counts = slice(5, min(len(own) for pair in curves for own in pair), 5)
    index = list(ablation.OUTCOMES).index(outcome)
    table = np.array([[own[counts, index] for own in pair] for pair in curves])
    return ca.repeated_measures_anova(table, ["kind of unit", "count (5, 10, ...)"])


def _learning(runs: list[Path]) -> Figure:
    figure, axes = panels(1, 3)
    metrics = [pd.read_csv(run / "metrics.csv") for run in runs]
    for ax, (name, label) in zip(
        axes,
        {"return": "Return", "correct": "Correct trials", "missed": "Missed trials"}.items(),
        strict=True,
    ):
        curve(ax, metrics[0]["iteration"], [own[name] for own in metrics])
        ax.axvspan(0, (metrics[0]["stage"] == "independent").sum(), color=GREY, alpha=0.12, linewidth=0)
        ax.set(xlabel="Iteration", ylabel=label)
    return figure


def _controls(data: Findings) -> Figure:
    figure, (controls, strangers, by_pair, by_agent) = panels(1, 4, width=2.9, height=2.9)
    groups = ("untrained", "cooperative", "blind", "unmotivated")
    dot_plot(
        controls,
        {g.capitalize(): (column(data[g], "correct"), BLUE) for g in groups},
        "Correct trials per episode",
        False,
    )
    with_strangers = data.with_strangers.mean(axis=1)
    returns = {"Pairs,\nown partner": data.own_partner, "Pairs,\nstrangers": with_strangers}
    pool = {"Pool,\nstrangers": (data.pool_with_strangers, GREEN)}
    dot_plot(
        strangers,
        {name: (values, BLUE) for name, values in returns.items()} | pool,
        "Return per 200 steps",
        False,
    )
    by_pair.plot(column(data["cooperative"], "waiting_correct"), with_strangers, "o")
    by_agent.plot(data.waiting_by_agent.T, data.with_strangers.T, color=GREY, linewidth=0.4)
    by_agent.plot(data.waiting_by_agent.ravel(), data.with_strangers.ravel(), "o", color=BLUE)
    for ax, title in ((by_pair, "By pair"), (by_agent, "By agent")):
        ax.set(xlabel="Gap closed per step", ylabel="Return with strangers", title=title)
        ax.locator_params(axis="x", nbins=4)
    return figure
