"""Sums of embeddings, which is how a network reads codes such as a grid's cells, and their gradient.

Each entry of a row of `codes` picks one row of a table. Code 0 picks none, so a mostly empty grid costs little.
`starts` holds, for each entry, the table's row for its code 1. The callers check that all codes are in range.
"""

import numpy as np

from coop_envs.jit.activations import ONE
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.lanes import MASK_BITS, Pointer, add_scaled, load, lowest_bit, moved, store
from coop_envs.jit.products import Matrix, element, nonzero_mask

_WIDTH = 64
"""The number of a table's columns that are summed at once."""


@inlined
def _picked(table: Matrix, codes: Matrix, starts: Pointer, row: int, entry: int) -> Pointer:
    return element(table, int(starts[entry] + element(codes, row, entry)[0]) - 1, 0)


@kernel
def add_embeddings(
    out: Matrix, codes: Matrix, starts: Pointer, table: Matrix, rows: int, entries: int, columns: int
) -> None:
    """Adds to each row of `out` the table's rows that the same row of `codes` picks."""
    for column in range(0, columns, _WIDTH):
        for row in range(rows):
            total = load(element(out, row, column), _WIDTH)
            for group in range(-(-entries // MASK_BITS)):
                bits = nonzero_mask(codes, row, group, entries)
                while bits:
                    picked = _picked(table, codes, starts, row, group * MASK_BITS + lowest_bit(bits))
                    bits &= bits - np.uint64(1)
                    total = add_scaled(total, ONE, load(moved(picked, column), _WIDTH))
            store(element(out, row, column), total, columns - column)


@kernel
def add_to_embeddings(
    table: Matrix, codes: Matrix, starts: Pointer, values: Matrix, rows: int, entries: int, columns: int
) -> None:
    """Adds each row of `values` to the table's rows that the same row of `codes` picks."""
    for column in range(0, columns, _WIDTH):
        for row in range(rows):
            value = load(element(values, row, column), _WIDTH)
            for group in range(-(-entries // MASK_BITS)):
                bits = nonzero_mask(codes, row, group, entries)
                while bits:
                    picked = _picked(table, codes, starts, row, group * MASK_BITS + lowest_bit(bits))
                    bits &= bits - np.uint64(1)
                    target = moved(picked, column)
                    store(target, add_scaled(load(target, _WIDTH), ONE, value), columns - column)
