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
        length, sequences, units = len(drive), *first.shape
        hidden = drive.new_empty(length + 1, sequences, units)
        hidden[0] = first
        gates = drive[..., : 2 * units] + bias[: 2 * units]
        feedback = bias[2 * units :].repeat(length, sequences, 1)
        new = torch.empty_like(feedback)
        to_gates, to_new = weight[: 2 * units].T, weight[2 * units :].T
        states = hidden.unbind()
        reset, update = gates.chunk(2, dim=-1)
        arrays = (drive[..., 2 * units :], gates, reset, update, feedback, new)
        steps = zip(*(array.unbind() for array in arrays), strict=True)
        for step, (driven, both, reset_now, update_now, fed_back, new_now) in enumerate(steps):
            both.addmm_(states[step], to_gates).sigmoid_()
            fed_back.addmm_(states[step], to_new)
            torch.addcmul(driven, reset_now, fed_back, out=new_now).tanh_()
            torch.lerp(new_now, states[step], update_now, out=states[step + 1])
        ctx.save_for_backward(hidden, gates, feedback, new, weight)
        return hidden[1:]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
        """Carries the gradient back through time. Returns that of each argument of `forward`."""
        hidden, gates, feedback, new, weight = ctx.saved_tensors
        reset, update = gates.chunk(2, dim=-1)
        # Each gate's gradient is that of the step's output times a factor, and all factors are known at once.
        to_new = torch.ops.aten.tanh_backward(1 - update, new)
        to_reset = torch.ops.aten.sigmoid_backward(to_new * feedback, reset)
        to_update = torch.ops.aten.sigmoid_backward(hidden[:-1] - new, update)
        delta = torch.stack([to_reset, to_update, to_new * reset], dim=2)
        total = gradient.new_zeros(hidden.shape)
        total[1:] = gradient
        totals, wide_totals = total.unbind(), total[:, :, None].unbind()
        deltas, flat_deltas, updates = delta.unbind(), delta.flatten(2).unbind(), update.unbind()
        for step in reversed(range(len(deltas))):
            deltas[step].mul_(wide_totals[step + 1])
            totals[step].addcmul_(totals[step + 1], updates[step]).addmm_(flat_deltas[step], weight)
        rows = delta.flatten(2).flatten(0, 1)
        to_weight, to_bias = rows.T @ hidden[:-1].flatten(0, 1), rows.sum(dim=0)
        torch.mul(to_new, total[1:], out=delta[:, :, 2])  # the inputs' share does not pass the reset gate
        return delta.flatten(2), totals[0] if ctx.needs_input_grad[1] else None, to_weight, to_bias
