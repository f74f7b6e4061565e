"""A match traced once, and the loop that plays a batch of its runs from checkpoint to checkpoint."""

import functools
import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core import random
from jaxbandit.core.sums import settled
from jaxbandit.engine.forms import Operand, Target
from jaxbandit.engine.match import Match
from jaxbandit.engine.runs_last import Trace

BLOCK = 32
"""Rounds between settlings of the learner's totals. Blocks start at multiples of it, so that
neither checkpoints nor interruptions change how anything is rounded."""

_WORD = jax.ShapeDtypeStruct((), jnp.uint32)
_ROUND = jax.ShapeDtypeStruct((), jnp.int32)


class Leg(NamedTuple):
    """A stretch of play: on from round `start`, reading the records after each of `stops`."""

    start: Any
    stops: Any
    count: Any
    """How many of `stops` are meant."""


class Program:
    """The operations of a match, on flat lists of arrays.

    Args:
        build: makes the match from its traced settings.
        settings: their shapes and dtypes.
        varying: which of them differ between the runs of a batch.
    """

    def __init__(
        self,
        build: Callable[[Sequence[Any]], Match],
        settings: Sequence[Any],
        varying: Sequence[bool],
    ) -> None:
        self.settings, self.varying_settings = list(settings), list(varying)
        count, structure = len(settings), None

        def unpack(inputs: Sequence[Any]) -> tuple[Match, Array, Any]:
            state = None if structure is None else structure.unflatten(inputs[count + 2 :])
            return build(inputs[:count]), random.as_key(*inputs[count : count + 2]), state

        def init(*inputs: Any) -> list[Any]:
            nonlocal structure
            match, key, _ = unpack(inputs)
            leaves, structure = jax.tree.flatten(match.init(key))
            return leaves

        def play(*inputs: Any) -> list[Any]:
            match, key, position = unpack(inputs[:-1])
            position = match.play(position, inputs[-1], key)
            # Where nothing is random, rounding errors repeat rather than cancel.
            exact = match.learner.full_information and not match.learner.hides_distribution
            return jax.tree.leaves(settled(position) if exact and not match.noisy else position)

        def settle(*inputs: Any) -> list[Any]:
            return jax.tree.leaves(settled(unpack(inputs)[2]))

        def read(*inputs: Any) -> Sequence[Any]:
            match, _, position = unpack(inputs)
            return match.read(position)

        given = [*settings, _WORD, _WORD]
        self._init = Trace(init, given)
        self.state = self._init.shapes
        self._play = Trace(play, [*given, *self.state, _ROUND])
        self._settle = Trace(settle, [*given, *self.state])
        self._read = Trace(read, [*given, *self.state])
        self.readings = self._read.shapes
        self.varying_state, self.varying_readings = self._spread([*varying, True, True])
        self.is_random = any(self._spread([False] * count + [True, True])[1])
        """Whether the runs of one cell can differ at all."""

    def _spread(self, given: list[bool]) -> tuple[list[bool], list[bool]]:
        """The parts of the state, and the readings, that the varying inputs ever reach."""
        state, before = self._init.varying(given), None
        while state != before:
            before = state
            played, tidied = self._play.varying(given + state), self._settle.varying(given + state)
            state = list(map(any, zip(state, played, tidied)))
        return state, self._read.varying(given + state)

    @functools.cached_property
    def digest(self) -> str:
        """Equal for two programs that compute the same, under one version of JAX."""
        digest = hashlib.sha256(str((self.settings, self.state, self.readings)).encode())
        for trace in (self._init, self._play, self._read):
            steps = [(s.primitive.name, s.params, s.inputs, s.outputs) for s in trace.steps]
            digest.update(re.sub(r"0x[0-9a-f]+", "", str((steps, trace.outputs))).encode())
            for value in trace.constants.values():
                is_key = jnp.issubdtype(value.dtype, jax.dtypes.prng_key)
                digest.update(np.asarray(jax.random.key_data(value) if is_key else value).tobytes())
        return digest.hexdigest()

    def advance(
        self,
        target: Target,
        unroll: int,
        settings: list[Array],
        seed: Array,
        runs: Array,
        state: list[Array],
        leg: Leg,
    ) -> tuple[list[Array], list[Array]]:
        """The state after a leg, and each record at its stops. A leg from 0 ignores `state`."""
        words = random.threefry(seed[0], seed[1], runs, jnp.zeros_like(runs))
        given = [*map(Operand, settings, self.varying_settings), *(Operand(w, True) for w in words)]

        def apply(trace: Trace, state: list[Array], *extra: Array) -> list[Array]:
            operands = [*given, *map(Operand, state, self.varying_state)]
            batched = self.varying_readings if trace is self._read else self.varying_state
            return trace([*operands, *(Operand(x, False) for x in extra)], batched, target)

        def play_block(done: Array, end: Array, state: list[Array]) -> list[Array]:
            """The rounds after `done` up to `end`, all within one block."""
            if unroll == 1:
                return lax.fori_loop(done, end, lambda t, s: apply(self._play, s, t + 1), state)

            # A GPU waits for the host at each pass of a loop of unknown length. So play all
            # the block, and keep the rounds that count.
            def play_if_due(offset: Array, state: list[Array]) -> list[Array]:
                t = done - done % BLOCK + offset
                return _where((done <= t) & (t < end), apply(self._play, state, t + 1), state)

            return lax.fori_loop(jnp.int32(0), jnp.int32(BLOCK), play_if_due, state, unroll=unroll)

        def to_stop(slot: Array, carry: Any) -> Any:
            done, state, curves = carry
            stop = leg.stops[slot]

            def next_block(carry: Any) -> Any:
                done, state = carry
                end = done + jnp.minimum(stop - done, BLOCK - done % BLOCK)
                state = play_block(done, end, state)
                return end, _where(end % BLOCK == 0, apply(self._settle, state), state)

            done, state = lax.while_loop(lambda carry: carry[0] < stop, next_block, (done, state))
            values = apply(self._read, state)
            curves = [
                lax.dynamic_update_index_in_dim(*pair, slot, 0) for pair in zip(curves, values)
            ]
            return done, state, curves

        state = _where(leg.start == 0, apply(self._init, []), state)
        curves = [
            jnp.zeros((len(leg.stops), *shape.shape, *[target.runs] * batched), shape.dtype)
            for shape, batched in zip(self.readings, self.varying_readings)
        ]
        return lax.fori_loop(jnp.int32(0), leg.count, to_stop, (leg.start, state, curves))[1:]


def _where(condition: Array, yes: list[Array], no: list[Array]) -> list[Array]:
    return [a if a is b else lax.select(condition, a, b) for a, b in zip(yes, no)]
