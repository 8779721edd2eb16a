"""PPCA against ordinary PCA and against the libraries that take gaps."""

from bench.checks import difference
from bench.contenders import GAP_PEERS, ours
from bench.report import Table, format_number, time_and_quality
from bench.runner import Runner
from bench.suites.rows import against_gap_peers, against_ordinary_pca
from bench.workloads import WORKLOADS, Synthetic

# Our time over ordinary PCA's, at most; the best peer's time over ours, at least.
TARGETS: dict[str, tuple[float | None, float | None]] = {
    "tall": (0.5, 100),
    "large": (0.5, 100),
    "outages": (0.5, 100),
    "gappy": (1.5, 100),
    "wide": (0.3, 5),
    "rank50": (6, 15),
    "small": (0.5, 10),
    "pm10": (None, 10),
    "stocks": (None, 10),
    "faces": (None, 10),
    "tall-complete": (1, None),
    "wide-complete": (0.5, None),
}
PEER_TARGETS = {workload: target for workload, (_, target) in TARGETS.items() if target}
LIKELIHOOD_GAP = 1e-6


def against_mean_fill(runner: Runner) -> Table:
    rows = [
        against_ordinary_pca(runner, workload, TARGETS[workload][0])
        for workload in filter(runner.wants, TARGETS)
    ]
    return Table("PPCA against mean-filling and PCA", rows=rows)


def against_best_peer(runner: Runner) -> Table:
    rows = [
        against_gap_peers(runner, workload, PEER_TARGETS[workload])
        for workload in filter(runner.wants, PEER_TARGETS)
    ]
    note = "The best peer is the fastest with an RMSE within 1% of ours, or else the most accurate."
    return Table("PPCA against the best library for gaps", note, rows)


def convergence(runner: Runner) -> Table:
    table = Table("Convergence", "The gap is the log-likelihood that a fit with tol=1e-12 gains.")
    for workload in filter(runner.wants, TARGETS):
        if isinstance(WORKLOADS[workload], Synthetic):
            default = runner.run(workload, ours())
            tight = runner.run(workload, ours(tol=1e-12, max_iter=10_000))
            gap = difference(tight.quality.get("log-lik"), default.quality.get("log-lik"))
            table.rows.append(
                {
                    "workload": workload,
                    "iterations": format_number(default.iterations),
                    "iterations at 1e-12": format_number(tight.iterations),
                    "gap": gap.at_most(LIKELIHOOD_GAP),
                }
            )
    return table


def every_peer(runner: Runner) -> Table:
    rows = [
        {
            "workload": workload,
            "contender": contender.name,
            **time_and_quality("its", runner.run(workload, contender)),
        }
        for workload in filter(runner.wants, PEER_TARGETS)
        for contender in [ours(), *GAP_PEERS]
    ]
    return Table("Every library for gaps", rows=rows)
