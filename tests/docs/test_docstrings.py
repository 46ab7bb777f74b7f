"""Each public function explains its arguments and its result, and each example in a docstring is true."""

import doctest
import importlib
import inspect
import re
from types import ModuleType

import pytest

from tests.docs.tables import ROOT

PACKAGES = ("coop_envs", "coop_training", "coop_analysis", "coop_studies")
# These are exported only because checkpoints name them. Users do not call them.
NAMED_BY_CHECKPOINTS = {"restored_task", "population_module", "own_module", "shared_module"}


def public_functions(package):
    for name in sorted(set(package.__all__) - NAMED_BY_CHECKPOINTS):
        value = getattr(package, name)
        if isinstance(value, ModuleType) and hasattr(value, "__all__"):
            yield from public_functions(value)
        elif inspect.isfunction(inspect.unwrap(value) if callable(value) else value):
            yield f"{package.__name__}.{name}", value


@pytest.mark.parametrize("package", PACKAGES)
def test_each_public_function_explains_its_arguments_and_its_result(package):
    unexplained = []
    for name, function in public_functions(importlib.import_module(package)):
        text, signature = inspect.getdoc(function) or "", inspect.signature(function)
        unexplained += [
            f"{name}: {argument}"
            for argument in signature.parameters
            if not re.search(rf"(?m)^    (\w+, )*\**{argument}(, \w+)*:", text)
        ]
        if signature.return_annotation not in (None, "None") and not re.search(r"Returns|Yields", text):
            unexplained.append(f"{name}: its result")
    assert unexplained == []


def modules_with_examples():
    for folder in (ROOT, ROOT / "training", ROOT / "analysis"):
        for path in sorted(folder.glob("coop_*/**/*.py")):
            if ">>> " in path.read_text():
                yield ".".join(path.relative_to(folder).with_suffix("").parts)


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_a_module_s_examples_are_true(name, tmp_path, monkeypatch, undrawn):
    monkeypatch.chdir(tmp_path)
    packages = {package: importlib.import_module(package) for package in PACKAGES}
    options = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert (
        doctest.testmod(importlib.import_module(name), extraglobs=packages, optionflags=options).failed == 0
    )
