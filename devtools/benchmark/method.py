# SPDX-License-Identifier: BSD-3-Clause
"""Alternate the contenders, and compare medians within one placement."""

import math
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from .contenders import Contender, Figures
from .machine import Machine
from .processes import RunError
from .rows import Row, Verdict, standing

NEAR_BELOW_NS = 250
# "any" is for contenders that don't depend on it, and for two hosts.
PLACEMENTS = ("near", "far", "any")
# Rounds that may be added for rows whose contenders have yet to meet.
SPARE_ROUNDS = 20
# Among hundreds of short runs some are disturbed, so this share of the worst sit out no round.
SUSPECT_SHARE = 0.15


def placement_of(round_trip_ns: float) -> str:
    return "near" if round_trip_ns < NEAR_BELOW_NS else "far"


def medians(runs: Sequence[Figures]) -> Figures:
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]}


class Results:
    """The runs so far, by contender and placement."""

    def __init__(self) -> None:
        self.runs: dict[str, dict[str, list[Figures]]] = defaultdict(lambda: defaultdict(list))

    def merge(self, runs: dict[str, Any]) -> None:
        for contender, placements in runs.items():
            for placement, figures in placements.items():
                self.runs[contender][placement] += figures

    def runs_of(self, contender: Contender, placement: str) -> list[Figures]:
        runs: dict[str, list[Figures]] = self.runs.get(repr(contender), {})
        return runs.get(placement, []) or runs.get("any", [])

    def verdicts(self, row: Row) -> Iterator[Verdict]:
        """One for each placement that all of the row's contenders ran in."""
        is_unplaced = all(self.runs_of(contender, "any") for contender in row.contenders)
        for placement in PLACEMENTS[2:] if is_unplaced else PLACEMENTS[:2]:
            runs = [self.runs_of(contender, placement) for contender in row.contenders]
            if all(runs):
                *baselines, subject = map(medians, runs)
                score = row.score(row.metric, subject, list(zip(row.baselines.values(), baselines)))
                yield Verdict(row, placement, min(map(len, runs)), score, subject)


class Trial:
    def __init__(self, machine: Machine, results: Results) -> None:
        self.machine = machine
        self.results = results
        self.failed: set[Contender] = set()
        self.dropped = 0

    def probe(self, contender: Contender) -> float | None:
        is_placed = contender.is_placed and not self.machine.has_peer
        return self.machine.round_trip_ns() if is_placed else None

    def note(self, contender: Contender, figures: Figures, before_ns: float | None,
             after_ns: float | None) -> None:
        runs = self.results.runs[repr(contender)]
        if before_ns is None or after_ns is None:
            runs["any"].append(figures)
        elif placement_of(before_ns) == placement_of(after_ns):
            runs[placement_of(before_ns)].append(
                figures | {"round_trip_ns": (before_ns + after_ns) / 2})
        else:
            self.dropped += 1

    def run_company(self, waiting: list[Contender]) -> None:
        """A failure costs only the contender that met it: the rest get new processes."""
        while waiting:
            try:
                with waiting[0].runner(self.machine) as run:
                    before_ns = self.probe(waiting[0])
                    while waiting:
                        figures = run(waiting[0])
                        after_ns = self.probe(waiting[0])
                        self.note(waiting.pop(0), figures, before_ns, after_ns)
                        before_ns = after_ns
            except RunError as error:
                print(f"bench: failed: {error}", file=sys.stderr)
                self.failed.add(waiting.pop(0))

    def run_round(self, contenders: Iterable[Contender]) -> None:
        """Run each once, however many rows share it."""
        companies: dict[Hashable, list[Contender]] = defaultdict(list)
        for contender in dict.fromkeys(contenders):
            if contender not in self.failed and not (
                    contender.is_exact and self.results.runs_of(contender, "any")):
                companies[contender.company()].append(contender)
        for company in companies.values():
            self.run_company(company)

    def has_failed(self, row: Row) -> bool:
        return not self.failed.isdisjoint(row.contenders)

    def suspects(self, rows: Sequence[Row]) -> list[Row]:
        ranked = sorted(rows, key=lambda row: standing(list(self.results.verdicts(row))))
        return ranked[:math.ceil(len(rows) * SUSPECT_SHARE)]

    def run(self, rows: Sequence[Row], rounds: int, wide: Sequence[Row]) -> None:
        """Most of the rows that are among the wide ones sit out every other round."""
        start = time.monotonic()
        for done in range(1, rounds + 1):
            due = rows if done % 2 == 1 else [
                *(row for row in rows if row not in wide),
                *self.suspects([row for row in rows if row in wide])]
            self.run_round(contender for row in due for contender in row.contenders)
            print(f"bench: round {done} of {rounds}, {time.monotonic() - start:.0f} s",
                  file=sys.stderr)
        for _ in range(SPARE_ROUNDS):
            unmet = [row for row in rows
                     if not self.has_failed(row) and not any(self.results.verdicts(row))]
            if not unmet:
                break
            placement = placement_of(self.machine.round_trip_ns())
            self.run_round(contender for row in unmet for contender in row.contenders
                           if not self.results.runs_of(contender, placement))
