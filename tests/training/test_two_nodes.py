"""A cluster of two nodes on loopback, joined through `--address`."""

import pandas as pd

from tests.helpers import TINY, coop, python, sets

CLUSTER = """
import subprocess, sys, ray, coop_training
coop_training.start_ray(nodes=[1, 2])
assert len(ray.nodes()) == 2
address = ray.get_runtime_context().gcs_address
for arguments in %r:
    subprocess.run([sys.executable, "-m", "coop_studies", *arguments, "--address", address], check=True)
"""
SWEEP = ["sweep", "lattice-pd", "--grid", "b=0,0.2", "--seeds", "3", *sets(TINY["lattice-pd"])]


def test_remote_runners_train_and_a_sweep_runs_on_two_nodes(tmp_path):
    # The learner and its two runners need three CPUs, which neither node has alone.
    train = ["train", "nose-poke", *sets({**TINY["nose-poke"], "num_env_runners": 2}), "--out", "run"]
    python(CLUSTER % [train, [*SWEEP, "--out", "there"]], cwd=tmp_path)
    assert pd.read_csv(tmp_path / "run/metrics.csv")["env_steps"].tolist() == [100, 200, 300, 400]
    assert coop(*SWEEP, "--workers", 1, "--out", tmp_path / "here").returncode == 0
    assert (tmp_path / "there/results.csv").read_text() == (tmp_path / "here/results.csv").read_text()
