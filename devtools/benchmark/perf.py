# SPDX-License-Identifier: BSD-3-Clause
"""weft-perf as a contender. Starting it takes longer than a run, so runs share its processes."""

import secrets
import select
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from .contenders import Contender, Figures, Runner, figures_in
from .links import SMALL_EAL, Link, Loopback, Memif
from .machine import INFO, PERF, Machine
from .processes import PATIENCE_S, Process, output_of, running

FROM_A_PIPE = "--json --work-file -"


def length_options(machine: Machine, share: float, work: str) -> str:
    seconds = max(machine.seconds * share, 0.001)
    length = "" if "--count" in work else f"--seconds {seconds:.4f}"
    return f"{length} --warmup {min(seconds / 4, 0.05):.4f}"


def client_of(command: Sequence[str]) -> AbstractContextManager[Process]:
    return running(command, lambda _: True, by_signal=False, stdout=subprocess.PIPE)


class Session:
    """A client that takes work from a pipe, and its server if that is another process."""

    def __init__(self, client: Process, *server: Process) -> None:
        self.client = client
        self.processes = (client, *server)

    def resume(self) -> None:
        for process in self.processes:
            process.resume()

    def do(self, work: str, record_count: int, seconds: float) -> list[Figures]:
        child = self.client.child
        assert child.stdin and child.stdout
        self.resume()
        output = b""
        try:
            child.stdin.write(f"{work}\n".encode())
        except BrokenPipeError:
            raise self.client.error() from None
        while output.count(b"\n") < record_count:
            if not select.select([child.stdout], [], [], 2 * seconds + PATIENCE_S)[0]:
                raise self.client.error(f"{work} didn't finish")
            if not (more := child.stdout.read(1 << 16)):
                raise self.client.error(f"while doing {work}")
            output += more
        records = [figures_in(line) for line in output.decode().splitlines()]
        if any(record["errors"] for record in records):
            raise self.client.error(f"while doing {work}")
        for process in self.processes:
            process.pause()
        return records


class Setup(ABC):
    """How the processes are started."""

    link: Link = Loopback()
    options: str
    watched: bool = False

    @abstractmethod
    def started(self, machine: Machine) -> AbstractContextManager[Session]:
        """Start them."""


@dataclass(frozen=True)
class Pair(Setup):
    """Two processes, with a CPU each."""

    link: Link = Memif()
    options: str = ""  # For both.
    client_options: str = ""
    loss: float = 0
    keyed: bool = False
    watched: bool = False  # The server's telemetry is read ten times a second.

    def lossy(self, seed: int) -> str:
        return f"--fault loss={self.loss},seed={seed}" if self.loss else ""

    @contextmanager
    def started(self, machine: Machine) -> Iterator[Session]:
        with ExitStack() as stack:
            server, client = stack.enter_context(self.link.joined(machine))
            options = self.options
            if self.keyed:
                key = stack.enter_context(tempfile.NamedTemporaryFile("w"))
                print(secrets.token_hex(32), file=key, flush=True)
                options += f" --key-file {key.name}"
            serving = stack.enter_context(
                server.host.serving(server.words(PERF, f"{options} {self.lossy(1)}")))
            if self.watched:
                stack.enter_context(running([str(machine.build / INFO), "--json", "--interval=0.1",
                                             "--watch", str(serving.child.pid)], bool))
            asking = stack.enter_context(client_of(client.host.command(client.words(
                PERF, f"{options} {self.client_options} {self.lossy(2)} {FROM_A_PIPE}"))))
            session = Session(asking, serving)
            stack.callback(session.resume)
            yield session


@dataclass(frozen=True)
class Together(Setup):
    """Both ends in one process, on one CPU or two."""

    cpu_count: int = 2
    options: str = ""

    @contextmanager
    def started(self, machine: Machine) -> Iterator[Session]:
        cpus = [str(host.cpu) for host in machine.hosts[:self.cpu_count]]
        lcores = ",".join(f"{i}@{cpu}" for i, cpu in enumerate(cpus))
        eal = [] if "--device udp" in self.options else ["--lcores", lcores, *SMALL_EAL, "--"]
        with client_of(["taskset", "-c", ",".join(cpus), str(machine.build / PERF), *eal,
                        *f"{self.options} {FROM_A_PIPE}".split()]) as client:
            yield Session(client)


@dataclass(frozen=True)
class Weft(Contender):
    work: str
    setup: Setup = Pair()
    share: float = 1  # Of the usual length of a run.
    sizes: tuple[int, ...] = ()  # A sweep, which gives "gbps@SIZE".
    fresh: bool = False  # It must be the first work of its processes.
    programs = (PERF,)

    def path(self) -> Link:
        return self.setup.link

    def lacks(self, machine: Machine) -> str:
        return super().lacks(machine) or machine.lacks([INFO] * self.setup.watched)

    def company(self) -> Hashable:
        return self if self.fresh else self.setup

    @contextmanager
    def runner(self, machine: Machine) -> Iterator[Runner]:
        with self.setup.started(machine) as session:
            if not self.fresh:
                session.do("--count 1 --warmup 0", self.directions(), 0)
            yield lambda contender: Weft.run_in(contender, session, machine)

    def directions(self) -> int:
        return 2 if "--two-way" in self.setup.options else 1

    def run_in(self, session: Session, machine: Machine) -> Figures:
        work = f"{length_options(machine, self.share, self.work)} {self.work}"
        if self.sizes:
            records = session.do(f"{work} --size {','.join(map(str, self.sizes))}",
                                 len(self.sizes), machine.seconds * self.share)
            return {f"gbps@{record['size']}": record["gbps"] for record in records}
        records = session.do(work, self.directions(), machine.seconds * self.share)
        figures = records[0] | {key: sum(record[key] for record in records)
                                for key in ("ops_per_s", "gbps")}
        # A mean, because fi_pingpong gives nothing else.
        figures["one_way_us"] = 0.5e6 / figures["ops_per_s"]
        if self.fresh:
            figures["peak_bytes"] = sum(p.peak_memory_bytes() for p in session.processes)
            figures["server_bytes"] = session.processes[-1].peak_memory_bytes()
        return figures


@dataclass(frozen=True)
class Raw(Contender):
    """Bare frames through Weft's driver, for which the server gives up its context."""

    link: Link
    frame_bytes: int  # 0: a full frame.
    depth: int = 0
    share: float = 1
    programs = (PERF,)

    def path(self) -> Link:
        return self.link

    def company(self) -> Hashable:
        return Raw, self.link

    @contextmanager
    def runner(self, machine: Machine) -> Iterator[Runner]:
        with (self.link.joined(machine) as (server, client),
              server.host.serving(server.words(PERF, "")) as serving):
            def run(raw: Raw) -> Figures:
                depth = f"--depth {raw.depth}" if raw.depth else ""
                size = raw.frame_bytes or self.link.full_frame_bytes(machine)
                words = client.words(PERF, f"--json --op raw --size {size} {depth} "
                                     + length_options(machine, raw.share, ""))
                serving.resume()
                output = output_of(client.host.command(words), machine.seconds)
                serving.pause()
                return figures_in(output)

            serving.pause()
            yield run
