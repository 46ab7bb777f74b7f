"""Runs a cohort's sessions as jobs, which are known by their settings and by their files' content."""

import contextlib
import functools
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coop_analysis import DataError
from coop_analysis.groups import FEWEST_PAIRS
from coop_analysis.readers.signals import companion_files
from coop_envs.core.errors import InputError
from coop_envs.core.files import file_digest
from coop_studies.animals.behaviour import lengths
from coop_studies.animals.cohort import consistency, layers
from coop_studies.animals.cohort.cohort_file import Cohort
from coop_studies.animals.cohort.entries import Entry
from coop_studies.animals.loading.description import Description
from coop_studies.animals.loading.experiment import Experiment
from coop_studies.work import display
from coop_studies.work.workers import Job, JobStore, Result, Workers, run_here

Record = dict[str, Any]
"""What is kept of a session: plain numbers and text."""
REPORT_SETTINGS = {"map_frames", "clusters", "agent_event", "step_seconds"}
"""The keys of a session file that change nothing in its record."""
DECODING_COST = 20
"""Decoding a signal takes about this many times as long as scoring a session's events."""


class Sessions:
    """A cohort's sessions as jobs. Each job's result is a record of the session's measures, which `out` keeps."""

    def __init__(self, cohort: Cohort, out: Path, seed: int) -> None:
        self.cohort = cohort
        self.folder = cohort.source.parent
        self.seed = seed
        self.store = JobStore(out)
        self._digest = functools.cache(file_digest)
        self.jobs: list[tuple[Entry, Job]] = []
        for entry in cohort.entries:
            try:
                self.jobs.append((entry, self._job(entry)))
            except OSError as error:
                cohort.faults.add(str(entry.labels), f"cannot read {error.filename}: {error.strerror}")
        self.waiting = [(entry, job) for entry, job in self.jobs if job not in self.store]

    def check(self, workers: Workers) -> list[str]:
        """Loads each new session, and refuses the cohort if anything is wrong. Returns notes on the whole cohort."""
        faults = self.cohort.faults
        outlines = {}
        checks = {}
        for entry, job in self.jobs:
            if job not in self.store:
                checks[Job(check_session, {}, objects={"entry": entry, "folder": self.folder})] = job.name
            elif _is_older(record := unpack(self.store[job])):
                outlines[job.name] = _outline(self._events_alone(entry)) | {"is_older": True}
            else:
                outlines[job.name] = {name: record[name] for name in ("animals", "types", "labels", "length")}
        if checks:
            with (
                display.current().progress("Checking sessions") as show,
                contextlib.closing(run_here(list(checks), workers.processes)) as results,
            ):
                for done, (check, result) in enumerate(results, 1):
                    outlines[checks[check]] = unpack(result)
                    show(done / len(checks))
        loaded = []
        for entry, job in self.jobs:
            if "fault" in outlines[job.name]:
                faults.add(str(entry.labels), outlines[job.name]["fault"], job.arguments["digests"])
            else:
                loaded.append((entry, outlines[job.name]))
        consistency.check_copies([(entry, job.arguments["digests"]) for entry, job in self.jobs], faults)
        notes = consistency.check_animals(loaded, faults) + consistency.check_types(loaded, faults)
        notes += consistency.check_labels(loaded) + self._check_lengths(loaded)
        faults.refuse()
        return notes

    def run(self, workers: Workers) -> None:
        self.store.complete([job for _, job in self.jobs], workers, "Analysing sessions")

    def records(self) -> Iterator[tuple[Entry, Record]]:
        """Yields each session with its record, one at a time, so that they are never all in memory."""
        from coop_studies.animals.cohort import measures, migrations

        for entry, job in self.jobs:
            record = unpack(self.store[job])
            if _is_older(record):
                events = measures.measure_events(self._events_alone(entry), self.seed)
                record = migrations.up_to_date(record, unpack(pack(events)))
            yield entry, record

    def listing(self) -> list[dict[str, Any]]:
        """Returns each session's labels, its job's name, and all that this name follows from."""
        return [
            vars(entry.labels)
            | {"job": job.name, **job.arguments, "settings": json.loads(job.arguments["settings"])}
            for entry, job in self.jobs
        ]

    def _job(self, entry: Entry) -> Job:
        """Returns the job that measures a session. Its name changes with the settings or the files' content."""
        description = entry.description
        streams = layers.streams(description.as_json()).values()
        files = [table[key] for stream in streams for table, key in layers.paths(stream)]
        for (
            signal
        ) in description.signals.values():  # Some formats keep more files beside the one that is named.
            companions = companion_files(self.folder / signal.file)
            files += [Path(signal.file).with_name(other.name).as_posix() for other in companions]
        has_decoding = [signal.decode for signal in description.signals.values()]
        arguments = {
            # As text, since a job's name sorts keys and the epochs' order counts.
            "settings": description.model_dump_json(exclude=REPORT_SETTINGS, exclude_none=True),
            "digests": {name: self._digest(self.folder / name) for name in files},
            "decoding_bouts": self.cohort.settings.decoding_bouts if any(has_decoding) else None,
            "seed": self.seed,
        }
        cost = 1 + len(has_decoding) + DECODING_COST * sum(has_decoding)
        objects = {"folder": self.folder, "name": str(entry.labels)}
        return Job(measure_session, arguments, cost, objects=objects)

    def _events_alone(self, entry: Entry) -> Experiment:
        description = entry.description.model_copy(update={"pose": None, "signals": {}})
        return _load(description, self.folder)

    def _check_lengths(self, loaded: list[tuple[Entry, Record]]) -> list[str]:
        """Asks about unequal spans wherever rates are tested: between conditions, and between a condition's days."""
        by_condition = defaultdict(list)
        by_day: dict[str, dict[str, list[lengths.Length]]] = defaultdict(lambda: defaultdict(list))
        for entry, record in loaded:
            labels = entry.labels
            length = lengths.Length(*record["length"])
            by_condition[labels.condition].append(length)
            by_day[labels.condition][f"{labels.condition} day {labels.day}".strip()].append(length)
        compared = []
        for names in self.cohort.comparisons:
            compared.append({name: by_condition[name] for name in names if name in by_condition})
        for days in by_day.values():
            compared.append({day: group for day, group in days.items() if len(group) >= FEWEST_PAIRS})
        cause = next(filter(None, map(lengths.unequal_groups, compared)), None)
        if cause is None:
            return [note for group in by_condition.values() for note in lengths.short_sessions_note(group)]
        if any(record.get("is_older") for _, record in loaded):  # An older folder resumes as it began.
            return [f"Rates may mislead, since {cause}."]
        self.cohort.faults.add("", cause)
        return []


