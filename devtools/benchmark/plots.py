# SPDX-License-Identifier: BSD-3-Clause
"""The plots of the size sweep and the loss sweep."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure  # type: ignore

from .drawing import save
from .report import Groups
from .rows import Outcome
from .targets import LOSSES, rates_by_size

LINE_STYLES = {"near": "-", "far": "--"}
SIZE_TICKS = {1: "1 B", 16: "16 B", 256: "256 B", 1 << 12: "4 KiB", 1 << 16: "64 KiB",
              1 << 20: "1 MiB", 1 << 24: "16 MiB"}


def finish(axes: Any, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, 1.05 * axes.get_ylim()[1]))
    axes.minorticks_off()
    axes.grid(alpha=0.3)


def draw_sizes(outcomes: Sequence[Outcome]) -> Figure:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    for index, outcome in enumerate(outcomes):
        for verdict in outcome:
            axes.plot(*zip(*rates_by_size(verdict.medians)), LINE_STYLES[verdict.placement],
                      color=f"C{index}",
                      label=f"{verdict.row.name.removeprefix('sweep-')}, {verdict.placement}")
    axes.set_xscale("log", base=2)
    axes.set_xticks(list(SIZE_TICKS), SIZE_TICKS.values())
    axes.legend(loc="upper left", fontsize=9)
    finish(axes, "Size of a request, over memif with an MTU of 1500", "Gb/s")
    return figure


def draw_losses(outcomes: Sequence[Outcome]) -> Figure:
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    losses = (0, *LOSSES)
    for axes, kind, title, unit in zip(
            figure.subplots(1, 2), ("write", "p99"),
            ("1 MiB writes", "32 B request and reply, 99th percentile"), ("Gb/s", "µs")):
        for placement, style in LINE_STYLES.items():
            points = [(place, verdict.score.weft) for place, loss in enumerate(losses)
                      for outcome in outcomes for verdict in outcome
                      if (verdict.row.name, verdict.placement) == (f"loss-{kind}-{loss}",
                                                                   placement)]
            if points:
                axes.plot(*zip(*points), style, marker="o", markersize=4, color="C0",
                          label=placement)
        axes.set_xticks(range(len(losses)), [f"{100 * loss:g}%" for loss in losses])
        axes.set_title(title, fontsize=10)
        axes.legend(fontsize=9)
        finish(axes, "Loss each way", unit)
    return figure


def draw(groups: Groups, folder: Path) -> None:
    for group, name, drawn in ("sweep", "sizes", draw_sizes), ("loss-sweep", "loss", draw_losses):
        if groups.get(group):
            save(drawn(groups[group]), folder / f"performance-{name}.svg")
