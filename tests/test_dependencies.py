"""`pyproject.toml` declares what the source imports, in ranges that hold the pinned versions."""

import importlib.metadata
import re
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
REQUIREMENTS = map(Requirement, [*PROJECT["dependencies"], *EXTRAS["train"], *EXTRAS["pose"]])
RANGES = {canonicalize_name(requirement.name): requirement.specifier for requirement in REQUIREMENTS}


def test_every_library_that_the_source_imports_is_declared():
    sources = (
        path.read_text()
        for folder in ("coop_envs", "training", "analysis")
        for path in (ROOT / folder).rglob("*.py")
    )
    statement = re.compile(r"^ *(?:import (\w+)[\w.]*(?: as \w+)?$|from (\w+)[\w.]* import )", re.MULTILINE)
    imported = {name for source in sources for names in statement.findall(source) for name in names if name}
    libraries = {name for name in imported - sys.stdlib_module_names if not name.startswith("coop_")}
    providers = importlib.metadata.packages_distributions()
    assert {
        name for name in libraries if not RANGES.keys() & map(canonicalize_name, providers[name])
    } == set()


def test_the_ranges_hold_the_installed_versions_and_exclude_those_that_may_break():
    assert [name for name, allowed in RANGES.items() if importlib.metadata.version(name) not in allowed] == []
    assert "1.0" not in RANGES["numba"]  # we use its private cache
    assert "2.8" not in RANGES["pynwb"]  # it fails beside hdmf 6
