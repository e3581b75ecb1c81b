# SPDX-License-Identifier: BSD-3-Clause
"""Run one contender once: Weft or the floor, over a fresh memif link."""

import json
import secrets
import signal
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Figures = dict[str, float]

EAL = "--no-huge -m 512 --no-pci --no-shconf --no-telemetry".split()
SERVER = "198.18.0.1:7000"
CLIENT = "198.18.0.2/24"
PATIENCE_S = 60
FIGURES = ("ops_per_s", "gbps", "p50_us", "p99_us", "setup_seconds")


class RunError(Exception):
    """A program failed; the text has its command and its last words."""

    def __init__(self, command: Sequence[str], words: str) -> None:
        last = "\n".join(words.strip().splitlines()[-3:])
        super().__init__(f"{' '.join(command)}\n{last}")


def output_of(command: Sequence[str], timeout_s: float) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True,
                              timeout=timeout_s)
    except subprocess.TimeoutExpired:
        raise RunError(command, "it didn't finish") from None
    if done.returncode != 0:
        raise RunError(command, f"{done.stderr}exit {done.returncode}")
    return done.stdout


def figures_in(output: str) -> Figures:
    """The last JSON line's figures, and each line's Gb/s by size."""
    figures: Figures = {}
    for line in output.splitlines():
        if line.startswith("{"):
            record = json.loads(line)
            figures |= {key: record[key] for key in FIGURES if key in record}
            if "size" in record:
                figures[f"gbps@{record['size']}"] = record["gbps"]
    return figures


def says_it_listens(_pid: int, log: str) -> bool:
    return "listening on" in log


@contextmanager
def serving(command: Sequence[str],
            listens: Callable[[int, str], bool] = says_it_listens,
            ) -> Iterator[int]:
    """Start a server, yield its process id once it listens, and end it."""
    with tempfile.NamedTemporaryFile("a") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + PATIENCE_S
        try:
            while not listens(server.pid, words := Path(log.name).read_text()):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RunError(command, words)
                time.sleep(0.005)
            yield server.pid
        finally:
            server.send_signal(signal.SIGKILL)
            server.wait()


def peak_memory_bytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    _, found, rest = status.partition("VmHWM:")
    if not found:
        raise RunError(["the server"], "it died")
    return 1024.0 * int(rest.split()[0])


@dataclass(frozen=True)
class Machine:
    """Where and for how long contenders run."""

    build: Path
    cpus: tuple[int, int]
    seconds: float

    TARGETS = ("apps/weft-perf/weft-perf", "devtools/benchmark/floor",
               "devtools/benchmark/placement", "devtools/benchmark/alone",
               "apps/weft-blockd/weft-blockd",
               "apps/weft-block-load/weft-block-load")
    PROVIDER_TARGETS = ("lib/ofi/libweft-fi.so", "devtools/benchmark/fabric")

    def program(self, name: str) -> str:
        return next(str(self.build / target) for target in self.TARGETS
                    if Path(target).name == name)

    def round_trip_ns(self) -> float:
        """A cache line's, between the two CPUs, right now."""
        command = [self.program("placement"), *map(str, self.cpus)]
        return float(output_of(command, PATIENCE_S))

    def eal(self, name: str, cpus: Sequence[int]) -> list[str]:
        lcores = ",".join(f"{i}@{cpu}" for i, cpu in enumerate(cpus))
        return [self.program(name), "--lcores", lcores, *EAL]

    @contextmanager
    def link(self, name: str,
             mtu: int) -> Iterator[tuple[list[str], list[str]]]:
        """Yield a server's and a client's command, up to the EAL's "--"."""
        with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
            port = (f"net_memif0,socket={folder}/memif,socket-abstract=no,"
                    f"bsize={2048 if mtu <= 1500 else 9152}")
            server, client = (
                [*self.eal(name, [cpu]), "--vdev", f"{port},role={role}", "--"]
                for cpu, role in zip(self.cpus, ("server", "client")))
            yield server, client


class Contender(ABC):
    @abstractmethod
    def run(self, machine: Machine) -> Figures:
        """Measure once."""


@dataclass(frozen=True)
class Floor(Contender):
    frame_bytes: int
    burst: int

    def run(self, machine: Machine) -> Figures:
        work = [str(self.frame_bytes), str(self.burst), str(machine.seconds)]
        with machine.link("floor", self.frame_bytes - 14) as (server, client):
            with serving([*server, "server", *work]):
                return figures_in(output_of([*client, "client", *work],
                                            machine.seconds + PATIENCE_S))


@dataclass(frozen=True)
class Library(Contender):
    """A checksum or a cipher by itself, on one CPU."""

    name: str
    packet_bytes: int

    def run(self, machine: Machine) -> Figures:
        command = [machine.program("alone"), self.name,
                   str(self.packet_bytes), str(machine.seconds)]
        return figures_in(output_of(command, machine.seconds + PATIENCE_S))


@contextmanager
def seal_options(seal: str) -> Iterator[list[str]]:
    """What both ends need for "gcm", "crc" or "", the link's default."""
    with tempfile.NamedTemporaryFile("w") as key:
        print(secrets.token_hex(32), file=key, flush=True)
        options: dict[str, list[str]] = {
            "gcm": ["--key-file", key.name], "crc": ["--crc"]}
        yield options.get(seal, [])


@dataclass(frozen=True)
class Weft(Contender):
    """weft-perf in two processes, with a CPU each."""

    work: str
    mtu: int = 1500
    loss: float = 0
    share_of_seconds: float = 1
    seal: str = ""

    def run(self, machine: Machine) -> Figures:
        def link_options(seed: int) -> list[str]:
            fault = ["--fault", f"loss={self.loss},seed={seed}"]
            return ["--mtu", str(self.mtu), *(fault if self.loss else [])]

        seconds = max(machine.seconds * self.share_of_seconds, 0.001)
        with (machine.link("weft-perf", self.mtu) as (server, client),
              seal_options(self.seal) as seal):
            server += ["--listen", SERVER, *seal, *link_options(1)]
            client += ["--connect", SERVER, "--local", CLIENT, "--json", *seal,
                       *link_options(2), *self.work.split(),
                       "--seconds", str(seconds),
                       "--warmup", str(min(seconds / 4, 0.05))]
            with serving(server) as pid:
                output = output_of(client, 30 * seconds + PATIENCE_S)
                return figures_in(output) | {
                    "server_bytes": peak_memory_bytes(pid)}


@dataclass(frozen=True)
class WeftAlone(Contender):
    """weft-perf with both ends in one process, on so many CPUs."""

    work: str
    cpu_count: int

    def run(self, machine: Machine) -> Figures:
        command = [*machine.eal("weft-perf", machine.cpus[:self.cpu_count]),
                   "--", "--json", *self.work.split(),
                   "--seconds", str(machine.seconds)]
        return figures_in(output_of(command, machine.seconds + PATIENCE_S))
