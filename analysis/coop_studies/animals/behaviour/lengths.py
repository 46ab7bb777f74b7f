"""Sessions' lengths, over which their rates are taken.

Without a stated length, a session runs from its first event to its last. Animals that stop early then seem to have
worked at their usual rate, so lengths that differ are asked about.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from coop_analysis.readers.events import Session
from coop_studies.animals.loading.epochs import Period

UNEQUAL = 1.2
"""Two lengths count as unequal if their ratio is above this."""
IDLE_GAPS = 6
"""How many mean gaps between events may well pass before the first event and after the last, together."""
WAY_ON = (
    "State the sessions' length with duration=SECONDS. If they really ran from their first event to their last, "
    "say duration=events"
)


class Length(NamedTuple):
    minutes: float
    at_most: float
    """The minutes that the session can have lasted if the animals worked throughout. Infinite if it is stated."""


def length_of(session: Session, period: Period) -> Length:
    """Returns the period's length if that is stated, and otherwise the session's."""
    if period.seconds:
        return Length(period.seconds / 60, np.inf)
    start, end = session.span
    minutes = (end - start) / 60
    events = max(sum(map(len, session.times)), 1)
    return Length(minutes, minutes * (1 + IDLE_GAPS / events) if session.duration is None else np.inf)


def unequal_groups(groups: Mapping[str, Sequence[Length]]) -> str | None:
    """Returns why the rates of these groups of sessions cannot be compared, or None if they can."""
    minutes = {name: np.mean([length.minutes for length in group]) for name, group in groups.items()}
    for name, group in groups.items():
        longest = max(minutes, key=minutes.__getitem__)
        unstated = [length for length in group if np.isfinite(length.at_most)]
        if name == longest or not unstated:
            continue
        span, at_most = np.mean(unstated, axis=0)
        if UNEQUAL * at_most < minutes[longest]:
            return (
                f"the events of {name} span {span:.3g} minutes a session, against {minutes[longest]:.3g} in "
                f"{longest}. Either those sessions were shorter, or the animals stopped early. {WAY_ON}"
            )
    return None


def short_sessions_note(lengths: Sequence[Length]) -> list[str]:
    """Returns a note on any sessions without a stated length whose events span much less than is usual."""
    usual = np.median([length.minutes for length in lengths])
    short = [length.minutes for length in lengths if UNEQUAL * length.at_most < usual]
    if not short:
        return []
    return [
        f"In {len(short)} of {len(lengths)} sessions the events span as little as {min(short):.3g} minutes, where "
        f"{usual:.3g} is usual, and their rates are taken over that span. {WAY_ON}."
    ]
