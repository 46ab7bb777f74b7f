"""The words of the verdict on coordination, which are the same for animals and for agents."""

from collections.abc import Iterable, Mapping
from typing import Any

TEST_METHOD = (
    "Coordination was tested at matched moments. Each poke was compared with up to four moments at the same delay "
    "after the same kind of shared event ({events}), in a conditional logistic regression that adjusts for the "
    "times since the last own poke and the last correct trial. The hazard ratio says how many times as readily "
    "they poke when a poke would be correct. Its p is one-sided, and is the larger of two models'."
)


def verdict(result: Mapping[str, Any]) -> str:
    """Returns one pair's verdict on coordination as a clause, from the fields of a `CooperationIndex`."""
    if result.get("above_chance") is None:
        return "there is not enough data to test coordination"
    numbers = f"hazard ratio {result['hazard_ratio']:.3g}, one-sided {p_text(result['coordination_p'])}"
    if result["above_chance"]:
        return f"coordination is shown ({numbers})"
    return f"coordination is not shown ({numbers}; a ratio of up to {result['hazard_ratio_high']:.3g} fits the data)"


def limits(verdicts: Iterable[bool | None], cued: bool) -> list[str]:
    """Returns the caveats of the test of coordination, unless all `verdicts` are None. If `cued`, it knew the cues."""
    if all(passed is None for passed in verdicts):
        return []
    excluded = "rewards, misses, logged cues" if cued else "rewards, misses"
    other_cue = "a cue that was not logged" if cued else "a shared cue (none was named)"
    return [
        "Shown means that the timing of each depends on the other's, beyond the logged events: the test excludes "
        f"shared {excluded} and slow changes of rate. It cannot exclude {other_cue}, a shared pace that changes "
        "within minutes, or shared rests in cued trials. Only a control, such as an opaque divider, shows that "
        "they sense each other. Not shown does not mean absent, since weak coordination is often missed."
    ]


def method(cued: bool) -> str:
    """Returns the description of the test of coordination. With `cued`, it knew the cues that the animals share."""
    return TEST_METHOD.format(events=("a cue, " if cued else "") + "a correct trial or a miss")


def p_text(p: float, name: str = "p") -> str:
    return f"{name} < 0.001" if p < 0.001 else f"{name} = {p:.3f}" if p < 0.1 else f"{name} = {p:.2f}"
