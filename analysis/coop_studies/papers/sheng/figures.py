"""Sheng et al.'s figures. Each function returns a figure and its caption."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from coop_envs.core.arrays import Array
from coop_envs.lattice_pd.render import COLOURS, MODE_COLOURS
from coop_envs.lattice_pd.simulation import CHEQUERBOARD
from coop_studies.papers.sheng.experiments import FEW_LEARNERS, PAPERS_SHARES, Experiments
from coop_studies.reporting import flags
from coop_studies.reporting.plots import BLACK, BLUE, GREEN, GREY, ORANGE, crosses, curve, heat_map, panels

Drawn = tuple[Figure, str]
MODE_KEY = "Blue cooperates and orange defects. Dark players are Q-learners, and pale ones Tit-for-Tat."
GAP = "Mean Q(C) \N{MINUS SIGN} Q(D)"
UNIT = (0.0, 1.0)
COOPERATION_AXIS = {"ylabel": "Cooperation", "ylim": (0, 1.03)}
MODES = {
    "cooperation": ("All", BLACK),
    "cooperation_q": ("Q-learning", ORANGE),
    "cooperation_tft": ("TFT", BLUE),
}
PAIRS = {
    "cooperation_q_q": ("Q-Q", ORANGE),
    "cooperation_q_tft": ("Q-TFT", GREEN),
    "cooperation_tft_tft": ("TFT-TFT", BLUE),
}
STATE_COLOURS = colormaps["viridis"](np.linspace(0, 0.92, 5))
STATE_LINES: Any = ("--", "-")


def all_figures(data: Experiments) -> Iterator[tuple[str, Drawn]]:
    yield "fig01_structural", _mixing(data, "structural")
    yield "fig02_probabilistic", _mixing(data, "probabilistic")
    yield "fig03_adaptive", _adaptive(data)
    yield "fig04_snapshots", _snapshots(data)
    yield "fig05_preferences", _preferences(data)
    yield "fig06_pairs", _pairs(data)
    yield "fig07_probabilistic_preferences", _probabilistic_preferences(data)
    yield "fig08_states", _states(data)
    yield "fig10_oscillation", _oscillation(data)
    yield "fig11_dip", _dip(data)
    yield "fig12_tft_neighbours", _tft_neighbours(data)


def state_bars(ax: Axes, values: Array) -> None:
    """Draws `values[seed, state]` as a bar for each state's mean, with a dot for each seed."""
    for last_action, (label, colour) in enumerate((("Defected last", ORANGE), ("Cooperated last", BLUE))):
        places, heights = np.arange(5) + 0.4 * last_action - 0.2, values[:, last_action::2]
        ax.bar(places, heights.mean(axis=0), 0.38, color=colour, label=label)
        if len(values) > 1:
            ax.plot(places, heights.T, ".", color=BLACK, markersize=2)
    ax.set(xlabel="Cooperating neighbours", xticks=range(5))
    ax.legend()


def _over_time(ax: Axes, data: Experiments, values: Array, bounds: Any = UNIT, **style: Any) -> None:
    """Draws `values[seed, sample]` on a logarithmic axis, where the dense samples of the last fifth are one point."""
    early = data.times <= 0.8 * data.scale.steps
    merged = np.column_stack([values[:, early], values[:, ~early].mean(axis=1)])
    curve(ax, np.r_[data.times[early], data.times[-1]], merged, bounds, **style)
    ax.set(xscale="log", xlabel="Step")


