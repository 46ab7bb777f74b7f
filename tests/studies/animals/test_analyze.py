import json

import numpy as np
import pandas as pd
import pytest

from coop_analysis import cooperation_index
from coop_studies.animals.examples.session import PLANTED, simulate_session, write_session
from tests.analysis.synthetic import renewal
from tests.helpers import assert_refused, coop

QUICK = (
    "--set",
    "map_frames=0",
    "--set",
    "decoding_shuffles=2",
    "--set",
    "decoding_runs=1",
    "--set",
    "shuffles=199",
)


def analyze(source, out, *options):
    done = coop("analyze", source, "--out", out, *options)
    assert done.returncode == 0, done.stderr
    return json.loads((out / "summary.json").read_text())


def test_events_alone_need_no_description(tmp_path):
    a, b = (renewal(np.random.default_rng(seed), 1).round(3) for seed in range(2))
    pd.DataFrame({"time": np.r_[a, b], "animal": ["A"] * len(a) + ["B"] * len(b)}).to_csv(
        tmp_path / "pokes.csv", index=False
    )
    summary = analyze(tmp_path / "pokes.csv", tmp_path / "out", "--window", 1.5)
    assert vars(cooperation_index(a, b, window=1.5)).items() <= summary.items()


def test_a_cohort_gets_curves_conditions_and_classes_and_its_names_stay_text(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for pair, day in np.ndindex(6, 4):
        leader, condition = renewal(rng, 1, 6 + pair, 600), "<i>$seen" if day < 2 else "=hidden()"
        for animal, times in (("=A", leader), ("<i>B", leader + 0.3 if day < 2 else renewal(rng, 1, 8, 600))):
            rows += [(time, animal, f"@<i>$\\x{pair}$", day, condition) for time in times]
    pd.DataFrame(rows, columns=["time", "animal", "pair", "session", "condition"]).to_csv(
        tmp_path / "a.csv", index=False
    )
    summary = analyze(tmp_path / "a.csv", tmp_path / "out", "--set", "shuffles=99")
    assert summary["conditions"][0]["rank_p"] == 2 / 2**6
    assert [row["class"] for row in summary["classes"] if "seen" in row["condition"]] == [
        "high performance"
    ] * 6
    assert (tmp_path / "out/learning.png").exists()
    assert "<i>" not in (tmp_path / "out/report.html").read_text()
    for table in (tmp_path / "out").glob("*.csv"):
        assert not any(
            cell.startswith(("=", "@"))
            for cell in pd.read_csv(table, dtype=str).fillna("").to_numpy().ravel()
        )


def test_an_animal_that_never_pokes_gives_not_enough_data(tmp_path):
    (tmp_path / "a.csv").write_text("A,B\n" + "".join(f"{time**1.5:.2f},\n" for time in range(1, 10)))
    summary = analyze(tmp_path / "a.csv", tmp_path / "out")
    assert (summary["missed"], summary["index"], summary["note"][:15]) == (9, None, "not enough data")


def test_the_example_s_planted_effects_are_recovered_beside_the_agents(tmp_path):
    assert coop("example", "--out", tmp_path / "in").returncode == 0
    summary = analyze(tmp_path / "in/session.toml", tmp_path / "out", *QUICK, "--agents", "pair_0")
    assert [session["above_chance"] for session in summary["sessions"]] == [True, False]
    cells, found = (
        pd.read_csv(tmp_path / "out/cells.csv").query("signal == 'spikes'"),
        summary["signals"]["spikes"],
    )
    tests = {
        "correct poke": 1,
        "missed poke": 1,
        "drink": 1,
        "waiting": 1,
        "distance of self": -1,
        "distance of partner": -1,
    }
    for kind, (test, sign) in enumerate(tests.items()):
        own = cells[cells["test"] == test]
        assert set(own[own["cell"] % 10 == kind]["sign"]) == {sign}, PLANTED[kind]
    scores = {row["decoded"]: row["score"] for row in found["decoding"]}
    assert min(scores["correct poke against missed poke"], scores["interaction distance"]) > 0.8
    assert min(found["variance"][0][who] for who in ("self", "partner")) > 0.003
    assert "simulated" in (tmp_path / "out/report.html").read_text()
    beside = pd.read_csv(tmp_path / "out/beside_agents.csv").groupby(["side", "group"], dropna=False)
    assert beside["measure"].size().tolist() == [10] * 3
    assert beside["value"].count().min() >= 8


def test_a_null_session_shows_no_neural_effect(tmp_path):
    summary = analyze(write_session(tmp_path, simulate_session(gain=0, cells=100)), tmp_path / "out", *QUICK)
    found = summary["signals"]["spikes"]
    assert np.mean([sum(own.values()) for own in found["cells"].values()]) == pytest.approx(0.05, abs=0.02)
    assert max(abs(found["variance"][0][who]) for who in ("self", "partner")) < 0.001
    assert max(abs(row["correlation"]) for row in found["positions"]) < 0.2
    assert np.mean([row["score"] for row in found["decoding"] if "against" in row["decoded"]]) < 0.6


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('file = "spikes.npy"', 'file = "spikes.npy"\noffset = 9000', "clocks do not overlap: spikes.npy"),
        ("tracks = { left = 0, right = 1 }", "", "say whose tracks are whose"),
        ("left = 0, right = 1", "left = 1, right = 0", "tracks swapped"),
        ('animal = "left"', 'animal = "lft"', "Did you mean 'left'"),
        ("fps = 15", "fsp = 15", "Did you mean 'fps'"),
        ("fps = 15", "", "poses.npy has no clock of its own. Give either fps"),
        ("opaque = [", "opaque = [-", "none may overlap"),
        ("[arena]", "[thresholds]\ntouch = 3\n[arena]", "unknown threshold 'touch'"),
        ("events.csv", "absent.csv", "cannot read"),
    ],
)
def test_a_description_that_does_not_fit_is_refused_and_leaves_nothing(tmp_path, old, new, cause):
    path = write_session(tmp_path, simulate_session(6, 40, cells=3))
    path.write_text(path.read_text().replace(old, new, 1))
    assert_refused(coop("analyze", path, "--out", tmp_path / "out"), cause)
    assert not (tmp_path / "out").exists()
