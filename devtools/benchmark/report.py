# SPDX-License-Identifier: BSD-3-Clause
"""Verdicts as lines for a terminal, as JSON, and as the Markdown of doc/performance.md."""

import re
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .rows import Outcome, Verdict, standing

Groups = Mapping[str, Sequence[Outcome]]

# The tables that show whole groups.
TABLES = {"port": ("port", "raw"), "stress": ("loss", "ring", "sweep", "scale", "telemetry"),
          "transforms": ("seal", "lz4"), "kernel": ("udp", "ofi"), "block": ("block",)}
# The groups that are shown by their worst rows.
SUMMARISED = ("sizes", "kinds", "memory", "atomics", "transforms", "modes", "drivers", "network",
              "clients", "growth")
WORST_OF_EACH = 2


def number(value: float, more: int = 0) -> str:
    """To three figures, or two below 1."""
    magnitude = int(f"{value:.2e}".partition("e")[2])
    return f"{value:,.{max(0, 2 + more - magnitude - (magnitude < 0))}f}"


def bound(verdict: Verdict) -> str:
    return "≤" if verdict.row.metric.is_cost else "≥"


def as_json(verdict: Verdict) -> dict[str, Any]:
    row, score = verdict.row, verdict.score
    return {"row": row.name, "placement": verdict.placement, "runs": verdict.runs,
            "weft": score.weft, "against": score.against, "unit": row.metric.unit,
            "value": score.value, "target": verdict.target, "met": verdict.met,
            "standing": verdict.standing}


def ranking(verdicts: Iterable[Verdict]) -> str:
    """Worst first."""
    lines = [f"{'standing':>8} {'row':44}{'CPUs':5}{'runs':>4}{'Weft':>8}"]
    for verdict in sorted(verdicts, key=lambda verdict: standing([verdict])):
        row, score = verdict.row, verdict.score
        notes = [f"{name} {number(value)}" for name, value in score.against.items()]
        if verdict.target is not None:
            notes.append(f"{number(score.value)} {'meets' if verdict.met else 'MISSES'} "
                         f"{bound(verdict)} {verdict.target:g}")
        share = "" if verdict.standing is None else number(verdict.standing)
        lines.append(f"{share:>8} {row.name:43} {verdict.placement:5}{verdict.runs:4}"
                     f"{number(score.weft):>8} {row.metric.unit:5}{'; '.join(notes)}".rstrip())
    return "\n".join(lines)


def pair(outcome: Outcome, text_of: Callable[[Verdict], str]) -> str:
    """Near / far, with a dash for a placement that never came."""
    texts = {verdict.placement: text_of(verdict) for verdict in outcome}
    return texts.get("any") or f"{texts.get('near', '–')} / {texts.get('far', '–')}"


def bold_if_missed(verdict: Verdict, value: float) -> str:
    if verdict.target is None or verdict.met:
        return number(value)
    # A narrow miss must not be rounded to its target.
    return f"**{number(value, number(value) == number(verdict.target))}**"


def cells(outcome: Outcome) -> list[str]:
    first = outcome[0]
    row, unit = first.row, first.row.metric.unit
    against = "; ".join(f"{name} {pair(outcome, lambda v: number(v.score.against[name]))}"
                        for name in first.score.against)
    target = " / ".join(f"{target:g}" for target in (row.target, row.far_target) if target)
    target = target and f"{bound(first)} {target}"
    if not against:
        return [row.title, f"{pair(outcome, lambda v: bold_if_missed(v, v.score.weft))} {unit}",
                "", "", target and f"{target} {unit}"]
    return [row.title, f"{pair(outcome, lambda v: number(v.score.weft))} {unit}", against,
            pair(outcome, lambda v: bold_if_missed(v, v.score.value)), target]


def markdown(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns that are empty are left out."""
    kept = [column for column in range(len(heading)) if any(row[column] for row in rows)]
    return "".join("| " + " | ".join(row[column] for column in kept) + " |\n"
                   for row in (heading, ["---"] * len(heading), *rows) if rows)


def table(outcomes: Iterable[Outcome]) -> str:
    return markdown(("Work", "Weft", "Held against", "Result", "Target"),
                    list(map(cells, outcomes)))


def summary(groups: Groups) -> str:
    """Each group's middle, and its worst rows; the groups in the order of those."""
    ranked = {name: sorted(groups[name], key=standing) for name in SUMMARISED if groups.get(name)}
    rows = []
    for name, outcomes in sorted(ranked.items(), key=lambda item: standing(item[1][0])):
        middle = number(statistics.median(map(standing, outcomes)))
        for place, outcome in enumerate(outcomes[:WORST_OF_EACH]):
            rows.append([*(["", ""] if place else [f"{name} ({len(outcomes)})", middle]),
                         *cells(outcome)[:3], number(standing(outcome))])
    return markdown(("Group (rows)", "Median", "Its worst", "Weft", "Held against", "Standing"),
                    rows)


def sections(groups: Groups, notes: Sequence[str]) -> dict[str, str]:
    """The parts of the manual's page that come from a run, by the names that mark them there."""
    parts = {"run": "".join(f"- {note}\n" for note in notes)}
    for name, members in TABLES.items():
        parts[name] = table(outcome for group in members for outcome in groups.get(group, ()))
    parts |= {"wide": summary(groups), "costs": table(groups.get("costs", ()))}
    return {name: text for name, text in parts.items() if text}


def whole_report(groups: Groups, notes: Sequence[str]) -> str:
    """Those parts, and then every row that they only summarise."""
    parts = sections(groups, notes) | {
        f"wide: {name}": table(sorted(groups[name], key=standing))
        for name in SUMMARISED if groups.get(name)}
    return "\n".join(f"## {name}\n\n{text}" for name, text in parts.items())


def updated(page: str, parts: Mapping[str, str]) -> str:
    """Replace what lies between <!-- bench: NAME --> and <!-- end -->, for the parts given."""
    return re.sub(r"(<!-- bench: (\S+) -->\n)(.*?)(<!-- end -->)",
                  lambda m: m[1] + (f"\n{parts[m[2]]}\n" if m[2] in parts else m[3]) + m[4],
                  page, flags=re.DOTALL)