def _mixing(data: Experiments, mixing: str) -> Drawn:
    """Draws the paper's Fig. 1 or 2: cooperation by time, by share, with few learners, and as a phase diagram."""
    figure, (series, shares, few, phase) = panels(2, 2, width=4, height=2.9)
    for share in (0.0, *(PAPERS_SHARES if data.scale.has_papers_shares else (0.3, 0.5, 0.9))):
        _over_time(series, data, data.watched(mixing, share, "cooperation"), label=f"{share:g}")
    pure = data.pure_tft("series")
    curve(series, np.arange(1, pure.shape[1] + 1), pure, UNIT, color=GREY, label="1")
    series.legend(title="TFT share", loc="lower left", ncols=5, handlelength=1, columnspacing=0.8)
    for name, (label, colour) in MODES.items():
        levels = data.by_share(mixing, name)
        curve(shares, data.scale.shares, levels, UNIT, color=colour, marker="o", label=label)
    shares.plot(1, pure[:, -1].mean(), "s", color=GREY, label="TFT alone")
    shares.set_xlabel("TFT share")
    shares.legend(loc="lower center", ncols=2)
    few.plot(FEW_LEARNERS, data.catalysis(mixing).T, "o", color=BLUE, alpha=0.5)
    few.plot(0, pure[:, -1].mean(), "s", color=GREY)
    few.set(xticks=(0, *FEW_LEARNERS), xlabel=f"Q-learners among {data.scale.size**2:,} players")
    for ax in (series, shares, few):
        ax.set(**COOPERATION_AXIS)
    means = data.phase(mixing).mean(axis=0)
    heat_map(phase, data.phase_shares, data.phase_bs, means, "Cooperation", vmin=0, vmax=1)
    phase.set(xlabel="TFT share", ylabel="Dilemma strength b")
    crossed = (data.phase(mixing, flags.column(CHEQUERBOARD)) > CHEQUERBOARD.threshold).any(axis=0)
    crosses(phase, *np.nonzero(crossed.T))
    crossed_shares = data.chequered_shares(mixing).any(axis=0)
    by_share = data.by_share(mixing).mean(axis=0)
    crosses(shares, np.array(data.scale.shares)[crossed_shares], by_share[crossed_shares])
    crossed_runs = data.catalysis(mixing, flags.column(CHEQUERBOARD)) > CHEQUERBOARD.threshold
    crosses(few, np.array(FEW_LEARNERS)[crossed_runs.nonzero()[1]], data.catalysis(mixing)[crossed_runs])
    if crossed_shares.any() or crossed_runs.any() or crossed.any():
        figure.supxlabel(flags.key(CHEQUERBOARD), fontsize=8)
    expected = "" if mixing == "structural" else ", as an expected number per step"
    return figure, (
        f"{mixing.capitalize()} mixing. (a) Time series. (b) Late cooperation, overall and by mode. (c) The paper's "
        f"inset: a few Q-learners{expected}, with a dot for each seed. (d) The paper's panel c: the phase diagram."
    )


def _adaptive(data: Experiments) -> Drawn:
    figure, (levels, modes) = panels(1, 2, width=4, height=2.9)
    for name, (label, colour) in MODES.items():
        _over_time(levels, data, data.watched("adaptive", 0.5, name), color=colour, label=label)
    levels.set(**COOPERATION_AXIS)
    share = data.watched("adaptive", 0.5, "tft_share")
    _over_time(modes, data, 1 - share, color=ORANGE, label="Q-learning")
    _over_time(modes, data, share, color=BLUE, label="TFT")
    modes.set(ylabel="Share of players", ylim=(0.4, 0.6))
    levels.legend(loc="lower right")
    modes.legend()
    return figure, "Adaptive mixing. (a) Cooperation, overall and by mode. (b) Adoption of the two modes."


def _pictures(images: list[Array], titles: list[str]) -> Figure:
    figure, axes = panels(1, len(images), width=2.8, height=3)
    for ax, image, title in zip(axes, images, titles, strict=True):
        ax.imshow(image, interpolation="nearest")
        ax.set_title(title)
        ax.set_axis_off()
    return figure


def _snapshots(data: Experiments) -> Drawn:
    pictures = [data.watched("structural", share, "picture")[0] for share in (0, 0.5)]
    pictures.append(data.pure_tft("picture")[0])
    titles = ["Q-learners alone", "TFT share 0.5", f"TFT alone, step {data.scale.tft_steps:,}"]
    return _pictures([COLOURS[picture % 2] for picture in pictures], titles), (
        "The first seed's last step. Blue cooperates and orange defects. When all copy at once, the two colours of "
        "a chessboard never meet, so TFT's clusters can be chequered; clustering is therefore measured on diagonals."
    )


