import pytest
from PIL import Image

from coop_envs import TASKS
from coop_envs.running.recipes import resolve
from coop_studies.cli.options import given_settings
from tests.helpers import TINY, assert_refused, coop, python, sets, without


@pytest.mark.parametrize("task", TASKS)
def test_list_shows_every_setting(task):
    listing = coop("list").stdout
    assert all(name in listing for name in (task, *resolve(task, {}).flat()))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nosepoke"], "Did you mean 'nose-poke'"),
        (["nose-poke", "--set", "windw=2"], "Did you mean 'window'"),
        (["nose-poke", "--set", "window"], "KEY=VALUE"),
        (["nose-poke", "--set", "window=1", "--set", "window=2"], "twice"),
        (["nose-poke", "--set", "rows=1"], "rows=1"),
        (["nose-poke", "--recipe", "slow"], "fast, paper"),
        (["nose-poke", "--seed", "-1"], "seed must be"),
        (["nose-poke", "--seed", "x"], "--seed"),
        (["nose-poke", "--seeds", "0"], "--seeds must be"),
        (["nose-poke", "--config", "absent.toml"], "cannot read absent.toml"),
        (["nose-poke", "--colour"], "--colour"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, arguments, cause):
    assert_refused(coop("train", *arguments, "--out", tmp_path / "run"), cause)
    assert list(tmp_path.iterdir()) == []


def test_analyze_refuses_its_option_agents_as_a_setting(tmp_path):
    assert_refused(coop("analyze", "pair_0", "--set", "agents=6", "--out", tmp_path), "Give it as --agents")


def test_a_mistake_is_refused_before_any_slow_import(tmp_path):
    code = """import sys; from coop_studies.cli import main
sys.argv = "coop train nose-poke --out . --set window=1".split()
try: main()
except SystemExit as stop: print(stop.code, *sys.modules)"""
    (tmp_path / "notes.txt").write_text("mine")
    status, *loaded = python(code, cwd=tmp_path).split()
    assert status == "2"
    assert not {"torch", "ray", "matplotlib", "pandas"} & set(loaded)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_training_without_the_extra_names_it(tmp_path):
    code = """from coop_studies.cli import main
sys.argv, sys.stderr = "coop train nose-poke --out run".split(), sys.stdout
try: main()
except SystemExit: pass"""
    assert "[train]" in python(without("ray", "torch") + code, cwd=tmp_path)


def test_a_settings_file_is_read_as_windows_saves_it_and_set_wins(tmp_path):
    (tmp_path / "a.toml").write_bytes("\ufeffwindow = 3\r\nlr = 0.5\r\n".encode())
    assert given_settings(["lr=0.1"], tmp_path / "a.toml") == {"window": 3, "lr": "0.1"}


@pytest.mark.parametrize("task", TASKS)
def test_render_draws_a_task_and_never_overwrites(tmp_path, task):
    small = sets(TINY[task] if TASKS[task].population else {"max_cycles": 25})
    for name in ("a.gif", "a.png"):
        assert coop("render", task, *small, "--out", tmp_path / name).returncode == 0
    with Image.open(tmp_path / "a.gif") as animation, Image.open(tmp_path / "a.png") as still:
        assert animation.n_frames > 20
        assert still.size == animation.size
        assert animation.info["duration"] % (1000 // TASKS[task].rules.frames_per_second) == 0
    assert_refused(coop("render", task, "--out", tmp_path / "a.png"), "already exists")
    assert_refused(coop("render", task, "--out", tmp_path / "a.mp4"), ".gif or .png")
    assert_refused(
        coop("render", "absent", "--out", tmp_path / "b.gif"),
        "unknown run, agent file or pretrained name 'absent'",
    )
