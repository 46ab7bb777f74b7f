import re
import shutil

import numpy as np
import pytest

from coop_envs import InputError
from coop_training.trials import checkpoints
from tests.helpers import DATA, TINY, assert_refused, coop, sets, snapshot
from tests.studies.test_interruptions import numbers


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def remove(path):
    path.unlink()


def assert_each_state_file_is_checked(store, damages):
    checkpoints.check(store)
    files = list(store.rglob("*state.pkl"))
    assert len(files) >= 8
    for path in files:
        whole = path.read_bytes()
        for damage in damages:
            damage(path)
            with pytest.raises(InputError, match=re.escape(str(path))):
                checkpoints.check(store)
            path.write_bytes(whole)


@pytest.mark.parametrize("task", ["nose-poke", "lattice-pd", "group-pd"])
def test_damage_to_a_checkpoint_of_the_first_release_is_named(tmp_path, task):
    store = shutil.copytree(DATA / "format_1" / task / "checkpoint", tmp_path / "checkpoint")
    assert_each_state_file_is_checked(store, [truncate, remove])
    shutil.rmtree(checkpoints.latest(store) / "learner_group")
    with pytest.raises(InputError, match="learner_group/learner/state.pkl is missing"):
        checkpoints.check(store)


def test_a_damaged_checkpoint_is_named_and_the_way_on_ends_with_the_same_numbers(
    tmp_path, trained_here, undrawn
):
    arguments = ("train", "nose-poke", *sets(TINY["nose-poke"]), "--out", tmp_path, "--resume")
    assert coop(*arguments).returncode == 0
    expected = numbers(tmp_path)
    checkpoint = checkpoints.latest(tmp_path / "checkpoint")
    assert_each_state_file_is_checked(checkpoint.parent, [truncate, flip_a_bit, remove])

    # Resuming needs none of the other files.
    (tmp_path / "summary.json").unlink()
    for path in checkpoint.rglob("*"):
        if path.is_file() and not path.match("*state.pkl"):
            truncate(path)
    assert coop(*arguments).returncode == 0
    np.testing.assert_equal(numbers(tmp_path), expected)

    (tmp_path / "summary.json").unlink()
    truncate(checkpoint / "algorithm_state.pkl")
    before = snapshot(tmp_path)
    refusal = f"{checkpoint / 'algorithm_state.pkl'} is truncated"
    assert_refused(coop(*arguments), refusal, f"delete the folder {checkpoint}:")
    assert snapshot(tmp_path) == before
    shutil.rmtree(checkpoint)
    assert coop(*arguments).returncode == 0
    np.testing.assert_equal(numbers(tmp_path), expected)
