"""The report's part on poses."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import coop_analysis as ca
from coop_analysis.segments import FEWEST_EVENTS, Array, bouts
from coop_studies.animals.experiment import Experiment, Tracking
from coop_studies.plots import BLUE, GREEN, GREY, ORANGE, no_data, panels
from coop_studies.report import NO_DATA, Report
from coop_studies.tables import write_csv

SOCIAL = {"approach": BLUE, "waiting": ORANGE, "interaction": GREEN}
BEFORE_POKE = 2


def social_masks(tracking: Tracking, animal: int) -> dict[str, Array]:
    behaviour = tracking.behaviour
    return dict(
        zip(
            SOCIAL,
            (behaviour.approach[:, animal], behaviour.waiting[:, animal], behaviour.interaction),
            strict=True,
        )
    )


def report_poses(report: Report, experiment: Experiment, tracking: Tracking, seed: int) -> dict[str, Any]:
    times, names = tracking.behaviour.times, experiment.session.animals
    trials, frame = (
        ca.score_trials(*experiment.session.times, experiment.description.window),
        times[1] - times[0],
    )
    social, decisions, listed = [], [], []
    for animal, name in enumerate(names):
        chosen = ca.decision_trials(tracking.behaviour, trials, animal, tracking.limits)
        for epoch in experiment.epochs:
            who = {"animal": name, **({"epoch": epoch} if epoch else {})}
            counts = {kind: len(experiment.during(starts, epoch)) for kind, starts in chosen.items()}
            decisions.append(who | counts)
            for kind, whole in social_masks(tracking, animal).items():
                mask, row = whole & experiment.in_epoch(times, epoch), who | {"behaviour": kind}
                listed += [row | {"start": times[a], "end": times[b - 1] + frame} for a, b in bouts(mask)]
                shares = {
                    f"before_{label}": _share_before(mask, times, experiment.during(trials.start[own], epoch))
                    for label, own in (("correct", trials.correct), ("missed", ~trials.correct))
                }
                social.append(
                    row | {"bouts": len(bouts(mask)), "seconds": float(mask.sum() * frame), **shares}
                )
    write_csv(
        report.folder / "bouts.csv",
        pd.DataFrame(listed, columns=["animal", "epoch", "behaviour", "start", "end"]),
    )
    report.heading("Poses")
    report.text(
        f"The last two columns give the share of the {BEFORE_POKE} s before a trial that the behaviour fills."
    )
    for rows in (social, decisions):
        report.table(
            {k.replace("_", " ").capitalize(): NO_DATA if v is None else v for k, v in row.items()}
            for row in rows
        )
    interactions = ca.interaction_bouts(tracking.behaviour)
    caption = "(a) Where the noses were, to check the arena's points. (b, c) Each bout of interaction."
    report.figure("poses", _arena_figure(tracking, interactions), caption)
    if sample := experiment.description.map_frames:
        try:
            report.figure(
                "behaviour_map", _map_figure(tracking, sample, seed), "The t-SNE map of twelve pose features."
            )
        except ca.NotEnoughData as reason:
            report.text(f"The behaviour map: {reason}.")
    means = interactions[:, 2:].mean(axis=0).tolist() if len(interactions) >= FEWEST_EVENTS else [None, None]
    return {
        "social": social,
        "decisions": decisions,
        "interaction_distance": means[0],
        "interaction_angle": means[1],
    }


def _share_before(mask: Array, times: Array, starts: Array) -> float | None:
    try:
        return float(ca.binned_responses(mask, times, np.add.outer(starts, [-BEFORE_POKE, 0])).mean())
    except ca.NotEnoughData:
        return None


def _arena_figure(tracking: Tracking, interactions: Array) -> Figure:
    figure, (places, *others) = panels(1, 3, width=3.3, height=3)
    arena, every = tracking.arena, slice(None, None, len(tracking.nose) // 10_000 + 1)
    places.plot(*tracking.nose[every].reshape(-1, 2).T, ".", color="#cccccc", markersize=1)
    for animal in range(2):
        for (kind, mask), colour in zip(social_masks(tracking, animal).items(), SOCIAL.values(), strict=True):
            points = tracking.nose[every, animal][mask[every]]
            places.plot(
                *points.T,
                ".",
                color=colour,
                markersize=1,
                label=None if animal else kind,
                zorder=2 + (kind != "waiting"),
            )
    places.axline(tuple(arena.divider[0]), tuple(arena.divider[1]), color=GREY, linewidth=0.8)
    for ports, marker, label in (
        (arena.poke_ports, "ks", "poke port"),
        (arena.water_ports, "ko", "water port"),
    ):
        places.plot(*ports.T, marker, fillstyle="none", markersize=7, label=label)
    places.set(aspect="equal", xlabel="x", ylabel="y")
    places.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=5)
    for handle in figure.legends[0].legend_handles[:3]:
        handle.set(markersize=10)  # type: ignore[union-attr]
    for ax, values, label in zip(
        others, interactions.T[2:], ("Nose distance", "Angle between heads (degrees)"), strict=True
    ):
        ax.hist(values, 15, color=GREEN) if len(values) else no_data(ax)
        ax.set(xlabel=label, ylabel="Bouts")
    return figure


def _map_figure(tracking: Tracking, sample: int, seed: int) -> Figure:
    found = ca.behaviour_map(
        ca.pose_features(tracking.nose, tracking.head, tracking.behaviour.times, tracking.arena), sample, seed
    )
    figure, (regions, behaviours) = panels(1, 2, width=3.8, height=3.6)
    regions.scatter(found.points[:, 0], found.points[:, 1], 1, found.regions, cmap="tab20", linewidths=0)
    behaviours.plot(*found.points.T, ".", color="#dddddd", markersize=1)
    first, second = social_masks(tracking, 0), social_masks(tracking, 1)
    for kind in ("waiting", "approach", "interaction"):
        behaviours.plot(
            *found.points[(first[kind] | second[kind])[found.frames]].T,
            ".",
            color=SOCIAL[kind],
            markersize=1,
            label=kind,
        )
    behaviours.legend(markerscale=8)
    for ax, title in (
        (regions, f"{found.regions.max()} watershed regions"),
        (behaviours, "Social behaviours"),
    ):
        ax.set(title=title, xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
    return figure
