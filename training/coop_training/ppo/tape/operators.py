"""torch's operators in the tape's operations: those that our networks, the loss and their gradients use.

A rule takes the writer, the operator's result, and then its arguments. It also serves the operator's in-place form.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from coop_training.ppo.tape.elementwise import Op
from coop_training.ppo.tape.layout import UnsupportedError
from coop_training.ppo.tape.writer import Operand, Writer

Rule = Callable[..., Any]


def _direct(op: Op, count: int, swapped: bool = False) -> Rule:
    """Returns the rule for an operator of `count` operands that is just one operation, perhaps with them `swapped`."""

    def rule(writer: Writer, out: Tensor, *operands: Operand) -> None:
        _require(len(operands) == count, f"{op.name} with a factor")
        writer.apply(op, out, *(reversed(operands) if swapped else operands))

    return rule


def _filled(value: float) -> Rule:
    return lambda writer, out, *_: writer.apply(Op.COPY, out, value)


def _copy(writer: Writer, out: Tensor, source: Operand) -> None:
    writer.apply(Op.COPY, out, source)


def _cast(writer: Writer, out: Tensor, source: Tensor) -> None:
    _require(out.dtype in (torch.float32, torch.int64), f"a cast to {out.dtype}")
    writer.apply(Op.COPY if out.is_floating_point() else Op.TRUNCATE, out, source)


def _clamp(writer: Writer, out: Tensor, x: Tensor, low: float | None, high: float | None = None) -> None:
    if low is not None:
        x = writer.apply(Op.AT_LEAST, out, x, low)
    if high is not None:
        writer.apply(Op.AT_MOST, out, x, high)


def _pow(writer: Writer, out: Tensor, base: Tensor, exponent: float) -> None:
    _require(not isinstance(exponent, Tensor) and exponent in (1, 2), f"the power {exponent}")
    writer.apply(Op.MULTIPLY, out, base, base if exponent == 2 else 1)


def _sum(writer: Writer, out: Tensor, terms: Tensor, axes: Sequence[int] = (), keepdim: bool = False) -> None:
    summed = [axis % terms.ndim for axis in axes or range(terms.ndim)]
    writer.sum(out.view([1 if axis in summed else size for axis, size in enumerate(terms.shape)]), terms)


def _cat(writer: Writer, out: Tensor, tensors: Sequence[Tensor], axis: int = 0) -> None:
    targets = torch.split(out, [tensor.shape[axis] for tensor in tensors], axis)
    for target, tensor in zip(targets, tensors, strict=True):
        _copy(writer, target, tensor)


def _stack(writer: Writer, out: Tensor, tensors: Sequence[Tensor], axis: int = 0) -> None:
    _cat(writer, out, [tensor.unsqueeze(axis) for tensor in tensors], axis)


def _repeat(writer: Writer, out: Tensor, source: Tensor, counts: Sequence[int]) -> None:
    _require(out.shape[-source.ndim :] == source.shape, "repeating along a tensor's own axes")
    _copy(writer, out, source)


def _addmm(writer: Writer, out: Tensor, start: Tensor, left: Tensor, right: Tensor) -> None:
    writer.by_rows(Op.MATMUL, out, start.expand(out.shape), left, right, inner_size=left.shape[1])


def _mm(writer: Writer, out: Tensor, left: Tensor, right: Tensor) -> None:
    """Writes a matrix product, as the transpose of the flipped product where that copies less."""
    rows, columns = out.shape
    if left.stride(1) > 1 and columns < rows:  # a weight's gradient: transpose its smaller factor
        flipped = torch.empty(columns, rows)
        _addmm(writer, flipped, torch.zeros(rows), right.T, left.T)
        writer.by_rows(Op.TRANSPOSE, out, flipped)
    else:
        _addmm(writer, out, torch.zeros(columns), left, right)


def _embed(writer: Writer, out: Tensor, codes: Tensor, starts: Tensor, table: Tensor, bias: Tensor) -> None:
    _copy(writer, out, bias)
    writer.by_rows(Op.ADD_EMBEDDINGS, out, codes, starts[None], table, inner_size=len(starts))


def _embed_backward(
    writer: Writer, out: Tensor, codes: Tensor, starts: Tensor, gradient: Tensor, _: int
) -> None:
    _copy(writer, out, 0)
    matrices = (codes, starts[None], gradient)
    writer.by_rows(Op.ADD_TO_EMBEDDINGS, out, *matrices, inner_size=len(starts), rows=len(codes))


def _chosen(writer: Writer, choices: Tensor, axis: int, index: Tensor) -> Tensor:
    """Returns a one-hot tensor in the shape of `choices`, which is 1 at `index` along the last axis."""
    _require(_is_last(choices, axis) and index.shape == (*choices.shape[:-1], 1), "such an index")
    return writer.computed(Op.EQUAL, choices, index, torch.arange(choices.shape[-1]))


def _gather(writer: Writer, out: Tensor, source: Tensor, axis: int, index: Tensor) -> None:
    writer.sum(out, writer.computed(Op.WHERE, source, _chosen(writer, source, axis, index), source, 0))


def _scatter(writer: Writer, out: Tensor, rest: Tensor, axis: int, index: Tensor, value: Operand) -> None:
    writer.apply(Op.WHERE, out, _chosen(writer, rest, axis, index), value, rest)


def _scatter_add(writer: Writer, out: Tensor, rest: Tensor, axis: int, index: Tensor, value: Tensor) -> None:
    writer.apply(Op.ADD_PRODUCT, out, rest, _chosen(writer, rest, axis, index), value)


def _log_softmax(writer: Writer, out: Tensor, logits: Tensor, axis: int, half_to_float: bool) -> None:
    _require(_is_last(logits, axis), "a softmax along an inner axis")
    width = out.shape[-1]
    by_choice = torch.empty(width, out.numel() // width)  # the choices are too few to fill a vector
    writer.by_rows(Op.LOG_SOFTMAX, by_choice, writer.contiguous(logits).view(-1, width).T)
    writer.by_rows(Op.TRANSPOSE, out.view(-1, width), by_choice)


def _log_softmax_backward(
    writer: Writer, out: Tensor, gradient: Tensor, log_p: Tensor, axis: int, dtype: torch.dtype
) -> None:
    total = writer.sum(torch.empty(*out.shape[:-1], 1), gradient)
    shares = writer.computed(Op.MULTIPLY, out, writer.computed(Op.EXP, out, log_p), total)
    writer.apply(Op.SUBTRACT, out, gradient, shares)


def _gru(
    writer: Writer, hidden: Tensor, gates: Tensor, drive: Tensor, first: Tensor, weight: Tensor, bias: Tensor
) -> None:
    units = first.shape[1]
    _copy(writer, hidden[0], first)
    for step, before in enumerate(hidden[:-1]):
        _addmm(writer, gates[step, :, : 3 * units], bias, before, weight.T)
        writer.by_rows(Op.GRU_STEP, hidden[step + 1], gates[step], drive[step], before, inner_size=units)


def _gru_backward(
    writer: Writer,
    delta: Tensor,
    carried: Tensor,
    gradient: Tensor,
    hidden: Tensor,
    gates: Tensor,
    weight: Tensor,
) -> None:
    units = carried.shape[1]
    _copy(writer, carried, 0)
    for step in reversed(range(len(delta))):
        operands = (gates[step], hidden[step], gradient[step], carried)
        writer.by_rows(Op.GRU_STEP_BACKWARD, delta[step], *operands, inner_size=units)
        _addmm(writer, carried, carried, delta[step, :, : 3 * units], weight)


def _is_last(tensor: Tensor, axis: int) -> bool:
    return axis in (-1, tensor.ndim - 1)


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise UnsupportedError(what)


RULES: dict[str, Rule] = {
    "add": _direct(Op.ADD, 2),
    "sub": _direct(Op.SUBTRACT, 2),
    "rsub": _direct(Op.SUBTRACT, 2, swapped=True),
    "mul": _direct(Op.MULTIPLY, 2),
    "div": _direct(Op.DIVIDE, 2),
    "neg": lambda writer, out, x: writer.apply(Op.MULTIPLY, out, x, -1),
    "pow": _pow,
    "addcmul": _direct(Op.ADD_PRODUCT, 3),
    "lerp": _direct(Op.LERP, 3),
    "minimum": _direct(Op.AT_MOST, 2),
    "clamp": _clamp,
    "relu": lambda writer, out, x: _clamp(writer, out, x, 0),
    "sign": _direct(Op.SIGN, 1),
    "sqrt": _direct(Op.SQRT, 1),
    "exp": _direct(Op.EXP, 1),
    "sigmoid": _direct(Op.SIGMOID, 1),
    "tanh": _direct(Op.TANH, 1),
    "sigmoid_backward": _direct(Op.SIGMOID_BACKWARD, 2),
    "tanh_backward": _direct(Op.TANH_BACKWARD, 2),
    "lt": _direct(Op.LESS, 2),
    "gt": _direct(Op.LESS, 2, swapped=True),
    "le": _direct(Op.LESS_OR_EQUAL, 2),
    "ge": _direct(Op.LESS_OR_EQUAL, 2, swapped=True),
    "eq": _direct(Op.EQUAL, 2),
    "logical_and": _direct(Op.MULTIPLY, 2),
    "where": _direct(Op.WHERE, 3),
    "masked_fill": lambda writer, out, x, mask, value: writer.apply(Op.WHERE, out, mask, value, x),
    "sum": _sum,
    "addmm": _addmm,
    "mm": _mm,
    "embed": _embed,
    "embed_backward": _embed_backward,
    "gather": _gather,
    "scatter": _scatter,
    "scatter_add": _scatter_add,
    "_log_softmax": _log_softmax,
    "_log_softmax_backward_data": _log_softmax_backward,
    "gru": _gru,
    "gru_backward": _gru_backward,
    "cat": _cat,
    "stack": _stack,
    "repeat": _repeat,
    "clone": _copy,
    "copy": lambda writer, out, _, source: _copy(writer, out, source),
    "_to_copy": _cast,
    "scalar_tensor": _copy,
    "new_zeros": _filled(0),
    "zeros": _filled(0),
    "ones_like": _filled(1),
    "new_empty": lambda *_: None,
    "empty_like": lambda *_: None,
}
