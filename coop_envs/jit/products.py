"""Matrix products for small and mostly zero left factors, such as a ReLU network's activity.

BLAS copies the right factor anew for each such product, and multiplies every zero. Here each element is a sum
in the order of the inner index, so the way in which the work is tiled does not change a bit of it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.lanes import (
    LANES,
    MASK_BITS,
    Pointer,
    add_scaled,
    count_bits,
    load,
    lowest_bit,
    moved,
    nonzero_bits,
    store,
    transpose_block,
)

MARGIN = 256
"""A product touches up to this many numbers past the end of a matrix, on any CPU."""
_TILE = LANES * LANES
"""The number of running sums that the vector registers hold at once."""
_QUARTER = _TILE // 4
_MASKS = 4
_DEPTH = _MASKS * MASK_BITS
"""The right factor's rows in one pass, so that they stay in the cache."""
_ONE = np.uint64(1)


class Matrix(NamedTuple):
    """A float32 matrix in memory, without its shape."""

    first: Pointer
    stride: int
    """The distance from one row to the next. A row's numbers are adjacent."""


@inlined
def element(matrix: Matrix, row: int, column: int) -> Pointer:
    return moved(matrix.first, row * matrix.stride + column)


@inlined
def _from(matrix: Matrix, row: int, column: int) -> Matrix:
    """Returns the part of the matrix that starts at this row and column."""
    return Matrix(element(matrix, row, column), matrix.stride)


@inlined
def nonzero_mask(left: Matrix, row: int, index: int, depth: int) -> np.uint64:
    """Returns bits that say which numbers in a row's `index`-th group of `MASK_BITS` are not zero, up to `depth`."""
    beyond = max((index + 1) * MASK_BITS - depth, 0)
    if beyond >= MASK_BITS:
        return np.uint64(0)
    return np.uint64(
        nonzero_bits(element(left, row, index * MASK_BITS)) & (~np.uint64(0) >> np.uint64(beyond))
    )


@inlined
def _one_row(out: Matrix, start: Matrix, left: Matrix, right: Matrix, columns: int, depth: int) -> None:
    """Computes the first row of `out = start + left @ right` over `depth` inner indices, and skips zeros of `left`."""
    for column in range(0, columns, _TILE):
        total = load(element(start, 0, column), _TILE)
        for index in range(_MASKS):
            bits = nonzero_mask(left, 0, index, depth)
            while bits:
                inner = index * MASK_BITS + lowest_bit(bits)
                bits &= bits - _ONE
                total = add_scaled(total, left.first[inner], load(element(right, inner, column), _TILE))
        store(element(out, 0, column), total, columns - column)


def _four_rows(width: int) -> Callable[..., None]:
    """Returns a function that computes four rows of a product at once, in tiles of `width` columns."""

    @inlined
    def tiles(out: Matrix, start: Matrix, left: Matrix, right: Matrix, columns: int, masks: Array) -> None:
        for column in range(0, columns, width):
            first = load(element(start, 0, column), width)
            second = load(element(start, 1, column), width)
            third = load(element(start, 2, column), width)
            fourth = load(element(start, 3, column), width)
            for index in range(_MASKS):
                bits = masks[index]
                while bits:
                    inner = index * MASK_BITS + lowest_bit(bits)
                    bits &= bits - _ONE
                    shared = load(element(right, inner, column), width)
                    first = add_scaled(first, element(left, 0, inner)[0], shared)
                    second = add_scaled(second, element(left, 1, inner)[0], shared)
                    third = add_scaled(third, element(left, 2, inner)[0], shared)
                    fourth = add_scaled(fourth, element(left, 3, inner)[0], shared)
            store(element(out, 0, column), first, columns - column)
            store(element(out, 1, column), second, columns - column)
            store(element(out, 2, column), third, columns - column)
            store(element(out, 3, column), fourth, columns - column)

    return tiles


_four_wide_rows = _four_rows(_QUARTER)
_four_narrow_rows = _four_rows(LANES)


@inlined
def _are_better_together(left: Matrix, columns: int, depth: int, masks: Array) -> bool:
    """Whether four rows are faster at once, when they share each load but skip only the zeros that all four have.

    It also fills `masks` with the places at which any of the rows is not zero.
    """
    apart = 0
    together = 0
    for index in range(_MASKS):
        masks[index] = 0
        for row in range(4):
            bits = nonzero_mask(left, row, index, depth)
            apart += count_bits(bits)
            masks[index] |= bits
        together += count_bits(masks[index])
    # A lone row's step waits for the cache, and takes twice as long.
    return together * -(-columns // _QUARTER) < 2 * apart * -(-columns // _TILE)


@kernel
def multiply(
    out: Matrix, start: Matrix, left: Matrix, right: Matrix, rows: int, columns: int, inner_size: int
) -> None:
    """Computes `out = start + left @ right`, where `out` has these rows and columns."""
    masks = np.empty(_MASKS, np.uint64)
    for inner in range(0, max(inner_size, 1), _DEPTH):  # without any inner index, it copies `start`
        depth = min(inner_size - inner, _DEPTH)
        panel = _from(right, inner, 0)
        so_far = out if inner else start
        for row in range(0, rows, 4):
            target = _from(out, row, 0)
            base = _from(so_far, row, 0)
            factors = _from(left, row, inner)
            if row + 4 > rows or not _are_better_together(factors, columns, depth, masks):
                for i in range(min(rows - row, 4)):
                    _one_row(
                        _from(target, i, 0), _from(base, i, 0), _from(factors, i, 0), panel, columns, depth
                    )
            elif columns <= LANES:
                _four_narrow_rows(target, base, factors, panel, columns, masks)
            else:
                _four_wide_rows(target, base, factors, panel, columns, masks)


@inlined
def transpose(out: Matrix, source: Matrix, rows: int, columns: int) -> None:
    """Writes the transpose of `source` to `out`, which has these rows and columns."""
    if min(rows, columns) < LANES:
        for row in range(rows):
            for column in range(columns):
                element(out, row, column)[0] = element(source, column, row)[0]
        return
    for next_column in range(0, columns, LANES):
        column = min(next_column, columns - LANES)  # the last block overlaps the one before
        for next_row in range(0, rows, LANES):
            row = min(next_row, rows - LANES)
            transpose_block(
                element(out, row, column), out.stride, element(source, column, row), source.stride
            )
