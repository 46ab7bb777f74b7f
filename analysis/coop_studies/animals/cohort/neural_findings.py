"""The group results on one kind of neural signal (Jiang et al., Figs. 2, 3L-R and 4H-U)."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from coop_analysis.groups import compare_with_zero
from coop_analysis.shifts import ALPHA
from coop_studies.animals.cohort.cohort_file import Cohort
from coop_studies.animals.cohort.condition import Condition
from coop_studies.animals.cohort.tables import Tables
from coop_studies.animals.groups import names, panels
from coop_studies.animals.groups.panels import Contrast, Dots, Finding, Panel, Venn
from coop_studies.animals.neural import amplitudes
from coop_studies.animals.neural.decoders import DECISIONS
from coop_studies.animals.neural.encoders import CONTROLLED, DISTANCE, UNCONTROLLED, WITH_PARTNER
from coop_studies.animals.neural.positions import WHOLE
from coop_studies.animals.neural.responses import OUTCOME
from coop_studies.animals.reports.neural_report import signal_methods
from coop_studies.animals.reports.sentences import effects_finding

TAIL = ALPHA / 2
"""The share of cells that chance activates."""
PARTNER_DISTANCE = "Partner's distance"
OWN_MOVEMENT = "These are uncontrolled: the animal's own movement may explain them."
RESPONSE_FIGURES = {
    "conditions_cells": "Neural activity between conditions",
    "amplitudes": "Neural activity at correct and missed pokes",
}
"""How the names of the figures begin whose differences the report opens with, and their paragraphs' titles."""


def neural_methods(cohort: Cohort, tables: Tables) -> list[str]:
    """Describes the neural analyses, with a paragraph for each choice of their settings that the sessions make."""
    controlled = any(str(column).endswith(DISTANCE) for column in tables.animals)
    descriptions = (entry.description for entry in cohort.entries)
    texts = (signal_methods(settings, controlled) for settings in descriptions if settings.signals)
    paragraphs = list(dict.fromkeys(texts))
    if paragraphs and not tables.has_older_signals:
        paragraphs[-1] += " Shares of cells were compared at equal numbers of trials, or of seconds."
    return paragraphs


def response_findings(findings: Sequence[Finding], tables: Tables) -> list[str]:
    """Returns paragraphs on the neural differences that are shown, and counts the tests that show none."""
    paragraphs = []
    for figure, title in RESPONSE_FIGURES.items():
        said, ps = [], []
        for finding in (finding for finding in findings if finding.name.startswith(figure)):
            dots = (panel for panel in finding.panels if isinstance(panel, Dots))
            subjects = {
                one.measure: f"the {one.label[0].lower()}{one.label[1:]}".replace("\n", " ") for one in dots
            }
            rows = [row for row in finding.rows() if row["p_corrected"] is not None]
            ps += [row["p_corrected"] for row in rows]
            where = "" if finding.section == "Conditions" else finding.condition
            said += effects_finding([row for row in rows if row["p_corrected"] <= ALPHA], where, subjects)
        if unshown := sum(p > ALPHA for p in ps):
            said.append(f"No difference is shown in {unshown} of {len(ps)} tests (figures {figure}).")
        paragraphs += [f"{title}. {' '.join(said)}"] if said else []
    return paragraphs + tables.response_notes


def neural_sentences(findings: Iterable[Finding]) -> list[str]:
    """Says for each condition and kind of signal whether cells follow the partner beyond their own animal."""
    sentences = []
    for finding in findings:
        for panel in finding.panels:
            if not (isinstance(panel, Dots) and PARTNER_DISTANCE in panel.groups):
                continue
            test = panel.tests[0]
            excess = test.found.effect
            if test.p_corrected is None or excess is None:
                continue
            where = f"In the condition {finding.condition}, " if finding.condition else "Over all pairs, "
            cells = f"cells ({panel.title})" if panel.title else "cells"
            verdict = "above" if excess > 0 and test.p_corrected <= ALPHA else "not shown to be above"
            sentences.append(
                f"{where}{excess + ALPHA:.0%} of the {cells} follow the partner's distance to its port beyond their "
                f"own animal's movement, pokes and drinks. That is {verdict} the {ALPHA:.0%} of chance "
                f"({test.found.n} pairs, corrected p = {test.p_corrected:.2g})."
            )
    return sentences


