"""The report's part on one neural signal."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coop_analysis import encoding
from coop_analysis.lags import IN_PLACE, LagProfile
from coop_analysis.population import Trajectories
from coop_analysis.shifts import ALPHA
from coop_studies.animals.loading.description import Description
from coop_studies.animals.neural import amplitudes
from coop_studies.animals.neural.encoders import CONTROLLED, DISTANCES, UNCONTROLLED, WITH_PARTNER
from coop_studies.animals.neural.positions import CONTROLLED_VARIANCE
from coop_studies.animals.neural.responses import CLUSTER_EDGES, OUTCOME, POKES, VISITS, SignalResults
from coop_studies.animals.reports.sentences import response_note
from coop_studies.reporting.plots import BLUE, GREY, ORANGE, literal, no_data, panels
from coop_studies.reporting.report import Report, titled

FEWEST_SHUFFLES = 19
TABLES = {
    "positions": "Linear regression of the place between the ports, fitted to one half and tested on the other. "
    "Cells that follow only their own animal also give the partner's, as far as the two move alike.",
    "decoding": "Decoding. The score is an SVM's auROC, or an SVR's correlation. Chance is from circular shifts "
    "within each epoch, and p is not corrected. A decoder that is not controlled may read the animal's own movement. "
    "Across epochs, the control decodes times without pokes: as far as it is above 0.5, the score tells the epochs "
    "apart, and not their pokes.",
}
ENCODING_METHODS = (
    "A controlled measure of the partner holds beyond the animal's own behaviour. In each epoch, a ridge regression "
    "(scikit-learn) predicted the cells and the partner's variables from the animal's own place, heading, speed, pokes "
    "and drinks and from each type of named cue, with nonlinear and lagged terms, and was cross-validated in "
    f"{encoding.FOLDS} folds of {encoding.BLOCK_SECONDS} s blocks. The product of the two residuals was tested against "
    "random signs of the held-out blocks. This cannot exclude what was not tracked, such as whisking or another cue. "
    "Jiang et al.'s measures of the partner lack this control, and are marked as uncontrolled."
)


def signal_findings(name: str, results: SignalResults) -> list[str]:
    """Says in a few sentences what a signal shows in the session's first epoch."""
    tunings = results.tunings
    subject = f"the {len(results.cells)} cells of {results.animal} (signal {name})"
    sentences = []
    if "correct poke" in tunings:
        sentence = f"Correct pokes activate {np.mean(tunings['correct poke'].sign > 0):.0%} of {subject}"
        if OUTCOME in tunings:
            sentence += f", and {tunings[OUTCOME].fraction:.0%} tell correct from missed pokes"
        chance = f"{ALPHA / 2:.1%} and {ALPHA:.0%}" if OUTCOME in tunings else f"{ALPHA / 2:.1%}"
        start, end = results.aligned.settings.response_seconds
        sentences.append(f"{sentence}, from {start:g} to {end:g} s around the poke; chance is {chance}.")
    # A drink's amplitude is left out, as its baseline often holds the response to the poke before it.
    if pokes := [event for event in results.responses if event != "drink"]:
        means = (f"{results.responses[event].amplitude:.3g} at {event}s" for event in pokes)
        sentences.append(f"The mean amplitude of {subject} is {', '.join(means)}.")
    row = results.variance[0] if results.variance else {}
    if tunings.keys() >= set(DISTANCES) and row.get("partner_p") is not None:
        cues = "the cues and " if results.aligned.experiment.session.cues else ""
        beyond = f"beyond {cues}the animal's own movement, pokes and drinks (p = {row['partner_p']:.3f})"
        verdict = f"It is not shown that {subject} follow the partner's place {beyond}, though some may"
        if row["partner_share"]:
            share = row["partner"]
            verdict = f"The partner's place explains {share:.2%} of the variance of {subject} {beyond}"
        to_port, between = (tunings[test].fraction for test in DISTANCES)
        sentences.append(
            f"{verdict}. Of single cells, {to_port:.0%} pass this control for the partner's distance to its port and "
            f"{between:.0%} for the distance between the noses, where chance is up to {ALPHA:.0%} for each."
        )
    return sentences


def signal_methods(description: Description, controlled: bool = True) -> str:
    """Describes the neural analyses as these settings make them, with the encoding model if they were `controlled`."""
    start, end = description.response_seconds
    text = (
        'Every scored event is called a "poke", and every channel a "cell". A piecewise linear trend with a knot about '
        f"every {description.drift_seconds:g} s was subtracted from each cell. Cells were z-scored, except for "
        f"amplitudes and the average of all cells. Responses are auROCs from {start:g} to {end:g} s around an event, "
        f"tested against {description.shuffles:,} circular shifts at the two-sided level of {ALPHA:.0%} for each "
        "cell, with no correction over cells."
    )
    if any(signal.decode for signal in description.signals.values()):
        text += (
            f" Linear support vector machines were tested on held-out bouts, in {description.decoding_runs:,} balanced "
            f"draws and against {description.decoding_shuffles:,} shifts."
        )
    return f"{text} {ENCODING_METHODS}" if description.pose and controlled else text


