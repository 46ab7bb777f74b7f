"""The wheel, away from the checkout. It borrows this environment's dependencies, less torch and Ray."""

import os
import subprocess
import sys
import zipfile

from tests.docs.tables import ROOT
from tests.helpers import python, without

USE = """
import gymnasium, pettingzoo, coop_envs, coop_studies.cli
assert coop_envs.__file__.startswith(sys.path[1]), coop_envs.__file__
for task in coop_envs.TASKS.values():
    pettingzoo.make("parallel", task.env_id)
print(coop_envs.evaluate("nose-poke", "pool_varied", 5, scenarios=["waiter"])["waiter"].mean > 30)
sys.argv = "coop sweep group-pd --grid q=0.1,0.2 --set steps=5 --workers 1 --out sweep".split()
coop_studies.cli.main()
"""


def test_the_wheel_works_where_nothing_can_be_cached(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    site = tmp_path / "site packages"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert {path.name for path in site.glob("coop_*") if "dist-info" not in path.name} == {
        "coop_envs",
        "coop_training",
        "coop_analysis",
        "coop_studies",
    }
    # Files in place of the cache folders stop writes as a read-only installation does, even for root.
    for blocked in (*(folder / "__pycache__" for folder in list(site.glob("**/"))), tmp_path / "home"):
        blocked.touch()
    environment = {
        **os.environ,
        "PYTHONPATH": str(site),
        "HOME": str(tmp_path / "home"),
        "XDG_CACHE_HOME": str(tmp_path / "home"),
    }
    assert python(without("torch", "ray") + USE, cwd=tmp_path, env=environment).startswith("True")
    assert (tmp_path / "sweep/report.html").exists()
