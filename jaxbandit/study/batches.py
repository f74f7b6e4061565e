"""Cutting a study's runs into batches that suit the device.

On a CPU the cut does not depend on the number of cores, so neither do the bits of a result.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit.engine.forms import WRITTEN_OUT_ARMS
from jaxbandit.engine.kernel import Kernel
from jaxbandit.engine.program import BLOCK
from jaxbandit.study.groups import Group

_NARROWEST = 64  # LLVM unrolls a shorter loop over runs where it should vectorise it
_CACHED_ARMS = 2560  # over all runs of a batch
_CPU_STATE_BYTES = 2**28
_ACCELERATOR_BYTES = 2**29
_ACCELERATOR_LANES = 2**21
_LONG_JOB = 500_000  # rounds, one after another
_SHORT_ROUND = 200  # operations
_SHORT_RUN = 256  # rounds


class Plan(NamedTuple):
    """All that decides which runs share a batch. A resumed study keeps its plan."""

    apart: bool
    widths: list[int]
    """The runs in a batch, for each group."""


class Share(NamedTuple):
    """The runs of one cell in one batch."""

    cell: int
    runs: slice
    lanes: slice


class Batch(NamedTuple):
    number: int
    group: Group
    kernel: Kernel
    lanes: range
    """Lane i of a group is run i % runs_per_cell of cell i // runs_per_cell."""

    def shares(self) -> Iterator[Share]:
        each, start = self.group.runs_per_cell, self.lanes.start
        for cell in range(start // each, math.ceil(self.lanes.stop / each)):
            low, high = max(start, cell * each), min(self.lanes.stop, (cell + 1) * each)
            yield Share(
                cell, slice(low - cell * each, high - cell * each), slice(low - start, high - start)
            )


def wants_cells_apart(runs: int, devices: list[Any]) -> bool:
    """What all runs of a batch share is computed once; but a GPU wants the widest batch."""
    return devices[0].platform == "cpu" and runs >= 8 * _NARROWEST * len(devices)


def lane_bytes(group: Group) -> int:
    """The working memory of one run: its state, and about as much again several times over."""
    arms = group.cells[0].arena.game.arms
    return 4 * sum(x.size * x.dtype.itemsize for x in group.program.state) + 32 * arms


def batch_widths(groups: list[Group], devices: list[Any], curve_bytes: int) -> list[int]:
    """`curve_bytes` is what a batch holds of one run's curves."""
    if devices[0].platform == "cpu":
        total = sum(group.lanes for group in groups) // len(devices)
        return [min(_cpu_width(group, total) * len(devices), _padded(group)) for group in groups]
    widths = []
    for group in groups:
        fitting = _ACCELERATOR_BYTES // (lane_bytes(group) + curve_bytes)
        most = max(1, min(fitting, _ACCELERATOR_LANES)) * len(devices)
        count = math.ceil(group.lanes / most / jax.process_count()) * jax.process_count()
        widths.append(math.ceil(group.lanes / count))
    return widths


def _padded(group: Group) -> int:
    return math.ceil(group.lanes / _NARROWEST) * _NARROWEST


def _cpu_width(group: Group, total: int) -> int:
    """As wide as fits the cache, while padding stays small and there are batches to share out."""
    if group.lanes <= 4 or lane_bytes(group) * _NARROWEST > _CPU_STATE_BYTES:
        return 1
    # A short run is over so soon that the cost of each call outweighs that of leaving the cache.
    width, cached = 1024, _CACHED_ARMS * (4 if group.horizon <= _SHORT_RUN else 1)
    while width > _NARROWEST and (
        width * group.cells[0].arena.game.arms > cached
        or total < 8 * width
        or -group.lanes % width > group.lanes / 16
    ):
        width //= 2
    return width


def batches_of(
    groups: list[Group], plan: Plan, devices: list[Any], rounds: np.ndarray
) -> list[Batch]:
    batches: list[Batch] = []
    for group, width in zip(groups, plan.widths, strict=True):
        count = math.ceil(group.lanes / width)
        stops = int(np.searchsorted(rounds, group.horizon, "right"))
        unroll = None if devices[0].platform == "cpu" else _unroll(group, stops, count)
        kernel = _kernel(group.program, width, tuple(devices[:width]), unroll)
        for start in range(0, group.lanes, width):
            lanes = range(start, min(start + width, group.lanes))
            batches.append(Batch(len(batches), group, kernel, lanes))
    return batches


def _unroll(group: Group, stops: int, batches: int) -> int | None:
    """Rounds to a pass on an accelerator. More saves launches, but takes seconds to compile."""
    if group.horizon < 2 * BLOCK * stops:  # up to a block is played in vain at each checkpoint
        return None
    if group.horizon * batches < _LONG_JOB or group.program.operations > _SHORT_ROUND:
        return 1
    return 4 if group.cells[0].arena.game.arms <= WRITTEN_OUT_ARMS else 8


_kernel = functools.lru_cache(maxsize=256)(Kernel)
