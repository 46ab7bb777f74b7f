"""Recurrences over [step, sequence, unit], with the weight's gradient in one product and not one a step."""

from typing import Any

import torch
from torch import Tensor


class ReluRNN(torch.autograd.Function):
    """Its `apply` returns the hidden states `h[t] = relu(drive[t] + h[t - 1] @ weight.T)`, from the state `first`."""

    @staticmethod
    def forward(ctx: Any, drive: Tensor, first: Tensor, weight: Tensor) -> Tensor:
        hidden = torch.cat([first[None].to(drive.dtype), drive])
        steps, transposed = hidden.unbind(), weight.T
        for step in range(len(drive)):
            steps[step + 1].addmm_(steps[step], transposed).relu_()
        ctx.save_for_backward(hidden, weight)
        return hidden[1:]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        """Carries the gradient back through time, and returns those of the drive, the first state and the weight."""
        hidden, weight = ctx.saved_tensors
        delta = gradient.clone(memory_format=torch.contiguous_format)
        steps, active = delta.unbind(), hidden[1:].sign().unbind()
        steps[-1].mul_(active[-1])
        for step in reversed(range(len(steps) - 1)):
            steps[step].addmm_(steps[step + 1], weight).mul_(active[step])
        to_first = steps[0] @ weight if ctx.needs_input_grad[1] else None
        return delta, to_first, delta.flatten(0, 1).T @ hidden[:-1].flatten(0, 1)


class GRU(torch.autograd.Function):
    """Its `apply` returns the hidden states of torch's GRU from `first`. `drive` is the inputs' share of each gate."""

    @staticmethod
    def forward(ctx: Any, drive: Tensor, first: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """Runs the steps. The last axis of `drive` holds the reset gate, the update gate and the new state, in turn."""
        gates = drive.new_empty(*drive.shape[:2], 4 * first.shape[1])
        hidden = torch.ops.coop.gru(gates, drive, first, weight, bias)
        ctx.save_for_backward(hidden, gates, weight)
        return hidden[1:]  # type: ignore[no-any-return]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
        """Carries the gradient back through time. Returns that of each argument of `forward`."""
        hidden, gates, weight = ctx.saved_tensors
        units = hidden.shape[-1]
        to_first = gradient.new_empty(hidden.shape[1:])
        delta = torch.ops.coop.gru_backward(to_first, gradient, hidden, gates, _rotated(weight, 2 * units))
        rows = delta[..., : 3 * units].flatten(0, 1)
        to_weight = _rotated(rows.T @ hidden[:-1].flatten(0, 1), units)
        to_bias = _rotated(rows.sum(dim=0), units)
        return delta[..., units:], to_first if ctx.needs_input_grad[1] else None, to_weight, to_bias


def _rotated(tensor: Tensor, first_row: int) -> Tensor:
    return torch.cat([tensor[first_row:], tensor[:first_row]])


def _gru(gates: Tensor, drive: Tensor, first: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Returns all hidden states, with `first`, and fills in each step's `gates`, as `tape/gru.py` lays them out."""
    length, sequences, units = len(drive), *first.shape
    hidden = drive.new_empty(length + 1, sequences, units)
    hidden[0] = first
    gates[..., : 3 * units] = bias
    gates[..., : 2 * units] += drive[..., : 2 * units]
    states = hidden.unbind()
    arrays = (drive[..., 2 * units :], gates[..., : 3 * units], gates[..., : 2 * units], *gates.chunk(4, -1))
    steps = zip(*(array.unbind() for array in arrays), strict=True)
    for step, (driven, recurrent, both, reset, update, feedback, new) in enumerate(steps):
        recurrent.addmm_(states[step], weight.T)
        both.sigmoid_()
        torch.addcmul(driven, reset, feedback, out=new).tanh_()
        torch.lerp(new, states[step], update, out=states[step + 1])
    return hidden


def _gru_backward(
    to_first: Tensor, gradient: Tensor, hidden: Tensor, gates: Tensor, weight: Tensor
) -> Tensor:
    """Returns the gradients of each step's sums, and writes that of the first state to `to_first`.

    The sums are the new state's recurrent share, the reset gate, the update gate and the new state. So the first three
    belong to the recurrent layer, whose `weight` is in that order, and the last three to the input layer.
    """
    reset, update, feedback, new = gates.chunk(4, dim=-1)
    # Each gate's gradient is that of the step's output times a factor, and all factors are known at once.
    to_new = torch.ops.aten.tanh_backward(1 - update, new)
    to_reset = torch.ops.aten.sigmoid_backward(to_new * feedback, reset)
    to_update = torch.ops.aten.sigmoid_backward(hidden[:-1] - new, update)
    delta = torch.stack([to_new * reset, to_reset, to_update, to_new], dim=2)
    total = gradient.new_zeros(hidden.shape)
    total[1:] = gradient
    totals, wide_totals = total.unbind(), total[:, :, None].unbind()
    deltas, recurrent, updates = delta.unbind(), delta[:, :, :3].flatten(2).unbind(), update.unbind()
    for step in reversed(range(len(deltas))):
        deltas[step].mul_(wide_totals[step + 1])
        totals[step].addcmul_(totals[step + 1], updates[step]).addmm_(recurrent[step], weight)
    to_first.copy_(totals[0])
    return delta.flatten(2)


# As operators of their own, the two passes reach the tape whole, which has faster steps for them.
_OPERATORS: Any = torch.library.Library("coop", "FRAGMENT")  # type: ignore[no-untyped-call]
_OPERATORS.define("gru" + torch.library.infer_schema(_gru, mutates_args=["gates"]))
_OPERATORS.define("gru_backward" + torch.library.infer_schema(_gru_backward, mutates_args=["to_first"]))
_OPERATORS.impl("gru", _gru, "CompositeExplicitAutograd")
_OPERATORS.impl("gru_backward", _gru_backward, "CompositeExplicitAutograd")
