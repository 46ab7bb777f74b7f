"""Animals beside agents: both are scored by the same code, and shown on the same measures with intervals."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

import coop_analysis as ca
from coop_analysis.cohort import pooled_index
from coop_analysis.readers.events import Session
from coop_analysis.trials import ROUNDING
from coop_envs.core.errors import InputError, unknown
from coop_studies.animals.behaviour.events_results import Row, rates
from coop_studies.animals.loading.description import Description
from coop_studies.reporting.plots import BLACK, BLUE, GREY, ORANGE, literal, panels
from coop_studies.reporting.report import NO_DATA, Report, estimate_text, number_text
from coop_studies.reporting.tables import write_csv

if TYPE_CHECKING:
    from coop_envs.tasks.recording import Recording

MEASURES = {
    "hazard_ratio": "Hazard ratio",
    "ratio": "Correct ratio",
    "index": "Cooperation index",
    "correct_per_minute": "Correct trials / min",
    "missed_per_minute": "Missed trials / min",
    "mean_interval": "Poke interval (s)",
    "hold_decisions": "Correct hold decisions",
    "proceed_decisions": "Correct proceed decisions",
    "unique_self": "Unique variance of self",
    "unique_partner": "Unique variance of partner, uncontrolled",
}
OF_NOSE_POKE = ("hold_decisions", "proceed_decisions", "unique_self", "unique_partner")
"""The measures that need the positions of the nose-poke task."""
SHARES = ("ratio", "hold_decisions", "proceed_decisions")
NOSE_POKE = "nose-poke"
PANELS_IN_A_ROW = 3


@dataclass(frozen=True)
class Group:
    """The animals of one condition, or some pairs of agents."""

    side: str
    name: str
    sessions: pd.DataFrame
    """A row for each session or episode, with its `pair` and its measures."""
    verdicts: list[Row]
    """For each pair, the test of coordination over its sessions together."""

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.side.capitalize(), self.name)))


@dataclass(frozen=True)
class Reading:
    """How the steps of the agents' recording are read as a session of events. The `window` is in steps."""

    event: str
    cues: tuple[str, ...]
    step_seconds: float
    window: int

    def __str__(self) -> str:
        cues = f", and {' and '.join(self.cues)} was the cue" if self.cues else ""
        return (
            f"The event {self.event} stood for a poke{cues}. A step counted as {self.step_seconds:.3g} s, and the "
            f"window was {self.window} steps."
        )


class Agents:
    """Recorded pairs of agents, by the name of their group. Settings that do not fit them raise an `InputError`."""

    def __init__(self, recordings: Mapping[str, list["Recording"]], settings: Description) -> None:
        self.shuffles = settings.shuffles
        self.pairs = {}
        for name, group in recordings.items():
            self.pairs[name] = [(recording, _reading(recording, settings)) for recording in group]

    @property
    def method(self) -> str:
        """The paragraph of the report's methods that says how the agents were played and scored."""
        pairs = list(itertools.chain(*self.pairs.values()))
        plays = dict.fromkeys(
            f"{len(recording.action)} episodes of up to {recording.game.max_cycles} steps of {recording.task.name}"
            for recording, _ in pairs
        )
        readings = dict.fromkeys(str(reading) for _, reading in pairs)
        return (
            f"Each pair of agents played {' or '.join(plays)}. Each episode was scored and tested as a session of "
            f"animals is. {' '.join(readings)}"
        )

    def groups(self, wanted: Iterable[str], seed: int) -> Iterator[Group]:
        """Yields each group's measures. The costly ones are left out unless they are `wanted` for the animals."""
        costly = [name for name in OF_NOSE_POKE if name in wanted]
        for name, pairs in self.pairs.items():
            rows = []
            verdicts = []
            for pair, (recording, reading) in enumerate(pairs):
                episodes = _episodes(recording, reading)
                rows += [{"pair": pair} | self._measures(episode, reading, seed) for episode in episodes]
                verdicts.append(vars(pooled_index(episodes, reading.window, self.shuffles, seed)))
                if costly and recording.task.name == NOSE_POKE:
                    rows.append({"pair": pair} | _nose_poke_measures(recording, costly, seed))
            yield Group("agents", name, pd.DataFrame(rows), verdicts)

    def _measures(self, episode: Session, reading: Reading, seed: int) -> Row:
        """Returns an episode's measures of trials, with its steps converted to seconds."""
        measures = ca.session_measures(episode, reading.window, self.shuffles, seed)
        if measures["mean_interval"] is not None:
            measures["mean_interval"] *= reading.step_seconds
        return measures | rates(measures, (episode.duration or 0) * reading.step_seconds / 60)


