"""Tables of results, as data and as Markdown."""

from collections import Counter
from dataclasses import dataclass, field

from bench.checks import Check
from bench.trial import Outcome

Row = dict[str, str | Check]  # by column heading


@dataclass
class Table:
    title: str
    note: str = ""
    rows: list[Row] = field(default_factory=list)


def format_time(outcome: Outcome) -> str:
    if outcome.seconds is None:
        return outcome.status
    bound = "> " if outcome.status == "timed out" else ""
    return bound + format_seconds(outcome.seconds) + (" †" if outcome.reused else "")


def format_seconds(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{format_number(seconds / size)} {unit}"


def format_number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def format_quality(outcome: Outcome) -> str:
    return ", ".join(
        f"{measure} {format_number(value, 7 if measure == 'log-lik' else 4)}"
        for measure, value in outcome.quality.items()
    )


def time_and_quality(who: str, outcome: Outcome) -> Row:
    """No time is shown without the quality it bought."""
    return {f"{who} time": format_time(outcome), f"{who} quality": format_quality(outcome)}


def markdown(table: Table) -> str:
    """A check takes three columns: its figure, the target and the verdict."""
    headings = []
    for heading, cell in table.rows[0].items():
        headings += [heading, "target", "verdict"] if isinstance(cell, Check) else [heading]
    lines = [headings, ["---"] * len(headings)]
    lines += [[text for cell in row.values() for text in cell_texts(cell)] for row in table.rows]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join(filter(None, [f"## {table.title}", table.note, grid]))


def cell_texts(cell: str | Check) -> list[str]:
    if isinstance(cell, str):
        return [" ".join(cell.replace("|", "/").split())]  # error messages end up in cells
    figure = "" if cell.value is None else f"{cell.bound} {format_number(cell.value, 4)}".strip()
    target = "" if cell.target is None else f"{cell.relation} {format_number(cell.target, 4)}"
    return [figure, target, "**missed**" if cell.verdict == "missed" else cell.verdict]


def tally(tables: list[Table]) -> str:
    cells = [cell for table in tables for row in table.rows for cell in row.values()]
    counts = Counter(cell.verdict for cell in cells if isinstance(cell, Check) and cell.verdict)
    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    return f"Targets: {summary or 'none checked'}."
