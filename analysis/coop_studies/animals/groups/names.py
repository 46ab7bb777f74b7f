"""The measures that group results are made of: their columns in the tables, and their labels in the figures."""

import numpy as np

SOCIAL = ("approach", "waiting", "interaction")
DECISIONS = ("proceed", "failure to proceed", "hold", "failure to hold")
POKE_RATIO = "cooperative_poke_ratio"
TRIAL_COUNTS = (5, 10, 20, 40, 80)
"""A signal is measured at all of these numbers of correct pokes that it has, so that sessions can be matched."""

INTERVALS = "intervals"
"""A curve: the share of correct trials whose interval is at most each of `INTERVAL_STEPS` times the window."""
INTERVAL_STEPS = np.linspace(0, 1, 16)
AVERAGE_EDGES = np.linspace(-2, 2, 21)
"""The edges of an event-triggered average's bins, in seconds from the event."""
AVERAGE_TIMES = (AVERAGE_EDGES[:-1] + AVERAGE_EDGES[1:]) / 2

AMPLITUDE_DIFFERENCE = "amplitude:correct minus missed poke"
AMPLITUDES = {
    "amplitude:correct poke": "Amplitude at\ncorrect pokes",
    "amplitude:missed poke": "Amplitude at\nmissed pokes",
    AMPLITUDE_DIFFERENCE: "Amplitude at correct\nminus missed pokes",
}
"""The mean responses of all of a signal's cells, with their labels."""

_BEFORE = "share of\nthe 2 s before trials"
FAMILIES = {
    "trials": {
        "index": "Cooperation index",
        "correct_per_minute": "Correct trials / min",
        "missed_per_minute": "Missed trials / min",
        "correct_above_chance": "Correct trials above\nchance / min",
        "log2_blockwise_hazard_ratio": "Hazard ratio in blocks\nof ten pokes (log2)",
        "mean_interval": "Poke interval (s)",
        "interval_skewness": "Skewness of intervals",
    },
    "social behaviours": {f"{kind}_seconds_per_minute": f"{kind.capitalize()} (s / min)" for kind in SOCIAL},
    "decisions": {f"{kind} per minute".replace(" ", "_"): f"{kind.capitalize()} / min" for kind in DECISIONS},
    "behaviours before trials": {
        **{f"{kind}_before_trials": f"{kind.capitalize()}, {_BEFORE}" for kind in SOCIAL},
        **{f"correct_with_{kind}": f"Share of correct trials\nafter {kind}" for kind in SOCIAL},
    },
}
"""Each family's measures with their labels. Tests are corrected for multiple comparisons within a family."""


def of_kind(kind: str, column: str) -> str:
    """Returns a neural measure's column for a kind of signal, such as spikes. The kind may be empty."""
    return f"{kind}:{column}" if kind else column


def with_kind(kind: str, label: str) -> str:
    return f"{label} ({kind})" if kind else label


def activated_in(trials: int) -> str:
    """Returns the column of the share of cells that so many correct pokes activate."""
    return f"activated in {trials} trials:correct poke"


def poke_classes(later_epochs: list[str]) -> list[str]:
    return ["correct poke", "missed poke", *(f"{epoch} poke" for epoch in later_epochs)]
