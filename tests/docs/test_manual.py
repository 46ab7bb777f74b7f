import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from coop_envs.tasks.registry import find_task
from tests.docs.tables import PAGES, ROOT, refreshed
from tests.helpers import coop, sets

BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
EXAMPLES = sorted((ROOT / "docs/examples").glob("*.py"))
ON_WORKERS = ("clusters", "python", "your-own-game")
"""The pages that train through Tune, on Ray's workers. The others train in the test's process, which is faster."""


def shortened(words):
    if words[0] == "tune":
        return ["tune", *shortened(["compare", *words[1:]])[1:], "--trials", "1", "--tuning-seeds", "1"]
    if words[0] == "exploit":
        kept = [re.sub(r"^iterations=.*", "iterations=1", word) for word in words]
        return [*kept, "--seeds", "1", "--episodes", "4", "--set", "iterations=1"]
    if words[0] == "compare":
        return [*words, "--seeds", "1", "--episodes", "4", "--set", "iterations=1"]
    if words[0] in ("train", "sweep") and words[1] != "nose-poke" and "--resume" not in words:
        recipe = words[words.index("--recipe") + 1] if "--recipe" in words else None
        if not find_task(words[1]).learns_online(recipe):
            return [*words, "--set", "iterations=1"]
        return [*(re.sub(r"^steps=.*", "steps=500", word) for word in words), "--set", "steps=500"]
    if words[:2] == ["train", "nose-poke"]:
        command = " ".join(words)
        stages = [] if "pool_from" in command else ["independent", "cooperative"]
        stages += ["pool"] if "pool_from" in command or "pairs=" in command else []
        return [*words, *sets({f"{stage}_iterations": 1 for stage in stages})]
    if words[0] == "analyze" and words[1].endswith(".toml"):
        words = [*words, "--workers", "1"] if words[1].endswith("cohort.toml") else words
        return [
            *words,
            *sets({"decoding_shuffles": 1, "decoding_runs": 1, "map_frames": 200, "shuffles": 99}),
        ]
    return [*words, "--episodes", "3"] if words[0] in ("evaluate", "tournament") else words


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem
)
def test_a_page_s_code_runs(page, tmp_path, monkeypatch, request, undrawn):
    """A block with a name after its language is a file. Lines of the shell other than `coop` are not run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("coop_studies.jobs.reproduce.reproduce", lambda *_, **__: None)
    monkeypatch.setattr("coop_studies.papers.jiang.ablation.MOST_UNITS", 2)
    monkeypatch.setattr("coop_studies.animals.examples.cohort.TRAINED_PAIRS", 1)
    monkeypatch.setattr("coop_studies.animals.examples.cohort.UNTRAINED_PAIRS", 1)
    names = {"__name__": "manual"}
    for language, file, code in BLOCK.findall(page.read_text()):
        if re.search(r"start_ray|(coop |studies\.)(train|compare|exploit|tune|sweep)", code):
            request.getfixturevalue("ray_started" if page.stem in ON_WORKERS else "trained_here")
        if file:
            Path(file).write_text(code)
        elif language == "python":
            exec(re.sub(r"(?m)^SEEDS, STEPS = .*", "SEEDS, STEPS = 1, 10", code), names)
        elif language != "text":
            assert language == "bash"
            for words in (
                shlex.split(line, comments=True) for line in code.splitlines() if line.startswith("coop ")
            ):
                done = coop(*shortened(words[1:]))
                assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_s_tables_are_current_and_its_links_lead_somewhere(page):
    text = page.read_text()
    assert refreshed(text) == text, "run: python -m tests.docs.tables"
    for link in re.findall(r'(?:\]\(|src=")([^)"]+)', BLOCK.sub("", text)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings
        ], link


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.stem)
def test_an_example_runs_briefly_and_reports_its_return(example, tmp_path):
    if example.stem.startswith("tianshou"):
        pytest.importorskip("tianshou", reason="it needs an older pandas than the tests pin")
    if example.stem.startswith("benchmarl"):
        pytest.importorskip("benchmarl", reason="it needs an older TorchRL than the tests pin")
    done = subprocess.run(
        [sys.executable, example, "0.04"], capture_output=True, text=True, cwd=tmp_path, timeout=600
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"^return: -?[\d.]+ -> -?[\d.]+$", done.stdout, re.MULTILINE)
    assert example.name in (ROOT / "docs/trainers.md").read_text()
