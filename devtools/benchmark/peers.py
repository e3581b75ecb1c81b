# SPDX-License-Identifier: BSD-3-Clause
"""Other people's benchmarks, over kernel sockets: UCX, libfabric and MPI."""

import csv
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .contenders import Figures, Solo
from .hosts import PORT, Host
from .links import NOT_WITH_A_PEER, Link, Network
from .machine import FABRIC, PROVIDER, Machine
from .processes import output_of


def each_taking(one_way_us: float, size: int) -> Figures:
    return {"one_way_us": one_way_us, "ops_per_s": 1e6 / one_way_us,
            "gbps": size * 8e-3 / one_way_us}


def iterations(machine: Machine, size: int) -> int:
    """The peers count and can't be timed: about as many as fill a run."""
    return max(int(machine.seconds / (5e-6 + size * 4e-10)), 10)


def with_provider(host: Host, command: str) -> list[str]:
    return ["env", f"FI_PROVIDER_PATH={(host.build / PROVIDER).parent}", *command.split()]


@dataclass(frozen=True, kw_only=True)
class OnNetwork(Solo):
    link: Network = Network()

    def path(self) -> Link:
        return self.link


@dataclass(frozen=True)
class Ucx(OnNetwork):
    test: str
    size: int
    options: str = ""
    programs = ("ucx_perftest",)

    def run(self, machine: Machine) -> Figures:
        server, client = self.link.hosts(machine)
        command = f"env UCX_TLS=tcp ucx_perftest -p {PORT}"
        count = iterations(machine, self.size)
        with server.serving(command.split(), server.listens_on_tcp):
            lines = output_of(client.command(
                f"{command} -f -v -t {self.test} -s {self.size} -n {count} -w {count // 10} "
                f"{self.options} {server.address}".split()), machine.seconds).splitlines()
        return each_taking(float(next(csv.DictReader(lines[-2:]))["overall_lat"]), self.size)


@dataclass(frozen=True)
class OnProvider(OnNetwork):
    provider: str

    def lacks(self, machine: Machine) -> str:
        return super().lacks(machine) or machine.lacks([PROVIDER] * (self.provider == "weft"))


@dataclass(frozen=True)
class PingPong(OnProvider):
    endpoint: str
    size: int
    programs = ("fi_pingpong",)

    def run(self, machine: Machine) -> Figures:
        server, client = self.link.hosts(machine)
        command = (f"fi_pingpong -p {self.provider} -e {self.endpoint} -S {self.size} "
                   f"-I {iterations(machine, self.size) // 2}")
        with server.serving(with_provider(server, f"{command} -B {PORT}"), server.listens_on_tcp):
            heading, row = output_of(
                client.command(with_provider(client, f"{command} -P {PORT} {server.address}")),
                machine.seconds).splitlines()[-2:]
        return each_taking(float(dict(zip(heading.split(), row.split()))["usec/xfer"]), self.size)


@dataclass(frozen=True)
class Fabric(OnProvider):
    """A stream of messages through any provider: fabric.c."""

    size: int
    depth: int
    options: str = ""
    programs = (FABRIC,)

    def run(self, machine: Machine) -> Figures:
        def words(host: Host, more: str = "") -> list[str]:
            return [*with_provider(host, ""), str(host.build / FABRIC), *self.options.split(),
                    self.provider,
                    *f"{self.size} {self.depth} {PORT} {host.address} {more}".split()]

        server, client = self.link.hosts(machine)
        with server.serving(words(server)):
            command = client.command(words(client, f"{server.address} {machine.seconds}"))
            each_us = output_of(command, machine.seconds)
        return each_taking(float(each_us), self.size)


@dataclass(frozen=True)
class NetPipe(OnProvider):
    """Two ranks of Open MPI on one host; with no provider, over its own TCP transport."""

    programs = ("mpirun", "NPopenmpi")

    def lacks(self, machine: Machine) -> str:
        return NOT_WITH_A_PEER if machine.has_peer else super().lacks(machine)

    def run(self, machine: Machine) -> Figures:
        host, _ = self.link.hosts(machine)
        transport = (f"pml cm --mca mtl ofi --mca mtl_ofi_provider_include {self.provider} "
                     "--mca btl self" if self.provider else
                     "pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo")
        with tempfile.NamedTemporaryFile() as results:
            ranks = " : ".join(
                f"-n 1 taskset -c {end.cpu} NPopenmpi -u 1048576 -p 0 -o {results.name} "
                f"-n {iterations(machine, 1 << 20) // 10 + 1}" for end in machine.hosts)
            output_of(host.command(with_provider(
                host, "mpirun --allow-run-as-root --oversubscribe --bind-to none "
                f"--mca mpi_yield_when_idle 0 --mca {transport} {ranks}")), machine.seconds)
            lines = map(str.split, Path(results.name).read_text().splitlines())
            return {f"one_way_us@{size}": float(seconds) * 1e6 for size, _, seconds in lines}
