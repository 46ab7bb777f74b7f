"""Sessions whose cells follow only their own animal, with a few that follow the partner too."""

import numpy as np
from scipy import ndimage, signal

from coop_analysis.pose import near
from coop_studies.animals.examples import simulation
from coop_studies.animals.examples.session import simulate_session, write_session
from coop_studies.animals.loading.description import describe
from coop_studies.animals.loading.experiment import Experiment

FPS = 10
PAIRS = ("trials", "together", "roaming together")
TUNINGS = ("events", "place", "place fields", "speed and heading", "lagged", "mixed")
QUICK = {"map_frames": 0, "shuffles": 199, "decoding_runs": 1, "decoding_shuffles": 1}


def pair(kind, seed, trials=60):
    """The example's trials; a partner that retraces the animal's path; or two that roam side by side."""
    session = simulate_session(trials, 20, cells=1, fps=FPS, seed=seed)
    rng = np.random.default_rng(seed)
    poses = session.poses.copy()
    frames = np.arange(len(poses))
    if kind == "roaming together":
        nose = [50, 150] + [44, 140] * np.tanh(_slow(rng, len(frames), 2, 1.5))
        pokes = np.array([time for time, *what in session.events if what == ["left", "poke"]])
        pull = (1.3 * ndimage.gaussian_filter1d(1.0 * near(frames / FPS, pokes, 1), 5)).clip(max=1)[:, None]
        nose = (1 - pull) * nose + pull * [50, 10]
        angle = 2 * _slow(rng, len(frames), 1, 1)
        poses[:, 0] = np.stack([nose, nose - 5 * np.hstack([np.cos(angle), np.sin(angle)])], axis=1)
    events = session.events
    if kind != "trials":
        delay = FPS * (0.2 + 0.3 * _slow(rng, len(frames), 1, 5)[:, 0])
        mirrored = poses[(frames - delay).round().astype(int).clip(0, frames[-1]), 0] * [-1, 1] + [200, 0]
        poses[:, 1] = mirrored + [0, 12] * _slow(rng, len(frames), 1, 1)[:, None]
        pokes = [time for time, *what in events if what == ["left", "poke"]]
        answers = [(round(time + rng.uniform(0.05, 1), 3), "right", "poke") for time in pokes]
        events = sorted([event for event in events if event[1] == "left"] + answers)
    return session._replace(poses=poses + rng.normal(0, 0.3, poses.shape), events=events)


def drives(session, tuning, cells, rng):
    """Between 0 and about 1, indexed [frame, cell]."""
    nose, head = session.poses[:, 0].transpose(1, 0, 2)
    times = np.arange(len(nose)) / FPS
    speed = np.linalg.norm(np.gradient(ndimage.gaussian_filter1d(nose, 1, axis=0), axis=0), axis=1)
    angle = np.arctan2(*(nose - head).T)

    def field():
        return np.exp(-np.square(nose - rng.choice(nose)).sum(axis=1) / (2 * rng.uniform(15, 50) ** 2))

    def movement():
        return rng.choice([np.tanh(speed / 8), np.exp(2 * np.cos(angle - rng.uniform(0, 6.3)) - 2)])

    def event():
        kind = ["left", str(rng.choice(["poke", "drink"]))]
        moments = np.array([time for time, *what in session.events if what == kind])
        return 1.0 * near(times, moments + rng.uniform(-0.5, 1), rng.uniform(0.2, 1))

    def place():
        return np.abs(rng.integers(2) - nose[:, 1] / 300)

    def lagged():
        return np.roll(rng.choice([place, field, movement])(), round(FPS * rng.uniform(-2, 3)))

    makers = event, place, field, movement, lagged, lambda: field() * movement() + event() * place()
    return np.column_stack([makers[TUNINGS.index(tuning)]() for _ in range(cells)])


def partner_drives(session, cells):
    return np.tile(1 - session.poses[:, 1, 0, 1:] / 300, cells)


def calcium(spikes, decay=0.7):
    return signal.lfilter([1], [1, -np.exp(-1 / (decay * FPS))], spikes, axis=0)


def experiment(folder, session, activity, decode=False, clock=f"fps = {FPS}", cues=()):
    """One signal, and no epochs."""
    path = write_session(folder, session._replace(spikes=activity), FPS)
    text = path.read_text()
    text = text[: text.index("[epochs]")] + text[text.index("[pose]") : text.index("[signals.spikes]")]
    if cues:
        text = text.replace("[events]\n", f"[events]\ncue = {list(cues)}\n")
    stream = f'file = "spikes.npy"\nanimal = "left"\n{clock}\ndecode = {str(decode).lower()}\n'
    path.write_text(f"{text}[signals.spikes]\n{stream}")
    return Experiment(*describe(path, QUICK))


def mixed_population(session, cells, rng, gain=3):
    """So many cells of each of the `TUNINGS`, and then as many that also follow the partner's place."""
    tuned = [gain * drives(session, tuning, cells, rng) for tuning in TUNINGS]
    planted = drives(session, "place fields", cells, rng) + 1.5 * partner_drives(session, cells)
    return simulation.spikes_of(np.hstack([*tuned, planted]), rng)


def _slow(rng, frames, columns, seconds):
    values = ndimage.gaussian_filter1d(rng.normal(size=(frames, columns)), seconds * FPS, axis=0)
    return values / values.std(axis=0)
