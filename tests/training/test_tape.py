"""A traced function against torch, on other values than it was traced with."""

import numpy as np
import pytest
import torch

from coop_envs.jit.lanes import new_memory
from coop_training.ppo.tape.interpreter import run
from coop_training.ppo.tape.layout import UnsupportedError
from coop_training.ppo.tape.tracer import trace


def on_tape(function, *inputs):
    """The memory begins as NaN, so that nothing can lean on what it did not write."""
    blanks = [torch.zeros_like(tensor) for tensor in inputs]
    tape = trace(lambda: [function(*blanks)], blanks)
    memory = new_memory(tape.size)
    memory[:] = np.nan
    for start, values in zip([*tape.inputs, tape.constants_start], [*inputs, tape.constants], strict=True):
        flat = np.ravel(values)
        memory[start : start + len(flat)] = flat
    run(tape.instructions, memory)
    shape = function(*blanks).shape
    return torch.from_numpy(memory[tape.outputs[0] :][: shape.numel()]).view(shape)


def normal(*shape):
    return torch.from_numpy(np.random.default_rng(shape).standard_normal(shape, np.float32))


@pytest.mark.parametrize("density", [0.0, 0.1, 1.0])
@pytest.mark.parametrize(
    ("rows", "inner", "columns"),
    [(1, 1, 1), (13, 256, 256), (5, 65, 17), (8, 600, 5), (130, 60, 300), (3, 513, 64), (16, 16, 16)],
)
def test_products_of_any_shape_density_and_layout(rows, inner, columns, density):
    left = normal(rows, inner) * torch.from_numpy(np.random.default_rng(0).random((rows, inner)) < density)
    right = normal(inner, columns)
    bias = normal(columns)
    expected = torch.addmm(bias.double(), left.double(), right.double()).float()
    plain = on_tape(torch.addmm, bias, left, right)
    torch.testing.assert_close(plain, expected, rtol=0, atol=2e-4)
    transposed = on_tape(
        lambda b, x, y: torch.addmm(b, x.T, y.T), bias, left.T.contiguous(), right.T.contiguous()
    )
    assert torch.equal(transposed, plain)
    # A row alone takes another tile than among its neighbours.
    assert torch.equal(on_tape(torch.addmm, bias, left[:1], right), plain[:1])


@pytest.mark.parametrize("function", [torch.exp, torch.tanh, torch.sigmoid])
def test_exponentials_are_exact_to_float32_and_keep_their_limits(function):
    sizes = torch.cat([torch.logspace(-20, 1, 2000), torch.linspace(0, 80, 5001)])
    x = torch.cat([sizes, -sizes])
    torch.testing.assert_close(on_tape(function, x), function(x.double()).float(), rtol=4e-7, atol=0)
    extremes = torch.tensor([np.nan, np.inf, -np.inf, 1e30, -1e30, 200, -200])
    torch.testing.assert_close(
        on_tape(function, extremes), function(extremes), rtol=0, atol=0, equal_nan=True
    )


@pytest.mark.parametrize(
    "function",
    [
        torch.relu,
        lambda x: x.clamp(-1, 1),
        lambda x: torch.min(x * 0 + 1, x),
        lambda x: x[None] @ torch.zeros(3, 2),
    ],
)
def test_nan_is_passed_on(function):
    assert on_tape(function, torch.tensor([np.nan, 2, -2])).flatten()[0].isnan()


def changed_between_products(x):
    weight = x[0] * 1
    first = x[1] @ weight.T
    weight.mul_(2)
    return first + x[1] @ weight.T


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.sum(),
        lambda x: x.sum(0),
        lambda x: x.sum(1, keepdim=True),
        lambda x: x.transpose(0, 2).sum([0, 1]),
        lambda x: x.permute(2, 0, 1) * x[0, :, 0],
        lambda x: (1 - x[:, ::2]).div_(x[:, 1::2].square() + 1),
        lambda x: torch.stack([x[0], x[2]], dim=2),
        lambda x: x.transpose(1, 2).log_softmax(-1),
        lambda x: x.gather(-1, x[..., :1].square().clamp(max=4).long()),
        lambda x: torch.where(x > x[0], x, x.sign()),
        lambda x: x[0].T @ x[1, :, :3],
        changed_between_products,
    ],
)
@pytest.mark.parametrize("shape", [(3, 4, 5), (3, 18, 1100)])
def test_views_sums_and_changes_in_place(function, shape):
    x = normal(*shape)
    torch.testing.assert_close(on_tape(function, x), function(x.double()).float(), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    "function",
    [
        torch.cos,
        lambda x: x**3,
        lambda x: torch.add(x, x, alpha=2),
        lambda x: torch.rsub(x, 1, alpha=2),
        lambda x: x.log_softmax(0),
        lambda x: x.bfloat16(),
        lambda x: x.repeat(1, 2),
        lambda x: x if x.sum() > 0 else -x,
    ],
)
def test_what_a_tape_cannot_do_is_refused(function):
    with pytest.raises(UnsupportedError):
        on_tape(function, normal(2, 3))


def test_a_running_mean_is_never_frozen():
    mean = torch.zeros(3)
    for function in (lambda x: x - mean, lambda x: x - torch.from_numpy(mean.numpy()), lambda x: x * mean[0]):
        with pytest.raises(UnsupportedError, match="no input"):
            on_tape(function, normal(2, 3))
    with pytest.raises(UnsupportedError, match="a change to an input"):
        on_tape(lambda x, mean: x - mean.add_(x[0]), normal(2, 3), mean)
