"""Any learner, one round at a time, from a plain Python loop."""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core.checks import (
    MAX_ARMS,
    check_array,
    check_no_grid,
    check_number,
    check_type,
    whole,
)
from jaxbandit.core.protocols import Feedback, Game, Learner, State
from jaxbandit.core.sums import settled
from jaxbandit.engine.conformance import audit_of, check_learner
from jaxbandit.engine.match import blank_round, decide, keys_of, on_device, strong
from jaxbandit.engine.rollout import run_key


class Player:
    """Plays a learner on losses that arrive one at a time, with the simulator's update code.

    Args:
        learner: any learner.
        arms: how many.
        horizon: what the defaults are tuned for; needed only if they depend on it.
        seed: gives the draws that the learner makes in run 0 of `simulate` with this seed.

    >>> import jaxbandit as jb
    >>> player = Player(jb.Hedge(alpha=0.5), arms=2)
    >>> arm = player.act()
    >>> player.observe(losses=[0, 1])
    >>> player.probs.round(3)
    array([0.667, 0.333])
    """

    def __init__(
        self, learner: Learner, *, arms: int, horizon: int | None = None, seed: int = 0
    ) -> None:
        check_type("learner", learner, Learner, "a learner such as Hedge()")
        check_no_grid("Player", learner)
        self.arms = whole("arms", arms, 1, MAX_ARMS)
        game = Game(self.arms, 2**20 if horizon is None else whole("horizon", horizon))
        check_learner(learner, game)
        tuned, other = (on_device(learner.tuned(g)) for g in (game, game._replace(horizon=2**24)))
        if horizon is None and not eqx.tree_equal(tuned, other):
            raise ValueError(
                f"The defaults of {learner!r} depend on the horizon: pass horizon=, or choose "
                'settings that do not, such as eta="anytime"'
            )
        self._audit, self._key = audit_of(learner), run_key(seed, 0)
        self._step = jax.jit(functools.partial(_step, tuned))
        self._full_information = tuned.full_information
        self.t = 1
        """The coming round."""
        start = strong(tuned.init(self.arms, keys_of(self._key, 0).learner))
        self._advance(start, *decide(tuned, start, jnp.int32(1), keys_of(self._key, 1)))

    @property
    def probs(self) -> np.ndarray:
        """The distribution of the coming round."""
        return np.array(self._probs, np.float64)

    def act(self) -> int:
        """The arm drawn for the coming round; the same until `observe` is called."""
        return int(self._arm)

    def observe(
        self, *, loss: float | None = None, losses: Any = None, arm: int | None = None
    ) -> None:
        """Ends the round.

        Args:
            loss: the played arm's loss, for a bandit learner.
            losses: every arm's loss. A bandit learner is told the played arm's alone.
            arm: the arm that was played, to replay a history; by default the one drawn.
        """
        arm = self.act() if arm is None else whole("arm", arm, 0, self.arms - 1)
        if not self.probs[arm] > 0:
            raise ValueError(f"arm {arm} has probability 0 in round {self.t}, so was not played")
        if (loss is None) == (losses is None) or (self._full_information and losses is None):
            wanted = "losses=, each arm's" if self._full_information else "one of loss= and losses="
            raise TypeError(f"observe needs {wanted}")
        if losses is not None:
            check_array(f"losses in round {self.t}", losses, ("arm",))
            losses = np.asarray(losses, self._probs.dtype)
            if len(losses) != self.arms:
                raise ValueError(f"losses must have {self.arms} values, got {len(losses)}")
            loss = losses[arm]
        check_number(f"loss in round {self.t}", loss, "[0, 1]")
        told: Any = np.int32(self.t), self._key, np.int32(arm), self._probs.dtype.type(loss)
        feedback = Feedback._make([*told, self._probs, losses if self._full_information else None])
        self.t += 1
        self._advance(*self._step(self.state, feedback))

    def _advance(self, state: State, probs: Array, arm: Array) -> None:
        self.state, self._probs, self._arm = state, probs, arm
        if self._audit is not None:
            round = blank_round(self.arms, state)._replace(t=jnp.int32(self.t), probs=probs)
            firsts = self._audit.update(self._audit.init(round), round)
            self._audit.raise_if_broken(np.array(firsts))


def _step(learner: Learner, state: State, feedback: Feedback) -> tuple[State, Array, Array]:
    t, key = feedback.t, feedback.key
    state = learner.update(state, feedback._replace(key=keys_of(key, t).learner))
    state = settled(strong(state))
    return state, *decide(learner, state, t + 1, keys_of(key, t + 1))
