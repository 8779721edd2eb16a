"""A picture of the PPCA fit times in a results file."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bench.contenders import GAP_PEERS, MEAN_FILL, ours
from bench.judge import ACCURACY_MARGIN
from bench.trial import Outcome, Trial
from bench.workloads import SWEEP, WORKLOADS

CONTENDERS = [ours(), MEAN_FILL, *GAP_PEERS]
# Okabe and Ito's colours, which stay distinct to colour-blind readers.
COLOURS = ["#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7"]


def draw_chart(results: dict[str, Any], path: Path) -> None:
    timed = {name: timed_fits(results, name) for name in WORKLOADS if name not in SWEEP}
    compared = {name: fits for name, fits in timed.items() if len(fits) > 1}
    if not compared:
        raise ValueError("these results compare no PPCA fits; run the ppca suite")

    figure = Figure(figsize=(9, 1.8 + 0.5 * len(compared)), layout="constrained")
    axes = figure.subplots()
    for row, fits in enumerate(compared.values()):
        our_error = fits.get(0, Outcome("not run")).quality.get("RMSE", float("inf"))
        axes.axhspan(row - 0.5, row + 0.5, color="0.95" if row % 2 else "white", zorder=0)
        for place, outcome in fits.items():
            accurate = outcome.quality.get("RMSE", float("inf")) <= ACCURACY_MARGIN * our_error
            axes.plot(
                outcome.seconds,
                row + 0.7 * (place / (len(CONTENDERS) - 1) - 0.5),  # equal times stay apart
                marker=">" if outcome.status == "timed out" else "o",
                color=COLOURS[place],
                fillstyle="full" if accurate else "none",
            )
    axes.set_yticks(range(len(compared)), list(compared))
    axes.set(xscale="log", ylim=(len(compared) - 0.5, -0.5), xlabel="seconds")
    axes.set_title("Time to fit a matrix with gaps")
    axes.grid(axis="x", color="0.85")
    figure.legend(handles=legend_entries(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=150)


def timed_fits(results: dict[str, Any], workload: str) -> dict[int, Outcome]:
    """The outcomes that have a time, by place in CONTENDERS."""
    records = [results["trials"].get(Trial(workload, contender).key) for contender in CONTENDERS]
    outcomes = {place: Outcome(**r["outcome"]) for place, r in enumerate(records) if r}
    return {place: outcome for place, outcome in outcomes.items() if outcome.seconds}


def legend_entries() -> list[Line2D]:
    entries = [
        (c.library, colour, "o", "full") for c, colour in zip(CONTENDERS, COLOURS, strict=True)
    ]
    entries += [
        (f"RMSE over {ACCURACY_MARGIN - 1:.0%} above unmix", "0.4", "o", "none"),
        ("stopped at the limit", "0.4", ">", "none"),
    ]
    return [
        Line2D([], [], label=label, color=colour, marker=marker, fillstyle=fill, linestyle="")
        for label, colour, marker, fill in entries
    ]
