"""A user's code may span files, and is known by all that it reads."""

import functools
import itertools
import json
import pickle
import sys

import numpy as np
import pytest

from coop_envs import InputError, lattice_pd, user_code
from tests.helpers import python


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return f"{folder}/mine.py:f"


IMPORTS = {
    "a module": {"mine.py": "import helper\ndef f(): return helper.X", "helper.py": "X = 1"},
    "a name": {"mine.py": "from helper import X\ndef f(): return X", "helper.py": "X = 1"},
    "a helper's helper": {
        "mine.py": "from first import f",
        "first.py": "import helper as h\ndef f(): return h.X",
        "helper.py": "X = 1",
    },
    "a package": {
        "mine.py": "import parts.one\ndef f(): return parts.one.X",
        "parts/__init__.py": "",
        "parts/one.py": "from .helper import X",
        "parts/helper.py": "X = 1",
    },
    "a plain folder": {
        "mine.py": "from parts.helper import X\ndef f(): return X",
        "parts/helper.py": "X = 1",
    },
    "a data file": {
        "mine.py": "from pathlib import Path\nX = int(Path(__file__).with_name('helper.txt').read_text()[-1])\n"
        "def f(): return X",
        "helper.txt": "X = 1",
    },
}


@pytest.mark.parametrize("files", IMPORTS.values(), ids=IMPORTS)
def test_what_lies_beside_a_file_is_found_and_an_edit_of_it_is_noticed(tmp_path, files):
    pinned = user_code.pin(write(tmp_path / "a", files))
    assert user_code.load(pinned)() == 1
    assert user_code.same_content(pinned, user_code.pin(write(tmp_path / "moved", files)))

    edited = write(tmp_path / "a", {name: text.replace("X = 1", "X = 2") for name, text in files.items()})
    assert user_code.load(edited)() == 2
    assert not user_code.same_content(pinned, user_code.pin(edited))
    with pytest.raises(InputError, match=r"reads \(.*helper.*\) has changed"):
        user_code.check_unchanged({"rule": pinned})
    assert user_code.load(f"{tmp_path}/moved/mine.py:f")() == 1


def test_a_helper_s_objects_reach_another_process_and_hide_no_library(tmp_path):
    files = {
        "mine.py": "import signal, numpy, helper\nf = helper.Thing(signal.SIGINT, numpy.pi)",
        "helper.py": "import collections\nclass Thing(collections.namedtuple('Thing', 'a b')): pass",
        "signal.py": "raise SystemExit",
        "numpy/data.txt": "",
    }
    thing = user_code.load(write(tmp_path / "code", files))
    assert "helper" not in sys.modules
    (tmp_path / "pickled").write_bytes(pickle.dumps(thing))
    assert python("import pickle; print(pickle.load(open('pickled', 'rb')).b)", cwd=tmp_path)[:4] == "3.14"


def test_a_helper_on_the_path_is_known_too(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "lib")
    files = {
        "mine.py": "import far_away\ndef f(): return far_away.g()",
        "lib/far_away.py": "def g(): return 1",
    }
    pinned = user_code.pin(write(tmp_path, files))
    edited = write(tmp_path, {"lib/far_away.py": "def g(): return 22"})
    assert user_code.load(edited)() == 22
    with pytest.raises(InputError, match="far_away.py"):
        user_code.check_unchanged(pinned)


def test_a_value_from_the_environment_is_known_too(tmp_path):
    named = write(tmp_path, {"mine.py": "import os\nX = float(os.environ['X'])\ndef f(): return X"})
    code = f"from coop_envs import user_code; print(user_code.pin({named!r}))"
    first, same, other = (python(code, env={"X": x}).strip() for x in ("1", "1.0", "2"))
    assert user_code.same_content(first, same)
    assert not user_code.same_content(first, other)


def test_the_digests_of_a_file_are_part_of_the_stored_format(tmp_path):
    text = "import numpy as np\nfrom helper import X\nTABLE = {'a': np.arange(3.0), 'b': (X, 0.5, True)}\n"
    text += "class C:\n    size = 3\ndef f(k=2): return TABLE\n"
    pinned = user_code.pin(write(tmp_path, {"mine.py": text, "helper.py": "X = 1"}))
    assert pinned.endswith("@1faa3fa756706cc420ad74fd")


@pytest.mark.parametrize(
    "text",
    [
        "import time\nLOADED = time.time()\ndef f(): return int(time.time() > LOADED)",
        "with open(__file__ + '.log', 'a') as log: log.write('x')\n"
        "with open(__file__ + '.log') as log: log.read()\ndef f(): return 1",
        "import pathlib\ncache = pathlib.Path(__file__ + '.cache')\n"
        "if not cache.exists(): cache.write_text('1')\nelse: cache.read_text()\ndef f(): return 1",
        "import pathlib\nfile = pathlib.Path(__file__).with_name('__pycache__') / 'a.cpython-311-pytest-9.2.0.pyc'\n"
        "try: file.read_bytes()\nexcept FileNotFoundError: pass\ndef f(): return 1",
    ],
    ids=["a start time", "a log", "a cache", "pytest's bytecode"],
)
def test_what_changes_no_result_is_no_input(tmp_path, text):
    pinned = user_code.pin(write(tmp_path, {"mine.py": text}))
    assert python(f"from coop_envs import user_code; print(user_code.load({pinned!r})())") == "1\n"


