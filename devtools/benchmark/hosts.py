# SPDX-License-Identifier: BSD-3-Clause
"""Where the two ends run: this host, network namespaces on it, or a peer reached by ssh."""

import os
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from .processes import PATIENCE_S, Process, RunError, output_of, running

PORT = 7000
INTERFACE = "wire"
TCP_LISTEN = "0A"
# Killing ssh would leave the program running, so it is ended when ssh's input is.
UNTIL_INPUT_ENDS = "exec 3<&0; (read _ <&3; kill $$) >/dev/null 2>&1 & exec"


def says_it_listens(log: str) -> bool:
    return "listening" in log


@dataclass(frozen=True)
class Host:
    build: Path
    cpu: int
    address: str = "127.0.0.1"
    namespace: str = ""
    ssh: tuple[str, ...] = ()  # With the host's name.
    eal: tuple[str, ...] = ()  # What gives DPDK its NIC.

    def command(self, words: Sequence[str | Path], start: str = "exec") -> list[str]:
        """Run these on the host's CPU."""
        pinned = ["taskset", "-c", str(self.cpu), *map(str, words)]
        if self.ssh:
            return [*self.ssh, f"{start} {shlex.join(pinned)}"]
        return ["ip", "netns", "exec", self.namespace, *pinned] if self.namespace else pinned

    def serving(self, words: Sequence[str | Path],
                is_ready: Callable[[str], bool] = says_it_listens,
                ) -> AbstractContextManager[Process]:
        return running(self.command(words, UNTIL_INPUT_ENDS), is_ready, by_signal=not self.ssh)

    def listens_on_tcp(self, _log: str) -> bool:
        table = output_of(self.command(["cat", "/proc/net/tcp"]))
        return any(fields[1].endswith(f":{PORT:04X}") and fields[3] == TCP_LISTEN
                   for fields in map(str.split, table.splitlines()))


# The server's, and the client's.
Hosts = tuple[Host, Host]


def ip(arguments: str) -> str:
    return output_of(["ip", *arguments.split()])


def await_carrier(namespace: str) -> None:
    """UCX ignores an interface until the kernel has noticed its carrier."""
    deadline = time.monotonic() + PATIENCE_S
    while "state UP" not in ip(f"-n {namespace} link show {INTERFACE}"):
        if time.monotonic() > deadline:
            raise RunError(["ip", "link"], "the veth pair stayed down")
        time.sleep(0.01)


@dataclass(frozen=True)
class Wire:
    mtu: int
    rate: str = ""  # What the client may send, as tc takes it.
    tcp: str = ""  # Its congestion control, if not the host's default.


@contextmanager
def veth(hosts: Hosts, wire: Wire) -> Iterator[Hosts]:
    """Put each end in a namespace."""
    server, client = (
        replace(host, address=f"198.18.0.{end}",
                namespace=f"weft-bench-{os.getpid()}-{wire.mtu}{wire.rate}{wire.tcp}-{end}")
        for end, host in enumerate(hosts, 1))
    with ExitStack() as cleanup:
        for host in server, client:
            ip(f"netns add {host.namespace}")
            cleanup.callback(ip, f"netns delete {host.namespace}")
        ip(f"link add {INTERFACE} netns {server.namespace} mtu {wire.mtu} type veth "
           f"peer name {INTERFACE} netns {client.namespace} mtu {wire.mtu}")
        for host in server, client:
            ip(f"-n {host.namespace} address add {host.address}/24 dev {INTERFACE}")
            ip(f"-n {host.namespace} link set {INTERFACE} up")
            ip(f"-n {host.namespace} link set lo up")
        for host in server, client:
            await_carrier(host.namespace)
            if wire.tcp:
                ip(f"-n {host.namespace} route change 198.18.0.0/24 dev {INTERFACE} "
                   f"congctl {wire.tcp}")
        if wire.rate:
            output_of(client.command(f"tc qdisc add dev {INTERFACE} root tbf rate {wire.rate} "
                                     "burst 64k limit 256k".split()))
        yield server, client
