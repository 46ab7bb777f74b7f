"""A cluster of two nodes on loopback, joined through `--address`."""

import pandas as pd

from tests.helpers import TINY, coop, python, sets

CLUSTER = """
import subprocess, sys
from ray.cluster_utils import Cluster
from coop_training.cluster import on_loopback
with on_loopback():
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    cluster.add_node(num_cpus=2)
try:
    for arguments in %r:
        subprocess.run([sys.executable, "-m", "coop_studies", *arguments, "--address", cluster.address], check=True)
finally:
    cluster.shutdown()
"""
SWEEP = ["sweep", "lattice-pd", "--grid", "b=0,0.2", "--seeds", "3", *sets(TINY["lattice-pd"])]


def test_remote_runners_train_and_a_sweep_runs_on_two_nodes(tmp_path):
    # The learner and its two runners need three CPUs, which neither node has alone.
    train = ["train", "nose-poke", *sets({**TINY["nose-poke"], "num_env_runners": 2}), "--out", "run"]
    python(CLUSTER % [train, [*SWEEP, "--out", "there"]], cwd=tmp_path)
    assert pd.read_csv(tmp_path / "run/metrics.csv")["env_steps"].tolist() == [100, 200, 300, 400]
    assert coop(*SWEEP, "--workers", 1, "--out", tmp_path / "here").returncode == 0
    assert (tmp_path / "there/results.csv").read_text() == (tmp_path / "here/results.csv").read_text()