class NeuralFindings:
    """Yields the figures, with their tests, on one `kind` of signal in one condition of the cohort's `tables`."""

    def __init__(self, condition: Condition, kind: str, tables: Tables) -> None:
        self.condition = condition
        self.kind = kind
        self.comparable = tables.matched_measures(kind)
        self.windows = " ".join(tables.response_notes)
        self.epochs = condition.epochs or [WHOLE]
        self.first, *self.later = self.epochs
        self.pokes = names.poke_classes(self.later)
        self.matched = "" if tables.has_older_signals else "matched "
        """The prefix of the shares of cells. Sessions that an earlier release measured have no matched ones."""

    def __iter__(self) -> Iterator[Finding]:
        yield from (self._all_cells(), self._cells())
        yield self._averages("pokes", dict.fromkeys(self.pokes, self.pokes))
        yield self._averages("behaviours", {name: self._in_epochs(name) for name in names.SOCIAL})
        yield from (self._distances(), self._decoding())
        yield from (self._positions(), self._correlations(), self._uncontrolled())

    def _all_cells(self) -> Finding:
        """Returns the figure on the mean response of all cells, which shows responses that miss the tests' window."""
        events = (*self.pokes, "drink")
        curves = {
            name: self.condition.late_curves(self._column(f"average:all cells at {name}")) for name in events
        }
        axes = ("Time from the event (s)", "Activity minus baseline")
        found = panels.curves(axes, amplitudes.TIMES, curves, onset=True)
        measures = {name: f"amplitude:{name}" for name in ("missed poke", "correct poke")}
        found += self._compared(
            "amplitudes", "amplitude", names.with_kind(self.kind, "Amplitude"), measures, level=0
        )
        caption = f"The event-triggered average of all cells, with none selected. {self.windows}"
        return self._finding("amplitudes", caption, found)

    def _cells(self) -> Finding:
        """Returns the figure on the shares of cells that pokes and social behaviours activate or suppress."""
        found: list[Panel] = []
        for tests in (self.pokes, list(names.SOCIAL)):
            title = "" if tests is self.pokes else "uncontrolled"
            for sign in ("activated", "suppressed"):
                shares = {test: self._late(f"{self.matched}{sign}:{test}") for test in tests}
                if groups := {test: share for test, share in shares.items() if len(share)}:
                    found.append(Dots("", sign, f"Share of cells {sign}", groups, [], title, TAIL))
            found += self._venn(tests)
        correct, missed = (self._late(f"{sign}:{OUTCOME}") for sign in ("activated", "suppressed"))
        if len(correct):
            label = "Share of cells that\nprefer an outcome"
            found.append(Dots("", OUTCOME, label, {"Correct": correct, "Missed": missed}, [], level=TAIL))
        bouts = "as many bouts as the session's rarest has" if self.matched else "all its bouts, so unmatched"
        caption = (
            f"Responsive cells, with each class tested on {bouts}. The dotted line is chance. The circles give the "
            "mean percentage of all cells that are activated. A cell in one circle alone may just have missed the "
            "other's test: only a preference for an outcome is a test of the difference."
        )
        return self._finding("cells", f"{caption} {self.windows}", found)

    def _venn(self, tests: list[str]) -> list[Panel]:
        """Returns a Venn diagram of the cells that the first three `tests` activate, in the sessions with all."""

        def activated_by_all(chosen: Iterable[str]) -> pd.Series:
            return self.condition.sessions(self._column(f"{self.matched}activated:{' and '.join(chosen)}"))

        sets = [test for test in tests if len(activated_by_all([test]))][:3]
        if len(sets) < 2:
            return []
        regions = [region for size in (1, 2, 3) for region in itertools.combinations(range(len(sets)), size)]
        table = pd.concat([activated_by_all(sets[i] for i in region) for region in regions], axis=1).dropna()
        if table.empty:
            return []
        means = self.condition.late(table).groupby(level="pair").mean().mean()
        within = dict(zip(regions, means, strict=True))
        # By inclusion and exclusion, from the cells that are in at least these sets to those in exactly these.
        shares = {}
        for region in regions:
            supersets = [other for other in regions if set(region) <= set(other)]
            shares[region] = sum((-1) ** (len(other) - len(region)) * within[other] for other in supersets)
        return [Venn(sets, shares)]

    def _averages(self, what: str, onsets: Mapping[str, list[str]]) -> Finding:
        """Returns the figure of event-triggered averages. `onsets` gives, for each class of cells, the events shown."""
        examples: list[Panel] = []
        averages: list[Panel] = []
        responses: list[Panel] = []
        for cells, events in onsets.items():
            title = f"{cells} cells"
            shown = events if what == "pokes" else self.epochs
            columns = {label: f"{title} at {event}" for label, event in zip(shown, events, strict=True)}
            strongest, groups = {}, {}
            for label, column in columns.items():
                strongest[label] = self.condition.curves(self._column(f"example:{column}"))
                groups[label] = self.condition.late_curves(self._column(f"average:{column}"))
            examples += panels.heat_map(strongest, title)
            axes = ("Time from onset (s)", "Activity (s.d.)")
            averages += panels.curves(axes, names.AVERAGE_TIMES, groups, title, onset=True)
            preferred = shown[events.index(cells)]
            measures = {label: f"response:{column}" for label, column in columns.items()}
            contrasts = [(preferred, label) for label in shown if label != preferred]
            responses += self._compared(
                "responses", f"response:{title}", "Response (s.d.)", measures, contrasts, title, level=0
            )
        caption = (
            f"Event-triggered averages of the cells that {what} activate. The first half of an epoch chooses the "
            "cells, and the second gives their average. A heat map's row is an animal's strongest cell on its last "
            "day, from 2 s before the onset to 2 s after, and grey is too few bouts."
        )
        caption += "" if what == "pokes" else f" {OWN_MOVEMENT}"
        return self._finding(f"averages_{what}", caption, examples + averages + responses)

    def _distances(self) -> Finding:
        found = []
        for family, classes in (("pokes", self.pokes), ("behaviours", names.SOCIAL)):
            for a, b in itertools.combinations(classes, 2):
                both = f"{a} and {b}"
                measures = {"Within": f"distance within:{both}", "Between": f"distance between:{both}"}
                found += self._compared(family, f"distance:{both}", "Distance", measures, title=f"{a},\n{b}")
        caption = "Distances between single bouts' trajectories in three components, within and between two classes."
        return self._finding("distances", f"{caption} {OWN_MOVEMENT}", found)

    def _decoding(self) -> Finding:
        found = []
        columns = {"Shuffled": "decoding chance", "No pokes": "decoding control", "Observed": "decoding"}
        contrasts = [("Shuffled", "Observed"), ("No pokes", "Observed")]
        for family, classes in (("pokes", itertools.combinations(self.pokes, 2)), ("decisions", DECISIONS)):
            for a, b in classes:
                what = f"{a} against {b}"
                measures = {label: f"{column}:{what}" for label, column in columns.items()}
                title = f"{a},\n{b}"
                found += self._compared(family, f"decoding:{what}", "auROC", measures, contrasts, title, 0.5)
        caption = (
            "Decoding against circular shifts. Across epochs, the same decoder on times without pokes shows how far "
            "the epochs alone can be told apart."
        )
        return self._finding("decoding", f"{caption} {OWN_MOVEMENT} {self.windows}", found)

    def _positions(self) -> Finding:
        """Returns the figure on how cells follow the partner, beyond what their animal's behaviour explains."""
        columns = {PARTNER_DISTANCE: (f"correlated:{DISTANCE}", ALPHA)}
        columns |= {name.capitalize(): (f"activated:{name}{CONTROLLED}", TAIL) for name in WITH_PARTNER}
        found: list[Panel] = []
        for name, (column, chance) in columns.items():
            if len(excess := self._late(column) - chance):
                result = compare_with_zero(excess)
                # The controlled tests pass fewer cells than their level allows, so only an excess counts.
                if result.p is not None and result.effect is not None and result.effect <= 0:
                    result = replace(result, p=1.0, rank_p=None, note="a share below chance is no finding")
                test = Contrast("", name, result)
                measure, label = self._column(column), "Share of cells,\nminus chance"
                found.append(Dots("against chance", measure, label, {name: excess}, [test], self.kind, 0))
        found += self._distance_cells("partner")
        found += self._variances("unique variance", "partner", "Variance that the\npartner's place adds")
        caption = (
            "Controlled measures of the partner, which hold beyond the animal's own movement, pokes and drinks: cells "
            "that follow the partner's distance to its port or that waiting and interaction activate, and the fraction "
            "of all variance that its place adds. Epochs' shares of cells are from equally long parts of them. Where a "
            "partner moves less, or just as the animal does, its place can add less."
        )
        return self._finding("positions", caption, found)

    def _correlations(self) -> Finding:
        label = "Share of cells that follow\nthe animal's own distance"
        labels = self.comparable | {self._column("correlated:distance of self"): label}
        caption = (
            "Neural measures against behaviour, and each pair's animal with the lower cooperative poke ratio against "
            "the other. Measures of the partner and of social behaviours are controlled. Responses and decoding take "
            "equally many pokes from every animal, unless they are marked as unmatched."
        )
        return self._finding("correlations", caption, self._against_behaviour(labels, "unique variance", ""))

    def _uncontrolled(self) -> Finding:
        found = self._distance_cells("self") + self._distance_cells("partner", UNCONTROLLED)
        label = "Share of the\nexplained variance"
        found += self._variances("unique share", "self", label)
        found += self._variances("unique share", "partner", label, UNCONTROLLED)
        found += self._against_behaviour({}, "unique share", UNCONTROLLED)
        caption = (
            "Jiang et al.'s measures of self and partner, which are uncontrolled: cells that follow only their own "
            "animal can give all of these. A share of the explained variance exists only in sessions where that is "
            "above chance."
        )
        return self._finding("uncontrolled", caption, found)

    def _distance_cells(self, who: str, ending: str = "") -> list[Panel]:
        """Compares between epochs the share of cells that follow the distance of self or partner to its port."""
        tests = self._in_epochs(f"distance of {who}{ending}")
        columns = [f"{self.matched}correlated:{test}" for test in tests]
        label = "Share of cells that follow\nthe distance to the port"
        measures = dict(zip(self.epochs, columns, strict=True))
        return self._compared("cells", columns[0], label, measures, title=who + ending, level=ALPHA)

    def _variances(self, measure: str, who: str, label: str, ending: str = "") -> list[Panel]:
        """Compares a measure of variance between the epochs, and between the times around pokes."""
        column = f"{measure}:{who}"
        periods = ("after drinks", "before pokes")
        families = {
            "variance in epochs": {self.first: column} | {epoch: f"{column} {epoch}" for epoch in self.later},
            "variance around pokes": {period.capitalize(): f"{column} {period}" for period in periods},
        }
        found = []
        for family, columns in families.items():
            measures = {name: plain + ending for name, plain in columns.items()}
            found += self._compared(family, column + ending, label, measures, title=who + ending)
        return found

    def _against_behaviour(self, labels: dict[str, str], within_pairs: str, ending: str) -> list[Panel]:
        """Relates the columns of `labels`, and the partner's measures with this `ending`, to the animals' behaviour."""
        of_partner = {
            "variance:social behaviours": "Variance explained by\nsocial behaviours",
            f"correlated:{DISTANCE}": "Share of cells that follow\nthe partner's distance",
        }
        mark = ending.replace(" ", "\n")
        labels = labels | {self._column(name + ending): label + mark for name, label in of_partner.items()}
        found = []
        for column, label in labels.items():
            found += self.condition.correlated(column, label)
        column = self._column(f"unique variance:partner{ending}")
        waiting = "trials_with_waiting", "Share of trials\nwith waiting"
        found += self.condition.correlated(column, f"Partner's unique variance{mark}", against=waiting)
        column = self._column(f"{within_pairs}:partner{ending}")
        # Each pair's animal with the lower cooperative poke ratio is compared with its partner.
        values = self.condition.side_by_side({"partner": column, "ratio": names.POKE_RATIO})
        if not values:
            return found
        ratio = values["ratio"]
        lead = ratio - ratio.groupby(level="pair").transform("mean")
        lower, higher = (values["partner"][side].droplevel("animal") for side in (lead < 0, lead > 0))
        groups = {"Lower poke ratio": lower, "Higher poke ratio": higher}
        return found + panels.compared("within pairs", column, f"Partner's {within_pairs}{mark}", groups)

    def _in_epochs(self, test: str) -> list[str]:
        return [test, *(f"{epoch} {test}" for epoch in self.later)]

    def _column(self, measure: str) -> str:
        return names.of_kind(self.kind, measure)

    def _late(self, measure: str) -> pd.Series:
        return self.condition.late_values(self._column(measure))

    def _compared(
        self,
        family: str,
        measure: str,
        label: str,
        measures: Mapping[str, str],
        contrasts: list[tuple[str, str]] | None = None,
        title: str = "",
        level: float | None = None,
    ) -> list[Panel]:
        """Returns a panel that compares these `measures` of the same sessions. By default the first is the control."""
        first, *others = measures
        groups = self.condition.side_by_side({name: self._column(each) for name, each in measures.items()})
        contrasts = [(first, name) for name in others] if contrasts is None else contrasts
        return panels.compared(family, self._column(measure), label, groups, contrasts, title, level)

    def _finding(self, name: str, caption: str, found: list[Panel]) -> Finding:
        signal = f" The signal is {self.kind}." if self.kind else ""
        return Finding("Neural activity", f"{name} {self.kind}", self.condition.name, caption + signal, found)
