"""A cluster of two nodes on loopback, joined through `--address`."""

from unittest import mock

import pandas as pd
import pytest

from coop_envs.core.errors import InputError, RunFailed
from coop_training.runtime import scheduling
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


def test_remote_runners_a_pool_and_a_sweep_each_fit_two_nodes(tmp_path):
    # The learner and its two runners need three CPUs, which neither node has alone.
    train = ["train", "nose-poke", *sets({**TINY["nose-poke"], "num_env_runners": 2}), "--out", "run"]
    # The pool's four networks could use all three CPUs, but must ask for no more than one node has.
    pool = ["train", "coin-game", *sets({**TINY["coin-game"], "pairs": 2, "pool_iterations": 1})]
    python(CLUSTER % [train, [*pool, "--out", "pool"], [*SWEEP, "--out", "there"]], cwd=tmp_path)
    assert len(pd.read_csv(tmp_path / "pool/metrics.csv")) == 3
    assert pd.read_csv(tmp_path / "run/metrics.csv")["env_steps"].tolist() == [100, 200, 300, 400]
    assert coop(*SWEEP, "--workers", 1, "--out", tmp_path / "here").returncode == 0
    assert (tmp_path / "there/results.csv").read_text() == (tmp_path / "here/results.csv").read_text()


def nodes(*resources, dead=()):
    listed = [
        {"Alive": alive, "Resources": node}
        for alive, kind in ((True, resources), (False, dead))
        for node in kind
    ]
    return mock.patch("ray.nodes", return_value=listed)


def test_a_learner_on_a_gpu_gets_the_cpus_of_the_node_that_has_it():
    with nodes({"CPU": 16}, {"CPU": 2, "GPU": 1}):
        assert scheduling.most_cpus(scheduling.Needs(gpus=1)) == 2


@pytest.mark.parametrize(
    ("resources", "needs", "cause"),
    [
        ([{}], {}, "no node of the Ray cluster has a CPU"),
        ([{"CPU": 4}, {"GPU": 1}], {"gpus": 1}, "no GPU on a node with a CPU"),
        ([{"CPU": 1}, {"CPU": 1}], {"runners": 2}, "needs 3 CPUs, but Ray finds 2"),
    ],
)
def test_what_fits_no_node_is_refused(resources, needs, cause):
    with nodes(*resources, dead=[{"CPU": 8, "GPU": 1}]), pytest.raises(InputError, match=cause):
        scheduling.most_cpus(scheduling.Needs(**needs))


def test_work_fails_once_the_only_node_that_fits_it_is_lost():
    with nodes({"CPU": 2}, {"CPU": 2}, dead=[{"CPU": 4}]):
        scheduling.check_nodes_remain(scheduling.Needs(), cpus=2)
        with pytest.raises(RunFailed, match="has lost the nodes"):
            scheduling.check_nodes_remain(scheduling.Needs(), cpus=4)
