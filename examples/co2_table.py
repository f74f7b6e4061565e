"""Makes a real table of losses: four forecasters' errors on weekly CO₂ at Mauna Loa, 1958 to 2001.

The measurements are C. D. Keeling and T. P. Whorf's (Carbon Dioxide Information Analysis Center,
2004). They are in the public domain, and statsmodels ships them: `pip install statsmodels`.
"""

from pathlib import Path

import pandas as pd
import typer
from statsmodels.datasets import co2

WORST_ERROR = 2.0  # ppm; a larger error counts as this one, so that losses lie in [0, 1]


def main(out: Path = Path("results/co2.csv")):
    level = co2.load_pandas().data["co2"].rename_axis("week")
    past = level.ffill().shift()
    forecasts = pd.DataFrame(
        {
            "last week": past,
            "trend": past + past.diff(4) / 4,
            "season": past + past.diff().shift(51),
            "last year": past.shift(51) + past.diff(52).rolling(8).mean(),
        }
    )
    errors = forecasts.sub(level, axis="index").dropna()
    out.parent.mkdir(parents=True, exist_ok=True)
    ((errors / WORST_ERROR) ** 2).clip(upper=1).round(6).to_csv(out)
    print(f"Wrote {len(errors):,} weeks to {out}")


if __name__ == "__main__":
    typer.run(main)
