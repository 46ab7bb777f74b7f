"""The cross-play matrix in a report."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from coop_envs.core.arrays import Array
from coop_envs.game.players import Player
from coop_envs.game.teams import focal_seat, with_teammates
from coop_envs.scoring.cross_play import cross_play
from coop_envs.scoring.intervals import episode_interval
from coop_envs.tasks.task import Task
from coop_studies.reporting.plots import heat_map, literal, panels
from coop_studies.reporting.report import Report, interval_text, number_text
from coop_studies.reporting.tables import write_csv

STEPS_PER_MEETING = 5000
"""Where no number of episodes is given, a cell has about so many steps, in at least ten episodes."""
MOST_TABULATED = 12


def mean_returns(
    task: Task, agents: Sequence[Player], partners: Sequence[Player], seed: int, game: Any = None
) -> Array:
    """Per episode, indexed [agent, partner]. A task's long episodes are scaled to its standard length."""
    played, episodes, steps = meeting(task, game or task.settings())
    returns = cross_play(task, agents, partners, episodes, played, seed)
    return np.asarray(returns.mean(axis=2) * steps / played.max_cycles)


def meeting(task: Task, game: Any, episodes: int | None = None) -> tuple[Any, int, int]:
    """Returns the game that a cell plays, its episodes, and the steps for which its returns are given.

    A task's long episodes take the place of its standard ones, but not of a length that the user has set.
    """
    steps = game.max_cycles
    if task.long_episode and steps == task.settings().max_cycles:
        game = game.changed({"max_cycles": task.long_episode})
    return game, episodes or max(STEPS_PER_MEETING // game.max_cycles, 10), steps


def _row(
    task: Task, game: Any, agent: Player, partners: Sequence[Player], episodes: int | None, seed: int
) -> Array:
    """Returns the mean and the ends of its interval beside each partner, or NaN where a seat would lack its agent."""
    played, count, steps = meeting(task, game, episodes)
    seats = task.rules.checked_spaces(game).seats
    other_seats = set(range(seats)) - {focal_seat(agent, game)}
    teams = with_teammates(partners, game, seats)
    whole = [index for index, team in enumerate(teams) if game.symmetric or all(map(team.suits, other_seats))]
    # Cells that are played apart have the same luck. A pool's are many and small, so they share a batch.
    batches = [[index] for index in whole] if episodes else [whole]
    cells = np.full((len(partners), 3), np.nan)
    for batch in filter(None, batches):
        (returns,) = cross_play(task, [agent], [teams[index] for index in batch], count, played, seed)
        cells[batch] = [(cell.mean(), *episode_interval(cell)) for cell in returns]
    return np.asarray(cells * steps / played.max_cycles)


def add_cross_play(
    report: Report,
    task: Task,
    agents: Mapping[str, Player],
    seed: int,
    game: Any,
    episodes: int | None = None,
    on_row: Callable[[], None] = lambda: None,
) -> None:
    """Adds the matrix to a report, and writes `cross_play.csv`. `on_row` is called after each agent's meetings."""
    names = list(agents)
    played, count, steps = meeting(task, game, episodes)
    rows = []
    for agent in agents.values():
        rows.append(_row(task, game, agent, list(agents.values()), episodes, seed))
        on_row()
    cells = np.array(rows)
    matrix = cells[..., 0]
    is_scaled = steps != played.max_cycles
    unit = f"{steps} steps" if is_scaled else "episode"  # which may end early
    pairs = pd.MultiIndex.from_product([names, names], names=["agent", "partner"])
    columns = [f"return_per_{unit}".replace(" ", "_"), "low", "high"]
    write_csv(
        report.folder / "cross_play.csv", pd.DataFrame(cells.reshape(-1, 3), pairs, columns).reset_index()
    )
    report.heading("Cross-play")
    if np.isnan(matrix).all():
        report.text("The seats differ, and these agents make no team that has an agent for each.")
        return

    side = min(3 + 0.3 * len(names), 9)
    figure, (ax,) = panels(1, 1, width=side + 1, height=side)
    numbers = (
        ""
        if len(names) > 24
        else ".0f"
        if np.nanmax(matrix) - np.nanmin(matrix) > 10 or len(names) > 12
        else ".1f"
    )
    heat_map(ax, names, names, matrix, f"Return per {unit}", numbers=numbers)
    labels = [literal(name[-28:]) for name in names]
    ax.set_xticks(range(len(names)), labels, rotation=90, fontsize=min(8, 400 / len(names)))
    ax.set_yticks(range(len(names)), labels, fontsize=min(8, 400 / len(names)))
    ax.invert_yaxis()
    ax.set(xlabel="Partner", ylabel="Agent")
    scaled = f", scaled to {steps}" if is_scaled else ""
    seating = (
        "The partner takes every other seat. On the diagonal an agent plays with a copy of itself."
        if game.symmetric
        else "The seats differ, so the agent keeps its own, and joins the partner's team. A cell is empty if that "
        "team lacks an agent for one of the other seats."
    )
    caption = (
        f"Each agent's return beside each partner, in {count} episodes of up to {played.max_cycles} steps"
    )
    report.figure("cross_play", figure, f"{caption}{scaled}. {seating}")
    if len(names) > MOST_TABULATED:
        report.text("Each cell's 95% interval is in cross_play.csv.")
        return
    report.table(
        (
            {"Agent": name}
            | {f"Beside {partner}": _cell_text(*cell) for partner, cell in zip(names, row, strict=True)}
            for name, row in zip(names, cells.tolist(), strict=True)
        ),
        folded="The cells with their 95% intervals",
    )


def _cell_text(mean: float, low: float, high: float) -> str:
    return "" if np.isnan(mean) else f"{number_text(mean)} ({interval_text((low, high))})"