def animal_groups(sessions: pd.DataFrame, verdicts: list[Row], pose_measures: pd.DataFrame) -> list[Group]:
    """Returns a group of animals for each condition.

    Every row has a `pair` and a `condition`. Those of `sessions` hold the measures of trials, those of `verdicts` the
    tests of coordination, and those of `pose_measures` any decisions and variances.
    """
    if len(pose_measures):
        # A pair's two animals are not independent, so they give one value.
        labels = ["pair", "condition"]
        means = pose_measures.set_index(labels).astype(float).groupby(level=labels).mean()
        sessions = pd.concat([sessions, means.reset_index()], ignore_index=True)
    return [
        Group("animals", str(condition), rows, [row for row in verdicts if row["condition"] == condition])
        for condition, rows in sessions.groupby("condition", sort=False)
    ]


class Comparison:
    """The estimates of each group of animals and of agents."""

    def __init__(self, animals: list[Group], agents: Agents, seed: int) -> None:
        wanted = {name for group in animals for name in group.sessions.dropna(axis=1, how="all")}
        agent_groups = list(agents.groups(wanted, seed))
        self.groups = animals + agent_groups
        self.measures = [name for name in MEASURES if any(name in group.sessions for group in agent_groups)]
        self.rows = [
            {"side": group.side, "group": group.name, "measure": measure} | _estimate(group, measure)[0]
            for group in self.groups
            for measure in self.measures
        ]
        """The rows of `beside_agents.csv`: one for each group and measure."""

    @property
    def finding(self) -> str:
        """A paragraph with each group's hazard ratio, and whether its pairs coordinate."""
        sentences = []
        for group in self.groups:
            ratio = _estimate(group, "hazard_ratio")[0]
            if ratio["value"] is None:
                sentences.append(f"{group.label}: {NO_DATA} to test coordination.")
                continue
            shown = sum(bool(row["above_chance"]) for row in group.verdicts)
            outcome = f"shown in {shown} of {len(group.verdicts)} pairs"
            if len(group.verdicts) == 1:
                outcome = "shown" if shown else "not shown"
            sentences.append(f"{group.label}: hazard ratio {_text(ratio)}, and coordination is {outcome}.")
        return "Animals beside agents, with 95% intervals. " + " ".join(sentences)

    @property
    def summary(self) -> Row:
        return {"finding": self.finding, "estimates": self.rows}

    def report(self, report: Report) -> None:
        write_csv(report.folder / "beside_agents.csv", pd.DataFrame(self.rows))
        report.heading("Beside the agents")
        caption = (
            "Black marks are means with their 95% intervals, and n counts the dots. A dot is a pair. Where a group "
            "has one pair, a dot is one of its sessions or episodes, and the hazard ratio's interval is that of its "
            "test. The agents' rates and intervals depend on the seconds that a step stands for."
        )
        if set(self.measures) & set(OF_NOSE_POKE):
            caption += (
                " Decisions and variances are defined for each arena, so compare their directions alone."
            )
        report.figure("beside_agents", self._figure(), caption, vector=True)
        report.table(
            {"Mean (95% interval)": MEASURES[measure]}
            | {group.label: _text(_estimate(group, measure)[0]) for group in self.groups}
            for measure in self.measures
        )

    def _figure(self) -> Figure:
        """Draws a panel for each measure, with a row of dots and an interval for each group."""
        rows = -(-len(self.measures) // PANELS_IN_A_ROW)
        figure, axes = panels(rows, PANELS_IN_A_ROW, height=0.9 + 0.3 * len(self.groups), sharey=True)
        for ax, measure in zip(axes, self.measures, strict=False):
            for place, group in enumerate(self.groups):
                estimate, dots = _estimate(group, measure)
                colour = ORANGE if group.side == "animals" else BLUE
                heights = np.full(len(dots), place - 0.15)
                ax.plot(dots, heights, "o", color=colour, alpha=0.6, markeredgewidth=0)
                if estimate["value"] is not None:
                    ax.plot(estimate["value"], place + 0.1, "|", color=BLACK, markersize=7)
                if estimate["low"] is not None:
                    ax.plot([estimate["low"], estimate["high"]], [place + 0.1] * 2, color=BLACK, linewidth=1)
                count = f" n = {len(dots)}"
                ax.text(1, place, count, transform=ax.get_yaxis_transform(), va="center", size=7, color=GREY)
            ax.set_xlabel(MEASURES[measure])
        hazard = axes[0]
        hazard.set_xscale("log")
        hazard.axvline(1, color=GREY, linestyle=":", linewidth=0.7)
        hazard.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_locator=NullLocator())
        hazard.xaxis.set_major_formatter("{x:g}")
        hazard.set_yticks(range(len(self.groups)), [literal(group.label) for group in self.groups])
        hazard.set_ylim(len(self.groups) - 0.5, -0.5)
        for unused in axes[len(self.measures) :]:
            unused.remove()
        return figure


