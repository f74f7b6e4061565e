"""The user's own losses, a row for each round."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import equinox as eqx
import numpy as np
from jax import Array

from jaxbandit.core.checks import as_array, check_number
from jaxbandit.core.grid import Grid
from jaxbandit.core.protocols import Environment, State
from jaxbandit.core.settings import Setting, is_traced
from jaxbandit.environments.declared import Declared, declared
from jaxbandit.environments.table_files import read_file
from jaxbandit.environments.table_layout import COUNTER

_logger = logging.getLogger("jaxbandit")
_SLICE = 2**20  # values handled at a time, so that no temporary is as large as the table
_COPIED = 2**22  # a larger array is used where it lies


class Rows(Environment):
    """A table as each row's minimum and what lies above it, split before any rounding."""

    above: Setting
    least: Setting

    @property
    def arms(self) -> int:
        return self.above.shape[1]

    def means(self, state: State, t: Array) -> Array:
        return self.above[t - 1] + self.least[t - 1, 0]

    def gaps(self, state: State, t: Array) -> Array:
        return self.above[t - 1]

    def best_arm(self, horizon: int) -> int:
        return int(np.argmin(self.above[:horizon].sum(axis=0, dtype=np.float64)))


class Table(Declared):
    """The user's own losses; its length is the default horizon.

    Args:
        losses: rounds × arms, as an array or a DataFrame, whose columns name the arms.
        rewards: in place of `losses`.
        value_range: the least and greatest possible value. Learners see values rescaled to
            [0, 1]; regrets and bounds come back in the table's units.
        names: the arms' names.

    >>> Table(rewards=[[3, 9], [7, 5], [0, 2]], value_range=(0, 10)).length()
    3
    """

    value_range: Setting = (0, 1)
    names: tuple[str, ...] | None = eqx.field(default=None, static=True, repr=False)

    def __init__(
        self,
        *values: Any,
        losses: Setting = None,
        rewards: Setting = None,
        value_range: Setting = (0, 1),
        names: Sequence[str] | None = None,
    ) -> None:
        kind, given = declared("Table", values, losses, rewards)
        if isinstance(given, Grid):
            matrix, columns = given.map(lambda table: _matrix(kind, table)[0]), None
        else:
            matrix, columns = _matrix(kind, given)
        self.losses, self.rewards = (matrix, None) if kind == "losses" else (None, matrix)
        self.value_range = tuple(value_range) if np.iterable(value_range) else value_range
        self.names = columns if names is None else tuple(map(str, names))

    @classmethod
    def read(
        cls,
        *values: Any,
        losses: str | os.PathLike[str] | None = None,
        rewards: str | os.PathLike[str] | None = None,
        value_range: Setting = (0, 1),
        header: bool | None = None,
        index: bool | None = None,
        columns: Sequence[str | int] | None = None,
        transpose: bool = False,
        skip: int = 0,
        separator: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8-sig",
    ) -> "Table":
        """A table from a CSV, TSV or other text file, or from `.npy`.

        What is left out (a title, an index column) is reported through `logging`. A layout
        that could be read in two ways is an error that names the argument to settle it.

        Args:
            losses: the file, if it holds losses.
            rewards: the file, if it holds rewards.
            value_range: as for `Table`.
            header: whether a row of names comes before the numbers.
            index: whether the first column labels the rows.
            columns: the columns to keep, by name or by position from 0.
            transpose: whether the file has a row for each arm.
            skip: how many lines to pass over first.
            separator: between cells; " " stands for any run of white space.
            decimal: "." or ",".
            encoding: of the text.
        """
        kind, path = declared("Table.read", values, losses, rewards)
        _check_range(value_range)
        sheet = read_file(
            path, header, index, columns, skip, separator, decimal, encoding,
            thousands_possible=max(map(abs, value_range)) >= 1000,
        )  # fmt: skip
        for note in sheet.left_out:
            _logger.warning("%s: left out %s", path, note)
        matrix = sheet.values.T if transpose else sheet.values
        names = sheet.row_names if transpose else sheet.column_names
        try:
            return cls(**{kind: matrix}, value_range=value_range, names=names)
        except OutOfRange as error:
            place = error.place[::-1] if transpose else error.place
            raise ValueError(f"{path}{sheet.line_of(place)}: {error}{sheet.hint(place)}") from None

    @property
    def arms(self) -> int:
        return self._given()[1].shape[1]

    def length(self) -> int:
        return len(self._given()[1])

    def arm_names(self) -> tuple[str, ...] | None:
        return self.names

    def units(self) -> tuple[Setting, Setting]:
        low, high = self.value_range
        return low if self.rewards is None else 0.0, high - low

    def validate(self) -> None:
        _check_range(self.value_range)
        kind, values = self._given()
        if self.names is not None and len(self.names) != self.arms:
            raise ValueError(f"names lists {len(self.names)} arms, but there are {self.arms}")
        if is_traced(values, self.value_range):
            return
        low, high = self.value_range
        for rows in _slices(values):
            if not low <= values[rows].min() <= values[rows].max() <= high:
                row, arm = np.argwhere(~((values[rows] >= low) & (values[rows] <= high)))[0]
                raise OutOfRange(self, kind, values, (rows.start + row, arm))

    def prepared(self, horizon: int, dtype: np.dtype) -> Environment:
        values = self._given()[1]
        if is_traced(values, self.value_range):
            return Rows(*self._split(values))
        above, least = _aligned(values.shape, dtype), _aligned((len(values), 1), dtype)
        for rows in _slices(values):
            above[rows], least[rows] = self._split(values[rows])
        return Rows(above, least)

    def _split(self, values: Any) -> tuple[Any, Any]:
        low, high = self.value_range
        losses = as_array(values) - low if self.rewards is None else high - as_array(values)
        least = losses.min(axis=1, keepdims=True)
        return (losses - least) / (high - low), least / (high - low)


