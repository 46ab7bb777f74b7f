"""The report's panel on what was read, in which a misread file or a wrong clock can be seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coop_analysis.readers.events import Session
from coop_analysis.segments import Array, bouts
from coop_analysis.timeline import LONGEST_BRIDGE, before_gap
from coop_studies.animals.loading.experiment import Experiment
from coop_studies.reporting.plots import BLACK, BLUE, GREEN, GREY, ORANGE, PINK, literal, panels
from coop_studies.reporting.report import Report, titled

SESSIONS_IN_A_FIGURE = 40
MOST_OTHER_ROWS = 8
MOST_TICKS = 5000
PALE = "#e4e4e4"


def report_quality(report: Report, experiment: Experiment) -> None:
    """Adds a heading, and below it each session's length and events, and what its poses and signals lack."""
    report.heading("What was read")
    if len(experiment.sessions) > 1:
        report_rasters(report, experiment.sessions)
        return
    report.table([_length_row(experiment.session)])
    caption = "A tick is an event, and the grey bar is the session."
    if experiment.missing:
        caption += " A pose or signal is green where it has values, and white where it has none."
    if experiment.behaviour:
        caption += " Pink marks a lost point, and black an impossible one or one beyond the divider."
    if experiment.signals:
        caption += " Each signal's section shows its response by lag, which checks its clock."
    report.figure("quality", _session_figure(experiment), caption)
    if experiment.missing:
        report.text(
            f"Gaps of up to {LONGEST_BRIDGE:g} s are bridged, and longer ones are left out. Missing frames "
            "include those that the clock skips, and those with a point that is impossible or beyond the divider."
        )
        report.table(map(titled, experiment.missing))


def report_rasters(report: Report, sessions: Sequence[Session]) -> None:
    """Adds a table of the sessions' lengths, and figures with one row of events for each session."""
    report.table(map(_length_row, sessions), folded="Each session's length and events")
    for page, first in enumerate(range(0, len(sessions), SESSIONS_IN_A_FIGURE), 1):
        shown = sessions[first : first + SESSIONS_IN_A_FIGURE]
        figure, (ax,) = panels(1, 1, width=9, height=0.7 + 0.24 * len(shown))
        for row, session in enumerate(shown):
            start, end = session.span
            ax.barh(row, (end - start) / 60, 0.9, color=PALE)
            _ticks(ax, session.times[0] - start, row - 0.2, BLUE, 0.36)
            _ticks(ax, session.times[1] - start, row + 0.2, ORANGE, 0.36)
            _ticks(ax, session.cue_times - start, row, BLACK, 0.16)
        names = [", ".join(filter(None, (one.pair, one.session, one.condition))) for one in shown]
        _label_rows(ax, names, "Time from the session's start (min)")
        report.figure(
            "quality" if page == 1 else f"quality_{page}",
            figure,
            "The events of the first animal (blue) and the second (orange), and any cues (black). The grey bar is "
            "the session: its stated length, or else the time from its first event to its last.",
        )


def _length_row(session: Session) -> dict[str, Any]:
    start, end = session.span
    labels = {"Pair": session.pair, "Session": session.session, "Condition": session.condition}
    return {name: label for name, label in labels.items() if label} | {
        "Animals": " and ".join(session.animals),
        "Scored events": " and ".join(str(len(times)) for times in session.times),
        "Cues": len(session.cue_times),
        "Start (s)": start,
        "Minutes": (end - start) / 60,
        "Length": "first to last event" if session.duration is None else "stated",
    }


def _session_figure(experiment: Experiment) -> Figure:
    """Draws a row of ticks for each type of event, and a row for the time that each pose and signal covers."""
    session = experiment.session
    rows = list(zip(session.animals, session.times, (BLUE, ORANGE), strict=True))
    rows += [(name, times, BLACK) for name, times in session.cues.items()]
    others = sorted(session.others.items(), key=lambda item: -len(item[1]))[:MOST_OTHER_ROWS]
    rows += [(" of ".join(filter(None, key)), times, GREY) for key, times in others]
    names = [name for name, *_ in rows]
    figure, (ax,) = panels(1, 1, width=9, height=1 + 0.28 * (len(rows) + len(experiment.missing)))
    start, end = session.span
    for row, (_, times, colour) in enumerate(rows):
        ax.barh(row, (end - start) / 60, 0.9, start / 60, color=PALE)
        _ticks(ax, times, row, colour, 0.7)
    if behaviour := experiment.behaviour:
        for animal, name in enumerate(session.animals):
            times, row = behaviour.times, len(names)
            _coverage(ax, times[behaviour.seen[:, animal]], row)
            wrong = (behaviour.impossible | behaviour.crossed)[:, animal]
            for marked, shift, colour in ((behaviour.missing[:, animal], -0.2, PINK), (wrong, 0.2, BLACK)):
                _stretches(ax, times[bouts(marked) - [0, 1]], row + shift, colour, 0.3)
            names.append(f"pose of {name}")
    for name, signal in experiment.signals.items():
        _coverage(ax, signal.times, len(names))
        names.append(f"signal {name}")
    _label_rows(ax, names, "Time on the events' clock (min)")
    return figure


def _ticks(ax: Axes, seconds: Array, row: float, colour: str, height: float) -> None:
    """Draws a tick at each of the `seconds`, in a row of an axis of minutes."""
    if len(seconds) > MOST_TICKS:  # those that share a fraction of a pixel would only cost memory
        places = np.round((seconds - seconds.min()) * MOST_TICKS / (np.ptp(seconds) or 1))
        seconds = seconds[np.unique(places, return_index=True)[1]]
    # One line with breaks is drawn much faster than a line for each event.
    heights = np.tile([row - height / 2, row + height / 2, np.nan], len(seconds))
    ax.plot(np.repeat(seconds / 60, 3), heights, color=colour, linewidth=0.6, solid_capstyle="butt")


def _coverage(ax: Axes, times: Array, row: int) -> None:
    """Draws the stretches that the frames at `times` cover without a long gap."""
    if len(times):
        breaks = np.flatnonzero(before_gap(times))
        _stretches(ax, times[np.column_stack([np.r_[0, breaks + 1], np.r_[breaks, -1]])], row, GREEN, 0.7)


def _stretches(ax: Axes, spans: Array, row: float, colour: str, height: float) -> None:
    """Draws a bar for each (start, end) in seconds. Its edge keeps a single frame visible."""
    bars = [(start / 60, (end - start) / 60) for start, end in spans]
    ax.broken_barh(bars, (row - height / 2, height), color=colour, linewidth=0.6)


def _label_rows(ax: Axes, names: list[str], axis: str) -> None:
    ax.set_yticks(range(len(names)), [literal(name[:40]) for name in names])
    ax.set(xlabel=axis, ylim=(len(names) - 0.4, -0.6))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.tick_params(axis="y", length=0)
