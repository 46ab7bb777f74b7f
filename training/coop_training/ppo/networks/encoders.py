"""The start of every torch network: from observations to inputs, and the first layer, which reads them."""

from typing import Any

import torch
from torch import Tensor, nn

from coop_envs.agents.coding import Inputs
from coop_envs.jit.dense import first_rows


class Encoder(nn.Module):
    """Turns observations, with any leading axes, into rows of inputs as `Inputs.encode` does."""

    scale: Tensor | None

    def __init__(self, space: Any) -> None:
        super().__init__()
        self.inputs = Inputs.of(space)
        self.axes = len(space.shape or ())
        scale = None if self.inputs.scale is None else torch.tensor(self.inputs.scale)
        self.register_buffer("scale", scale, persistent=False)
        self.keys = self.inputs.keys_in_order
        self.parts = nn.ModuleList(Encoder(space[key]) for key in self.keys)

    def forward(self, observations: Any) -> Tensor:
        if self.keys:
            rows = [part(observations[key]) for key, part in zip(self.keys, self.parts, strict=True)]
            return torch.cat([part.float() for part in rows], dim=-1)
        if self.inputs.one_hot:  # torch's one_hot reads values in Python's way, which cannot be traced
            zeros: Tensor = observations.new_zeros(*observations.shape, self.inputs.size, dtype=torch.float32)
            return zeros.scatter(-1, observations.long().unsqueeze(-1), 1.0)
        flat: Tensor = observations.reshape(*observations.shape[: observations.ndim - self.axes], -1)
        if self.inputs.codes:
            return flat
        return flat.float() if self.scale is None else flat.float() * self.scale


class EmbeddingLayer(nn.Module):
    """A first layer that sums an embedding for each code of its inputs, and is linear in their numbers."""

    starts: Tensor

    def __init__(self, inputs: Inputs, width: int) -> None:
        super().__init__()
        bound = (inputs.entries + inputs.size) ** -0.5

        def drawn(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))

        self.weight = drawn(width, inputs.size) if inputs.size else None
        self.bias = drawn(width)
        self.embeddings = drawn(inputs.embeddings, width)
        starts = torch.from_numpy(first_rows(inputs.codes or ())[:-1])
        self.register_buffer("starts", starts, persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        entries = len(self.starts)
        drive: Tensor = embed(rows[:, :entries], self.starts, self.embeddings, self.bias)
        if self.weight is not None:
            drive = drive + nn.functional.linear(rows[:, entries:], self.weight)
        return drive.view(*inputs.shape[:-1], -1)


def first_layer(inputs: Inputs, width: int) -> Any:
    """Returns the layer that reads these inputs."""
    return EmbeddingLayer(inputs, width) if inputs.codes else nn.Linear(inputs.size, width)


# These two are operators of their own, so that the tape can do each in one pass.
@torch.library.custom_op("coop::embed", mutates_args=())
def embed(codes: Tensor, starts: Tensor, table: Tensor, bias: Tensor) -> Tensor:
    """Returns, for each row of codes, the bias plus the table's rows that its codes pick. Code 0 picks none."""
    _, picked = _picks(codes, starts)
    counts = codes.count_nonzero(dim=1)
    return nn.functional.embedding_bag(picked, table, counts.cumsum(0) - counts, mode="sum") + bias


@torch.library.custom_op("coop::embed_backward", mutates_args=())
def embed_backward(codes: Tensor, starts: Tensor, gradient: Tensor, table_rows: int) -> Tensor:
    """Returns the gradient of the table, given that of `embed`'s result."""
    rows, picked = _picks(codes, starts)
    counts = picked.bincount(minlength=table_rows)
    by_pick = rows[picked.argsort(stable=True)]  # index_add would sum in another order in each run on a GPU
    return nn.functional.embedding_bag(by_pick, gradient, counts.cumsum(0) - counts, mode="sum")


def _picks(codes: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    """Returns, for each code that is not 0, its row among the codes and the table's row that it picks."""
    rows, entries = codes.nonzero(as_tuple=True)
    return rows, (starts[entries] + codes[rows, entries] - 1).int()


def _keep_for_backward(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    codes, starts, table, _ = inputs
    ctx.save_for_backward(codes, starts)
    ctx.table_rows = len(table)


def _backward(ctx: Any, gradient: Tensor) -> tuple[None, None, Tensor, Tensor]:
    return None, None, embed_backward(*ctx.saved_tensors, gradient, ctx.table_rows), gradient.sum(dim=0)


embed.register_autograd(_backward, setup_context=_keep_for_backward)
