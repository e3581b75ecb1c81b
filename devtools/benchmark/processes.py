# SPDX-License-Identifier: BSD-3-Clause
"""Starting programs, and ending them whatever happens."""

import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

PATIENCE_S = 30


class RunError(Exception):
    """A program failed; the text has its command and its last words."""

    def __init__(self, command: Sequence[str], words: str) -> None:
        last = "\n".join(words.strip().splitlines()[-3:])
        super().__init__(f"{shlex.join(command)}\n{last}")


def output_of(command: Sequence[str], seconds: float = 0) -> str:
    """Run something that should take about so long."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              timeout=10 * seconds + PATIENCE_S)
    except subprocess.TimeoutExpired:
        raise RunError(command, "it didn't finish") from None
    if done.returncode != 0:
        raise RunError(command, f"{done.stderr}exit {done.returncode}")
    return done.stdout


class Process:
    """A program that reads a pipe, and whose output is kept in a file."""

    def __init__(self, command: Sequence[str], log: Path, stdout: int | None) -> None:
        self.command = command
        self.log = log
        with log.open("a") as file:
            self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout or file,
                                          stderr=file, bufsize=0)

    def error(self, words: str = "") -> RunError:
        return RunError(self.command, self.log.read_text() + words)

    def peak_memory_bytes(self) -> float:
        _, found, rest = Path(f"/proc/{self.child.pid}/status").read_text().partition("VmHWM:")
        if not found:
            raise self.error("it died")
        return 1024.0 * int(rest.split()[0])

    def pause(self) -> None:
        """Keep it from spinning on the CPUs that are about to be probed."""
        self.child.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.child.send_signal(signal.SIGCONT)

    def end(self, by_signal: bool) -> None:
        assert self.child.stdin
        self.child.stdin.close()
        if by_signal:
            self.child.terminate()
        self.resume()
        try:
            self.child.wait(PATIENCE_S / 10)
        except subprocess.TimeoutExpired:
            self.child.kill()
            self.child.wait()
        if self.child.stdout:
            self.child.stdout.close()


@contextmanager
def running(command: Sequence[str], is_ready: Callable[[str], bool], by_signal: bool = True,
            stdout: int | None = None) -> Iterator[Process]:
    """Yield a process once is_ready(its output). The end of its input or SIGTERM ends it."""
    with tempfile.NamedTemporaryFile() as log:
        process = Process(command, Path(log.name), stdout)
        deadline = time.monotonic() + PATIENCE_S
        try:
            while not is_ready(process.log.read_text()):
                if process.child.poll() is not None or time.monotonic() > deadline:
                    raise process.error("it never became ready")
                time.sleep(0.002)
            yield process
        finally:
            process.end(by_signal)
