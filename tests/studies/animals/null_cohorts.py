"""Cohorts in which no test has anything to find, although pairs, animals and days all differ."""

import itertools

import numpy as np
import pandas as pd

from coop_studies.animals.cohort.findings import group_findings
from coop_studies.animals.cohort.tables import Tables
from coop_studies.animals.groups import names
from coop_studies.animals.neural.decoders import DECISIONS

COMPARISONS = [["trained", "others"], ["saline", "drug"]]
PERIODS = [("clear", "clear 1"), ("opaque", "opaque"), ("clear", "clear 2")]
POKES = names.poke_classes(["opaque"])
SEATS = ("self", "partner")
OF_PAIRS = [*names.FAMILIES["trials"], "sham success:light", "stimulated success:light"]
OF_ANIMALS = [
    *(name for family, own in names.FAMILIES.items() if family != "trials" for name in own),
    *(f"{kind}_before_{outcome}" for kind in names.SOCIAL for outcome in ("correct", "missed")),
    *(names.POKE_RATIO, "hold_share", "proceed_share", "trials_with_waiting"),
]
OF_SIGNALS = [
    *("activated in 20 trials:correct poke", "matched decoding", "variance:social behaviours"),
    *(f"response:{cells} cells at {event}" for cells in POKES for event in POKES),
    *(
        f"distance {side}:{a} and {b}"
        for a, b in itertools.combinations(POKES, 2)
        for side in ("within", "between")
    ),
    *(f"{name}:{a} against {b}" for a, b in DECISIONS for name in ("decoding", "decoding chance")),
    *(f"matched correlated:{epoch}distance of {who}" for epoch in ("", "opaque ") for who in SEATS),
    *(
        f"unique {name}:{who}{epoch}"
        for name in ("share", "variance")
        for who in SEATS
        for epoch in ("", " opaque")
    ),
]
CENTRED = ("index", "log2_blockwise_hazard_ratio")
"""Those that are tested against 0. The others are skewed, as rates and shares are."""


def null_tables(seed, pairs=6):
    """`pairs` train for five days and then get both drugs, and five others train apart.

    One session in ten is missing, and one signal in ten.
    """
    rng = np.random.default_rng(seed)
    days = [("trained", day) for day in range(1, 6)] + [("saline", 6), ("drug", 7)]
    sessions = [(f"P{pair}", *day) for pair in range(pairs) for day in days]
    sessions += [(f"Q{pair}", "others", day) for pair in range(5) for day in range(1, 6)]
    rows = [
        (pair, condition, day, epoch, period, epoch != "opaque")
        for pair, condition, day in sessions
        if rng.random() > 0.1
        for epoch, period in (PERIODS if (condition, day) == ("trained", 5) else [("", "")])
    ]
    periods = pd.DataFrame(rows, columns=["pair", "condition", "day", "epoch", "period", "first_epoch"])
    animals = periods.drop_duplicates(["pair", "day", "epoch"]).drop(columns="period")
    animals = animals.merge(pd.DataFrame({"animal": ["a", "b"], "focal": True}), how="cross")
    is_imaged = animals["condition"].eq("trained") & animals["first_epoch"] & (rng.random(len(animals)) > 0.1)
    signals = _measures(animals, OF_SIGNALS, rng)[is_imaged]
    return Tables(
        pd.concat([periods.assign(correct=1), _measures(periods, OF_PAIRS, rng)], axis=1),
        pd.concat([animals, _measures(animals, OF_ANIMALS, rng), signals], axis=1),
        kinds=[""],
        protocols=["light"],
    )


def _measures(table, columns, rng):
    """A pair has its own level, and its own response to days, drugs and epochs, whose mean over pairs is 0."""

    def effect(*keys):
        codes = table.groupby([key for key in keys if key in table]).ngroup().to_numpy()
        return rng.normal(size=(codes.max() + 1, len(columns)))[codes]

    values = (
        effect("pair") + 0.5 * effect("pair", "animal") + 0.5 * rng.normal(size=(len(table), len(columns)))
    )
    values += 0.4 * effect("pair", "condition") + 0.4 * effect("pair", "day")
    values += 0.4 * effect("pair", "epoch") + 0.2 * effect("pair") * (
        table[["day"]].to_numpy().clip(max=5) - 3
    )
    is_centred = np.isin(columns, CENTRED)
    return pd.DataFrame(np.where(is_centred, values, np.exp(0.3 * values)), table.index, columns)


def group_rows(tables, comparisons=COMPARISONS, last_days=2):
    """The rows of `tests.csv`, with the `kind` of each."""
    rows = [row for finding in group_findings(tables, comparisons, last_days) for row in finding.rows()]
    return [row | {"kind": _kind(row)} for row in rows]


def _kind(row):
    figure = row["figure"]
    if row["test"] == "Pearson's r":
        return "correlations"
    if row["family"] == "within pairs":
        return "a pair's two animals"
    if figure.startswith("conditions"):
        return "conditions, between pairs" if row["test"] == "Welch's t" else "conditions, within pairs"
    kinds = {
        "chance": "against chance",
        "first": "first against last days",
        "epochs": "epochs",
        "periods": "epochs",
        "stimulation": "stimulation",
    }
    return kinds.get(figure.split("_")[0], "two measures of a session")


def rates(cohorts):
    """For each kind of test, how many there were, and the shares with p of 0.05 or less."""
    table = pd.DataFrame([row | {"cohort": number} for number, rows in enumerate(cohorts) for row in rows])
    table = table.astype({"p": float, "p_corrected": float, "rank_p": float}).dropna(subset="p")
    table["found"] = table["p"] <= 0.05
    table["by_ranks"] = table["rank_p"].le(0.05).where(table["rank_p"].notna()).astype(float)
    table["excludes_zero"] = (table["low"] > 0) | (table["high"] < 0)
    families = table.groupby(["cohort", "figure", "family"])["p_corrected"].transform("min")
    first = ~table.duplicated(["cohort", "figure", "family", "kind"])
    table["family_found"] = families.le(0.05).where(first).astype(float)
    by_kind = table.groupby("kind")
    return by_kind[["found", "excludes_zero", "family_found", "by_ranks"]].mean().assign(tests=by_kind.size())
