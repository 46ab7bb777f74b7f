"""A paper's claims, each with a criterion that was fixed before the run, and a computed verdict."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coop_analysis import mean_interval, paired_test
from coop_envs.core.arrays import Array
from coop_envs.core.files import write_json
from coop_studies.reporting.report import Report, interval_text

VERDICTS = REPRODUCED, NOT_REPRODUCED, INCONCLUSIVE = "reproduced", "not reproduced", "inconclusive"
METHOD = (
    "Each measurement gives one number for each seed or pair. A claim is reproduced if the 95% interval of "
    "their mean lies wholly inside the criterion, not reproduced if it lies wholly outside, and otherwise "
    "inconclusive. The papers' statements are given in our words, and the criteria are ours."
)
AFTER_THE_FACT = (
    "These claims rest on a reading of the paper that we chose after seeing results. Their criteria were not "
    "changed. Such a reading is judged on fresh seeds alone."
)
JUDGED = "The seeds here are fresh: no reading was chosen on them."
NOT_JUDGED = (
    "These agents are not fresh: they are among those on which the readings were chosen, or are older than the "
    "readings. So the values are no test, and every verdict is left inconclusive. --full in a new folder judges them."
)


@dataclass(frozen=True)
class Claim:
    """A paper's statement, with a measurement whose mean over replicates should lie between `above` and `below`."""

    source: str
    claim: str
    measurement: str
    measure: Callable[[Any], ArrayLike]
    """Takes the study's data, and returns a value for each replicate, or NaN where it had too little data."""
    above: float = -math.inf
    below: float = math.inf
    fewest: int = 3
    """With fewer replicates, the claim is inconclusive."""
    paired: bool = False
    """Whether the values are differences, for which Wilcoxon's p is also given. It does not decide."""
    after_the_fact: str = ""
    """The readings of the paper behind this claim that were chosen after seeing results, if any."""

    @property
    def criterion(self) -> str:
        bounds = (("above", self.above), ("below", self.below))
        return " and ".join(f"{word} {bound:g}" for word, bound in bounds if math.isfinite(bound))

    def values(self, data: Any) -> Array:
        """Returns the measurement for each replicate that had enough data."""
        values = np.asarray(self.measure(data), float)
        return np.asarray(values[np.isfinite(values)])

    def judge(self, data: Any, fresh: bool = False) -> dict[str, Any]:
        """Returns the finding, with its mean, interval and verdict. No reading was chosen on `fresh` data."""
        values = self.values(data)
        judged = fresh or not self.after_the_fact
        value, interval, _ = mean_interval(values) if len(values) else (None, None, 0)
        verdict = INCONCLUSIVE
        if judged and interval is not None and len(values) >= self.fewest:
            low, high = interval
            if self.above < low and high < self.below:
                verdict = REPRODUCED
            elif high <= self.above or low >= self.below:
                verdict = NOT_REPRODUCED
        finding = {name: getattr(self, name) for name in ("claim", "source", "measurement", "criterion")}
        if self.paired and len(values) >= self.fewest:
            finding["wilcoxon_p"] = paired_test(values)
        if self.after_the_fact:
            variant = "after the fact" if judged else "after the fact and not judged"
            finding |= {"after_the_fact": self.after_the_fact, "judged": judged, "variant": variant}
        estimate = {"value": value, "interval": interval, "replicates": len(values)}
        return {**finding, **estimate, "verdict": verdict}


def tally(findings: Sequence[dict[str, Any]]) -> str:
    """Returns a clause that counts the findings with each verdict."""
    counts = Counter(finding["verdict"] for finding in findings)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS)


def write_claims(report: Report, findings: Sequence[dict[str, Any]]) -> None:
    write_json(report.folder / "claims.json", {"claims": list(findings)})


def claims_table(report: Report, findings: Sequence[dict[str, Any]]) -> None:
    """Adds a table of the findings. Those whose reading was found after the fact get a second table."""
    planned = [finding for finding in findings if "after_the_fact" not in finding]
    report.text(f"{tally(planned)}. {METHOD}")
    report.table(map(_row, planned))
    if later := [finding for finding in findings if "after_the_fact" in finding]:
        report.heading("Readings found after the fact")
        if all(finding["judged"] for finding in later):
            report.text(f"{tally(later)}. {AFTER_THE_FACT} {JUDGED}")
        else:
            report.text(f"{AFTER_THE_FACT} {NOT_JUDGED}", warning=True)
        report.table(map(_row, later))


def _row(finding: dict[str, Any]) -> dict[str, Any]:
    return {
        "Source": finding["source"],
        "Claim": finding["claim"],
        "Measurement": finding["measurement"],
        **({"Found after the fact": finding["after_the_fact"]} if "after_the_fact" in finding else {}),
        "Criterion": finding["criterion"],
        "Value": finding["value"],
        "95% interval": interval_text(finding["interval"]),
        "n": finding["replicates"],
        "Verdict": finding["verdict"] + ("" if finding.get("judged", True) else " (not judged)"),
        **({"Wilcoxon p": finding["wilcoxon_p"]} if "wilcoxon_p" in finding else {}),
    }
