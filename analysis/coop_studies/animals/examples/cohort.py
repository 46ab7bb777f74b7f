"""A simulated cohort with planted group effects: the tutorial's data, and the group results' test."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from coop_analysis.pose import near
from coop_analysis.segments import Array
from coop_envs.core.files import write_atomically
from coop_studies.animals.examples import simulation
from coop_studies.animals.examples.simulation import ANIMALS, Event, Visit

Row = tuple[object, ...]  # One session in the table of sessions.
FPS = 10
CELLS = 40
TRAINED_PAIRS = 8
UNTRAINED_PAIRS = 4
LEARNING = (0.2, 0.35, 0.6, 0.85)
"""The share of its final skill that a pair has on each day before the imaging."""
SESSION_SECONDS = 900
PERIOD_SECONDS = 750
LIGHT_SECONDS = 3000
TRIAL_SECONDS = 13
IMPAIRED = 0.45
"""What CNO, or light before a trial, leaves of a pair's skill."""

COHORT_FILE = f"""\
# A simulated cohort. Every effect in it was planted.
simulated = true
sessions = "sessions.csv"
compare = [["cooperation", "non-cooperation"], ["saline", "CNO"]]
last_days = 2

# Fewer than the paper's 1,000, 50, 500 and 25, to keep the tutorial short.
shuffles = 199
decoding_runs = 2
decoding_shuffles = 3
decoding_bouts = 10

[events]
file = "{{pair}}/day{{day}}/events.csv"

[pose]
fps = {FPS}
{simulation.POSE_AND_ARENA}

[signals.left]
animal = "left"
fps = {FPS}

[signals.right]
animal = "right"
fps = {FPS}

[stimulation.before]
stimulated = "light before"
sham = "sham before"

[stimulation.after]
stimulated = "light after"
sham = "sham after"
within = 20
"""
COLUMNS = "pair,day,condition,duration,pose,signals.left,signals.right,epochs.transparent,epochs.opaque"


@dataclass
class _Session:
    """A simulated session, which grows by one stretch after another."""

    rng: np.random.Generator
    seconds: float = 0
    visits: list[list[Visit]] = field(default_factory=lambda: [[], []])
    marks: list[Event] = field(default_factory=list)
    holds: list[list[float]] = field(default_factory=lambda: [[], []])
    """When each animal enters the zone to wait."""

    def together(self, seconds: float, skill: float, light: bool = False) -> None:
        """Adds `seconds` of trials that are correct with the chance `skill`. With `light`, some get light or a sham."""
        start = self.seconds
        self.seconds += seconds
        while start < self.seconds - TRIAL_SECONDS:
            mark = self.rng.choice(["light", "sham"]) if light and self.rng.random() < 0.6 else ""
            chance = skill * (IMPAIRED if mark == "light" else 1)
            correct = self.rng.random() < chance
            poke = self._trial(start, correct, skill)
            if mark:
                self.marks.append((round(poke - 1, 3), "", f"{mark} before"))
            if light and correct:
                self.marks.append((round(poke + 1, 3), "", f"{self.rng.choice(['light', 'sham'])} after"))
            start += TRIAL_SECONDS + self.rng.uniform(-1, 1)

    def apart(self, seconds: float) -> None:
        """Adds `seconds` in which each animal ignores the other."""
        for visits in self.visits:
            for visit in simulation.lone_visits(self.seconds + 2, seconds - 3, self.rng):
                waits = self.rng.random() < 0.25
                visits.append(Visit(visit.enters, visit.enters + 2.8, 60) if waits else visit)
        self.seconds += seconds

    def _trial(self, start: float, correct: bool, skill: float) -> float:
        """Adds both animals' visits for one trial, and returns the time of its first poke."""
        kind = simulation.KINDS[2 * (not correct) + (self.rng.random() < 0.45)]
        first, second = simulation.trial(kind, self.rng, mean_lag=0.4 - 0.4 * skill)
        if kind == "hold" and first.pokes and second.pokes:
            # The second goes straight to its port, so that the waiting lasts until shortly before the poke.
            first = first._replace(pokes=first.pokes - 1.4)
            second = Visit(second.enters, second.pokes - 1.4)
        if self.rng.random() > 0.3 + skill:
            first = first._replace(at_divider=None)
        leader = int(self.rng.random() < (0.5 if correct else 0.65))  # the right animal misses more
        self.visits[leader].append(first.later(start))
        self.visits[1 - leader].append(second.later(start))
        if kind == "hold" and first.at_divider:
            self.holds[leader].append(start + first.enters)
        return start + (first.pokes or 0)

    def write_events(self, folder: Path) -> None:
        simulation.write_events(folder / "events.csv", sorted(simulation.events_of(self.visits) + self.marks))

    def write_filmed(self, folder: Path) -> Array:
        """Writes the events and the poses, and returns the poses."""
        self.write_events(folder)
        poses = simulation.poses_of(self.visits, np.arange(round(self.seconds * FPS)) / FPS, self.rng)
        simulation.write_array(folder / "poses.npy", poses)
        return poses


