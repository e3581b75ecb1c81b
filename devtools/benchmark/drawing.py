# SPDX-License-Identifier: BSD-3-Clause
"""How the manual's plots are saved. It needs python3-matplotlib."""

from pathlib import Path

import matplotlib  # type: ignore
from matplotlib.figure import Figure  # type: ignore


def save(figure: Figure, path: Path) -> None:
    # Text stays text, and the same results give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "weft"}):
        figure.savefig(path, metadata={"Date": None})
