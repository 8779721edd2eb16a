"""The rows of a table, wherever they lie: what a fit and the per-row methods ask of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from unmix._cells import DaskCells, DenseCells, SparseCells, sparse_cells
from unmix._native import core, thread_count
from unmix._table import Table
from unmix._validation import Floats

# A struct of the core, as cpp/bindings/convert.h lays it out.
State = dict[str, Any]
T = TypeVar("T")

# How many cells of a result are in memory at once while it is written to `out`.
_CELLS_PER_WRITE = 2**21


class Block(NamedTuple):
    """Rows that this process can address, and the type and threads for their results.

    ``first_row`` is where they begin in the table that they were cut from.
    """

    cells: DenseCells | SparseCells
    errors: Floats | None
    n_rows: int
    dtype: np.dtype[Any]
    threads: int
    first_row: int = 0

    def take(self, rows: slice | NDArray[np.intp]) -> Block:
        """Select rows. A slice copies nothing."""
        cells = self.cells
        if isinstance(cells, DenseCells):
            mask = None if cells.mask is None else cells.mask[rows]
            cells = DenseCells(cells.values[rows], mask, cells.sentinel)
            n_rows = len(cells.values)
        else:
            csr = scipy.sparse.csr_array(
                (cells.data, cells.indices, cells.indptr), shape=(self.n_rows, cells.n_columns)
            )[rows]
            n_rows = csr.shape[0]
            cells = sparse_cells(csr, np.nan)._replace(absent=cells.absent, sentinel=cells.sentinel)
        errors = None if self.errors is None else self.errors[rows]
        first_row = self.first_row + int(rows.start if isinstance(rows, slice) else rows[0])
        return self._replace(cells=cells, errors=errors, n_rows=n_rows, first_row=first_row)


class Rows(ABC):
    """The data of one call, with its known errors and row weights."""

    threads: int

    @property
    @abstractmethod
    def runner(self) -> Any:
        """What one call of core.fit runs its passes on.

        It is a core.Arrays, or an object with the methods that cpp/bindings/python_runner.h calls.
        """

    @abstractmethod
    def survey(self) -> State:
        """Count and average the columns. Raises core.InfiniteCell."""

    @abstractmethod
    def find_huge_cells(self) -> tuple[int, int, int]:
        """Return the number of infinite or huge cells, and the row and column of the first."""

    @abstractmethod
    def link_columns(self, n_seen: int) -> Sequence[int]:
        """Label the columns, so that those which a chain of rows links share a label."""

    @abstractmethod
    def on_sample(self, size: int, function: Callable[[LocalRows], T]) -> T:
        """Apply a picklable function to about ``size`` rows, where the data lies."""

    @abstractmethod
    def map(
        self, function: Callable[[Block], Floats], row_shape: tuple[int, ...], out: Any = None
    ) -> Any:
        """Stack the results of a picklable function of rows: lazily, if the data is lazy.

        Given ``out``, write them there a few at a time and return it.
        """


class LocalRows(Rows):
    """Rows in this process's memory, or mapped into it from a file."""

    def __init__(self, block: Block, weights: Floats | None = None) -> None:
        self.block = block
        self.weights = weights
        self.threads = block.threads

    @property
    def runner(self) -> Any:
        return core.Arrays(self.block.cells, self.block.errors, self.weights)

    def survey(self) -> State:
        return self.runner.survey(self.threads)

    def find_huge_cells(self) -> tuple[int, int, int]:
        count, row, column = self.runner.find_huge_cells()
        return count, self.block.first_row + row, column

    def link_columns(self, n_seen: int) -> Sequence[int]:
        return self.runner.link_columns(n_seen)

    def take(self, rows: NDArray[np.intp]) -> LocalRows:
        """Select distinct rows, given in increasing order."""
        if len(rows) == self.block.n_rows:
            return self
        weights = None if self.weights is None else self.weights[rows]
        return LocalRows(self.block.take(rows), weights)

    def sample(self, size: int) -> LocalRows:
        return self.take(spread_rows(self.block.n_rows, self.weights, size))

    def on_sample(self, size: int, function: Callable[[LocalRows], T]) -> T:
        return function(self.sample(size))

    def map(
        self, function: Callable[[Block], Floats], row_shape: tuple[int, ...], out: Any = None
    ) -> Any:
        if out is None:
            return function(self.block)
        step = max(1, _CELLS_PER_WRITE // int(np.prod(row_shape)))
        for start in range(0, self.block.n_rows, step):
            rows = slice(start, min(start + step, self.block.n_rows))
            out[rows] = function(self.block.take(rows))
        return out


def spread_rows(n_rows: int, weights: Floats | None, size: int, seed: int = 0) -> NDArray[np.intp]:
    """Choose about ``size`` of the rows that count, spread over all of them."""
    if weights is None:
        return np.array(core.spread_rows(n_rows, size, seed))
    counted = np.flatnonzero(weights)
    return counted[core.spread_rows(len(counted), size, seed)]


def rows_of(table: Table, errors: Any, weights: Floats | None, n_threads: int | None) -> Rows:
    """Return the table's rows, with the runner that suits where they are."""
    if errors is not None:
        errors = table.align(errors, "errors")
    if isinstance(table.cells, DaskCells):
        from unmix._dask import DaskRows

        return DaskRows(table.cells, errors, weights, table.dtype, n_threads)
    block = Block(table.cells, errors, table.shape[0], table.dtype, thread_count(n_threads))
    return LocalRows(block, weights)
