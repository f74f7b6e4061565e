"""The kinds of built-in learner: leaders, recipes and wrappers."""

from typing import Any

from jax import Array

from jaxbandit.core.checks import check_type
from jaxbandit.core.protocols import (
    Adversary,
    Feedback,
    FullInformationLearner,
    Game,
    Learner,
    State,
)
from jaxbandit.core.settings import is_builtin
from jaxbandit.core.sums import Totals


class Leader(FullInformationLearner):
    """A learner that plays by how far each arm's cumulative loss is behind the best."""

    @property
    def ignores_shifts(self) -> bool:
        return is_builtin(self)  # a user's subclass may read the losses themselves

    def init(self, arms: int, key: Array) -> State:
        return Totals.zeros(arms)

    def update(self, state: State, feedback: Feedback) -> State:
        return state.add(feedback.losses)


class Recipe(Learner):
    """A name from the literature for an assembly of other learners."""

    def parts(self, game: Game) -> Learner:
        raise NotImplementedError

    def tuned(self, game: Game) -> Learner:
        return self.parts(game).tuned(game)

    def bound(self, game: Game, adversary: Adversary) -> float:
        return self.parts(game).bound(game, adversary)


def check_inner(inner: Any, wrapper: Learner, *, full_information: bool = False) -> None:
    check_type("inner", inner, Learner, "a learner such as Hedge()")
    if full_information and not inner.full_information:
        raise ValueError(
            f"{type(wrapper).__name__} needs a full-information learner such as Hedge() as "
            f"inner, got the bandit learner {inner!r}"
        )
