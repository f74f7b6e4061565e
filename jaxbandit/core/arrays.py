"""Small operations over arms and states that several learners share."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def float_limits() -> Any:
    """Of the precision in force; `jnp.finfo(float)` describes float64 even where it is off."""
    return jnp.finfo(jnp.result_type(float))


def is_arm(arm: Array, arms: int) -> Array:
    """A mask of one arm; all false for a number that is no arm's."""
    return jnp.arange(arms, dtype=jnp.int32) == arm


def one_hot(arm: Array, arms: int) -> Array:
    return is_arm(arm, arms).astype(float)


def normalized(weights: Array) -> Array:
    return weights * (1 / jnp.sum(weights))


def on_minimum(scores: Array) -> Array:
    """The uniform distribution on the arms of least score."""
    return normalized((scores <= jnp.min(scores)).astype(float))


def mixed(probs: Array, share: Any) -> Array:
    """`probs` with a share given to the uniform distribution."""
    return probs + share * (1 / len(probs) - probs)


def choose(condition: Array, yes: Any, no: Any) -> Any:
    """`jnp.where` over whole states."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), yes, no)


def cast(value: Any, dtype: np.dtype) -> Any:
    """A setting as the loop holds it. A rate too large for `dtype` becomes its largest number."""
    if isinstance(value, jax.core.Tracer):
        return value
    value = np.asarray(value)
    if value.dtype.kind in "iu" and dtype == np.float32:
        return value.astype(jax.dtypes.canonicalize_dtype(value.dtype), copy=False)
    if value.dtype.kind != "f" or (value.dtype == dtype and value.ndim > 1):  # a table stays put
        return value
    largest = float(np.finfo(dtype).max)
    return np.clip(value.astype(np.float64), -largest, largest).astype(dtype)
