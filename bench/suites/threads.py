"""What more threads buy."""

from bench.checks import time_ratio
from bench.contenders import ours
from bench.environment import usable_cores
from bench.report import Table, format_number, format_time, time_and_quality
from bench.runner import Runner

TWO_THREAD_SPEED_UP = 1.8
SCALED = ["tall", "large", "gappy", "rank50", "wide", "wide-x10", "tall-complete", "wide-complete"]


def two(runner: Runner) -> Table:
    table = Table("Two threads")
    for workload in filter(runner.wants, ["tall", "large", "wide"]):
        one, two = (runner.run(workload, ours(n_threads=count)) for count in (1, 2))
        table.rows.append(
            {
                "workload": workload,
                **time_and_quality("one thread's", one),
                **time_and_quality("two threads'", two),
                "speed-up": time_ratio(one, two).at_least(TWO_THREAD_SPEED_UP),
            }
        )
    return table


def many(runner: Runner) -> Table:
    table = Table("Many threads", "Time, and the speed-up over one thread.")
    counts = [2**power for power in range(usable_cores().bit_length())]
    for workload in filter(runner.wants, SCALED if len(counts) > 2 else []):
        one, *others = (runner.run(workload, ours(n_threads=count)) for count in counts)
        row = {"workload": workload, "1": format_time(one)}
        for count, outcome in zip(counts[1:], others, strict=True):
            speed_up = format_number(time_ratio(one, outcome).value)
            row[str(count)] = f"{format_time(outcome)}, {speed_up}x"
        table.rows.append(row)
    return table
