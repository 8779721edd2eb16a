"""How well the gaps in real data are filled."""

from bench.checks import Figure
from bench.contenders import GAP_PEERS, MEAN_FILL, Contender, ours
from bench.judge import ACCURACY_MARGIN
from bench.report import Row, Table, format_number, format_time, time_and_quality
from bench.runner import Runner

# The RMSE to come within 1% of.
TARGETS = {
    "pm10": [
        (ours(), 0.252),
        (ours("BayesianPCA"), 0.252),
        (ours("BayesianPCA", n_components=40), 0.234),
    ],
    "proteomics": [
        (ours(), 1.03),
        (ours("BayesianPCA"), 1.03),
        (ours("BayesianPCA", n_components=11), 0.98),
    ],
    "stocks": [(ours(), None), (ours("FactorAnalysis"), 2.03), (ours("RobustPCA"), 2.02)],
    "faces": [(ours(), 0.0800), (ours("BayesianPCA"), 0.0796), (ours("NMF"), 0.0842)],
}


def baselines(runner: Runner) -> Table:
    table = Table("Real data: the others' RMSE", "Each cell has the fit's time in brackets.")
    for workload in filter(runner.wants, TARGETS):
        row: Row = {"data": runner.label(workload)}
        for contender in [Contender("column-means"), MEAN_FILL, *GAP_PEERS]:
            outcome = runner.run(workload, contender)
            error = format_number(outcome.quality.get("RMSE"), 4)
            row[contender.name] = f"{error} ({format_time(outcome)})"
        table.rows.append(row)
    return table


def held_out_error(runner: Runner) -> Table:
    table = Table("Real data: our RMSE")
    for workload in filter(runner.wants, TARGETS):
        for contender, target in TARGETS[workload]:
            outcome = runner.run(workload, contender)
            allowed = target and ACCURACY_MARGIN * target
            table.rows.append(
                {
                    "data": runner.label(workload),
                    "model": contender.name,
                    "time": format_time(outcome),
                    "iterations": format_number(outcome.iterations),
                    "RMSE": Figure(outcome.quality.get("RMSE")).at_most(allowed),
                }
            )
    return table


def interval_coverage(runner: Runner) -> Table:
    rows = [
        {
            "data": workload,
            "model": estimator,
            **time_and_quality("our", runner.run(workload, ours(estimator), coverage=True)),
        }
        for workload in filter(runner.wants, ["pm10", "proteomics"])
        for estimator in ["PPCA", "BayesianPCA", "FactorAnalysis"]
    ]
    note = "Coverage is the share of hidden cells inside their 95% interval."
    return Table("Real data: intervals", note, rows)
