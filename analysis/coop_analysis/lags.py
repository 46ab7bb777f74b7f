"""Finds when a population responds to its animal's events, which shows whether the two clocks agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from coop_analysis.errors import NotEnoughData
from coop_analysis.segments import FEWEST_EVENTS, Array
from coop_analysis.timeline import covered, frame_period

STEP_SECONDS = 0.2
LONGEST_LAG = 10
IN_PLACE = (-0.5, 0.7)
"""The lags at which a response belongs to its event. Calcium rises late."""
LARGEST_RATE_ERRORS = (0.002, 0.05)
"""The wider search takes longer, so it runs only if the narrower finds no peak in its place."""
TOLERATED_DRIFT = 1.0
"""The seconds by which a peak may move in the course of a session."""
SMOOTH_SECONDS = 3
"""Slower changes are subtracted, as they follow the animal's place and say little about the clock."""
SMALLEST_PEAK = 20
"""The weakest peak that counts, which is that of one cell whose mean response is about five standard errors."""


class Peak(NamedTuple):
    """The lag of the population's strongest response, at the first event and at the last."""

    first_lag: float
    last_lag: float
    rate_factor: float
    """The factor on the signal's frame rate that would make the peak stand still."""
    in_place: bool


class LagProfile(NamedTuple):
    """A population's response by its lag from the events."""

    lags: Array
    halves: Array
    """The cells' root mean square response in standard errors (1 by chance), indexed [half of the events, lag]."""
    events: tuple[int, int]
    """The number of events in the earlier and in the later half."""
    peak: Peak | None
    """The peak, or None if no response stands out, so that the clock cannot be checked."""


def response_by_lag(activity: Array, times: Array, events: Sequence[Array]) -> LagProfile:
    """Finds where brief responses lie against the events, allowing for a wrong offset and a wrong frame rate.

    `activity[frame, cell]` has its seconds in `times`, and `events` holds the sorted times of each kind of event.
    A peak counts if it is twice as strong as any that the same search finds with the events reversed in time. It is
    in its place if the clock as it stands gives at least half of its strength near a lag of 0.
    """
    recorded = [moments[covered(times, moments, moments)] for moments in events]
    recorded = [moments for moments in recorded if len(moments) >= 2 * FEWEST_EVENTS]
    if not recorded:
        raise NotEnoughData(f"no kind of event occurs {2 * FEWEST_EVENTS} times within the recording")
    responses = _Responses(activity, times)
    all_events = np.concatenate(recorded)
    middle = np.median(all_events)
    halves = [[moments[(moments > middle) == late] for moments in recorded] for late in (False, True)]
    curves = [np.sqrt(responses.squares(half).mean(axis=(0, 2))) for half in halves]
    for rate_error in LARGEST_RATE_ERRORS:
        peak = _peak(responses, recorded, rate_error)
        if peak and peak.in_place:
            break
    counts = int((all_events <= middle).sum()), int((all_events > middle).sum())
    return LagProfile(responses.lags, np.array(curves), counts, peak)


class _Responses:
    """Holds the cells' brief changes on an even grid of time, which is 0 where nothing was recorded."""

    def __init__(self, activity: Array, times: Array) -> None:
        period = frame_period(times)
        self.step = max(STEP_SECONDS, period)
        reach = round(LONGEST_LAG / self.step)
        self.lags = self.step * np.arange(-reach, reach + 1)
        self.start = times[0]
        steps = ((times - self.start) / self.step).round().astype(int)
        filled, firsts, counts = np.unique(steps, return_index=True, return_counts=True)
        means = np.add.reduceat(activity, firsts) / counts[:, None]
        means -= ndimage.uniform_filter1d(means, max(round(SMOOTH_SECONDS / self.step), 3), axis=0)
        # Without clipping, one huge transient would pass for a response.
        means = means.clip(*np.multiply.outer([-3, 3], means.std(axis=0)))
        means -= means.mean(axis=0)
        self.grid = np.zeros((steps[-1] + 1 + 2 * len(self.lags), means.shape[1]), np.float32)
        self.grid[filled + len(self.lags)] = means / np.maximum(means.std(axis=0), 1e-12)

    def squares(self, events: Sequence[Array]) -> Array:
        """Returns the squared mean responses in standard errors, indexed [kind of event, lag, cell]."""
        width = len(self.lags)
        kinds = [moments for moments in events if len(moments)]
        sums = np.zeros((len(kinds), width, self.grid.shape[1]), np.float32)
        for total, moments in zip(sums, kinds, strict=True):
            centres = ((moments - self.start) / self.step).round().astype(int) + width
            for first in (centres - width // 2).clip(0, len(self.grid) - width).tolist():
                total += self.grid[first : first + width]
            total /= np.sqrt(len(moments))
        return np.square(sums)

    def strength(self, events: Sequence[Array]) -> Array:
        """Returns a sum for each lag, in which cells count only beyond two standard errors, so that a few can show."""
        excess = (self.squares(events) - 4).clip(0).sum(axis=(0, 2))
        # Smoothing puts the maximum of a flat peak at its middle.
        return np.asarray(ndimage.convolve1d(excess, [0.25, 0.5, 0.25]))


def _peak(responses: _Responses, events: Sequence[Array], rate_error: float) -> Peak | None:
    """Searches the lags, and errors of the frame rate up to the fraction `rate_error`, for the strongest response."""
    all_events = np.concatenate(events)
    first, last = all_events.min(), all_events.max()
    steps = int(np.ceil(rate_error * (last - first) / (2 * responses.step)))
    stretches = np.linspace(-rate_error, rate_error, 2 * steps + 1)

    def search(kinds: Sequence[Array]) -> Array:
        # A wrong frame rate stretches the time since the signal's start.
        stretched = ([times + error * (times - responses.start) for times in kinds] for error in stretches)
        return np.array(list(map(responses.strength, stretched)))

    null = search([first + last - moments for moments in events])
    strengths = search(events) - np.median(null)
    if strengths.max() < max(2 * (null.max() - np.median(null)), SMALLEST_PEAK):
        return None
    lags = responses.lags
    slack = responses.step - STEP_SECONDS
    near_zero = (lags >= IN_PLACE[0] - slack) & (lags <= IN_PLACE[1] + slack)
    unstretched = strengths[steps]
    if unstretched[near_zero].max() >= strengths.max() / 2:
        lag = float(lags[near_zero][unstretched[near_zero].argmax()])
        return Peak(lag, lag, 1.0, in_place=True)
    row, column = np.unravel_index(strengths.argmax(), strengths.shape)
    if abs(stretches[row]) * (last - first) < TOLERATED_DRIFT or unstretched.max() >= 0.8 * strengths.max():
        row, column = np.intp(steps), unstretched.argmax()
    first_lag, last_lag = lags[column] + stretches[row] * (np.array([first, last]) - responses.start)
    return Peak(float(first_lag), float(last_lag), float(1 + stretches[row]), in_place=False)
