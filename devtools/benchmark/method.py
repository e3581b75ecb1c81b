# SPDX-License-Identifier: BSD-3-Clause
"""Alternate the contenders, and compare medians within one placement."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .contenders import Contender, Figures, Machine, RunError
from .rows import Row, Score

NEAR_BELOW_NS = 250
PLACEMENTS = ("near", "far")
# Rounds that may be added for rows whose contenders have yet to meet.
SPARE_ROUNDS = 20


@dataclass(frozen=True)
class Verdict:
    row: Row
    placement: str
    runs: int
    score: Score
    medians: Figures

    @property
    def target(self) -> float:
        return self.row.near if self.placement == "near" else self.row.far

    @property
    def met(self) -> bool:
        if self.row.bound == ">=":
            return self.score.value >= self.target
        return self.score.value <= self.target


def placement_of(round_trip_ns: float) -> str:
    return "near" if round_trip_ns < NEAR_BELOW_NS else "far"


def medians(runs: Sequence[Figures]) -> Figures:
    return {key: statistics.median(run[key] for run in runs)
            for key in runs[0]}


class Trial:
    """The runs so far, by contender and placement."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.runs: dict[tuple[Contender, str], list[Figures]] = \
            defaultdict(list)
        self.failed: set[Contender] = set()
        self.dropped = 0

    def run_once(self, contender: Contender) -> None:
        before_ns = self.machine.round_trip_ns()
        try:
            figures = contender.run(self.machine)
        except RunError as error:
            print(f"bench: failed: {error}", file=sys.stderr)
            self.failed.add(contender)
            return
        after_ns = self.machine.round_trip_ns()
        if placement_of(before_ns) != placement_of(after_ns):
            self.dropped += 1
            return
        figures["round_trip_ns"] = (before_ns + after_ns) / 2
        self.runs[contender, placement_of(before_ns)].append(figures)

    def run_round(self, rows: Sequence[Row]) -> None:
        """Run each contender of the rows once, however many share it."""
        for contender in dict.fromkeys(
                contender for row in rows
                for contender in (*row.baselines, row.subject)):
            if contender not in self.failed:
                self.run_once(contender)

    def has_failed(self, row: Row) -> bool:
        return not self.failed.isdisjoint((row.subject, *row.baselines))

    def verdicts(self, row: Row) -> Iterator[Verdict]:
        """One for each placement that all of the row's contenders ran in."""
        for placement in PLACEMENTS:
            runs = [self.runs[contender, placement]
                    for contender in (row.subject, *row.baselines)]
            if all(runs) and not self.has_failed(row):
                subject, *baselines = map(medians, runs)
                yield Verdict(row, placement, min(map(len, runs)),
                              row.score(subject, baselines), subject)

    def run(self, rows: Sequence[Row], rounds: int) -> None:
        for _ in range(rounds):
            self.run_round(rows)
        for _ in range(SPARE_ROUNDS):
            self.run_round([row for row in rows if not self.has_failed(row)
                            and not list(self.verdicts(row))])