def report_signal(report: Report, name: str, number: int, results: SignalResults) -> None:
    """Adds the figures and tables of a signal, whose `number` goes into the names of their files."""
    summary = results.summary
    report.heading(f"Signal {name}: {len(results.cells)} cells of {results.animal}")
    if results.timing:
        _report_timing(report, number, results.timing, len(results.cells))
    if results.responses:
        _report_average(report, number, results)
    if (misses := results.misses_left_out) is None:
        report.text("Without poses, the missed pokes include any at which the partner was at its port.")
    else:
        report.text(f"{misses} missed pokes are left out, as the partner was at its port or not seen.")
    caption = (
        "(a) Cells that pass a two-sided test at 5%, not corrected over cells; by chance, up to 2.5% are on each side "
        "(dotted). n counts events or bouts. More of them find more cells, so the bars cannot be compared: "
        f'"{OUTCOME}" tests that difference itself. For a distance, the left side is more activity where it is short. '
        "A pale bar is uncontrolled: cells that follow only their own animal can pass its test. "
        "(b) The clusters of the cells that a correct poke or a drink activates. "
        "(c, d) Mean paths in the first two components, from the dot. Crosses are 1 s apart around pokes, and five "
        "steps of warped time apart in visits."
    )
    report.figure(f"signal_{number}", _figure(results), caption, vector=True)
    if results.variance:
        _report_variance(report, number, results)
    for key, text in TABLES.items():
        if summary[key]:
            report.text(text)
            report.table(map(titled, summary[key]))
    if results.decoding and results.aligned.settings.decoding_shuffles < FEWEST_SHUFFLES:
        report.warnings([f"With fewer than {FEWEST_SHUFFLES} decoding_shuffles, p cannot reach 0.05."])
    if summary["distances"]:
        report.table(summary["distances"], folded="Distances between single bouts, in three components")
    if results.gaps:
        rows = ({"Analysis": what, "Why": why} for what, why in results.gaps.items())
        report.table(rows, folded="Left out for lack of data")


def _report_timing(report: Report, number: int, timing: LagProfile, cells: int) -> None:
    """Adds the figure of the cells' response by lag, which checks the signal's clock against the events."""
    figure, (ax,) = panels(1, 1, width=6, height=2.4)
    ax.axvspan(*IN_PLACE, color=GREY, alpha=0.15, linewidth=0)
    for half, curve, events in zip(("First", "Second"), timing.halves, timing.events, strict=True):
        ax.plot(timing.lags, curve, label=f"{half} half, n = {events} events")
    ax.axhline(1, color=GREY, linestyle=":", linewidth=1)
    ax.set_xlabel("Time from the animal's own poke or drink (s)")
    ax.set_ylabel(f"Response of {cells} cells\n(standard errors)")
    figure.legend(loc="outside upper right", ncols=2)
    if timing.peak is None:
        verdict = "No peak stands out, so the signal's clock could not be checked against the events."
    elif timing.peak.in_place:
        verdict = f"The peak is in its place, at {timing.peak.first_lag:+.1f} s."
    else:
        verdict = "The peak is not in its place: see the note on this signal's clock."
    caption = (
        "The root mean square of the cells' brief responses by lag, in each half of the session; the dotted line is "
        f"chance. With a right offset and frame rate, both halves peak in the grey band. {verdict}"
    )
    report.figure(f"timing_{number}", figure, caption, vector=True)


def _report_average(report: Report, number: int, results: SignalResults) -> None:
    settings = results.aligned.settings
    figure, (ax,) = panels(1, 1, width=6, height=2.4)
    ax.axvspan(*settings.response_seconds, color=GREY, alpha=0.15, linewidth=0)
    for event, response in results.responses.items():
        ax.plot(amplitudes.TIMES, response.curve, label=literal(f"{event} (n = {response.events})"))
    ax.set(xlabel="Time from the event (s)", ylabel="Activity minus baseline")
    figure.legend(loc="outside right upper")
    caption = (
        "The event-triggered average of all cells, with none selected. The grey band is the response window."
    )
    report.figure(f"average_{number}", figure, f"{caption} {response_note(settings)}", vector=True)


def _report_variance(report: Report, number: int, results: SignalResults) -> None:
    report.text(
        "Fractions of the population's variance. Own behaviour is what the encoding model explains in held-out blocks. "
        "Partner is what the partner's place adds to it, or in the last row what waiting and interaction add. "
        "Its share of the two is 0 unless it is significant. The p values are not corrected."
    )
    rows = results.variance
    report.table(titled({key: row[key] for key in ("period", *CONTROLLED_VARIANCE)}) for row in rows)
    uncontrolled = (titled({key: row[key] for key in row if key not in CONTROLLED_VARIANCE}) for row in rows)
    report.table(uncontrolled, folded="Jiang et al.'s unique variance by PLSR, which is uncontrolled")
    if periods := [row for row in results.variance if "self_share" in row]:
        caption = (
            f"Shares of the explained variance of {len(results.cells)} cells. (a) The partner's place, beyond the "
            "animal's own behaviour. (b, c) Jiang et al.'s measure, which controls only for a linear effect of the "
            "other animal's present place."
        )
        report.figure(f"variance_{number}", _shares_figure(periods), caption, vector=True)


