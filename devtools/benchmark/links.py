# SPDX-License-Identifier: BSD-3-Clause
"""What joins a server and a client, and what Weft's programs need to use it."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .hosts import INTERFACE, PORT, Host, Hosts, Wire
from .machine import Machine

SMALL_EAL = ("--no-huge", "-m", "512", "--no-pci", "--no-shconf", "--no-telemetry")
# For DPDK ports on a link that is the benchmark's own.
DPDK_ADDRESSES = ("198.18.1.1", "198.18.1.2")
USUAL_WIRE = Wire(9000)
NOT_WITH_A_PEER = "it doesn't cross the network to --peer"


@dataclass(frozen=True)
class End:
    host: Host
    eal: Sequence[str]
    options: Sequence[str]

    def program(self, target: str) -> list[str | Path]:
        eal = ["--lcores", f"0@{self.host.cpu}", *self.eal, "--"] if self.eal else []
        return [self.host.build / target, *eal]

    def words(self, target: str, arguments: str) -> list[str | Path]:
        return [*self.program(target), *self.options, *arguments.split()]


# The server, and the client.
Ends = tuple[End, End]


def kernel_ends(hosts: Hosts) -> Ends:
    address = f"{hosts[0].address}:{PORT}"
    return End(hosts[0], (), ["--listen", address]), End(hosts[1], (), ["--connect", address])


def dpdk_ends(hosts: Hosts, eals: Sequence[Sequence[str]], addresses: Sequence[str],
              *options: str) -> Ends:
    address = f"{addresses[0]}:{PORT}"
    return (End(hosts[0], eals[0], ["--listen", address, *options]),
            End(hosts[1], eals[1], ["--connect", address, "--local", addresses[1], *options]))


def lacks_namespaces(machine: Machine) -> str:
    if machine.has_peer:
        return NOT_WITH_A_PEER
    return machine.lacks(["ip", "tc"]) if os.geteuid() == 0 else "network namespaces need root"


class Link(ABC):
    def lacks(self, machine: Machine) -> str:
        """Why it can't be had, or ""."""
        return NOT_WITH_A_PEER if machine.has_peer else ""

    def full_frame_bytes(self, machine: Machine) -> int:
        return 1514

    @abstractmethod
    def joined(self, machine: Machine) -> AbstractContextManager[Ends]:
        """Make it ready for one server."""


@dataclass(frozen=True)
class Memif(Link):
    mtu: int = 1500

    @contextmanager
    def joined(self, machine: Machine) -> Iterator[Ends]:
        with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
            port = (f"net_memif0,socket={folder}/memif,socket-abstract=no,"
                    f"bsize={2048 if self.mtu <= 1500 else 9152}")
            eals = [[*SMALL_EAL, "--vdev", f"{port},role={role}"] for role in ("server", "client")]
            yield dpdk_ends(machine.hosts, eals, DPDK_ADDRESSES, "--mtu", str(self.mtu))


@dataclass(frozen=True)
class Loopback(Link):
    @contextmanager
    def joined(self, machine: Machine) -> Iterator[Ends]:
        yield kernel_ends(machine.hosts)


@dataclass(frozen=True)
class Network(Link):
    """Kernel sockets, over veth; or to the peer, which takes the usual wire's place."""

    wire: Wire = USUAL_WIRE

    def lacks(self, machine: Machine) -> str:
        return "" if machine.has_peer and self.wire == USUAL_WIRE else lacks_namespaces(machine)

    def full_frame_bytes(self, machine: Machine) -> int:
        return 1500 if machine.has_peer else self.wire.mtu

    def hosts(self, machine: Machine) -> Hosts:
        return machine.hosts if machine.has_peer else machine.veth(self.wire)

    @contextmanager
    def joined(self, machine: Machine) -> Iterator[Ends]:
        yield kernel_ends(self.hosts(machine))


@dataclass(frozen=True)
class DpdkOnVeth(Link):
    driver: str

    def lacks(self, machine: Machine) -> str:
        return lacks_namespaces(machine)

    @contextmanager
    def joined(self, machine: Machine) -> Iterator[Ends]:
        eal = [*SMALL_EAL, "--vdev", f"net_{self.driver}0,iface={INTERFACE}"]
        yield dpdk_ends(machine.veth(Wire(1500)), [eal, eal], DPDK_ADDRESSES)


@dataclass(frozen=True)
class Nic(Link):
    """The DPDK ports of this host and the peer."""

    def lacks(self, machine: Machine) -> str:
        return "" if machine.hosts[1].eal else "it needs --peer and --eal"

    @contextmanager
    def joined(self, machine: Machine) -> Iterator[Ends]:
        yield dpdk_ends(machine.hosts, [host.eal for host in machine.hosts], DPDK_ADDRESSES)
