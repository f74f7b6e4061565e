"""Replays a file of real losses, such as the one from co2_table.py, and compares the learners."""

from pathlib import Path

import typer

import jaxbandit as jb


def main(losses: Path, out: Path = Path("results/replay"), runs: int = 1000):
    learners = {
        # Nothing is random for the first two, so each is computed once whatever `runs` is.
        "Hedge": jb.Hedge(),
        "Fixed Share": jb.FixedShare(switches=10),
        "EXP3": jb.Exp3(),
        "EXP3-IX": jb.Exp3IX(),
        "Tsallis-INF": jb.TsallisINF(),
    }
    result = jb.simulate(learners, jb.Table.read(losses=losses), runs=runs)
    differences = jb.compare(result, baseline="EXP3")
    jb.save_csv(differences, out / "differences.csv")
    jb.plot.regret(result).figure.savefig(out / "regret.png", dpi=150)
    print(jb.summary(result).round(2).to_string(), differences.round(3), sep="\n\n")


if __name__ == "__main__":
    typer.run(main)
