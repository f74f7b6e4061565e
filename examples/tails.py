"""Tails and growth of realised regret, EXP3 against EXP3-IX, when the best arm changes halfway.

At full size it plays 67 billion rounds. If it is stopped, the same command carries on.
"""

from pathlib import Path

import numpy as np
import typer

import jaxbandit as jb

METRIC = "realized_regret"


def changing(arms, horizon):
    """Arm 0 leads in the first half; arm 1 leads by more in the second, and so overall.

    The lead shrinks as the horizon grows. With a fixed one, a learner that follows the change
    beats every single arm, and its negative regret has no slope on log-log axes.
    """

    def stages(rounds):
        means, lead = np.full((2, arms), 0.5), min(0.25, (arms / rounds) ** 0.5)
        means[0, 0], means[1, 1] = 0.5 - lead, 0.5 - 2 * lead
        return means

    return jb.Switching(losses=horizon.map(stages), at=horizon.map(lambda rounds: [rounds // 2]))


def main(out: Path = Path("results/tails"), longest: int = 10**6, runs: int = 10_000):
    horizon = jb.Grid([longest // 10**power for power in (3, 2, 1, 0)])
    result = jb.simulate(
        {"EXP3": jb.Exp3(), "EXP3-IX": jb.Exp3IX()},
        {f"K={arms}": changing(arms, horizon) for arms in (2, 10, 100)},
        horizon=horizon,
        runs=runs,
        record=[METRIC],
        average=True,
        resume=out / "progress",
    )
    jb.save(result, out / "result.nc")

    quantiles = result[f"final_{METRIC}"].quantile([0.5, 0.95, 0.99], "run")
    table = quantiles.to_series().unstack("quantile")
    growth = jb.growth(result, metric=METRIC)
    jb.save_csv(table.rename_axis(columns=METRIC), out / "quantiles.csv")
    jb.save_csv(growth, out / "growth.csv")
    print(table.round(1), growth.round(3), sep="\n\n")

    jb.plot.scaling(result, metric=METRIC).figure.savefig(out / "scaling.png", dpi=150)
    tail = jb.plot.distribution(result.sel(horizon=longest), metric=METRIC, logy=True)
    tail.figure.savefig(out / "tails.png", dpi=150)


if __name__ == "__main__":
    typer.run(main)
