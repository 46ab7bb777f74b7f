"""Jiang et al.'s Figs. 6 and 7, for one pair or many. `Conditions` maps a label to the measures of each pair."""

import string
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec, SubplotSpec

from coop_envs.core.arrays import Array
from coop_studies.papers.jiang import ablation, measures
from coop_studies.papers.jiang.claims import Pair, column
from coop_studies.reporting import plots
from coop_studies.reporting.plots import BLACK, BLUE, GREEN, GREY, ORANGE, curve, dot_plot, no_data, panels

Conditions = Mapping[str, Sequence[Pair]]
Drawn = tuple[str, Figure, str]
INDEPENDENT = "Independent"
MOVES = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])
"""The actions up, right, down and left, as steps along x and y."""
LAG_BINS = np.arange(-10.5, 11).tolist()
UNIT_COLOURS = {"hold": ORANGE, "proceed": GREEN, "hold_only": plots.AMBER, "positive_proceed": BLUE}


def all_figures(conditions: Conditions) -> Iterator[Drawn]:
    """Yields each figure's file name, the figure and its caption. The last condition is the one of interest."""
    main = list(conditions.values())[-1]
    yield _behaviour(conditions)
    if any("hidden_correct" in pair for pair in main):
        yield _interventions(conditions)
    yield from (_values(conditions), _waiting(conditions), _representation(conditions))
    if any("ablation_hold" in pair for pair in main):
        yield _ablation(main)


def _colour(label: str) -> str:
    return GREY if label == INDEPENDENT else BLUE


def _compare(ax: Axes, conditions: Conditions, names: Mapping[str, str], label: str) -> None:
    """Draws a dot for each pair in each condition and measure. `names` maps each measure to a word for it."""
    groups = {
        f"{condition}\n{word}".strip(): (column(pairs, name), _colour(condition))
        for condition, pairs in conditions.items()
        for name, word in names.items()
    }
    dot_plot(ax, groups, label)


def _behaviour(conditions: Conditions) -> Drawn:
    figure, axes = panels(2, 3, width=3.5)
    for ax, trials in zip(axes, ("correct", "missed"), strict=False):
        names = {trials: "played", f"chance_{trials}": "chance"}
        _compare(ax, conditions, names, f"{trials.capitalize()} trials per episode")
    _compare(axes[2], conditions, {"index": ""}, "Cooperation index")
    for ax, event in zip(axes[3:], ("poke", "drink"), strict=False):
        for label, pairs in conditions.items():
            if lags := [pair[f"{event}_intervals"] for pair in pairs if f"{event}_intervals" in pair]:
                pooled = np.concatenate(lags)
                weights = np.full(len(pooled), 1 / len(pooled))
                ax.hist(pooled, LAG_BINS, weights=weights, histtype="step", color=_colour(label), label=label)
        ax.margins(y=0.3)  # room for the legend
        ax.set(xlabel=f"Steps to the partner's nearest {event}", ylabel=f"Share of {event}s")
        ax.legend() if ax.patches else no_data(ax)
    names = {"poke_interval": "pokes", "drink_interval": "drinks"}
    _compare(axes[5], conditions, names, "Mean interval, in steps")
    caption = "Fig. 6D-I. Trials against chance from circular shifts, and the timing of the two agents."
    return "behaviour", figure, caption


def _interventions(conditions: Conditions) -> Drawn:
    widths = [2] * len(conditions) + [3, 3]
    figure, axes = panels(1, len(widths), width=2.7, height=3.2, width_ratios=widths)
    for ax, (label, pairs) in zip(axes, conditions.items(), strict=False):
        _position_map(ax, [pair for pair in pairs if "occupancy" in pair])
        ax.set_title(label)
    for ax, name, label in ((axes[-2], "correct", "Correct trials"), (axes[-1], "drinks", "Drinks")):
        _compare(ax, conditions, {name: "seen", f"hidden_{name}": "hidden"}, f"{label} per episode")
    caption = (
        "Fig. 6J-M. How often an agent stands on each tile, and its mean move, as its partner pokes. "
        "The poke port is the square. Then, play with the partner seen and hidden."
    )
    return "interventions", figure, caption


