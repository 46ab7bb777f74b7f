"""Neural measures at matched numbers of trials, since more trials alone find more cells and decode better."""

from coop_studies.animals.cohort.tables import Tables
from coop_studies.animals.groups.names import TRIAL_COUNTS, activated_in, of_kind

SHARE_OF_SESSIONS = 0.75


def matched_measures(tables: Tables, kind: str) -> dict[str, str]:
    """Return the columns, with their labels, by which sessions with a signal of this kind can be compared.

    The share of cells is taken at the most trials that three quarters of the sessions in each condition reach.
    """
    suffix = f" ({kind})" if kind else ""
    if tables.has_older_signals:
        return {
            of_kind(
                kind, "activated:correct poke"
            ): f"Share of cells activated by\ncorrect pokes, unmatched{suffix}",
            of_kind(
                kind, "decoding:correct poke against missed poke"
            ): f"Decoding of outcomes,\nunmatched{suffix}",
        }
    animals = tables.animals
    columns = {of_kind(kind, activated_in(trials)): trials for trials in TRIAL_COUNTS}
    reached = animals.reindex(columns=list(columns)).notna().groupby(animals["condition"]).sum()
    measures = {}
    for column, trials in columns.items():
        if reached[column].any() and (reached[column] >= SHARE_OF_SESSIONS * reached.max(axis=1)).all():
            measures = {column: f"Share of cells activated\nby {trials} correct pokes{suffix}"}
    return measures | {of_kind(kind, "matched decoding"): f"Decoding correct against\nmissed, auROC{suffix}"}
