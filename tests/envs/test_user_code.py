import pickle

import pytest

from coop_envs import InputError, user_code
from tests.helpers import python

CLASSES = """from __future__ import annotations
from dataclasses import dataclass
from coop_envs.core.settings import Settings

class Game(Settings):
    size: int = 3

@dataclass(frozen=True)
class Task:
    game: Game

task = Task(Game(size=5))
"""


def test_a_file_s_objects_reach_another_process_unless_the_file_has_changed(tmp_path):
    path = tmp_path / "my task.py"
    path.write_text(CLASSES)
    task = user_code.load(f"{path}:task")
    assert type(task.game) is user_code.load(f"{path}:Game")
    (tmp_path / "pickled").write_bytes(pickle.dumps(task))
    code = "import pickle\ntry: print(pickle.load(open('pickled', 'rb')).game.size)\n"
    code += "except ValueError as error: print(error)"
    assert python(code, cwd=tmp_path) == "5\n"
    path.write_text(CLASSES.replace("5", "6"))
    assert "has changed since" in python(code, cwd=tmp_path)
    assert user_code.load(f"{path}:task").game.size == 6


def test_a_disarmed_reference_loads_only_when_the_same_content_is_named_again(tmp_path):
    for name, text in {"a.py": "x = 1", "moved.py": "x = 1", "other.py": "x = 2"}.items():
        (tmp_path / name).write_text(text)
    stored = user_code.disarm({"rule": user_code.pin(f"{tmp_path}/a.py:x")})
    for text in (stored["rule"], user_code.pin(stored["rule"])):
        with pytest.raises(user_code.NotNamed, match="a.py:x"):
            user_code.load(text)
    with pytest.raises(InputError, match="is not the code"):
        user_code.name_again(stored, [f"{tmp_path}/other.py:x"])
    assert user_code.load(user_code.name_again(stored, [f"{tmp_path}/moved.py:x"])["rule"]) == 1


@pytest.mark.parametrize(
    ("content", "reference", "cause"),
    [
        ("x = 1", "absent.py:x", "cannot read"),
        ("x = 1", "a.py", "FILE.py:NAME"),
        ("x = 1", "a.py:y", "defines no y"),
        ("x = 1", "a.py:x@000000000000", "has changed"),
        ("x = (", "a.py:x", "a.py, line 1: SyntaxError"),
        ("import sys; sys.exit(0)", "a.py:x", r"a.py, line 1, .* sys.exit\(0\)"),
    ],
)
def test_what_cannot_be_loaded_is_refused_with_the_cause(tmp_path, content, reference, cause):
    (tmp_path / "a.py").write_text(content)
    with pytest.raises(InputError, match=cause):
        user_code.load(f"{tmp_path}/{reference}")
