"""The value that the theory gives each setting on a grid, for plots to mark."""

import dataclasses
import math
from typing import Any

import equinox as eqx

from jaxbandit.core.grid import Grid, replaced, walk
from jaxbandit.core.protocols import Game, Learner
from jaxbandit.study.dimensions import Dimensions


def theory_values(learner: Learner, games: set[Game], dimensions: Dimensions) -> dict[str, float]:
    """By dimension; none where the value differs between the games of the study."""
    settings = {
        dimensions.names[part]: setting
        for setting, part in walk(learner)
        if isinstance(part, Grid) and part.axis is part
    }
    if not settings:
        return {}
    try:
        used = [_with_defaults(learner).tuned(game).used() | {"scale": 1} for game in games]
    except LookupError:
        return {}
    found = {
        name: {float(u.get(setting, math.nan)) for u in used} for name, setting in settings.items()
    }
    return {name: min(x) for name, x in found.items() if len(x) == 1 and math.isfinite(min(x))}


def _with_defaults(module: Any) -> Any:
    changes = {}
    for field in dataclasses.fields(module):
        value = getattr(module, field.name)
        if isinstance(value, eqx.Module):
            changes[field.name] = _with_defaults(value)
        elif any(isinstance(part, Grid) for _, part in walk(value)):
            if field.default is dataclasses.MISSING:
                raise LookupError(field.name)
            changes[field.name] = field.default
    return replaced(module, changes)
