"""Jobs work whatever lies in the working folder, and whatever the program's other threads do."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import COOP, TINY, python, sets

pytestmark = pytest.mark.slow
SCRIPT = [str(Path(sys.executable).with_name("coop"))]
SWEEP = ["sweep", "lattice-pd", "--grid", "b=0,0.1", *sets(TINY["lattice-pd"]), "--workers", "2"]
TRAIN = ["train", "matrix-game", *sets(TINY["matrix-game"])]


@pytest.mark.parametrize(
    "command", [SCRIPT + SWEEP, COOP + SWEEP, SCRIPT + TRAIN], ids=["pool", "module", "ray"]
)
def test_no_process_imports_from_the_working_folder(tmp_path, command):
    for name in ("signal", "numba", "torch"):
        (tmp_path / f"{name}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    done = subprocess.run(
        [*command, "--out", "a [b] #c? %20"], cwd=tmp_path, capture_output=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "a [b] #c? %20/report.html").exists()
    assert not (tmp_path / "ran").exists()


def test_workers_find_a_module_where_the_program_does(tmp_path):
    (tmp_path / "mine.py").write_text("def answer():\n    import colorsys\n    return colorsys.ONE_THIRD")
    (tmp_path / "colorsys.py").write_text("ONE_THIRD = 0")
    program = """
import sys
sys.path.append(sys.path.pop(0))  # a notebook, too, searches its folder after the standard library
import ray, coop_training, mine
coop_training.start_ray()
print(ray.get(ray.remote(lambda: mine.answer()).remote()))
"""
    assert float(python(program, cwd=tmp_path).split()[-1]) == 1 / 3


THREADS = """
import concurrent.futures, json, logging, sys, time
import coop_studies
logging.basicConfig(stream=sys.stdout, format="%%(message)s")
with concurrent.futures.ThreadPoolExecutor() as threads:
    jobs = [threads.submit(coop_studies.train, "matrix-game", out, **%r) for out in "ab"]
    lines = 0
    while not all(job.done() for job in jobs):
        print("printed")
        logging.warning("logged")
        lines += 1
        time.sleep(0.1)
print(json.dumps({"lines": lines, "returns": [job.result().summary["return"] for job in jobs]}))
"""


def test_training_jobs_in_threads_take_turns_and_leave_the_caller_s_output_alone(tmp_path):
    *output, last = python(THREADS % TINY["matrix-game"], cwd=tmp_path).splitlines()
    seen = json.loads(last)
    assert output == ["printed", "logged"] * seen["lines"]
    assert seen["returns"][0] == seen["returns"][1]
