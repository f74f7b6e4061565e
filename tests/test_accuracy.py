"""Float32 against float64, where naive sums and weights fail."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference as ref
from numpy.testing import assert_allclose
from support import on_table, regret_on, stretches

import jaxbandit as jb
from jaxbandit.learners.stochastic import kl_lower_limit

RATES = [1e-6, 1e-4, 1e-2, 1, 100]
NOISE = np.random.default_rng(1).random((200_000, 3))


def close(expected):
    return pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_long_sums_do_not_drift():
    result = on_table(jb.Hedge(), stretches((0.1, 0.1), 10**6), dtype="float32", record="loss")
    assert result.final_regret == 0
    assert result.loss[0, -1] == pytest.approx(100_000, rel=1e-6)


def test_the_learners_own_sums_do_not_drift():
    losses = stretches((0.1, 0.9), 250_000, (0.7, 0.3), 750_000)
    expected = ref.hedge_regret(losses, np.sqrt(8 * np.log(2) / 1e6))
    assert expected == pytest.approx(294.8, abs=0.05)
    assert regret_on(jb.Hedge(), losses, dtype="float32") == close(expected)


@pytest.mark.parametrize(
    "losses",
    [
        NOISE,
        stretches((0.5, 0.5001, 0.9), 200_000),
        0.7 + 1e-4 * NOISE + [0, 1e-4, 1e-4],
        stretches((0.3, 0.6, 1), 70_000, (0.6, 0.3, 1), 130_000),
    ],
    ids=["noise", "close", "close and noisy", "reversal"],
)
def test_rates_from_tiny_to_huge(losses):
    found = on_table(jb.Hedge(jb.Grid(RATES)), losses, dtype="float32").final_regret[:, 0]
    assert found.values == close([ref.hedge_regret(losses, eta) for eta in RATES])


def test_past_two_to_the_24_rounds():
    horizon, switch, eta = 2**24 + 2**20, 2**22, 1e-3
    sure = jb.Switching(losses=[[0, 1], [1, 0]], at=[switch])
    result = jb.simulate(jb.Hedge(eta), sure, horizon=horizon, runs=1, record=["pulls", "loss"])
    expected = ref.hedge_regret(stretches((0, 1), 10**5, (1, 0), 3 * 10**5), eta)
    assert result.final_regret.item() == close(expected)
    assert result.pulls[0, -1].sum() == horizon


@pytest.mark.parametrize(
    "learner", [jb.FixedShare(), jb.FixedShare(1e-6), jb.FixedShare(100), jb.AdaHedge()], ids=str
)
def test_other_full_information_learners(learner):
    losses = NOISE * [1, 0.99, 1]
    assert regret_on(learner, losses, dtype="float32") == close(regret_on(learner, losses))


def test_switching_regret_does_not_drift():
    losses = stretches((0.1, 0.9), 250_000, (0.7, 0.3), 250_000, (0.2, 0.3), 500_000)
    single, double = (
        on_table(jb.Hedge(), losses, dtype=dtype, record=jb.SwitchingRegret(1))
        for dtype in ("float32", "float64")
    )
    assert single.switching_regret.values == close(double.switching_regret.values)


def test_any_larger_rate_tends_to_follow_the_leader():
    losses, huge = NOISE[:300], jb.Grid([1e6, 1e20, 1e38, 1e300])
    leader = regret_on(jb.FTL(), losses)
    followers = [jb.Hedge(huge), jb.FTRL(jb.Tsallis(), huge), jb.FTPL(huge), jb.FixedShare(huge, 0)]
    assert_allclose(
        on_table(followers, losses, dtype="float32").final_regret[[0, 1, 3]], leader, rtol=1e-4
    )
    others = [
        *followers,
        jb.Exp3(huge),
        jb.Exp3IX(huge),
        jb.TsallisINF(huge),
        jb.FixedShare(huge, 0.1),
    ]
    others += [jb.Exp3S(scale=huge.map(lambda x: x / 10)), jb.Exp3P(huge), jb.PSim(jb.Hedge(huge))]
    assert np.isfinite(on_table(others, losses, dtype="float32", runs=16).regret).all()


@pytest.mark.parametrize("learner", [jb.Exp3(gamma=0.1), jb.Exp3Gains(0.1)], ids=str)
def test_weights_neither_overflow_nor_vanish(learner):
    result = on_table(learner, stretches((0, 1), 20_000), dtype="float32", record="probs")
    assert_allclose(result.probs[0, -1], [0.95, 0.05], atol=1e-6)


def test_an_arm_recovers_in_float32():
    losses = stretches((0, 1), 1000, (1, 0), 3000)
    assert regret_on(jb.Hedge(1), losses, dtype="float32") == close(1.464164)


@pytest.mark.parametrize("arms", [2, 10, 100, 10_000])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-11)])
def test_tsallis_normalisation_converges(arms, dtype, tolerance):
    margins = np.geomspace(1e-2, 1e4, 40)[:, None]
    totals = np.vstack([margins * (np.arange(arms) > 0), margins * np.linspace(0, 1, arms) ** 2])
    with jax.enable_x64(dtype == "float64"):
        found = jax.jit(jax.vmap(lambda x: jb.Tsallis().minimizer(x, 1.0)))(totals)
    assert_allclose(found, [ref.tsallis(row, 1.0) for row in totals], rtol=tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 3e-6), ("float64", 1e-10)])
def test_kl_limit_converges(dtype, tolerance):
    means = [0, 1e-6, 1e-3, 0.05, 0.3, 0.5, 0.8, 0.99, 1 - 1e-5, 1]
    means, budgets = (x.ravel() for x in np.meshgrid(means, np.geomspace(1e-8, 20, 30)))
    with jax.enable_x64(dtype == "float64"):
        found = jax.jit(kl_lower_limit)(jnp.asarray(means), jnp.asarray(budgets))
    assert_allclose(found, list(map(ref.kl_limit, means, budgets)), atol=tolerance, rtol=0)
