"""Work resumes with the files that it began with, wherever they now lie, and with no others."""

import json
import shutil

import pandas as pd
import pytest

from coop_envs import InputError
from coop_envs.nose_poke import load_agent, save_agent
from coop_envs.running.recipes import resolve
from tests.helpers import TINY, assert_refused, coop, job_results, random_network, sets, snapshot

pytestmark = pytest.mark.usefixtures("undrawn")
RULE = "def f(level, mean, payoff, progress, chance):\n    return {}\n"
RING = "0 1\n1 2\n2 3\n3 0\n"
CASES = {
    "strategy on the grid": ("group-pd", "--grid strategies=JS,NA+{}:f", RULE.format(1), RULE.format(0)),
    "strategy set": ("group-pd", "--grid q=0,1 --set strategies=NA,{}:f", RULE.format(1), RULE.format(0)),
    "graph on the grid": ("lattice-pd", "--grid graph=none,{}", RING, RING + "0 2\n"),
}


def sweep(task, options, file, *more):
    own = options.format(file).split() if file else ()
    return coop("sweep", task, *own, "--set", "steps=20", "--workers", 1, "--resume", *more)


@pytest.mark.parametrize(("task", "options", "content", "edited"), CASES.values(), ids=CASES)
def test_a_sweep_refuses_an_edited_file_and_follows_a_moved_one(
    tmp_path, monkeypatch, task, options, content, edited
):
    monkeypatch.chdir(tmp_path)
    out, file = tmp_path / "out", tmp_path / "mine.py"
    file.write_text(content)
    assert sweep(task, options, "mine.py", "--out", out).returncode == 0
    before, jobs = snapshot(out), job_results(out)
    numbers = pd.read_csv(out / "results.csv")["cooperation"].tolist()

    file.write_text(edited)
    for named in ("mine.py", None):
        assert_refused(
            sweep(task, options, named, "--out", out), "mine.py" if "--set" in options else "changed"
        )
    assert snapshot(out) == before

    file.unlink()
    (tmp_path / "moved.py").write_text(content)
    assert sweep(task, options, "moved.py", "--out", out).returncode == 0
    assert job_results(out) == jobs
    monkeypatch.chdir(out)
    assert sweep(task, options, None, "--seeds", 2, "--out", out).returncode == 0
    assert len(job_results(out)) == len(jobs) + 2
    assert pd.read_csv(out / "results.csv")["cooperation"].tolist()[::2] == numbers


@pytest.mark.parametrize("case", ["strategy on the grid", "graph on the grid"])
def test_a_sweep_that_kept_no_digests_still_refuses_an_edited_file(tmp_path, case):
    task, options, content, edited = CASES[case]
    out, file = tmp_path / "out", tmp_path / "mine.py"
    file.write_text(content)
    sweep(task, options, file, "--out", out)
    manifest = json.loads((out / "run.json").read_text())
    manifest.pop("grid_files", None)
    (out / "run.json").write_text(json.dumps(manifest))
    file.write_text(edited)
    assert_refused(sweep(task, options, None, "--out", out), "has changed")
    file.write_text(content)
    assert sweep(task, options, None, "--out", out).returncode == 0
    assert len(list((out / "jobs").iterdir())) == 2


def test_a_pool_s_agent_files_are_known_by_their_content(tmp_path, trained_here):
    file, out = tmp_path / "partner.safetensors", tmp_path / "out"
    save_agent(random_network(0), file)
    moved = shutil.copy(file, tmp_path / "moved.safetensors")
    train = ("train", "nose-poke", *sets(TINY["nose-poke"]), "--resume", "--out", out)
    assert coop(*train, *sets({"pool_iterations": 1, "pool_partners": file})).returncode == 0
    (pinned,) = resolve("nose-poke", {"pool_partners": file}).training.pool_partners
    save_agent(random_network(1), file)
    with pytest.raises(InputError, match="has changed"):
        load_agent(pinned)
    assert_refused(coop(*train, "--set", "pool_iterations=2"), "partner.safetensors has changed")
    assert_refused(coop(*train, "--set", f"pool_partners={file}"), "pool_partners was")
    assert coop(*train, "--set", f"pool_partners={moved}").returncode == 0
