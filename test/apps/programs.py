# SPDX-License-Identifier: BSD-3-Clause
"""Running the built programs as a user would."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["WEFT_BUILD"]).resolve()
PERF = BUILD / "apps/weft-perf/weft-perf"
CPUS = sorted(os.sched_getaffinity(0))
EAL = ("--no-huge -m 512 --no-pci --no-shconf --no-telemetry "
       "--log-level=*:critical")
ONE_LCORE = f"--lcores 0@{CPUS[0]} {EAL}"
TWO_LCORES = f"--lcores 0@{CPUS[0]},1@{CPUS[-1]} {EAL}"
BRIEFLY = "--warmup 1ms --json"
OPS = ("rpc", "send", "write", "read", "fetch-add")
FAULTS = "--fault loss=0.1,reorder=0.1,duplicate=0.1,corrupt=0.05,seed=7"
PATIENCE_S = 60

Record = dict[str, Any]


class Process:
    """A running program, with its output in files."""

    def __init__(self, command: Sequence[str | Path], **options: Any) -> None:
        self.out = tempfile.NamedTemporaryFile("a")
        self.err = tempfile.NamedTemporaryFile("a")
        options.setdefault("stdout", self.out)
        options.setdefault("stderr", self.err)
        self.child = subprocess.Popen(command, **options)

    @property
    def stdout(self) -> str:
        return Path(self.out.name).read_text()

    @property
    def stderr(self) -> str:
        return Path(self.err.name).read_text()

    @property
    def records(self) -> list[Record]:
        return [json.loads(line) for line in self.stdout.splitlines()]

    def await_text(self, pattern: str) -> re.Match[str]:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            ended = self.child.poll() is not None
            if match := re.search(pattern, self.stdout + self.stderr):
                return match
            if ended or time.monotonic() > deadline:
                raise AssertionError(f"no {pattern!r} in:\n{self.stderr}")
            time.sleep(0.005)

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()

    def close(self) -> None:
        self.kill()
        self.out.close()
        self.err.close()


class ProgramTest(unittest.TestCase):
    def spawn(self, *command: str | Path, **options: Any) -> Process:
        process = Process(command, **options)
        self.addCleanup(process.close)
        return process

    def start(self, arguments: str, program: Path = PERF,
              **options: Any) -> Process:
        return self.spawn(program, *arguments.split(), **options)

    def finish(self, process: Process, status: int = 0) -> Process:
        self.assertEqual(process.child.wait(PATIENCE_S), status,
                         f"{process.child.args!r}\n{process.stderr}")
        return process

    def stop(self, process: Process, number: int = signal.SIGTERM) -> Process:
        process.child.send_signal(number)
        return self.finish(process)

    def succeed(self, process: Process) -> list[Record]:
        """Wait for a run that went well, and return its records."""
        records = self.finish(process).records
        self.assertEqual(process.stderr, "")
        self.assertTrue(records)
        for record in records:
            self.assertEqual(record["errors"], 0)
            self.assertGreater(record["ops"], 0)
        return records

    def measure(self, arguments: str, **options: Any) -> list[Record]:
        return self.succeed(self.start(f"{arguments} {BRIEFLY}", **options))

    def fail_with(self, process: Process, status: int, *words: str) -> None:
        """Wait for a failure that is explained in one line."""
        lines = self.finish(process, status).stderr.splitlines()
        self.assertEqual(len(lines), 1, lines)
        for word in words:
            self.assertIn(word, lines[0])

    def serve(self, arguments: str = "") -> tuple[Process, str]:
        """Start a server on loopback, and return it and its address."""
        server = self.start(f"--listen 127.0.0.1:0 {arguments}")
        return server, server.await_text(r"listening on (\S+)\n")[1]
