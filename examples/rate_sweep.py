"""How far from the theory's rate is the best one? Four learners, eleven rates, shared draws."""

from pathlib import Path

import numpy as np
import typer

import jaxbandit as jb


def main(out: Path = Path("results/rate-sweep"), horizon: int = 100_000, runs: int = 1000):
    scale = jb.Grid(2.0 ** np.arange(-5, 6))
    learners = {
        "Hedge": lambda scale: jb.Hedge(scale=scale),
        "EXP3": lambda scale: jb.Exp3(scale=scale),
        "EXP3-IX": lambda scale: jb.Exp3IX(scale=scale),
        "PSim": lambda scale: jb.PSim(jb.Hedge(scale=scale)),
    }
    coins = jb.Bernoulli(losses=[0.45] + [0.5] * 9)
    sweep = jb.simulate(
        {name: make(scale) for name, make in learners.items()}, coins, horizon=horizon, runs=runs
    )
    jb.save(sweep, out / "sweep.nc")
    jb.plot.sweep(sweep, logy=True).figure.savefig(out / "sweep.png", dpi=150)
    jb.plot.regret(sweep.sel(scale=1)).figure.savefig(out / "regret.png", dpi=150)
    print("At the theory's rate:", jb.summary(sweep.sel(scale=1)).round(2).to_string(), sep="\n")

    # The runs that chose a rate flatter it, so the winners play new ones.
    best = sweep.final_regret.mean("run").idxmin("scale").to_series()
    winners = {f"{name}, scale {x:g}": learners[name](x) for name, x in best.items()}
    fresh = jb.summary(jb.simulate(winners, coins, horizon=horizon, runs=range(runs, 2 * runs)))
    jb.save_csv(fresh, out / "winners.csv")
    print("\nAt the best rate, on fresh runs:", fresh.round(2).to_string(), sep="\n")


if __name__ == "__main__":
    typer.run(main)
