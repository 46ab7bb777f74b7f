"""Writes the steps of a tape in terms of tensors. Each tensor's storage stands for a buffer of the tape."""

from collections.abc import Sequence

import torch
from torch import Tensor

from coop_envs.core.arrays import Array
from coop_training.ppo.tape.elementwise import Op
from coop_training.ppo.tape.layout import Buffer, Step, Tape, UnsupportedError, View, assemble, elementwise

Operand = Tensor | float


class Writer:
    """Collects a tape's steps. All numbers become float32, and so do flags and indices."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self._tensors: list[Tensor] = []  # kept, so that no address is used twice
        self._steps: list[Step] = []
        self._constants: dict[Buffer, Array] = {}
        self._transposes: dict[tuple[View, torch.Size], Tensor] = {}
        self._inputs = [self._view(tensor) for tensor in inputs]
        self._filled = {view.buffer for view in self._inputs}

    def tape(self, outputs: Sequence[Tensor]) -> Tape:
        views = [self._source(self.contiguous(tensor)) for tensor in outputs]
        return assemble(self._steps, self._inputs, views, self._constants)

    def apply(self, op: Op, out: Tensor, *operands: Operand) -> Tensor:
        """Adds a step that computes `out` from the operands, element by element and with broadcasting."""
        sources = [self._source(torch.as_tensor(operand).expand(out.shape)) for operand in operands]
        self._add(elementwise(op, out.shape, [self._view(out), *sources]))
        return out

    def computed(self, op: Op, like: Tensor, *operands: Operand) -> Tensor:
        """Adds a step that computes a new tensor in the shape of `like`, element by element, and returns that."""
        return self.apply(op, torch.empty(like.shape), *operands)

    def sum(self, out: Tensor, terms: Tensor) -> Tensor:
        """Adds the steps that sum `terms` along the axes in which `out` has a size of 1."""
        self.apply(Op.COPY, out, 0)
        self.apply(Op.ACCUMULATE, out.expand(terms.shape), terms)
        return out

    def by_rows(
        self, op: Op, out: Tensor, *matrices: Tensor, inner_size: int = 0, rows: int | None = None
    ) -> None:
        """Adds an operation on whole matrices, which needs the numbers of each row to be adjacent in memory.

        It runs over the result's rows, unless another number of `rows` is given.
        """
        if not _has_adjacent_rows(out):
            raise UnsupportedError(f"{op.name} into a transposed matrix")
        sources = [self._source(self._with_adjacent_rows(matrix)) for matrix in matrices]
        self._add(Step(op, (rows or len(out), out.shape[1], inner_size), (self._view(out), *sources)))

    def contiguous(self, tensor: Tensor) -> Tensor:
        return tensor if tensor.is_contiguous() else self.computed(Op.COPY, tensor, tensor)

    def _with_adjacent_rows(self, matrix: Tensor) -> Tensor:
        """Returns the matrix, or else a copy in which the numbers of each row are adjacent in memory."""
        if _has_adjacent_rows(matrix):
            return matrix
        if matrix.stride(0) != 1:
            return self.contiguous(matrix)
        key = (self._view(matrix), matrix.shape)  # a recurrence takes the same transpose at each step
        if key not in self._transposes:
            copy = torch.empty(matrix.shape)
            self.by_rows(Op.TRANSPOSE, copy, matrix.T)
            self._transposes[key] = copy
        return self._transposes[key]

    def _add(self, step: Step) -> None:
        """Appends a step, and forgets the stored transposes of the buffer that it overwrites."""
        result = step.operands[0].buffer
        if result in self._constants or any(result == view.buffer for view in self._inputs):
            raise UnsupportedError("a change to an input or a constant")
        self._steps.append(step)
        self._filled.add(result)
        self._transposes = {key: copy for key, copy in self._transposes.items() if key[0].buffer != result}

    def _source(self, tensor: Tensor) -> View:
        """Returns an operand's view. One that is no input or result, such as a Python number, becomes a constant."""
        view = self._view(tensor)
        if view.buffer not in self._filled:
            whole = tensor.detach().as_strided((view.buffer.size,), (1,), 0)
            self._constants[view.buffer] = whole.float().numpy()
        return view

    def _view(self, tensor: Tensor) -> View:
        self._tensors.append(tensor)
        storage = tensor.untyped_storage()
        buffer = Buffer(storage.data_ptr(), storage.nbytes() // tensor.element_size())
        return View(buffer, int(tensor.storage_offset()), tensor.stride())


def _has_adjacent_rows(matrix: Tensor) -> bool:
    return matrix.shape[1] == 1 or matrix.stride(1) == 1