def _figure(results: SignalResults) -> Figure:
    height = max(3.5, 0.8 + 0.16 * len(results.tunings))
    figure, (cells, clusters, *others) = panels(2, 2, width=5.4, height=height)
    _fractions(cells, results)
    _clusters(clusters, results)
    for ax, what in zip(others, (POKES, VISITS), strict=True):
        _paths(ax, results.paths.get(what))
        ax.set_title(what.capitalize())
    return figure


def _fractions(ax: Axes, results: SignalResults) -> None:
    """Draws, for each test, the shares of cells that are activated and suppressed."""
    if not results.tunings:
        no_data(ax)
        return
    labels = []
    for place, (test, tuning) in enumerate(results.tunings.items()):
        is_social = test.endswith(WITH_PARTNER)
        label = test + (UNCONTROLLED if is_social else CONTROLLED if test.endswith(DISTANCES) else "")
        count = results.bouts.get(test.removesuffix(CONTROLLED))
        labels.append(literal(f"{label} (n = {count})" if count else label))
        alpha = 0.35 if label.endswith(UNCONTROLLED) else 1
        for sign, colour in ((1, ORANGE), (-1, BLUE)):
            ax.barh(place, sign * np.mean(tuning.sign == sign), color=colour, alpha=alpha)
    for chance in (-ALPHA / 2, ALPHA / 2):
        ax.axvline(chance, color=GREY, linestyle=":", linewidth=1)
    ax.set_yticks(range(len(labels)), labels, size=7.5)
    ax.invert_yaxis()
    ax.xaxis.set_major_formatter(lambda x, _: f"{abs(x):.0%}")
    ax.set_xlabel(f"Suppressed (left) and activated, of {len(results.cells)} cells")


def _clusters(ax: Axes, results: SignalResults) -> None:
    """Draws the activated cells' mean responses as a heat map, sorted by cluster."""
    if (clusters := results.clusters) is None:
        no_data(ax)
        return
    order = np.argsort(clusters.labels, kind="stable")
    profiles = clusters.profiles[order]
    limit = np.abs(profiles).max()
    image = ax.imshow(profiles, "RdBu_r", aspect="auto", vmin=-limit, vmax=limit, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Activity (s.d.)")
    for last in np.flatnonzero(np.diff(clusters.labels[order])):
        ax.axhline(last + 0.5, color="black", linewidth=0.6)
    bins = len(CLUSTER_EDGES) - 1
    events = ("poke", "drink")[: profiles.shape[1] // bins]
    seconds = np.array([-2, 0, 2])
    places = np.interp(seconds, CLUSTER_EDGES, np.arange(bins + 1) - 0.5)
    labels = [f"{second}" if second else f"0\n{event}" for event in events for second in seconds]
    ax.set_xticks(np.add.outer(bins * np.arange(len(events)), places).ravel(), labels)
    ax.axvline(bins - 0.5, color="black", linewidth=0.6)
    ax.locator_params("y", integer=True)
    ax.set(xlabel="Time from the event (s)", ylabel=f"Cell (n = {len(profiles)})")


def _paths(ax: Axes, paths: Trajectories | None) -> None:
    """Draws each class's mean trajectory in the first two principal components."""
    if paths is None:
        no_data(ax)
        return
    # Two behaviours may hold the same bouts, and then one path lies on the other.
    styles = itertools.cycle(("-", "--", ":"))
    for (name, path), style in zip(paths.means.items(), styles, strict=False):
        label = literal(f"{name} (n = {paths.bouts[name]})")
        (line,) = ax.plot(*path.T[:2], linestyle=style, marker="x", markevery=5, markersize=5, label=label)
        ax.plot(*path[0, :2], "o", color=line.get_color(), markersize=6)
    ax.set(xlabel="Component 1", ylabel="Component 2")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)


def _shares_figure(periods: list[dict[str, Any]]) -> Figure:
    """Draws the partner's and the animal's shares of the explained variance, with a bar for each period."""
    figure, axes = panels(1, 3, width=3, height=1.2 + 0.3 * len(periods), sharex=True, sharey=True)
    columns = {
        "partner_share": ("Partner, controlled", ORANGE, 1),
        "partner_share_uncontrolled": ("Partner, uncontrolled", ORANGE, 0.35),
        "self_share": ("Self", BLUE, 1),
    }
    for ax, (column, (title, colour, alpha)) in zip(axes, columns.items(), strict=True):
        for place, row in enumerate(periods):
            if row[column]:
                ax.barh(place, row[column], color=colour, alpha=alpha)
            else:
                ax.text(0.03, place, "not shown", color=GREY, va="center", transform=ax.get_yaxis_transform())
        ax.set(title=title, xlabel="Share of the explained variance", ylim=(len(periods) - 0.4, -0.6))
        ax.set_yticks(range(len(periods)), [literal(row["period"]) for row in periods])
        ax.xaxis.set_major_formatter(lambda x, _: f"{x:.0%}")
    return figure
