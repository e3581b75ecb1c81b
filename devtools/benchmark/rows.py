# SPDX-License-Identifier: BSD-3-Clause
"""A row holds one of Weft's figures against those of others, and perhaps against a target."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from .contenders import Contender, Figures


@dataclass(frozen=True)
class Metric:
    key: str
    unit: str
    scale: float = 1
    is_cost: bool = False  # Less is better.

    def of(self, figures: Figures) -> float:
        return figures[self.key] * self.scale

    def best(self, *values: float) -> float:
        return min(values) if self.is_cost else max(values)


RATE = Metric("ops_per_s", "M/s", 1e-6)
GBPS = Metric("gbps", "Gb/s")
MEDIAN = Metric("p50_us", "µs", is_cost=True)
TAIL = Metric("p99_us", "µs", is_cost=True)
ONE_WAY = Metric("one_way_us", "µs", is_cost=True)


@dataclass(frozen=True)
class Score:
    weft: float
    against: dict[str, float]
    value: float  # What a target bounds.


Baselines = list[tuple[str, Figures]]
Scorer = Callable[[Metric, Figures, Baselines], Score]


def best_by_name(metric: Metric, baselines: Baselines) -> dict[str, float]:
    return {name: metric.best(*(metric.of(figures) for other, figures in baselines
                                if other == name))
            for name, _ in baselines}


def against_best(metric: Metric, weft: Figures, baselines: Baselines) -> Score:
    """The ratio to the best of the baselines; with none, the figure itself."""
    against = best_by_name(metric, baselines)
    return Score(metric.of(weft), against,
                 metric.of(weft) / (metric.best(*against.values()) if against else 1))


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    metric: Metric
    subject: Contender
    baselines: Mapping[Contender, str] = field(default_factory=dict)  # With their names.
    target: float | None = None
    far_target: float | None = None  # If it differs.
    score: Scorer = against_best

    @property
    def contenders(self) -> tuple[Contender, ...]:
        return (*self.baselines, self.subject)


@dataclass(frozen=True)
class Verdict:
    """A row's result in one placement."""

    row: Row
    placement: str
    runs: int
    score: Score
    medians: Figures

    @property
    def target(self) -> float | None:
        return self.placement != "near" and self.row.far_target or self.row.target

    @property
    def standing(self) -> float | None:
        """The share that it reaches of its target, or else of what it is held against."""
        if self.target is None and not self.score.against:
            return None
        share = max(self.score.value, 1e-9) / (self.target or 1)
        return 1 / share if self.row.metric.is_cost else share

    @property
    def met(self) -> bool | None:
        return None if self.target is None or self.standing is None else self.standing >= 1


# A row's verdicts, one for each placement that it has a result in.
Outcome = Sequence[Verdict]


def standing(outcome: Outcome) -> float:
    """In the placement with the most runs: a lone run may have been preempted."""
    return min(((-v.runs, v.standing) for v in outcome if v.standing is not None),
               default=(0, math.inf))[1]
