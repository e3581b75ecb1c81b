# SPDX-License-Identifier: BSD-3-Clause
"""What a contender is, and those that are one small program: the yardsticks."""

import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

from .links import Link, Loopback, Memif
from .machine import ALONE, FLOOR, PERF, SIM_IDLE, Machine
from .processes import output_of

Figures = dict[str, float]
Runner = Callable[[Any], Figures]


def figures_in(record: str) -> Figures:
    """The numbers in a JSON object."""
    return {key: value for key, value in json.loads(record).items() if type(value) in (int, float)}


class Contender(ABC):
    """Something to time. Its repr() names its runs in the results."""

    # From the build, or from the PATH.
    programs: ClassVar[tuple[str, ...]] = ()
    # Whether the placement of the two CPUs matters to it.
    is_placed: ClassVar[bool] = True
    # Whether one run says all.
    is_exact: ClassVar[bool] = False

    def path(self) -> Link:
        return Loopback()

    def lacks(self, machine: Machine) -> str:
        """Why it can't run, or ""."""
        return self.path().lacks(machine) or machine.lacks(self.programs)

    def company(self) -> Hashable:
        """Contenders with the same one can be run by each other's runner."""
        return self

    @abstractmethod
    def runner(self, machine: Machine) -> AbstractContextManager[Runner]:
        """Start what the company shares, and yield what measures one of them once."""


class Solo(Contender):
    """One that shares nothing."""

    @abstractmethod
    def run(self, machine: Machine) -> Figures:
        """Measure once."""

    @contextmanager
    def runner(self, machine: Machine) -> Iterator[Runner]:
        yield lambda _: self.run(machine)


@dataclass(frozen=True)
class Floor(Solo):
    frame_bytes: int
    burst: int
    programs = (FLOOR,)

    def run(self, machine: Machine) -> Figures:
        work = [str(self.frame_bytes), str(self.burst), str(machine.seconds)]
        with (Memif(self.frame_bytes - 14).joined(machine) as (server, client),
              server.host.serving([*server.program(FLOOR), "server", *work])):
            return figures_in(output_of(
                client.host.command([*client.program(FLOOR), "client", *work]), machine.seconds))


@dataclass(frozen=True)
class Library(Solo):
    """A checksum or a cipher by itself, on one CPU."""

    name: str
    packet_bytes: int
    programs = (ALONE,)
    is_placed = False

    def run(self, machine: Machine) -> Figures:
        words = [str(machine.build / ALONE), self.name, str(self.packet_bytes),
                 str(machine.seconds / 2)]
        return figures_in(output_of(machine.hosts[1].command(words), machine.seconds))


class Simulated(Solo):
    """Two nodes in memory, which can have more peers than there can be processes."""

    programs = (SIM_IDLE,)
    is_placed = False
    is_exact = True


@dataclass(frozen=True)
class IdlePolls(Simulated):
    def run(self, machine: Machine) -> Figures:
        output = output_of([str(machine.build / SIM_IDLE), "--time"])
        return {idle: float(ns) for idle, ns in re.findall(r"(\d+ \w+) +([\d.]+) ns", output)}


@dataclass(frozen=True)
class IdleMemory(Simulated):
    def run(self, machine: Machine) -> Figures:
        output = output_of([str(machine.build / SIM_IDLE)])
        qp, both = (max(map(float, re.findall(rf"([\d.]+) bytes for each {what}", output)))
                    for what in ("idle QP", "further idle peer"))
        return {"qp_bytes": qp, "peer_bytes": both - qp}


@dataclass(frozen=True)
class StartUp(Solo):
    """A whole process that opens both ends, connects, sends one request and leaves."""

    device: str
    programs = (PERF,)
    is_placed = False

    def run(self, machine: Machine) -> Figures:
        start = time.monotonic()
        output_of([str(machine.build / PERF), "--device", self.device, "--count=1", "--warmup=0"])
        return {"seconds": time.monotonic() - start}
