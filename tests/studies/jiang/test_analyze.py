import json
import re

import numpy as np
import pandas as pd
import pytest

from coop_envs.nose_poke import save_agent
from coop_studies.papers.jiang import ablation, experiments
from tests.helpers import TINY, assert_refused, coop, nose_poke_network, python, random_network, without


def test_a_pretrained_pair_is_analysed_without_torch_or_ray_and_its_recording_gives_the_same(tmp_path):
    command = "sys.argv = 'coop analyze pair_0 --out a'.split()\nfrom coop_studies.cli import main; main()"
    python(without("torch", "ray") + command, cwd=tmp_path)
    assert coop("analyze", tmp_path / "a/recording.safetensors", "--out", tmp_path / "b").returncode == 0
    first, second = (json.loads((tmp_path / name / "summary.json").read_text()) for name in "ab")
    assert first["index"] > 0.5 > 0.1 > first["conditions"]["independent"]["index"]
    assert second["conditions"]["cooperative"].items() <= first.items()
    curves = pd.read_csv(tmp_path / "a/ablation.csv").groupby("silenced")["count"].max()
    assert set(curves.index) == set(ablation.KINDS)
    assert curves.max() == 40
    units = pd.read_csv(tmp_path / "a/units.csv")
    assert units["hold_only"].equals(units["hold"] & ~units["proceed"])
    assert units["positive_proceed"].equals((units["sign_own"] > 0) & (units["sign_partner"] > 0))
    both, alone = (pd.read_csv(tmp_path / name / "claim_values.csv", index_col="claim") for name in "ab")
    gain = first["index"] - first["conditions"]["independent"]["index"]
    assert both["value"]["Cooperative agents are further above chance"] == pytest.approx(gain)
    assert "Cooperative agents are further above chance" not in alone.index
    pokes = pd.read_csv(tmp_path / "a/ablation.csv").query("silenced == 'positive_proceed'")["pokes"]
    row = both.loc["Silencing proceed units removes most pokes (73%) (positive proceed units)"]
    assert row["value"] == pytest.approx(pokes.iloc[-1] / pokes.iloc[0])
    assert row["after_the_fact"] == "positive proceed units"
    assert not {"Fig. 7E", "Fig. S11E-H", "Methods"} & set(both["source"])
    assert_refused(coop("analyze", "pair_0", "--pair", 1, "--out", tmp_path / "c"), "has no pair 1")


@pytest.mark.parametrize("silent", [True, False])
def test_agents_that_never_poke_give_not_enough_data_and_no_nan(tmp_path, silent):
    weights = {
        name: tensor * (not silent and name != "policy.weight")
        for name, tensor in random_network().weights.items()
    }
    weights["policy.bias"] = np.array([0, 0, 99, 0, 0], np.float32)
    for seat in range(2):
        save_agent(nose_poke_network(weights), tmp_path / f"agents/agent_{seat}.safetensors")
    assert coop("analyze", tmp_path / "agents", "--out", tmp_path / "out").returncode == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["index"], summary["hold_decisions"], summary["unique_self"] is None) == (
        None,
        None,
        silent,
    )
    words = re.sub(r'src="[^"]*"', "", (tmp_path / "out/report.html").read_text())
    assert "not enough data" in words
    assert not re.search(r"\bnan\b", words, re.IGNORECASE)


def test_the_shipped_agents_judge_no_reading_that_was_found_on_them(tmp_path, monkeypatch):
    monkeypatch.setattr(ablation, "MOST_UNITS", 3)
    assert coop("reproduce", "nose-poke", "--workers", 1, "--out", tmp_path).returncode == 0
    claims = {claim["claim"]: claim for claim in json.loads((tmp_path / "claims.json").read_text())["claims"]}
    assert claims["Cooperative agents are further above chance"]["verdict"] == "reproduced"
    assert claims["Silencing proceed units removes most pokes (73%)"]["verdict"] == "not reproduced"
    assert {claim["verdict"] for claim in claims.values() if claim["replicates"] < 6} == {"inconclusive"}
    later = [claim for claim in claims.values() if "after_the_fact" in claim]
    assert {(claim["judged"], claim["verdict"]) for claim in later} == {(False, "inconclusive")}
    assert claims["There are more proceed units (positive proceed units)"]["interval"][0] > 0
    assert "found on these very pairs" in (tmp_path / "report.html").read_text()


def test_a_full_study_trains_its_pairs_controls_and_pool(tmp_path, monkeypatch, trained_here, undrawn):
    small = {"PAIRS": 3, "HELD_OUT": 1, "TRAINING": TINY["nose-poke"] | {"max_cycles": 50}}
    for name, value in {**small, "POOL": {"pool_iterations": 1}}.items():
        monkeypatch.setattr(experiments, name, value)
    monkeypatch.setattr(ablation, "MOST_UNITS", 2)
    done = coop("reproduce", "nose-poke", "--full", "--seed", 500, "--workers", 1, "--out", tmp_path / "a")
    assert "0 reproduced, 0 not reproduced" in done.stdout
    assert len(list((tmp_path / "a/runs").glob("*/summary.json"))) == 3 * 3 + 1
    seeds = [json.loads(run.read_text())["seed"] for run in (tmp_path / "a/runs").glob("*/run.json")]
    assert set(seeds) == {1500, 1501, 1502}
    claims = json.loads((tmp_path / "a/claims.json").read_text())["claims"]
    assert {claim["judged"] for claim in claims if "after_the_fact" in claim} == {True}
    assert "held_out_return" in json.loads((tmp_path / "a/runs/pool/summary.json").read_text())
