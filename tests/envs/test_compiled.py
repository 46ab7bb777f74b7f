import shutil
from pathlib import Path

import numpy as np
from scipy import stats

import coop_envs
from coop_envs.jit import streams
from tests.helpers import python


def test_the_stream_is_splitmix64():
    assert [int(streams.bits(np.uint64(0), i)) for i in range(2)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]
    assert stats.kstest([streams.uniform(np.uint64(7), i) for i in range(5000)], "uniform").pvalue > 0.01


def test_the_cache_is_used_and_follows_a_change_in_another_file(tmp_path):
    package = tmp_path / "coop_envs"
    shutil.copytree(Path(coop_envs.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    header = "from coop_envs.jit.kernels import kernel\n"
    (package / "outer.py").write_text(f"{header}from .inner import g\n@kernel\ndef f(): return g()\n")

    def call(inner):
        (package / "inner.py").write_text(f"{header}@kernel\ndef g(): return {inner}\n")
        return python(
            "from coop_envs.outer import f; print(f(), len(f.stats.cache_hits))", cwd=tmp_path
        ).split()

    assert [call(1), call(1), call(22)] == [["1", "0"], ["1", "1"], ["22", "0"]]


def test_a_user_s_kernel_follows_a_change_in_one_that_it_calls(tmp_path):
    header = "from coop_envs.jit.kernels import kernel\n"
    (tmp_path / "outer.py").write_text(f"{header}from inner import g\n@kernel\ndef f(): return g()\n")
    for value in (1, 22):
        (tmp_path / "inner.py").write_text(f"{header}@kernel\ndef g(): return {value}\n")
        assert python("from outer import f; print(f())", cwd=tmp_path) == f"{value}\n"
