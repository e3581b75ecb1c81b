# SPDX-License-Identifier: BSD-3-Clause
"""Tests that run on the network that test/observe/isolated makes."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from programs import BUILD, PATIENCE_S, Process, ProgramTest

INFO = BUILD / "apps/weft-info/weft-info"
# Long enough for any test, which then ends it.
BUSY = f"--seconds {2 * PATIENCE_S} --timeout {PATIENCE_S}"


class IsolatedTest(ProgramTest):
    def setUp(self) -> None:
        if "WEFT_ISOLATED" not in os.environ:
            self.skipTest("run it under test/observe/isolated")

    def output(self, *command: str | Path, **options: Any) -> str:
        return self.finish(self.spawn(*command, **options)).stdout

    def info(self, arguments: str, **options: Any) -> Any:
        return json.loads(self.output(INFO, "--json", *arguments.split(), **options))

    def ip_link(self, arguments: str) -> None:
        subprocess.run(["ip", "link", *arguments.split()], check=True)

    def eventually(self, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it never happened")
            time.sleep(0.02)

    def load(self, address: str, arguments: str = "") -> Process:
        return self.start(f"--connect {address} {BUSY} {arguments}")