def _is_older(record: Record) -> bool:
    """Whether an earlier release made the record, before the test of coordination and the controlled measures."""
    return "cues" not in record


def check_session(entry: Entry, folder: Path) -> Result:
    """Loads a session, and returns its outline for the checks across sessions, or else its fault."""
    try:
        return pack(_outline(_load(entry.description, folder)))
    except (DataError, InputError) as error:
        return pack({"fault": str(error)})


def measure_session(
    settings: str, digests: dict[str, str], decoding_bouts: int | None, seed: int, folder: Path, name: str
) -> Result:
    """Returns a session's packed record. `settings` is its description as JSON, and `digests` are its files'."""
    from threadpoolctl import threadpool_limits

    from coop_studies.animals.cohort.measures import measure

    try:
        experiment = _load(Description(**json.loads(settings), map_frames=0), folder)
        if changed := [file for file, digest in digests.items() if file_digest(folder / file) != digest]:
            raise DataError(f"{changed[0]} has changed since it was checked. Add --resume to go on")
        with threadpool_limits(1):  # each session has a core of its own
            return pack(_outline(experiment) | measure(experiment, decoding_bouts, seed))
    except (DataError, InputError) as error:
        raise DataError(f"{name}: {error}") from None


def pack(record: Record) -> Result:
    """Encodes a record as an array of JSON bytes, since a job's result holds only arrays."""
    text = json.dumps(record, default=lambda value: value.tolist())
    return {"record": np.frombuffer(text.encode(), np.uint8)}


def unpack(result: Result) -> Record:
    return dict(json.loads(result["record"].tobytes()))


def _load(description: Description, folder: Path) -> Experiment:
    experiment = Experiment(description, folder)
    if len(experiment.sessions) > 1:
        raise DataError(
            f"{description.events.file} holds {len(experiment.sessions)} sessions, and in a cohort each has a table "
            "of its own. Split it, or give that table to coop analyze as it is"
        )
    return experiment


def _outline(experiment: Experiment) -> Record:
    """Returns what the checks across sessions need: the animals, the types of event, the labels and the length."""
    session = experiment.session
    labels = {"pair": session.pair, "condition": session.condition}
    length = lengths.length_of(*experiment.parts()[0])
    return {"animals": session.animals, "types": experiment.other_types, "labels": labels, "length": length}
