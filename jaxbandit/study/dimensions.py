"""Grids to the named dimensions of a result."""

import itertools
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from jaxbandit.core.grid import Grid, grids_in
from jaxbandit.study.identity import describe
from jaxbandit.study.request import Request

RESERVED = ("learner", "environment", "run", "t", "arm")
_RENAME = "give the grid another name, as in Grid(values, name=...)"


class Dimensions(NamedTuple):
    coords: dict[str, np.ndarray]
    """Of the learner, the environment and each grid's dimension, in the result's order."""
    names: dict[Grid, str]
    places: dict[Grid, list[int]]
    """Where each of a grid's values lies along its dimension."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.coords.values()))


def axes_of(*settings: Any) -> list[Grid]:
    return list(dict.fromkeys(grid.axis for _, grid in grids_in(list(settings))))


def find_dimensions(request: Request) -> Dimensions:
    sides: dict[str, Any] = {"learner": request.learners, "environment": request.environments}
    found = [pair for side in sides.values() for pair in grids_in(list(side.values()))]
    found += grids_in(request.horizon, "horizon")
    names = axis_names(found)
    check_free(names.values(), RESERVED)
    if names:
        for pair in itertools.product(*(side.values() for side in sides.values())):
            check_distinct([names[axis] for axis in axes_of(*pair, request.horizon)])

    coords = {name: np.array(list(sides[name])) for name in request.listed}
    places: dict[Grid, list[int]] = {}
    for name in dict.fromkeys(names.values()):
        axes = [axis for axis in names if names[axis] == name]
        coords[name], joined = _joined(name, axes)
        places |= zip(axes, joined)
    return Dimensions(coords, names, places)


def axis_names(found: list[tuple[str, Grid]]) -> dict[Grid, str]:
    """Each grid's own name, or else that of the first setting that takes its values unmapped."""
    names = {grid.axis: "" for _, grid in found}
    for setting, grid in sorted(found, key=lambda pair: pair[1] is not pair[1].axis):
        names[grid.axis] = names[grid.axis] or grid.name or setting
    return names


def check_distinct(names: list[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"Two different grids are named {twice[0]!r}. Use one Grid object for both settings "
            f"to vary them together, or {_RENAME}"
        )


def check_free(names: Iterable[str], taken: Iterable[str]) -> None:
    if clash := set(names).intersection(taken):
        raise ValueError(f"The result already has something named {clash.pop()!r}; {_RENAME}")


def _labels(axis: Grid) -> list[Any] | None:
    """Numbers if all values are, else text if all have a short name, else None."""
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in axis.values):
        return list(axis.values)
    if all(isinstance(value, Real | str | eqx.Module | None) for value in axis.values):
        texts = [value if isinstance(value, str) else repr(value) for value in axis.values]
        # Objects can differ where their names do not, as in two schedules.
        if len(set(texts)) == len(texts) or not isinstance(axis.values[0], eqx.Module):
            return texts
    return None


def _joined(name: str, axes: list[Grid]) -> tuple[np.ndarray, list[list[int]]]:
    """The outer join of the grids of one name, and the places of each one's values in it."""
    found = list(map(_labels, axes))
    labels = [some for some in found if some is not None]
    if len(labels) < len(found):
        if len(axes) > 1 and any(describe(a.values) != describe(axes[0].values) for a in axes):
            raise ValueError(f"Different grids of vectors are named {name!r}; {_RENAME}")
        return np.arange(len(axes[0])), [list(range(len(axes[0])))] * len(axes)
    if any(isinstance(some[0], str) for some in labels):
        labels = [list(map(str, some)) for some in labels]
    keys = [[x if isinstance(x, str) else float(f"{x:.12g}") for x in some] for some in labels]
    shown: dict[Any, Any] = {}
    for some, some_keys in zip(labels, keys):
        if len(set(some_keys)) < len(some):
            raise ValueError(f"The Grid for {name} lists a value twice: {some}")
        for label, key in zip(some, some_keys):
            shown[key] = label if key not in shown or label == key else shown[key]
    order = keys[0] if all(some == keys[0] for some in keys) else sorted(shown)
    place = {key: i for i, key in enumerate(order)}
    return np.array([shown[key] for key in order]), [[place[key] for key in some] for some in keys]