def _position_map(ax: Axes, pairs: Sequence[Pair]) -> None:
    """Draws how often an agent stands on each tile as its partner pokes, with its mean move from there."""
    if not pairs:
        no_data(ax)
        return
    occupancy, moves = (np.mean([pair[name] for pair in pairs], axis=0) for name in ("occupancy", "moves"))
    ax.figure.colorbar(ax.imshow(occupancy, cmap="Blues", vmin=0), ax=ax, shrink=0.7)
    rows, columns = np.nonzero(occupancy >= 0.001)
    arrows = moves[rows, columns, :4] @ MOVES / occupancy[rows, columns, None]
    ax.quiver(columns, rows, *arrows.T, angles="xy", scale_units="xy", scale=1.6, width=0.025, color=ORANGE)
    ax.plot(*pairs[0]["port"][::-1], "s", color=BLACK, fillstyle="none", markersize=14)
    ax.set(xticks=[], yticks=[])


def _values(conditions: Conditions) -> Drawn:
    figure, axes = panels(1, 3)
    lags = np.arange(-measures.BEFORE, measures.AFTER + 1)
    for ax, (who, whose) in zip(axes, {"own": "its own", "partner": "the partner's"}.items(), strict=False):
        for label, pairs in conditions.items():
            if means := [pair[f"value_{who}"] for pair in pairs if f"value_{who}" in pair]:
                curve(ax, lags, means, color=_colour(label), label=label)
        ax.set(xlabel=f"Steps from {whose} poke", ylabel="Value estimate")
        ax.legend() if ax.lines else no_data(ax)
    for label, pairs in conditions.items():
        rises = np.array([column(pairs, f"rise_partner_{name}") for name in measures.DISTANCE_CLASSES])
        places = np.arange(len(rises)) + (0.1 if label != INDEPENDENT else -0.1)
        axes[2].plot(places, rises, "o", color=_colour(label), alpha=0.7)
    axes[2].set_xticks(range(len(measures.DISTANCE_CLASSES)), measures.DISTANCE_CLASSES)
    axes[2].set(xlabel="Own distance to the port", ylabel="Rise at the partner's poke")
    caption = f"Fig. 6N-Q. Step 0 chooses the poke. A rise is counted from {measures.BASELINE} steps before."
    return "values", figure, caption


def _waiting(conditions: Conditions) -> Drawn:
    *earlier, (label, main) = conditions.items()
    shown = [(name, pairs, "all") for name, pairs in earlier]
    shown += [(label, main, "correct"), (label, main, "missed")]
    figure, axes = panels(1, len(shown) + 2, width=2.5, height=2.9)
    for ax, (name, pairs, pokes) in zip(axes, shown, strict=False):
        with_flow = [pair for pair in pairs if f"flow_{pokes}" in pair]
        _flow(ax, [(pair[f"flow_{pokes}"], pair[f"flow_counts_{pokes}"]) for pair in with_flow])
        ax.set_title(f"{name}: {pokes}")
    for ax, suffix, title in ((axes[-2], "", "Since last trial"), (axes[-1], "_15_steps", "All 15 steps")):
        groups = {
            f"{name}\n{pokes}": (column(pairs, f"waiting_{pokes}{suffix}"), _colour(name))
            for name, pairs, pokes in shown
        }
        dot_plot(ax, groups, "Gap closed per step", linked=False)
        ax.set_title(title)
    axes[-1].sharey(axes[-2])
    axes[-2].autoscale(axis="y")
    caption = (
        "Fig. 7A-D. How the two distances change in the 15 steps up to a poke, and waiting: how fast a gap of more "
        "than two closes. The look-back stops at the last trial's end, a reading that was found after the fact. "
        "In the last panel it does not."
    )
    return "waiting", figure, caption


def _flow(ax: Axes, fields: Sequence[tuple[Array, Array]]) -> None:
    """Draws arrows for the mean change of both agents' distances. `fields` holds each pair's changes and counts."""
    if not fields:
        no_data(ax)
        return
    side = max(len(counts) for _, counts in fields)
    sums, visits = np.zeros((side, side, 2)), np.zeros((side, side))
    for change, counts in fields:
        sums[: len(counts), : len(counts)] += change * counts[..., None]
        visits[: len(counts), : len(counts)] += counts
    x, y = np.nonzero(visits >= 3)
    ax.plot([0, side - 1], [0, side - 1], color=GREY, linewidth=0.7)
    arrows = sums[x, y] / visits[x, y, None]
    ax.quiver(x, y, *arrows.T, angles="xy", scale_units="xy", scale=1.4, width=0.008)
    ax.set(xlabel="agent_0's distance", ylabel="agent_1's distance", aspect="equal")


