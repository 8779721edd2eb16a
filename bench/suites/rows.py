"""The comparisons that several suites make."""

from bench.checks import best_peer, time_ratio
from bench.contenders import GAP_PEERS, MEAN_FILL, ours, scikit_learn
from bench.report import Row, time_and_quality
from bench.runner import Runner
from bench.trial import Outcome
from bench.workloads import WORKLOADS, Synthetic


def against_baseline(subject: Outcome, name: str, baseline: Outcome, target: float | None) -> Row:
    return {
        **time_and_quality("our", subject),
        "baseline": name,
        **time_and_quality("its", baseline),
        "ours / baseline": time_ratio(subject, baseline).at_most(target),
    }


def against_ordinary_pca(runner: Runner, workload: str, target: float | None) -> Row:
    """PPCA against mean-fill, or against PCA alone where there is nothing to fill."""
    recipe = WORKLOADS[workload]
    complete = isinstance(recipe, Synthetic) and recipe.missing == 0
    baseline = scikit_learn("PCA") if complete else MEAN_FILL
    our, peer = runner.run(workload, ours()), runner.run(workload, baseline)
    return {
        "workload": runner.label(workload),
        **against_baseline(our, baseline.name, peer, target),
    }


def against_gap_peers(runner: Runner, workload: str, target: float | None) -> Row:
    """PPCA against the best of the libraries that take gaps."""
    our = runner.run(workload, ours())
    peers = {peer.name: runner.run(workload, peer) for peer in GAP_PEERS}
    name, peer, speed_up = best_peer(our, peers)
    return {
        "workload": runner.label(workload),
        **time_and_quality("our", our),
        "best peer": name,
        **time_and_quality("its", peer),
        "peer / ours": speed_up.at_least(target),
    }
