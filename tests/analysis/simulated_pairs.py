"""Simulated sessions of 30 minutes for the test of coordination.

Each function takes a generator, and gives the two animals' times, and then any cues that the rig logs.
"""

from functools import partial

import numpy as np

from coop_analysis.readers.events import Session

LENGTH = 1800
POKES = 130
WINDOW = 0.75
GRID = np.arange(0, LENGTH, 0.1)


def session(first, second, cues=()):
    """As a rig would log it: to the millisecond, and within the session."""
    first, second, cues = (
        np.unique(np.round([time for time in times if 0 <= time < LENGTH], 3))
        for times in (first, second, cues)
    )
    return Session("", "", "", ("A", "B"), (first, second), cues={"tone": cues})


def poking(rng, rate, pokes=POKES):
    """A Poisson process whose rate has this shape over the `GRID`."""
    steps = rng.choice(GRID, rng.poisson(pokes), p=rate / rate.sum())
    return np.sort(steps + rng.uniform(0, 0.1, len(steps)))


def sharing(rng, rate):
    return poking(rng, rate), poking(rng, rate)


def working(rng, mean=30):
    """Tells at which times both work. Work and rest last exponential times with this mean."""
    switches = rng.exponential(mean, 10 * LENGTH // mean).cumsum()
    return lambda times: np.searchsorted(switches, times) % 2 == 0


def steady(rng):
    return sharing(rng, np.ones(len(GRID)))


def satiety(rng):
    return sharing(rng, np.exp(-GRID / 600))


def bouts(rng):
    return sharing(rng, working(rng)(GRID))


def waves(rng):
    return sharing(rng, 1 + np.sin(2 * np.pi * (GRID / rng.uniform(60, 300) + rng.random())))


def bursts_in_bouts(rng):
    return [
        (visits[:, None] + rng.exponential(0.3, (len(visits), 3)).cumsum(axis=1)).ravel()
        for visits in bouts(rng)
    ]


def timers(rng, spread=0.7, latency=lambda _: 8, waits=0):
    """Each returns a normal time after a reward, and about 7 s after its own miss.

    After the share `waits` of the rewards, the one that is ready first waits for the other.
    """
    pokes = ([], [])
    due = rng.uniform(0, 10, 2)
    while due.min() < LENGTH:
        if np.ptp(due) > WINDOW:
            first = due.argmin()
            pokes[first].append(due[first])
            due[first] += 0.8 + rng.gamma(2, 3.1)
            continue
        for times, time in zip(pokes, due, strict=True):
            times.append(time)
        due = due.max() + rng.normal(latency(due.max()), spread, 2).clip(min=2)
        if rng.random() < waits:
            due = due.max() + rng.normal(0, 0.25, 2)
    return np.array(pokes[0]), np.array(pokes[1])


def cued_windows(rng):
    """The ports work for 10 s after a cue, every 40 s."""
    return *sharing(rng, GRID % 40 < 10), np.arange(0, LENGTH, 40.0)


def sharp_cues(rng):
    """Each answers four cues in five after 1.5 s (SD 0.3 s), and adds 30 stray pokes."""
    cues = rng.uniform(8, 16, 200).cumsum()
    answers = (rng.normal(cues + 1.5, 0.3)[rng.random(len(cues)) < 0.8] for _ in "AB")
    return *(np.r_[times, poking(rng, np.ones(len(GRID)), 30)] for times in answers), cues


def withdrawing_levers(rng):
    """Each presses once after a cue, unless the levers have withdrawn, 1 s after the first press."""
    cues = rng.uniform(8, 16, 200).cumsum()
    latencies = rng.lognormal(0.4, 0.6, (2, len(cues)))
    return *((cues + latency)[latency <= latencies.min(axis=0) + 1] for latency in latencies), cues


def with_rests(rng, cued):
    *pokes, cues = cued(rng)
    is_working = working(rng)
    return *(times[is_working(times)] for times in pokes), cues


def answering(rng, share=0.1, independent=steady):
    """The second animal also answers this share of the first one's pokes, 0.05 to 0.6 s later."""
    first, second, *cues = independent(rng)
    answered = first[rng.random(len(first)) < share]
    return first, np.sort(np.r_[second, answered + rng.uniform(0.05, 0.6, len(answered))]), *cues


INDEPENDENT = {
    "Nothing": steady,
    "Satiety": satiety,
    "Bouts of work and rest": bouts,
    "Bouts, with pokes in bursts": bursts_in_bouts,
    "Slow waves": waves,
    "Reward timers, SD 0.3 s": partial(timers, spread=0.3),
    "Reward timers, SD 0.7 s": timers,
    "Reward timers, SD 1.5 s": partial(timers, spread=1.5),
    "Logged cues: windows": cued_windows,
    "Logged cues: sharp": sharp_cues,
    "Logged cues: levers that withdraw": withdrawing_levers,
}
MISLEADING = {
    "Sharp cues that are not logged": lambda rng: sharp_cues(rng)[:2],
    "Timers that slow together": partial(timers, latency=lambda time: 6 + 6 * time / LENGTH),
    "Timers that swing together": partial(
        timers, latency=lambda time: 8 + 2 * np.sin(2 * np.pi * time / 300)
    ),
    "Shared rests, with sharp cues": partial(with_rests, cued=sharp_cues),
    "Shared rests, with levers that withdraw": partial(with_rests, cued=withdrawing_levers),
}
"""These animals are independent too, but share something that the table does not hold."""
COORDINATED = {
    "A tenth of pokes answered": answering,
    "The same, in cued windows": partial(answering, independent=cued_windows),
    "The same, with sharp cues": partial(answering, independent=sharp_cues),
    "Waiting after every reward": partial(timers, spread=1.5, waits=1),
    "Waiting after a fifth of rewards": partial(timers, spread=1.5, waits=0.2),
}