def _representation(conditions: Conditions) -> Drawn:
    figure, axes = panels(3, 4, width=2.8, height=2.4)
    axes.pop(1).remove()  # the traces take two places
    axes[0].set_subplotspec(SubplotSpec(cast(GridSpec, axes[0].get_gridspec()), 0, 1))
    for ax, letter in zip(axes, string.ascii_lowercase, strict=False):
        ax.set_title(letter, loc="left", fontweight="bold", fontsize=11)
    _traces(axes[0], list(conditions.values())[-1][0])
    labels = {
        "unique_self": "Unique variance of self",
        "unique_partner": "Unique variance of partner",
        "own_units": "Units for own distance",
        "partner_units": "Units for partner's distance",
        "proceed_decisions": "Correct proceed decisions",
        "hold_decisions": "Correct hold decisions",
        **{f"{kind}_units": label for kind, label in ablation.CODING.items()},
    }
    for ax, (name, label) in zip(axes[1:], labels.items(), strict=True):
        _compare(ax, conditions, {name: ""}, label)
    caption = (
        "Fig. 7F-O. (a) One agent's strongest hold units (orange), and negative (green) and positive (blue) "
        "proceed units, with its pokes. The other panels give fractions, as the mean of a pair's two agents. "
        "The last two are readings that were found after the fact."
    )
    return "representation", figure, caption


def _traces(ax: Axes, pair: Pair) -> None:
    """Draws the activity of a few of one agent's hold and proceed units, with a line at each of its pokes."""
    if not np.size(pair.get("traces", ())):
        no_data(ax)
        return
    for row, trace in enumerate(pair["traces"].T):
        colour = UNIT_COLOURS[measures.TRACED[int(pair["trace_kinds"][row])]]
        ax.plot(row + 0.9 * trace / max(trace.max(), 1e-9), color=colour, lw=0.8)
    ax.vlines(np.flatnonzero(pair["trace_pokes"]), 0, pair["traces"].shape[1], color=GREY, linewidth=0.4)
    ax.set(xlabel="Step", ylabel="Activity", yticks=[])


def _ablation(pairs: Sequence[Pair]) -> Drawn:
    figure, axes = panels(2, 5, width=2.3, height=2.9, sharex=True, sharey="col")
    labels = ("Pokes per agent", "Return per agent", "Correct trials", "Missed trials", "Synchronized pokes")
    legend = {}
    for row, (hold, proceed) in zip((axes[:5], axes[5:]), ablation.READINGS, strict=True):
        styles = {
            hold: (ablation.CODING[hold], UNIT_COLOURS[hold]),
            proceed: (ablation.CODING[proceed], UNIT_COLOURS[proceed]),
            "random": ("Random, as many", BLACK),
            f"random_as_{hold}": ("Random, with the row's hold units' variance", plots.PINK),
            f"random_as_{proceed}": ("Random, with the row's proceed units' variance", plots.SKY),
        }
        for kind, (name, colour) in styles.items():
            curves = [pair[f"ablation_{kind}"] for pair in pairs if len(pair.get(f"ablation_{kind}", ())) > 1]
            # It is indexed [pair, units silenced, outcome], as far as all pairs with such units reach.
            shared = np.array([outcomes[: min(map(len, curves))] for outcomes in curves])
            for index, ax in enumerate(row if len(shared) else ()):
                curve(ax, np.arange(shared.shape[1]), shared[..., index], color=colour, label=name)
                legend[name] = ax.lines[-1]
        for ax, label in zip(row, labels, strict=True):
            ax.set_ylabel(label)
    for ax in axes[5:]:
        ax.set_xlabel("Units silenced")
    if legend:
        figure.legend(legend.values(), legend, loc="outside upper center", ncols=4)
    caption = (
        f"Fig. 7P-S, per episode of {ablation.STEPS} steps, with units silenced in both agents. Here a correct "
        "trial is one that earns water. Below are the other readings: hold units that are not negative proceed "
        "units, and proceed units that rise with both distances. Controls are non-significant units, silent ones "
        "included. Those readings and these controls were found after the fact. A curve ends where an agent runs "
        "out of such units, and leaves out pairs that have none. A control that is matched in variance silences "
        "as many units as that takes, and is drawn at the count that it matches."
    )
    return "ablation", figure, caption
