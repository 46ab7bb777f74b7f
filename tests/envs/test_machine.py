from types import SimpleNamespace

import pytest

from coop_envs import InputError
from coop_envs.core import resources
from coop_envs.lattice_pd import simulate
from tests.helpers import python

# As Slurm and systemd lay them out: the limits are on a group between the root and the process's own.
VERSION_2 = {
    "membership": "0::/slurm/job_7/step_0\n",
    "slurm/job_7/memory.max": "3000000000\n",
    "slurm/job_7/cpu.max": "250000 100000\n",
    "slurm/job_7/step_0/memory.max": "max\n",
    "slurm/job_7/step_0/cpu.max": "max 100000\n",
}
VERSION_1 = {
    "membership": "4:memory:/slurm/job_7/step_0\n2:cpu,cpuacct:/slurm/job_7\n1:name=systemd:/\n",
    "memory/memory.limit_in_bytes": "9223372036854771712\n",
    "memory/slurm/job_7/memory.limit_in_bytes": "3000000000\n",
    "cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
    "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    "cpu,cpuacct/slurm/job_7/cpu.cfs_quota_us": "250000\n",
    "cpu,cpuacct/slurm/job_7/cpu.cfs_period_us": "100000\n",
}


@pytest.fixture
def big_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(resources, "process_limit", lambda: None)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**12))


def test_without_cgroups_the_whole_machine_counts(big_machine):
    assert (resources.cores(), resources.memory()) == (64, 10**12)


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_a_job_s_cgroup_limits_cores_and_memory(big_machine, tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (resources.cores(), resources.memory()) == (3, 3 * 10**9)
    with pytest.raises(InputError, match="needs about 4.8 GB of memory; this job's cgroup allows 3.0 GB"):
        simulate(size=4000)


@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_ulimit_limits_memory(kind):
    code = f"""import resource
resource.setrlimit(resource.{kind}, (10**9, 10**9))
from coop_envs.running.recipes import resolve
try: resolve("lattice-pd", dict(size=2000))
except ValueError as error: print(error)"""
    assert "needs about 1.2 GB of memory; ulimit allows each process 1.0 GB" in python(code)
