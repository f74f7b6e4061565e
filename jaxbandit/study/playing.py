"""Playing one batch, a leg at a time, and what it yields."""

import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit.core.random import seed_words
from jaxbandit.engine.conformance import Audit
from jaxbandit.engine.kernel import Kernel
from jaxbandit.engine.program import Leg
from jaxbandit.study.batches import Batch
from jaxbandit.study.request import Request

Arrays = dict[str, np.ndarray]

LEG_SECONDS = 0.2  # how often progress is known, and Ctrl-C heard
_FIRST_LEG = 2**24  # arm-rounds, before the speed is known


class Standing(NamedTuple):
    """How far a batch has come. Later legs add to `curves` but change nothing in it."""

    done: int
    state: list[Any]
    curves: Arrays
    """By record: (checkpoint, [arm,] lane); if averaged, (checkpoint, [arm,] share, 2) with each
    share's mean and sum of squared deviations. Also each regret's `final_` value by lane."""


class Referee:
    """Plays the batches of one study. Safe to use from several threads."""

    def __init__(self, request: Request, rounds: np.ndarray) -> None:
        self.request, self.rounds = request, rounds
        self._seed = np.array(seed_words(request.seed), np.uint32)
        self._strides: dict[int, int] = {}
        self._placed: dict[tuple[int, int], jax.Array] = {}
        self._lock = threading.Lock()

    def _stops(self, done: int) -> int:
        """How many checkpoints lie within the first `done` rounds."""
        return int(self.rounds.searchsorted(done, "right"))

    def legs(self, batch: Batch, saved: Arrays | None) -> Iterator[Standing]:
        """The standing after each leg, from the start or from what `pack` gave."""
        kernel, horizon = batch.kernel, batch.group.horizon
        compiled, inputs = kernel.compiled(), self._inputs(batch)
        done, state, curves = self._unpack(batch, saved)
        guess = max(1, _FIRST_LEG // (kernel.target.runs * batch.group.cells[0].arena.game.arms))
        while done < horizon:
            stride, first = self._strides.get(id(kernel), guess), self._stops(done)
            end = min(done + stride, horizon)
            stops = self.rounds[first : min(self._stops(end), first + kernel.slots)]
            end = int(stops[-1]) if len(stops) == kernel.slots else end
            padded = np.full(kernel.slots, end, np.int32)
            padded[: len(stops)] = stops
            count = len(stops) + (not len(stops) or stops[-1] < end)

            began = time.perf_counter()
            state, readings = compiled(*inputs, state, Leg(np.int32(done), padded, np.int32(count)))
            readings = [np.asarray(reading) for reading in readings]
            fitting = (end - done) * LEG_SECONDS / (time.perf_counter() - began)
            self._strides[id(kernel)] = max(1, int(min(fitting, 8 * stride)))

            self._store(batch, curves, readings, slice(first, first + len(stops)), count)
            done = end
            yield Standing(done, state, curves)

    def _inputs(self, batch: Batch) -> tuple[list[Any], np.ndarray, np.ndarray]:
        kernel, group, runs = batch.kernel, batch.group, self.request.runs
        lanes = kernel.padded(np.arange(batch.lanes.start, batch.lanes.stop))
        cells, positions = np.divmod(lanes, group.runs_per_cell)
        settings = [
            value[..., cells] if varies else self._shared(value, kernel)
            for value, varies in zip(group.settings, group.program.varying_settings)
        ]
        return settings, self._seed, (runs.start + runs.step * positions).astype(np.uint32)

    def _shared(self, value: np.ndarray, kernel: Kernel) -> Any:
        """A matrix may be a large table, so it goes to the devices once for the whole study."""
        if value.ndim < 2:
            return value
        with self._lock:
            if (key := (id(value), len(kernel.devices))) not in self._placed:
                self._placed[key] = jax.device_put(value, kernel.sharding())
            return self._placed[key]

    def _store(
        self, batch: Batch, curves: Arrays, readings: list[np.ndarray], slots: slice, count: int
    ) -> None:
        group, lanes = batch.group, len(batch.lanes)
        total = self._stops(group.horizon)
        records = group.cells[0].match.records
        for record, reading, varies in zip(records, readings, group.program.varying_readings):
            if isinstance(record, Audit):
                record.raise_if_broken(reading[count - 1])
                continue
            values = reading[: slots.stop - slots.start]
            values = values[..., :lanes] if varies else values[..., None]
            values = np.broadcast_to(values, (*values.shape[:-1], lanes))
            if self.request.average:
                if record.unit == "regret" and slots.stop == total:
                    curves[f"final_{record.name}"] = values[-1].copy()
                values = np.stack([_moments(values[..., s.lanes]) for s in batch.shares()], -2)
            if record.name not in curves:
                curves[record.name] = np.empty((total, *values.shape[1:]), values.dtype)
            curves[record.name][slots] = values

    def pack(self, batch: Batch, standing: Standing) -> Arrays:
        """An unfinished batch as plain arrays, which fit any number of devices."""
        arrays = {".done": np.array(standing.done)}
        for i, (leaf, varies) in enumerate(zip(standing.state, batch.group.program.varying_state)):
            arrays[f".{i}"] = (
                np.asarray(leaf)[..., : len(batch.lanes)] if varies else np.asarray(leaf)
            )
        names = [record.name for record in self.request.records]
        return arrays | {
            name: standing.curves[name][: self._stops(standing.done)] for name in names
        }

    def _unpack(self, batch: Batch, saved: Arrays | None) -> Standing:
        kernel, blank = batch.kernel, batch.kernel.blank_state
        if saved is None:
            return Standing(0, blank, {})
        state = [saved[f".{i}"] for i in range(sum(name.startswith(".") for name in saved) - 1)]
        varying = batch.group.program.varying_state
        expected = [(x.ndim, x.dtype) for x in blank]
        if [(x.ndim, x.dtype) for x in state] != expected:  # saved by another version
            return Standing(0, blank, {})
        state = [kernel.padded(leaf) if varies else leaf for leaf, varies in zip(state, varying)]
        curves = {}
        for record in self.request.records:
            kept = saved[record.name]
            shape = (self._stops(batch.group.horizon), *kept.shape[1:])
            curves[record.name] = np.empty(shape, kept.dtype)
            curves[record.name][: len(kept)] = kept
        return Standing(int(saved[".done"]), state, curves)


def _moments(values: np.ndarray) -> np.ndarray:
    deviations = values.astype(np.float64, order="C")
    mean = deviations.mean(axis=-1)
    deviations -= mean[..., None]
    return np.stack([mean, np.einsum("...i,...i", deviations, deviations)], axis=-1)
