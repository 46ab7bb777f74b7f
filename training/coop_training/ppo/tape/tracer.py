"""Watches torch's dispatcher, through which every operator of a forward or backward pass goes."""

from collections.abc import Callable, Sequence
from typing import Any

import tree
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from coop_training.ppo.tape.layout import Tape, UnsupportedError
from coop_training.ppo.tape.operators import RULES
from coop_training.ppo.tape.writer import Writer

_RESULT_OPTIONS = {"out", "dtype", "layout", "device", "pin_memory", "memory_format"}
"""These options only say where and how a result is kept, which the result itself shows."""


def trace(function: Callable[[], Sequence[Tensor]], inputs: Sequence[Tensor]) -> Tape:
    """Calls `function`, and returns a tape that computes its results from any values of the tensors in `inputs`.

    Raises:
        UnsupportedError: If the function uses an operator that has no rule, branches on a value, changes an input,
            or reads another tensor from outside, such as a running mean, which the tape would freeze.
    """
    if not all(tensor.is_contiguous() for tensor in inputs):
        raise UnsupportedError("an input that is not contiguous")
    writer = Writer(inputs)
    with _Tracer(writer, inputs):
        outputs = function()
    return writer.tape(outputs)


class _Tracer(TorchDispatchMode):
    def __init__(self, writer: Writer, inputs: Sequence[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._writer = writer
        self._known = {_address(tensor): tensor for tensor in inputs}
        """The inputs and the results so far. They are kept alive, so that no other tensor gets their addresses."""

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        """Runs one of torch's operators, and writes it onto the tape by its rule."""
        options = options or {}
        tensors = [value for value in tree.flatten([arguments, options]) if isinstance(value, Tensor)]
        if any(_address(tensor) not in self._known for tensor in tensors):
            raise UnsupportedError(f"{operator} of a tensor that is no input")
        result = operator(*arguments, **options)
        name = operator.overloadpacket.__name__.removesuffix("_")
        if operator.is_view or name in ("_unsafe_view", "squeeze"):
            return result  # its strides say it all
        if name not in RULES or options.keys() - _RESULT_OPTIONS:
            raise UnsupportedError(f"{operator} with the options {list(options)}")
        RULES[name](self._writer, result, *arguments)
        self._known[_address(result)] = result
        return result


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
