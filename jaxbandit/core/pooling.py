"""Means and variances of separate sets of runs, combined without losing digits."""

import math
from typing import Any, NamedTuple


class Moments(NamedTuple):
    runs: int
    mean: Any
    squares: Any
    """The sum of squared deviations from the mean."""

    @property
    def std(self) -> Any:
        """The sample standard deviation; NaN for one run."""
        return (self.squares / (self.runs - 1 or math.nan)) ** 0.5

    def pooled(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque's update."""
        runs, shift = self.runs + other.runs, other.mean - self.mean
        between = shift**2 * (self.runs * other.runs / runs)
        mean = self.mean + shift * (other.runs / runs)
        return Moments(runs, mean, self.squares + other.squares + between)
