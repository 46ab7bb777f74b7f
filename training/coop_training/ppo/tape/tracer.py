"""Watches torch's dispatcher, through which every operator of a forward or backward pass goes."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from coop_training.ppo.tape.layout import Tape, UnsupportedError
from coop_training.ppo.tape.operators import RULES
from coop_training.ppo.tape.writer import Writer

_RESULT_OPTIONS = {"out", "dtype", "layout", "device", "pin_memory", "memory_format"}
"""These only say where and how the result is kept, which the result itself shows."""


def record(function: Callable[[], Sequence[Tensor]], inputs: Sequence[Tensor]) -> Tape:
    """Calls `function`, which reads the contiguous `inputs`. It must not branch on their values.

    Raises:
        UnsupportedError: If it uses an operator that has no rule.
    """
    writer = Writer(inputs)
    with _Recorder(writer):
        outputs = function()
    return writer.tape(outputs)


class _Recorder(TorchDispatchMode):
    def __init__(self, writer: Writer) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._writer = writer

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        result = operator(*arguments, **options)
        name = operator.overloadpacket.__name__.removesuffix("_")
        if operator.is_view or name in ("_unsafe_view", "squeeze"):
            return result  # its strides say it all
        if name not in RULES or options.keys() - _RESULT_OPTIONS:
            raise UnsupportedError(f"{operator} with the options {list(options)}")
        RULES[name](self._writer, result, *arguments)
        return result
