"""The base of learners and environments: an immutable pytree of checked settings."""

import dataclasses
from types import ModuleType
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxbandit.core.grid import as_declared, filled, grids_in, replaced, walk

_CHECKED_AT_ONCE = 100  # of a grid's values; a study checks them all before it starts

Setting = Any
"""A number or array; a `Grid` of them before a study, a tracer inside one."""


class Settings(eqx.Module):
    """Fields are settings. Floats and arrays are traced; ints, text and functions are not."""

    # Equinox would wrap each method in a module of its own at every call, which a grid's
    # thousands of cells pay for.
    __getattribute__ = object.__getattribute__

    def __check_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, as_declared(field, getattr(self, field.name)))
        axes = {grid.axis for _, grid in grids_in(self)}
        if not axes:
            self.validate()
        for axis in axes:
            for position in range(min(len(axis), _CHECKED_AT_ONCE)):
                filled(self, {axis: position})

    def validate(self) -> None:
        """Raise if a setting is wrong. Sees plain values only, a grid's one at a time."""

    def replace(self, **changes: Any) -> Self:
        """A copy with other settings, which are not validated."""
        return replaced(self, changes)

    def __repr__(self) -> str:
        """The call that builds this object, without the settings left at their defaults."""
        shown = []
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if not field.repr or repr(value) == repr(field.default):
                continue
            if isinstance(value, np.ndarray):
                text = str(value.tolist()) if value.size <= 12 else f"<array {value.shape}>"
            else:
                text = getattr(value, "__name__", None) or repr(value)
            shown.append(f"{field.name}={text}")
        return f"{type(self).__name__}({', '.join(shown)})"


def check_overrides(given: Settings, playing: Any, maker: str, methods: tuple[str, ...]) -> None:
    """Many built-in classes only describe the object that plays, which `maker` gives."""
    kind = type(given)
    if type(playing) is not kind and is_builtin(getattr(kind, maker)):
        for method in methods:
            if not is_builtin(getattr(kind, method)):
                base = next(base for base in kind.__mro__ if is_builtin(base))
                raise TypeError(
                    f"{kind.__name__}.{method} would never run, because {base.__name__} hands the "
                    "game to another object. Subclass BanditLearner, FullInformationLearner, "
                    "Environment or Coins instead"
                )


def is_builtin(value: Any) -> bool:
    """Whether this class or function, or this object's class, is one of jaxbandit's."""
    return (getattr(value, "__module__", None) or "").startswith("jaxbandit.")


def foreign_parts(value: Any) -> list[Any]:
    """The user's own objects and functions inside `value`, which no theorem vouches for."""
    return [
        part
        for _, part in walk(value)
        if (isinstance(part, eqx.Module) or callable(part)) and not is_builtin(part)
    ]


def is_traced(*values: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def namespace(*values: Any) -> ModuleType:
    """NumPy, so that defaults are worked out in float64; `jax.numpy` under a user's trace."""
    return jnp if is_traced(*values) else np