def _estimate(group: Group, measure: str) -> tuple[Row, np.ndarray]:
    """Returns a measure's mean and interval, and the values behind them: of the pairs, or of one pair's sessions."""
    if measure == "hazard_ratio":
        return _hazard_ratio(group)
    values = group.sessions.reindex(columns=[measure])[measure].astype(float)
    unit = "pair" if len(group.verdicts) > 1 else "session" if group.side == "animals" else "episode"
    if unit == "pair":
        values = values.groupby(group.sessions["pair"]).mean()
    dots = values.dropna().to_numpy()
    row = _mean(dots, "pair" if measure in OF_NOSE_POKE else unit)
    if row["low"] is not None and not measure.startswith(("index", "unique")):
        row["low"] = max(row["low"], 0.0)
        row["high"] = min(row["high"], 1.0) if measure in SHARES else row["high"]
    return row, dots


def _hazard_ratio(group: Group) -> tuple[Row, np.ndarray]:
    """Returns the geometric mean of the pairs' hazard ratios, and those. One pair has the interval of its own test."""
    tested = [row for row in group.verdicts if row["hazard_ratio"] is not None]
    ratios = np.array([row["hazard_ratio"] for row in tested])
    row = _mean(np.log(ratios), "pair")
    row |= {end: float(np.exp(row[end])) for end in ("value", "low", "high") if row[end] is not None}
    if len(tested) == 1:
        row |= {end: tested[0][f"hazard_ratio_{end}"] for end in ("low", "high")}
    return row, ratios


def _mean(values: np.ndarray, unit: str) -> Row:
    mean, interval, count = ca.mean_interval(values) if len(values) else (None, None, 0)
    low, high = interval or (None, None)
    return {"value": mean, "low": low, "high": high, "n": count, "unit": unit}


def _text(estimate: Row) -> str:
    if estimate["low"] is None:
        return number_text(estimate["value"]) or NO_DATA
    return estimate_text(estimate["value"], (estimate["low"], estimate["high"]))


def _reading(recording: "Recording", settings: Description) -> Reading:
    """Returns how to read the recording. Nose-poke's window stands for the animals', and other tasks take theirs."""
    task = recording.task
    events = task.rules.event_names
    if (seats := recording.reward.shape[2]) != 2:
        raise InputError(f"--agents needs a game of two seats, and this one of {task.name} has {seats}")
    event = settings.agent_event
    step_seconds = settings.step_seconds
    if task.name == NOSE_POKE:
        event = event or "poked"
        window = recording.game.window
        step_seconds = step_seconds or settings.window / max(window, 1)
    elif event is None or step_seconds is None:
        raise InputError(
            f"for agents of {task.name}, name the event that stands for a poke and the seconds of a step: "
            f"--set agent_event=NAME --set step_seconds=SECONDS. Its events are: {', '.join(events) or 'none'}"
        )
    else:
        window = int(settings.window / step_seconds + ROUNDING)
    if event not in events:
        raise unknown(f"event of {task.name} for agent_event", event, events)
    cues = tuple(cue for cue in settings.events.cue or () if cue in events)
    return Reading(event, cues, step_seconds, window)


def _episodes(recording: "Recording", reading: Reading) -> list[Session]:
    """Returns each episode as a session, with its times and its duration in steps."""
    poked = recording.flat(reading.event)
    cued = {cue: np.asarray(recording.flat(cue).any(axis=1)) for cue in reading.cues}
    episodes = []
    for start, end in itertools.pairwise(recording.bounds):
        first, second = map(np.flatnonzero, poked[start:end].T)
        cues = {cue: np.flatnonzero(steps[start:end]) for cue, steps in cued.items()}
        steps = float(end - start)
        episodes.append(Session("", "", "", ("0", "1"), (first, second), cues=cues, duration=steps))
    return episodes


def _nose_poke_measures(recording: Any, names: list[str], seed: int) -> Row:
    from coop_studies.papers.jiang.measures import measure

    found = measure(recording, seed)
    return {name: float(found.get(name, np.nan)) for name in names}
