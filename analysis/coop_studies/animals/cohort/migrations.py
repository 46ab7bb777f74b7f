"""Brings the sessions' records of earlier releases to today's form, in memory, as a cohort's folder is resumed.

It stands apart from `store.migrations`, which is in a layer that cannot import the analysis of animals.
"""

from typing import Any

from coop_studies.animals.neural.encoders import DISTANCE, UNCONTROLLED

OLDER_NOTE = (
    "An earlier release measured this session's signals. It has only uncontrolled measures of the partner, and "
    "the cohort's shares of cells are not matched in numbers of trials. For both, analyse it into a new folder."
)
UNMATCHED_MEASURES = {
    "activated:correct poke": "Share of cells activated by\ncorrect pokes, unmatched",
    "decoding:correct poke against missed poke": "Decoding of outcomes,\nunmatched",
}
"""The measures, with their labels, that stand in for the matched ones which older records lack."""


def up_to_date(record: dict[str, Any], events: dict[str, Any]) -> dict[str, Any]:
    """Returns an older record with its `events` measured anew, and its neural measures under today's names."""
    for signal in record["signals"].values():
        signal["values"] = marked_as_uncontrolled(signal["values"])
    notes = record["notes"] + ([OLDER_NOTE] if record["signals"] else [])
    return record | events | {"notes": notes}


def marked_as_uncontrolled(values: dict[str, Any]) -> dict[str, Any]:
    """Renames the measures of the partner, which earlier releases stored uncontrolled under the plain names."""
    prefixes = ("unique variance:partner", "unique share:partner", "variance:social behaviours")
    of_partner = {name for name in values if name.startswith(prefixes) or name.endswith(DISTANCE)}
    return {name + UNCONTROLLED if name in of_partner else name: value for name, value in values.items()}