def write_cohort(folder: Path, seed: int = 0) -> Path:
    """Writes the simulated cohort's files, and returns the path of its TOML file."""
    rng = np.random.default_rng(seed)
    rows: list[Row] = []
    for number, skill in enumerate(rng.permutation(np.linspace(0.4, 0.8, TRAINED_PAIRS)), 1):
        rows += _trained_pair(folder, number, skill, rng)
    for number in range(TRAINED_PAIRS + 1, TRAINED_PAIRS + UNTRAINED_PAIRS + 1):
        for day in range(1, len(LEARNING) + 2):
            session = _Session(rng)
            session.apart(SESSION_SECONDS)
            rows.append(_filmed(folder, f"P{number}", day, "non-cooperation", session))
    return write_lists(folder, rows, COHORT_FILE)


def write_lists(folder: Path, rows: list[Row], settings: str) -> Path:
    """Writes the table of sessions and the cohort file, and returns the path of the latter."""
    lines = [",".join(map(str, row)) + "," * (len(COLUMNS.split(",")) - len(row)) for row in rows]
    write_atomically(folder / "sessions.csv", "\n".join([COLUMNS, *lines, ""]))
    write_atomically(folder / "cohort.toml", settings)
    return folder / "cohort.toml"


def _trained_pair(folder: Path, number: int, skill: float, rng: np.random.Generator) -> list[Row]:
    """Writes a pair's days of learning, imaging, drugs and light, and returns their rows of the table of sessions."""
    pair = f"P{number}"
    imaging = len(LEARNING) + 1
    drugs = [("saline", 1.0), ("CNO", IMPAIRED)][:: 1 if number % 2 else -1]
    days = [(day, "cooperation", share) for day, share in enumerate(LEARNING, 1)]
    days += [(day, drug, share) for day, (drug, share) in enumerate(drugs, imaging + 1)]
    rows = []
    for day, condition, share in days:
        session = _Session(rng)
        session.together(SESSION_SECONDS, skill * share)
        rows.append(_filmed(folder, pair, day, condition, session))
    rows.insert(len(LEARNING), write_imaging(folder, pair, imaging, skill, rng))
    session = _Session(rng)
    session.together(LIGHT_SECONDS, skill, light=True)
    session.write_events(folder / f"{pair}/day{imaging + 3}")
    return [*rows, (pair, imaging + 3, "light", LIGHT_SECONDS)]


def _filmed(folder: Path, pair: str, day: int, condition: str, session: _Session) -> Row:
    session.write_filmed(folder / f"{pair}/day{day}")
    return pair, day, condition, SESSION_SECONDS, f"{pair}/day{day}/poses.npy"


def write_imaging(
    folder: Path, pair: str, day: int, skill: float, rng: np.random.Generator, gain: float = 1
) -> Row:
    """Writes a session with signals, whose divider is transparent, opaque and transparent, and returns its row.

    With a `gain` of 0 no cell follows anything.
    """
    session = _Session(rng)
    session.together(PERIOD_SECONDS, skill)
    session.apart(1.2 * PERIOD_SECONDS)
    opaque = PERIOD_SECONDS, session.seconds
    session.together(PERIOD_SECONDS, skill)
    place = f"{pair}/day{day}"
    poses = session.write_filmed(folder / place)
    for animal, name in enumerate(ANIMALS):
        drives = gain * _drives(session, poses, animal, opaque, skill)
        simulation.write_array(folder / place / f"{name}.npy", simulation.spikes_of(drives, rng), np.uint8)
    files = (f"{place}/{name}.npy" for name in ("poses", *ANIMALS))
    transparent = f"0-{opaque[0]:g}; {opaque[1]:g}-{session.seconds:g}"
    epochs = transparent, f"{opaque[0]:g}-{opaque[1]:g}"
    return pair, day, "cooperation", f"{session.seconds:g}", *files, *epochs


def _drives(session: _Session, poses: Array, animal: int, opaque: tuple[float, float], skill: float) -> Array:
    """Returns the planted input to the animal's cells, indexed [frame, cell].

    A better pair has more cells for correct pokes and for the partner, which the opaque divider hides. The right
    animal's cells follow its partner less.
    """
    times = np.arange(len(poses)) / FPS
    sees = (times < opaque[0]) | (times >= opaque[1])
    correct, missed = simulation.pokes_of(session.visits, animal)
    nearness = 1 - poses[:, :, 0, 1] / 300
    at_divider = np.abs(poses[:, :, 0, 0] - simulation.DIVIDER) < 6
    more = round(20 * (skill - 0.3))
    planted = [
        (1.6 * near(times, correct, 0.3) * sees, more),
        (1.2 * near(times, missed, 0.3) * sees, 2),
        (1.6 * near(times, np.sort(np.r_[correct, missed]), 0.3) * ~sees, 3),
        (1.5 * near(times, np.array(session.holds[animal]) + 1.25, 1.25), 3),
        (1.5 * at_divider.all(axis=1) * sees, 2),
        (1.5 * at_divider[:, animal] * sees, 3),
        (1.0 * nearness[:, animal], 4),
        ((1.0 - 0.35 * animal) * nearness[:, 1 - animal] * sees, more),
    ]
    drives = [drive for drive, cells in planted for _ in range(cells)]
    return np.column_stack([*drives, np.zeros((len(times), CELLS - len(drives)))])
