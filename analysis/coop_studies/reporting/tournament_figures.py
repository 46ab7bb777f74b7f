"""The figures of a tournament: selection, the replicator's simplex and Schelling diagrams."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coop_envs.core.arrays import Array
from coop_studies.measuring import replicator, selection
from coop_studies.measuring.tournament import Payoffs
from coop_studies.reporting.plots import BLACK, BLUE, COLOURS, GREY, literal, panel_grid, panels

MOST_DIAGRAMS = 15
SIMPLEX_POINTS = 10_000  # with fewer, a cycle's quick stretches are drawn as chords
SIMPLEX_STARTS = (
    np.array([(low, high - low, 8 - high) for low, high in itertools.combinations(range(1, 8), 2)]) / 8
)


def dynamics(payoffs: Payoffs, selected: selection.Selected, orbit: replicator.Orbits | None) -> Figure:
    """Draws the stationary distribution over strengths of selection, and the replicator's `orbit` if there is one."""
    count = len(payoffs.names)
    curves = [(selected.strengths, selected.swept_shares)]
    if orbit:
        curves.append((orbit.times[1:], replicator.resampled(payoffs, orbit)[:, 1:]))
    named = _leaders(np.concatenate([shares[0] for _, shares in curves]))
    figure, axes = panels(1, len(curves), width=4, height=3 + 0.06 * len(named))
    for ax, (x, shares) in zip(axes, curves, strict=True):
        _shares(ax, payoffs, named, x, shares)
    if selected.strengths[0] <= selected.selection <= selected.strengths[-1]:
        axes[0].axvline(selected.selection, color=GREY, linewidth=0.7, linestyle=":")
    axes[0].set(xscale="log", xlabel="Strength of selection", ylabel="Stationary share")
    for ax in axes[1:]:
        ax.set(xscale="log", xlabel="Time under the replicator equation", ylabel="Share of the population")
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(count, 2 * len(axes)))
    return figure


def _leaders(shares: Array) -> list[int]:
    """Returns all policies if each can have a colour, and else those that reach the highest `shares[x, policy]`."""
    if shares.shape[1] <= len(COLOURS):
        return list(range(shares.shape[1]))
    return list(np.argsort(-shares.max(axis=0), kind="stable")[: len(COLOURS) - 1])  # grey is for the rest


def simplex(payoffs: Payoffs, orbits: replicator.Orbits) -> Figure:
    """Draws the replicator's orbits for three policies. Those that have not settled end in a cross."""
    import mpltern  # noqa: F401  (it registers the projection)

    figure = Figure((5, 4.4), layout="constrained")
    ax: Any = figure.add_subplot(projection="ternary")
    shares = orbits.shares
    for orbit in shares.swapaxes(0, 1):
        ax.plot(*orbit.T, color=BLUE, linewidth=0.7, alpha=0.7)
    ax.plot(*shares[0].T, "o", color=BLUE, markerfacecolor="white")
    for ends, mark in ((shares[-1, orbits.settled], "o"), (shares[-1, ~orbits.settled], "x")):
        if len(ends):
            ax.plot(*ends.T, mark, color=BLACK, markersize=5, clip_on=False)
    for axis, name in zip((ax.taxis, ax.laxis, ax.raxis), payoffs.names, strict=True):
        axis.set_label_text(literal(name))
        axis.set_label_rotation_mode("horizontal")
        axis.set_ticks([])  # a corner has both a 0 and a 1, which says less than its name
    return figure


def schelling(payoffs: Payoffs) -> Figure:
    """Draws, for each pair, the return of either policy by the number of cooperators among the other players."""
    pairs = selection.cooperator_first(payoffs)[:MOST_DIAGRAMS]
    figure, axes = panel_grid(len(pairs), 3, width=3.6, height=2.9)
    others = np.arange(payoffs.seats)
    for ax, (cooperator, defector) in zip(axes, pairs, strict=True):
        for policy, other, alike in ((cooperator, defector, others), (defector, cooperator, others[::-1])):
            returns, interval = (
                payoffs.table[0, policy, other, alike],
                payoffs.intervals[policy, other, alike],
            )
            _band(ax, payoffs.names[policy], policy, others, returns, interval.T, marker="o")
        ax.set(
            xlabel=f"Others who play {literal(payoffs.names[cooperator])}", ylabel=payoffs.unit.capitalize()
        )
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend()
    return figure


def _shares(ax: Axes, payoffs: Payoffs, named: list[int], x: Array, shares: Array) -> None:
    """Draws `shares[draw, x, policy]`: the `named` policies in colour and with bands, and the rest in thin grey."""
    for place, policy in enumerate(named):
        draws = shares[..., policy]
        _band(ax, payoffs.names[policy], place, x, draws[0], selection.bounds(draws))
    if (rest := np.delete(shares[0], named, axis=1)).size:
        first, *_ = ax.plot(x, rest, color=GREY, linewidth=0.4, zorder=1)
        first.set_label(f"The other {rest.shape[1]}")
    ax.set_ylim(-0.02, 1.02)


def _band(ax: Axes, name: str, number: int, x: Array, y: Array, interval: Array, **style: Any) -> None:
    """Draws a policy's line in its interval, with the colour and dashes of this number."""
    dashes, colour = divmod(number, len(COLOURS))
    style |= {"color": COLOURS[colour], "linestyle": ("-", "--", ":", "-.")[dashes % 4]}
    ax.plot(x, y, label=literal(name), **style)
    ax.fill_between(x, *interval, color=COLOURS[colour], alpha=0.18, linewidth=0)
