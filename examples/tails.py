"""Tails and growth of realised regret, EXP3 against EXP3-IX, when the best arm changes halfway.

At full size it plays 67 billion rounds. If it is stopped, the same command carries on.
"""

from pathlib import Path

import numpy as np
import typer

import jaxbandit as jb

METRIC = "realized_regret"


def stages(arms):
    """Arm 0 leads in the first half; arm 1 leads by more in the second, and so overall."""
    means = np.full((2, arms), 0.5)
    means[0, 0], means[1, 1] = 0.4, 0.3
    return means


def main(out: Path = Path("results/tails"), longest: int = 10**6, runs: int = 10_000):
    arms = jb.Grid([2, 10, 100], name="arms")
    horizon = jb.Grid([longest // 10**power for power in (3, 2, 1, 0)])
    result = jb.simulate(
        {"EXP3": jb.Exp3(), "EXP3-IX": jb.Exp3IX()},
        jb.Switching(losses=arms.map(stages), at=horizon.map(lambda rounds: [rounds // 2])),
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
