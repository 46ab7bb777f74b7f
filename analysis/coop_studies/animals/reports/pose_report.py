"""The report's part on poses."""

import numpy as np
from matplotlib.figure import Figure

from coop_analysis.arena import DEFAULT_LENGTHS
from coop_analysis.behaviour_mapping import BehaviourMap
from coop_analysis.pose import Behaviour
from coop_analysis.segments import Array
from coop_studies.animals.behaviour.pose_results import BEFORE_POKE, PoseResults, social_masks
from coop_studies.reporting.plots import BLUE, GREEN, GREY, ORANGE, no_data, panels
from coop_studies.reporting.report import Report, titled
from coop_studies.reporting.tables import write_csv

COLOURS = {"waiting": ORANGE, "approach": BLUE, "interaction": GREEN}
"""The behaviours are drawn in this order, since each lies mostly within the one before."""
MOST_DOTS = 10_000


def report_poses(report: Report, results: PoseResults) -> None:
    behaviour = results.behaviour
    write_csv(report.folder / "bouts.csv", results.bouts)
    report.heading("Poses")
    lengths = ", ".join(f"{name} {getattr(behaviour.limits, name):.3g}" for name in DEFAULT_LENGTHS)
    report.text(
        f"The arena is {behaviour.arena.length:.4g} long from port to port, and the lengths used are: {lengths}. "
        "Rates are over the time in which the animals were seen. The last two columns give the share of the "
        f"{BEFORE_POKE} s before a trial that the behaviour fills."
    )
    if behaviour.arena.divider is None:
        report.text(
            "The arena is open. Each animal's port is the nearer one, and the line midway between their noses "
            "stands for the divider, so an approach is one to the partner."
        )
    for rows in (results.social, results.decisions):
        report.table(map(titled, rows))
    caption = "(a) Where the noses were, to check the arena's points. (b, c) Each bout of interaction."
    report.figure("poses", _arena_figure(behaviour, results.interactions), caption)
    if results.map:
        caption = "The t-SNE map of twelve pose features."
        report.figure("behaviour_map", _map_figure(behaviour, results.map), caption)
    for what, why in results.gaps.items():
        report.text(f"The {what}: {why}.")


def _arena_figure(behaviour: Behaviour, interactions: Array) -> Figure:
    """Draws where the noses were during each behaviour, and histograms of the interactions' distances and angles."""
    figure, (places, *others) = panels(1, 3, width=3.3, height=3)
    arena = behaviour.arena
    every = slice(None, None, len(behaviour.times) // MOST_DOTS + 1)
    noses = behaviour.nose[every]
    places.plot(*noses.reshape(-1, 2).T, ".", color="#cccccc", markersize=1)
    for kind, colour in COLOURS.items():
        mask = np.column_stack([social_masks(behaviour, animal)[kind][every] for animal in range(2)])
        places.plot(*noses[mask].T, ".", color=colour, markersize=1, label=kind)
    if arena.divider is not None:
        places.axline(tuple(arena.divider[0]), tuple(arena.divider[1]), color=GREY, linewidth=0.8)
    places.plot(*arena.poke_ports.T, "ks", fillstyle="none", markersize=7, label="poke port")
    places.plot(*arena.water_ports.T, "ko", fillstyle="none", markersize=7, label="water port")
    places.set(aspect="equal", xlabel="x", ylabel="y")
    places.margins(x=0.2)
    places.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=5)
    for handle in figure.legends[0].legend_handles[: len(COLOURS)]:
        handle.set(markersize=10)  # type: ignore[union-attr]
    labels = ("Nose distance", "Angle between heads (degrees)")
    for ax, values, label in zip(others, interactions.T[2:], labels, strict=True):
        if len(values):
            ax.hist(values, 15, color=GREEN)
            ax.locator_params("y", integer=True)
        else:
            no_data(ax)
        ax.set(xlabel=label, ylabel="Bouts")
    return figure


def _map_figure(behaviour: Behaviour, embedding: BehaviourMap) -> Figure:
    figure, (regions, behaviours) = panels(1, 2, width=3.8, height=3.6)
    x, y = embedding.points.T
    regions.scatter(x, y, 1, embedding.regions, cmap="tab20", linewidths=0)
    behaviours.plot(*embedding.points.T, ".", color="#dddddd", markersize=1)
    first, second = (social_masks(behaviour, animal) for animal in range(2))
    for kind, colour in COLOURS.items():
        shown = (first[kind] | second[kind])[embedding.frames]
        behaviours.plot(*embedding.points[shown].T, ".", color=colour, markersize=1, label=kind)
    figure.legend(loc="outside lower right", ncols=3, markerscale=8)
    regions.set_title(f"{embedding.regions.max()} watershed regions")
    behaviours.set_title("Social behaviours")
    for ax in (regions, behaviours):
        ax.set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
    return figure
