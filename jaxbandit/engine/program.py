"""A match traced once, and the loop that plays a batch of its runs through checkpoints."""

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
from jaxbandit.core.arrays import choose
from jaxbandit.core.settings import foreign_parts
from jaxbandit.core.sums import settled
from jaxbandit.engine.forms import Operand, Target
from jaxbandit.engine.match import Keys, Match
from jaxbandit.engine.runs_last import Trace, in_loop_form
from jaxbandit.engine.written_out import joined

BLOCK = 32
"""Rounds between settlings of the learner's totals. Blocks start at multiples of it, so that
neither checkpoints nor interruptions change how anything is rounded."""

_WORDS = 2 * len(Keys._fields)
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

        def unpack(inputs: Sequence[Any]) -> tuple[Match, Keys, Array, Any]:
            """Every traced function takes the settings, the keys' words, t, and any state."""
            words, (t, *state) = inputs[count : count + _WORDS], inputs[count + _WORDS :]
            keys = Keys(*map(random.as_key, words[::2], words[1::2]))
            return build(inputs[:count]), keys, t, structure and structure.unflatten(state)

        def init(*inputs: Any) -> list[Any]:
            nonlocal structure
            match, keys, _, _ = unpack(inputs)
            leaves, structure = jax.tree.flatten(match.init(keys))
            return leaves

        def play(*inputs: Any) -> list[Any]:
            match, keys, t, position = unpack(inputs)
            position = match.play(position, t, keys)
            # Where nothing is random, rounding errors repeat rather than cancel.
            exact = match.learner.full_information and not match.learner.hides_distribution
            return jax.tree.leaves(settled(position) if exact and not match.noisy else position)

        def settle(*inputs: Any) -> list[Any]:
            return jax.tree.leaves(settled(unpack(inputs)[3]))

        def read(*inputs: Any) -> Sequence[Any]:
            match, _, _, position = unpack(inputs)
            return match.read(position)

        self.is_builtin = not foreign_parts(build(settings))
        given = [*settings, *[_WORD] * _WORDS, _ROUND]
        self._init = Trace(init, given)
        self.state = self._init.shapes
        self._play, self._settle, self._read = (
            Trace(function, given + self.state) for function in (play, settle, read)
        )
        self.readings, self.operations = self._read.shapes, len(self._play.steps)
        by_run = [True] * _WORDS + [False]
        self.varying_state, self.varying_readings = self._spread([*varying, *by_run])
        self.is_random = any(self._spread([False] * count + by_run)[1])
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
    def calls_python(self) -> bool:
        return any(trace.calls_python() for trace in (self._init, self._play, self._read))

    @functools.cached_property
    def digest(self) -> str:
        """Tells programs apart under one version of JAX, but for the Python that they call."""
        digest = hashlib.sha256(str((self.settings, self.state, self.readings)).encode())
        for trace in (self._init, self._play, self._read):
            steps = [(s.primitive.name, s.params, s.inputs, s.outputs) for s in trace.steps]
            digest.update(re.sub(r"0x[0-9a-f]+", "", str((steps, trace.outputs))).encode())
            for value in trace.all_constants():
                is_key = jnp.issubdtype(jax.typeof(value).dtype, jax.dtypes.prng_key)
                digest.update(np.asarray(jax.random.key_data(value) if is_key else value).tobytes())
        return digest.hexdigest()

    def advance(
        self,
        target: Target,
        unroll: int | None,
        settings: list[Array],
        seed: Array,
        runs: Array,
        state: list[Array],
        leg: Leg,
    ) -> tuple[list[Array], list[Array]]:
        """The state after a leg, and each record at its stops. A leg from 0 ignores `state`."""
        run_key = random.threefry(seed[0], seed[1], runs, jnp.zeros_like(runs))
        given = list(map(Operand, settings, self.varying_settings))

        def words_for(trace: Trace, t: Any) -> list[Any]:
            """The words of `keys_of(run_key, t)` that `trace` reads, and None for the others."""
            needed, t = trace.needed[len(settings) :], jnp.asarray(t).astype(jnp.uint32)
            return [
                random.threefry(*run_key, t, jnp.uint32(i // 2))[i % 2] if needed[i] else None
                for i in range(_WORDS)
            ]

        def apply(trace: Trace, state: list[Array], t: Any = 0, words: Any = None) -> list[Array]:
            keys = [Operand(word, True) for word in words or words_for(trace, t)]
            operands = [*given, *keys, Operand(jnp.int32(t), False)]
            batched = self.varying_readings if trace is self._read else self.varying_state
            return trace([*operands, *map(Operand, state, self.varying_state)], batched, target)

        def play_rounds(done: Array, end: Array, state: list[Array]) -> list[Array]:
            """The rounds after `done` up to `end`."""

            # Drawing a round ahead keeps XLA from repeating the hash for each arm.
            def play(done: Array, carry: Any) -> Any:
                state, words = carry
                return apply(self._play, state, done + 1, words), words_for(self._play, done + 2)

            return lax.fori_loop(done, end, play, (state, words_for(self._play, done + 1)))[0]

        def play_block(done: Array, end: Array, state: list[Array]) -> list[Array]:
            """The same for a GPU, where a loop of unknown length waits for the host each pass.

            It plays a whole block, and keeps the rounds that count. Each run counts them for
            itself, since a condition that all runs share would be a kernel of its own.
            """

            def play(offset: Array, carry: Any) -> Any:
                state, left = carry
                dues = [
                    left > 0 if varies else offset < end - done for varies in self.varying_state
                ]
                played = apply(self._play, state, done + offset + 1)
                return list(map(choose, dues, played, state)), left - 1

            start = state, jnp.full(target.runs, end - done)
            return lax.fori_loop(np.int32(0), np.int32(BLOCK), play, start, unroll=unroll)[0]

        def to_stop(slot: Array, carry: Any) -> Any:
            done, state, curves = carry
            stop = leg.stops[slot]

            def next_block(carry: Any) -> Any:
                done, state = carry
                end = done + jnp.minimum(stop - done, BLOCK - done % BLOCK)
                state = (play_block if unroll else play_rounds)(done, end, state)
                return end, choose(end % BLOCK == 0, apply(self._settle, state), state)

            done, state = lax.while_loop(lambda carry: carry[0] < stop, next_block, (done, state))
            values = map(joined, apply(self._read, state))
            curves = [
                lax.dynamic_update_index_in_dim(*pair, slot, 0) for pair in zip(curves, values)
            ]
            return done, state, curves

        state = [
            in_loop_form(Operand(*pair), pair[1], target) for pair in zip(state, self.varying_state)
        ]
        state = choose(leg.start == 0, apply(self._init, []), state)
        curves = [
            jnp.zeros((len(leg.stops), *shape.shape, *[target.runs] * batched), shape.dtype)
            for shape, batched in zip(self.readings, self.varying_readings)
        ]
        _, state, curves = lax.fori_loop(
            jnp.int32(0), leg.count, to_stop, (leg.start, state, curves)
        )
        return list(map(joined, state)), curves
