"""An accelerator's form of operations on few arms: one array of runs for each arm.

On a GPU a sum over arms, or any change of shape, ends a kernel, and launching the next costs more
than running it. Written out arm by arm, a round is all elementwise and fuses with its neighbours.

A rule gives a tuple in place of the first axis, or one array, or None to leave it to `forms`.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax

from jaxbandit.engine.forms import ELEMENTWISE, REDUCTIONS, Bind, Operand, Shape, Target, gathered


def fits(shape: Shape, target: Target) -> bool:
    return len(shape) == 1 and target.writes_out(shape[0])


def split(x: Operand, target: Target, arms: int | None = None) -> tuple[Any, ...]:
    """`x` as an array of runs for each of `arms` arms, by default as many as it has."""
    if not x.shape:
        rows = [x.spread(target.runs)]
    elif isinstance(x.value, tuple):
        rows = list(x.value)
    else:
        rows = [Operand(row, x.batched).spread(target.runs) for row in jnp.unstack(x.value)]
    return tuple(rows * ((arms or len(rows)) // len(rows)))


def joined(value: Any) -> Any:
    return jnp.stack(list(map(joined, value))) if isinstance(value, tuple) else value


def _elementwise(bind: Bind, params: Any, shape: Shape, target: Target, *operands: Operand) -> Any:
    if fits(shape, target):
        return tuple(map(bind, *(split(operand, target, shape[0]) for operand in operands)))
    return None


def _broadcast(bind: Bind, params: Any, shape: Shape, target: Target, x: Operand) -> Any:
    return split(x, target, shape[0]) if fits(shape, target) else None


def _reduce(
    combine: Bind, bind: Bind, params: Any, shape: Shape, target: Target, x: Operand
) -> Any:
    if fits(x.shape, target) and not shape:
        return functools.reduce(combine, split(x, target))
    if len(x.shape) == 2 and params["axes"] == (1,) and target.writes_out(max(x.shape)):
        return tuple(functools.reduce(combine, jnp.unstack(row)) for row in joined(x.value))
    return None


def _squeeze(bind: Bind, params: Any, shape: Shape, target: Target, x: Operand) -> Any:
    return x.value[0] if isinstance(x.value, tuple) and x.shape[1:] == shape else None


def _cumsum(bind: Bind, params: Any, shape: Shape, target: Target, x: Operand) -> Any:
    if fits(shape, target) and not params["reverse"]:
        return tuple(itertools.accumulate(split(x, target), lax.add))
    return None


def _dynamic_slice(
    bind: Bind, params: Any, shape: Shape, target: Target, x: Operand, *starts: Operand
) -> Any:
    if x.batched and starts[0].batched and shape == (1, *x.shape[1:]) and fits(shape[1:], target):
        first = jnp.clip(starts[0].value, 0, x.shape[0] - 1) * shape[1]
        flat = joined(x.value).reshape(-1, target.runs)
        return (tuple(gathered(flat, first + column) for column in range(shape[1])),)
    if not (fits(x.shape, target) and shape == (1,)):
        return None
    index, (chosen, *others) = starts[0].spread(target.runs), split(x, target)
    for arm, row in enumerate(others, 1):
        chosen = lax.select(index >= arm, row, chosen)
    return (chosen,)


def _slice(bind: Bind, params: Any, shape: Shape, target: Target, x: Operand) -> Any:
    if fits(x.shape, target) and fits(shape, target) and not params["strides"]:
        return split(x, target)[params["start_indices"][0] : params["limit_indices"][0]]
    return None


RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(ELEMENTWISE, _elementwise),
    **{name: functools.partial(_reduce, combine) for name, combine in REDUCTIONS.items()},
    "broadcast_in_dim": _broadcast,
    "cumsum": _cumsum,
    "dynamic_slice": _dynamic_slice,
    "slice": _slice,
    "squeeze": _squeeze,
}