def test_a_generator_without_a_seed_is_refused_by_name(tmp_path):
    text = "import numpy as np\nrng = np.random.default_rng()\ndef f(): return rng.random()"
    pinned = user_code.pin(write(tmp_path, {"mine.py": text}))
    code = (
        f"from coop_envs import user_code\ntry: user_code.load({pinned!r})\nexcept ValueError as e: print(e)"
    )
    assert python(code).startswith("rng has another value each time")


def test_opening_a_result_runs_no_file_even_if_it_has_no_digest(tmp_path):
    from coop_envs.core.files import read_tensors, write_tensors

    text = f"open({str(tmp_path / 'ran')!r}, 'w').close()\ndef f(me): return 1"
    lattice_pd.simulate(steps=2, size=4, rules="fermi").save(tmp_path / "saved")
    tensors, notes = read_tensors(tmp_path / "saved")
    settings = json.loads(notes["settings"]) | {"rules": write(tmp_path, {"mine.py": text})}
    write_tensors(tmp_path / "saved", tensors, notes | {"settings": json.dumps(settings)})
    lattice_pd.load(tmp_path / "saved")
    assert not (tmp_path / "ran").exists()


COUNTERS = {
    "a global": "n = 0\ndef f():\n    global n\n    n += 1\n    return n",
    "a list": "calls = []\ndef f():\n    calls.append(0)\n    return len(calls)",
    "a default": "def f(calls=[]):\n    calls.append(0)\n    return len(calls)",
    "a closure": "def make(n):\n    def f():\n        nonlocal n\n        n += 1\n        return n\n    return f\n"
    "f = make(0)",
    "a function's attribute": "def f():\n    f.n = getattr(f, 'n', 0) + 1\n    return f.n",
    "an object": "class F:\n    n = 0\n    def __call__(self):\n        self.n += 1\n        return self.n\nf = F()",
    "a class": "class F:\n    n = 0\n    @classmethod\n    def g(cls):\n        cls.n += 1\n        return cls.n\n"
    "f = F.g",
    "a partial": "import functools\ndef g(a):\n    a += 1\n    return int(a[0])\n"
    "import numpy\nf = functools.partial(g, numpy.zeros(1))",
    "a helper": "import helper\ndef f():\n    helper.n += 1\n    return helper.n",
    "a helper imported late": "def f():\n    import helper\n    helper.n += 1\n    return helper.n",
    "a view": "import numpy\nall = numpy.zeros(4)\nview = all[:2]\ndef f():\n    view[0] += 1\n    return int(all[0])",
    "beside an open log": "import atexit\nn = 0\nlog = open(__file__ + '.log', 'a')\natexit.register(log.close)\n"
    "def f():\n    global n\n    n += 1\n    log.flush()\n    return n",
}


@pytest.mark.parametrize("text", COUNTERS.values(), ids=COUNTERS)
def test_the_variables_of_a_counter_are_saved_and_put_back(tmp_path, text):
    from coop_envs.user_code.loader import forget_all
    from coop_envs.user_code.variables import Variables

    named = write(tmp_path, {"mine.py": text, "helper.py": "n = 0"})
    count = user_code.load(named)
    variables = Variables([count])
    assert [count(), count()] == [1, 2]
    saved = variables.save()
    variables.restore()
    assert count() == 1

    forget_all()
    fresh = user_code.load(named)
    Variables([fresh]).restore(saved)
    assert fresh() == 3


def test_a_running_generator_cannot_be_saved():
    from coop_envs.user_code.variables import Variables

    numbers = (n for n in itertools.count())
    assert Variables([functools.partial(next, numbers)]).save() is None
    assert Variables([functools.partial(np.add, 1)]).save()


@pytest.mark.parametrize("decorator", ["functools.cache", "functools.lru_cache(4)"])
@pytest.mark.parametrize(
    ("result", "can_save"), [("numpy.ones(3)", True), ("numpy.random.default_rng(1)", False)]
)
def test_a_cached_generator_cannot_be_saved_but_cached_data_need_not_be(
    tmp_path, decorator, result, can_save
):
    from coop_envs.user_code.variables import Variables

    text = f"import functools, numpy\n@{decorator}\ndef cached(): return {result}\ndef f(): return cached()"
    function = user_code.load(write(tmp_path, {"mine.py": text}))
    variables = Variables([function])
    function()
    assert (variables.save() is not None) == can_save


def test_a_rule_s_first_memory_is_an_input(tmp_path):
    text = "import os\nfrom coop_envs.lattice_pd import Rule\nf = Rule(lambda me: 1, memory=(float(os.environ['X']),))"
    code = f"from coop_envs import user_code; print(user_code.pin({write(tmp_path, {'mine.py': text})!r}))"
    assert not user_code.same_content(*(python(code, env={"X": x}).strip() for x in "12"))


def test_a_helper_with_the_name_of_one_of_python_s_modules_is_named(tmp_path, caplog):
    user_code.load(write(tmp_path, {"mine.py": "import statistics\nf = 1", "statistics.py": "P = 1"}))
    assert "statistics.py, rename it" in caplog.text
