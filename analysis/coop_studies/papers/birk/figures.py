"""Birk's figures with the variants side by side, and what the result depends on."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coop_envs.core.arrays import Array
from coop_envs.group_pd import STRATEGIES
from coop_envs.running.recipes import resolve
from coop_studies.papers.birk import experiments
from coop_studies.papers.birk.experiments import CHANGES, GROUP_SIZES, SHARPNESSES, Experiments
from coop_studies.reporting.plots import BLUE, GREY, band, curve, heat_map, literal, panels

# The snobs are blue, and those who undercut the group are warm.
_PALETTE = ["#08519c", "#4292c6", "#9ecae1", "#009e73", "#e69f00", "#cc79a7", "#d55e00", "#999999"]
COLOURS = dict(zip(STRATEGIES, _PALETTE, strict=True))


def favourites_over_time(ax: Axes, times: Array, shares: Array, names: Sequence[str]) -> None:
    """Draws the share of agents who prefer each named strategy most, from `shares[time, strategy]`."""
    colours = [COLOURS.get(name) or colormaps["Dark2"]((index + 2) % 8) for index, name in enumerate(names)]
    ax.stackplot(times, shares.T, labels=list(map(literal, names)), colors=colours, linewidth=0)
    ax.set(xlabel="Time step", ylabel="Share of agents", xlim=(0, times[-1]), ylim=(0, 1))


def all_figures(variants: Sequence[Experiments]) -> Iterator[tuple[str, Figure, str]]:
    """Yields each figure's file name, the figure and its caption."""
    steps = np.arange(1, variants[0].scale.steps + 1)
    figure, axes = _side_by_side(variants, "Cooperation")
    for ax, data in zip(axes, variants, strict=True):
        ax.plot(steps, data.cooperation()[0], linewidth=0.4)
    yield "fig2_one_run", figure, "Fig. 2. The first seed's run."

    figure, axes = _side_by_side(variants, "Cooperation")
    for ax, data in zip(axes, variants, strict=True):
        levels = data.cooperation()
        ax.axhspan(0.8, 0.9, color=GREY, alpha=0.2, linewidth=0, label="The paper's level")
        curve(ax, steps[9::10], levels.reshape(len(levels), -1, 10).mean(axis=2), (0, 1), linewidth=0.9)
    axes[0].legend(loc="center right")
    caption = f"Fig. 3. The mean of {variants[0].scale.runs} runs, in bins of ten time steps."
    yield "fig3_mean", figure, caption

    figure, axes = _side_by_side(variants, "Share that prefers NA most")
    for ax, data in zip(axes, variants, strict=True):
        for share in experiments.NON_ALTRUIST_SHARES:
            non_altruists = data.favourites(share)[..., STRATEGIES.index("NA")]
            curve(ax, data.times, non_altruists, (0, 1), label=f"{share:.0%}")
    axes[1].legend(title="Seeded non-altruists")
    caption = "Fig. 4. An eighth of the other agents also start with NA as their favourite."
    yield "fig4_non_altruism", figure, caption

    figure, axes = _side_by_side(variants, "")
    for ax, data in zip(axes, variants, strict=True):
        favourites_over_time(ax, data.times, data.favourites().mean(axis=0), STRATEGIES)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", reverse=True)
    yield "favourites", figure, "The most preferred strategies, as a mean over the runs."

    figure, (ax,) = panels(1, 1, width=5.6, height=3.6)
    means = variants[0].cooperation_map().mean(axis=0)
    sharpnesses = [value.replace("inf", "\N{INFINITY}") for value in SHARPNESSES]
    heat_map(ax, sharpnesses, GROUP_SIZES, means, "Cooperation", numbers=".2f", vmin=0, vmax=1)
    ax.set(xlabel="Sharpness", ylabel="Group size")
    yield "sharpness_map", figure, "Late cooperation by sharpness and group size. The paper has 1 and 10."

    caption = (
        "Late cooperation when one fitted constant, or one reading of the paper, is changed. The default is in "
        "brackets, and the dashed line is its result. Bars are 95% intervals over seeds."
    )
    yield "sensitivity", _sensitivity(variants[:2]), caption


def _side_by_side(variants: Sequence[Experiments], label: str) -> tuple[Figure, list[Axes]]:
    """Returns a figure with a titled panel for each variant, for shares over time."""
    figure, axes = panels(1, len(variants), width=3.6, height=2.9)
    for ax, data in zip(axes, variants, strict=True):
        ax.set(xlabel="Time step", ylabel=label, ylim=(0, 1), title=data.variant.title)
    return figure, axes


def _sensitivity(variants: Sequence[Experiments]) -> Figure:
    """Draws, for two variants, the late cooperation when each fitted constant or reading is changed."""
    figure, axes = panels(1, 2, width=4.6, height=5.6, sharey=True)
    defaults, places = resolve("group-pd", {}).flat(), np.arange(len(CHANGES))
    for ax, data in zip(axes, variants, strict=True):
        values = data.sensitivity()
        ax.axvline(experiments.late(data.cooperation()).mean(), color=GREY, linestyle="--", linewidth=1)
        means = values.mean(axis=0)
        ax.errorbar(means, places, xerr=abs(band(values, (0, 1)) - means), fmt="o", color=BLUE, linewidth=1)
        ax.set(xlabel="Cooperation", xlim=(-0.03, 1.03), title=data.variant.title)
        ax.grid(axis="y", color="#eeeeee")
    axes[0].set_yticks(places, [f"{name} = {value} ({defaults[name]})" for name, value in CHANGES])
    axes[0].set_ylim(len(CHANGES) - 0.5, -0.5)
    return figure