class OutOfRange(ValueError):
    """A table's value that is missing, or outside its `value_range`."""

    def __init__(self, table: Table, kind: str, values: np.ndarray, place: tuple[int, int]) -> None:
        row, arm = self.place = place
        name = f" ({table.names[arm]!r})" if table.names else ""
        advice = (
            "Pass value_range=(low, high) for other units, or convert the values (prices, say) "
            f"to {kind} first."
            if math.isfinite(values[place])
            else "Fill it in or drop the round."
        )
        super().__init__(
            f"{kind} must lie in {list(table.value_range)}, got {values[place]} in round "
            f"{row + 1}, arm {arm}{name}. {advice}"
        )


def _check_range(value_range: Any) -> None:
    if not isinstance(value_range, tuple | list) or len(value_range) != 2:
        raise TypeError(f"value_range must be a pair (low, high), got {value_range!r}")
    for end in value_range:
        check_number("value_range", end, "(-inf, inf)")
    if not is_traced(value_range) and value_range[0] >= value_range[1]:
        raise ValueError(f"value_range must be (low, high) with low < high, got {value_range}")


def _matrix(kind: str, values: Any) -> tuple[Any, tuple[str, ...] | None]:
    """The values as a rounds × arms array of numbers, and the columns' names if they have any."""
    names = None
    if isinstance(values, str | os.PathLike):
        raise TypeError(f"{kind} must be an array; for a file use Table.read({kind}={values!r})")
    if hasattr(values, "select_dtypes"):
        values, names = _from_frame(kind, values)
    if is_traced(values):
        values = as_array(values)
    else:
        try:
            values = (
                np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else values
            )
            values = np.asarray(values)
        except ValueError:
            raise ValueError(f"{kind} must have the same number of arms in each round") from None
        if values.dtype.kind not in "biuf":
            raise TypeError(f"{kind} must hold numbers only, got values of type {values.dtype}")
        values = values.copy() if values.size <= _COPIED else values
    if values.ndim != 2 or values.size == 0:
        raise ValueError(f"{kind} must be rounds × arms, at least 1 × 1; got shape {values.shape}")
    return values, names


def _labels_rows(name: str, column: Any) -> bool:
    """Dates, or an index that `read_csv` or `reset_index` has made a column."""
    if column.dtype.kind in "iu" and (name.startswith("Unnamed: ") or COUNTER.fullmatch(name)):
        return column.is_monotonic_increasing and column.is_unique
    return column.dtype.kind == "M"


def _from_frame(kind: str, frame: Any) -> tuple[np.ndarray, tuple[str, ...] | None]:
    is_label = np.array([_labels_rows(str(name), column) for name, column in frame.items()], bool)
    if is_label.any():
        _logger.warning("Table: left out %s, which label the rows", list(frame.columns[is_label]))
        frame = frame.loc[:, ~is_label]
    for name, dtype in frame.infer_objects().dtypes.items():
        if dtype.kind not in "biuf":
            raise TypeError(
                f"{kind} must hold numbers only, but column {name!r} holds {dtype}; drop it, or "
                "make it the index with set_index"
            )
    named = list(frame.columns) != list(range(frame.shape[1]))
    return frame.to_numpy(float, na_value=np.nan), tuple(map(str, frame.columns)) if named else None


def _slices(values: np.ndarray) -> Iterator[slice]:
    step = max(1, _SLICE // values.shape[1])
    return (slice(start, start + step) for start in range(0, len(values), step))


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An empty array on a 64-byte boundary, which JAX's CPU back end uses without a copy."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)
