"""Figures of a result. Each takes `ax=`, returns the Axes, and changes no global style."""

from jaxbandit.plot.curves import probs, regret
from jaxbandit.plot.finals import distribution, scaling
from jaxbandit.plot.sweeps import sweep

__all__ = ["distribution", "probs", "regret", "scaling", "sweep"]