def _state_lines(ax: Axes, data: Experiments, gaps: Array) -> None:
    """Draws the mean of `gaps[seed, sample, state]`, which is Q(C) - Q(D), as a line for each state."""
    for state in range(10):
        style = {"color": STATE_COLOURS[state // 2], "linestyle": STATE_LINES[state % 2]}
        seeds = gaps[np.isfinite(gaps[:, -1, state]), :, state]
        if len(seeds):
            _over_time(ax, data, seeds.mean(axis=0, keepdims=True), **style)
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.set_ylabel(GAP)


def _state_legend(place: Any, **options: Any) -> None:
    """Adds the legend of `_state_lines` to a figure or a panel."""
    handles = [Line2D([], [], color=colour, label=f"{n} of 4") for n, colour in enumerate(STATE_COLOURS)]
    for line, label in zip(STATE_LINES, ("Defected last", "Cooperated last"), strict=True):
        handles.append(Line2D([], [], color=GREY, linestyle=line, label=label))
    place.legend(handles=handles, title="Cooperating\nneighbours", **options)


def _preferences(data: Experiments) -> Drawn:
    figure, axes = panels(2, 2, width=4.3, height=2.9)
    for column, (share, title) in enumerate(((0.0, "Q-learners alone"), (0.5, "TFT share 0.5"))):
        _state_lines(axes[column], data, data.watched("structural", share, "gaps"))
        axes[column].set_title(title)
        gaps, ax = np.concatenate(data.last_gaps("structural", share)), axes[2 + column]
        bins = np.linspace(np.quantile(gaps, 0.002), np.quantile(gaps, 0.998), 60).tolist()
        for count, colour in enumerate(STATE_COLOURS):
            in_both_states = gaps[:, 2 * count : 2 * count + 2].ravel()
            ax.hist(in_both_states, bins, density=True, histtype="step", color=colour)
        ax.axvline(0, color=GREY, linewidth=0.6)
        ax.set(xlabel="Q(C) \N{MINUS SIGN} Q(D)", ylabel="Density")
    _state_legend(figure, loc="outside right center")
    return figure, (
        "Structural mixing. (a, b) The learners' mean preference in each state; above 0 is for cooperation. "
        "(c, d) The paper's insets: single learners' preferences at the end, over all seeds."
    )


def _pairs(data: Experiments) -> Drawn:
    figure, axes = panels(2, 3, width=3.1, height=2.5)
    for column, share in enumerate((0.3, 0.5, 0.9)):
        axes[column].set_title(f"TFT share {share}")
        for ax, curves in ((axes[column], MODES), (axes[3 + column], PAIRS)):
            for name, (label, colour) in curves.items():
                _over_time(ax, data, data.watched("structural", share, name), color=colour, label=label)
            ax.set(**COOPERATION_AXIS)
    axes[0].legend(loc="upper left")
    axes[3].legend(loc="upper left")
    caption = "Structural mixing. Cooperation by mode (a-c), and by the modes of a pair of neighbours (d-f)."
    return figure, caption


def _probabilistic_preferences(data: Experiments) -> Drawn:
    figure, (ax,) = panels(1, 1, width=5.8, height=3.2)
    _state_lines(ax, data, data.watched("probabilistic", 0.5, "gaps"))
    _state_legend(figure, loc="outside right center")
    return figure, "Probabilistic mixing at share 0.5: the mean preference in each state."


def _states(data: Experiments) -> Drawn:
    figure, (prefer, occupy) = panels(1, 2, width=4, height=2.9)
    state_bars(prefer, data.late("adaptive", 0.5, "prefer_cooperation"))
    prefer.set(ylabel="Share that prefers to cooperate", ylim=(0, 1.03))
    state_bars(occupy, data.late("adaptive", 0.5, "occupancy"))
    occupy.set(ylabel="Share of players in the state", yscale="log")
    caption = "Adaptive mixing, late in the run. (a) Preferences and (b) occupancy by state. Dots are seeds."
    return figure, caption


def _oscillation(data: Experiments) -> Drawn:
    figure, (whole, close) = panels(1, 2, width=4.3, height=2.7)
    series, marks = data.watched("probabilistic", 0.5, "series")[0], data.dip()["times"]
    steps = np.arange(1, len(series) + 1) * data.scale.steps / len(series)
    near = np.abs(steps - marks[1]) < data.scale.steps / 10
    whole.plot(steps / 1000, series, linewidth=0.7)
    close.plot(steps[near] / 1000, series[near], linewidth=0.9)
    close.plot(marks / 1000, np.interp(marks, steps, series), "o", color=ORANGE, markersize=5)
    for ax in (whole, close):
        ax.set(xlabel="Step, in thousands", ylabel="Cooperation")
    return figure, (
        "Probabilistic mixing at share 0.5, first seed. (a) The whole run. (b) Around the deepest dip of its second "
        "half. The dots mark the next figure's snapshots."
    )


def _dip(data: Experiments) -> Drawn:
    dip = data.dip()
    figure = _pictures(list(MODE_COLOURS[dip["pictures"]]), [f"Step {time:,}" for time in dip["times"]])
    return figure, f"Before, at and after that dip. {MODE_KEY}"


def _tft_neighbours(data: Experiments) -> Drawn:
    figure, axes = panels(2, 3, width=3.1, height=2.5)
    gaps = data.watched("structural", 0.5, "gaps_by_tft_neighbours")
    for count, ax in enumerate(axes[:5]):
        _state_lines(ax, data, gaps[:, :, count])
        ax.set_title(f"TFT neighbours: {count}")
    axes[5].set_title("", loc="left")
    axes[5].set_axis_off()
    _state_legend(axes[5], loc="center")
    return figure, (
        "Structural mixing at share 0.5: the learners' mean preference, by their number of TFT neighbours."
    )
