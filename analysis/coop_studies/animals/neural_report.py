"""The report's part on one neural signal."""

import functools
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coop_analysis.population import Trajectories
from coop_studies.animals.neural import CLUSTER_EDGES, NeuralStudy
from coop_studies.plots import BLUE, GREY, ORANGE, literal, no_data, panels
from coop_studies.report import Report
from coop_studies.terminal import progress_bar


def cell_table(name: str, study: NeuralStudy) -> pd.DataFrame:
    """One row for each cell and test. The value is an auROC, or a correlation for a distance."""
    clusters = dict(zip(study.clusters[0], study.clusters[2], strict=True)) if study.clusters else {}
    return pd.DataFrame(
        [
            (
                name,
                label,
                test,
                tuning.value[cell] if tuning.tested[cell] else None,
                tuning.sign[cell],
                clusters.get(cell, ""),
            )
            for test, tuning in study.cells.items()
            for cell, label in enumerate(study.signal.cells)
        ],
        columns=["signal", "cell", "test", "value", "sign", "cluster"],
    )


def report_signal(report: Report, name: str, number: int, study: NeuralStudy) -> dict[str, Any]:
    study.run()
    cells = {
        test: {"above": float(np.mean(tuning.sign > 0)), "below": float(np.mean(tuning.sign < 0))}
        for test, tuning in study.cells.items()
    }
    decoded = _decode(name, study) if study.signal.decode else []
    distances = [
        {"trajectories of": what, "between": a, "and": b, "distance": value}
        for what, paths in study.paths.items()
        for (a, b), value in paths.distances.items()
    ]
    report.heading(
        f"Signal {name}: {len(study.signal.cells)} cells of {study.experiment.session.animals[study.signal.animal]}"
    )
    report.figure(
        f"signal_{number}",
        _figure(study, cells),
        "(a) Cells outside the central 95% of their circular shifts; by chance, 2.5% are on "
        "each side. (b) The clusters "
        "of the cells that a correct poke or a drink activates. (c, d) Mean paths in the first "
        "two components, from the dot.",
        vector=True,
    )
    tables = {
        "Fractions of the population's variance, by PLSR. Self and partner are what each "
        "explains alone.": study.variance,
        "Linear regression of the place between the ports, fitted to one half and tested on "
        "the other.": study.positions,
        "Decoding. The score is an SVM's auROC, or an SVR's correlation. Chance is from circular shifts.": decoded,
    }
    for text, rows in tables.items():
        if rows:
            report.text(text)
            report.table({key.capitalize(): value for key, value in row.items()} for row in rows)
    if decoded and study.settings.decoding_shuffles < 19:
        report.text("With fewer than 19 decoding_shuffles, p cannot reach 0.05.", warning=True)
    if distances:
        report.table(distances, folded="Distances between single bouts, in three components")
    if study.gaps:
        report.table(
            ({"Analysis": what, "Why": why} for what, why in study.gaps.items()),
            folded="Left out for lack of data",
        )
    found = {"cells": cells, "variance": study.variance, "positions": study.positions, "decoding": decoded}
    return {**found, "distances": distances, "not_enough_data": study.gaps}


def _decode(name: str, study: NeuralStudy) -> list[dict[str, Any]]:
    decoders, rows = study.decoders(), []
    total, before = sum(rounds for _, rounds in decoders.values()), 0
    with progress_bar(f"Decoding {name}") as show:
        for what, (decode, rounds) in decoders.items():
            steps = iter(range(before + 1, before + rounds + 1))
            with study.gaps.attempt(f"decoding {what}"):
                rows.append(
                    {
                        "decoded": what,
                        **decode(
                            on_round=functools.partial(lambda s: show(next(s) / total), steps)
                        )._asdict(),
                    }
                )
            before += rounds
            show(before / total)
    return rows


def _figure(study: NeuralStudy, cells: dict[str, dict[str, float]]) -> Figure:
    figure, (shares, clusters, *others) = panels(2, 2, width=4.6, height=3.2)
    for side, sign, colour in (("above", 1, ORANGE), ("below", -1, BLUE)):
        shares.barh(
            list(map(literal, cells)), [sign * own[side] for own in cells.values()], color=colour, label=side
        )
        shares.axvline(sign * 0.025, color=GREY, linestyle=":", linewidth=1)
    shares.invert_yaxis()
    shares.xaxis.set_major_formatter(lambda x, _: f"{abs(x):.0%}")
    shares.set_xlabel("Cells suppressed (left) and activated (right)")
    if study.clusters:
        _, profiles, labels = study.clusters
        order, bins = np.argsort(labels, kind="stable"), len(CLUSTER_EDGES) - 1
        limit = np.abs(profiles).max()
        image = clusters.imshow(
            profiles[order], aspect="auto", cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest"
        )
        figure.colorbar(image, ax=clusters, label="Activity (s.d.)")
        clusters.hlines(
            np.flatnonzero(np.diff(labels[order])) + 0.5,
            -0.5,
            profiles.shape[1] - 0.5,
            color="black",
            linewidth=0.6,
        )
        events = profiles.shape[1] // bins
        clusters.set_xticks(
            np.arange(events) * bins + (bins - 1) / 2, ["Poke ± 2.5 s", "Drink ± 2.5 s"][:events]
        )
        clusters.set_ylabel("Cell")
    else:
        no_data(clusters)
    for ax, what in zip(others, ("pokes", "visits to the social zone"), strict=True):
        _paths(ax, study.paths.get(what))
        ax.set_title(what.capitalize())
    return figure


def _paths(ax: Axes, paths: Trajectories | None) -> None:
    if paths is None:
        no_data(ax)
        return
    for name, path in paths.means.items():
        ax.plot(*path.T[:2], marker="o", markevery=[0], markersize=6, label=literal(name))
    ax.set(xlabel="Component 1", ylabel="Component 2")
    ax.legend()
