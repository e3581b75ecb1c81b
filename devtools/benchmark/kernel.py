# SPDX-License-Identifier: BSD-3-Clause
"""Contenders on kernel sockets: two network namespaces joined by veth."""

import csv
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .contenders import (PATIENCE_S, Contender, Figures, Machine, RunError,
                         figures_in, output_of, serving)

HOSTS = ("198.18.0.1", "198.18.0.2")
PORT = 7000
MTU = 9000
TCP_LISTEN = "0A"


def ip(arguments: str) -> str:
    return output_of(["ip", *arguments.split()], PATIENCE_S)


def await_carrier(namespace: str) -> None:
    """UCX ignores an interface until the kernel has noticed its carrier."""
    deadline = time.monotonic() + PATIENCE_S
    while "state UP" not in ip(f"-n {namespace} link show wire"):
        if time.monotonic() > deadline:
            raise RunError(["ip link"], "the veth pair stayed down")
        time.sleep(0.01)


@contextmanager
def veth(machine: Machine) -> Iterator[tuple[list[str], list[str]]]:
    """Yield what starts a server's and a client's command. It needs root."""
    names = [f"weft-bench-{os.getpid()}-{end}" for end in range(2)]
    with ExitStack() as cleanup:
        for name in names:
            ip(f"netns add {name}")
            cleanup.callback(ip, f"netns delete {name}")
        ip(f"link add wire netns {names[0]} mtu {MTU} type veth "
           f"peer name wire netns {names[1]} mtu {MTU}")
        for name, host in zip(names, HOSTS):
            ip(f"-n {name} address add {host}/24 dev wire")
            ip(f"-n {name} link set wire up")
        for name in names:
            await_carrier(name)
        server, client = (
            ["ip", "netns", "exec", name, "taskset", "-c", str(cpu)]
            for name, cpu in zip(names, machine.cpus))
        yield server, client


def listens_on_tcp(pid: int, _log: str) -> bool:
    try:
        table = Path(f"/proc/{pid}/net/tcp").read_text()
    except OSError:
        return False
    return any(fields[1].endswith(f":{PORT:04X}") and fields[3] == TCP_LISTEN
               for fields in map(str.split, table.splitlines()))


def peer_output(machine: Machine, server_command: str,
                client_command: str) -> list[str]:
    with veth(machine) as (server, client):
        with serving([*server, *server_command.split()], listens_on_tcp):
            return output_of([*client, *client_command.split(), HOSTS[0]],
                             30 * machine.seconds + PATIENCE_S).splitlines()


def peer_figures(one_way_us: float, size: int) -> Figures:
    return {"one_way_us": one_way_us, "ops_per_s": 1e6 / one_way_us,
            "gbps": size * 8e-3 / one_way_us}


def iterations(machine: Machine, size: int) -> int:
    """The peers count and can't be timed: about as many as fill a run."""
    return max(int(machine.seconds / (5e-6 + size * 4e-10)), 10)


@dataclass(frozen=True)
class WeftOnUdp(Contender):
    work: str
    options: str = ""  # For both ends.
    rate: str = ""  # What the client's link is limited to, as tc takes it.

    def run(self, machine: Machine) -> Figures:
        command = [machine.program("weft-perf"), "--device", "udp",
                   *self.options.split()]
        address = f"{HOSTS[0]}:{PORT}"
        with veth(machine) as (server, client):
            if self.rate:
                output_of([*client, *f"tc qdisc add dev wire root tbf rate "
                           f"{self.rate} burst 64k limit 256k".split()],
                          PATIENCE_S)
            with serving([*server, *command, "--listen", address]):
                figures = figures_in(output_of(
                    [*client, *command, "--connect", address, "--json",
                     *self.work.split(), "--seconds", str(machine.seconds)],
                    machine.seconds + PATIENCE_S))
        # A mean, because fi_pingpong gives nothing else.
        return figures | {"one_way_us": 0.5e6 / figures["ops_per_s"]}


@dataclass(frozen=True)
class Ucx(Contender):
    test: str
    size: int
    options: str = ""

    def run(self, machine: Machine) -> Figures:
        command = f"env UCX_TLS=tcp ucx_perftest -p {PORT}"
        count = iterations(machine, self.size)
        lines = peer_output(
            machine, command,
            f"{command} -f -v -t {self.test} -s {self.size} -n {count} "
            f"-w {count // 10} {self.options}")
        result = next(csv.DictReader(lines[-2:]))
        return peer_figures(float(result["overall_lat"]), self.size)


@dataclass(frozen=True)
class Libfabric(Contender):
    provider: str
    endpoint: str
    size: int

    def run(self, machine: Machine) -> Figures:
        command = (f"env FI_PROVIDER_PATH={machine.build}/lib/ofi "
                   f"fi_pingpong -p {self.provider} -e {self.endpoint} "
                   f"-S {self.size} -I {iterations(machine, self.size) // 2}")
        heading, row = peer_output(machine, f"{command} -B {PORT}",
                                   f"{command} -P {PORT}")[-2:]
        result = dict(zip(heading.split(), row.split()))
        return peer_figures(float(result["usec/xfer"]), self.size)


@dataclass(frozen=True)
class Fabric(Contender):
    """devtools/benchmark/fabric.c, over any provider."""

    provider: str
    size: int
    depth: int

    def run(self, machine: Machine) -> Figures:
        program = machine.build / "devtools/benchmark/fabric"
        command = (f"env FI_PROVIDER_PATH={machine.build}/lib/ofi {program} "
                   f"{self.provider} {self.size} {self.depth} {PORT}")
        with veth(machine) as (server, client):
            with serving([*server, *command.split(), HOSTS[0]],
                         lambda _pid, log: "listening" in log):
                each_us = output_of(
                    [*client, *command.split(), HOSTS[1], HOSTS[0],
                     str(machine.seconds)], machine.seconds + PATIENCE_S)
        return peer_figures(float(each_us), self.size)
