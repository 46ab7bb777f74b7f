import os
import pickle

import numpy as np
import pytest

from coop_envs.jit.dense import Dense
from tests.helpers import python

CHECK = """
import numpy as np
from coop_envs.jit import dense, lanes
rng = np.random.default_rng(0)
weight, bias, inputs = (rng.standard_normal(shape, np.float32) for shape in ((70, 300), 70, (9, 300)))
inputs[:4] *= rng.random((4, 300)) < 0.1
print(lanes.LANES, np.abs(dense.Dense(weight, bias)(inputs) - (inputs @ weight.T + bias)).max())
"""


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(0, 3, 2), (1, 2, 1), (7, 70, 6), (24, 316, 256)])
def test_a_dense_layer_is_numpy_s_product_with_its_inputs_in_one_part_or_two(rows, inputs, outputs):
    rng = np.random.default_rng(0)
    weight = rng.standard_normal((outputs, inputs), np.float32)
    bias = rng.standard_normal(outputs, np.float32)
    x = rng.standard_normal((rows, inputs), np.float32).clip(min=0)
    layer = Dense(weight, bias)
    np.testing.assert_allclose(layer(x), x @ weight.T + bias, atol=1e-4)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(layer))(x[:, :1], x[:, 1:]), layer(x))


@pytest.mark.slow
def test_products_are_right_on_a_cpu_without_wide_registers(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    monkeypatch.setenv("NUMBA_CACHE_DIR", os.fspath(tmp_path))
    lanes, error = python(CHECK).split()
    assert lanes == "8"
    assert float(error) < 1e-4
