# SPDX-License-Identifier: BSD-3-Clause
"""What the contenders run on."""

import os
import platform
import re
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from .hosts import Hosts, Wire, veth
from .processes import output_of

# The build's programs, by their paths in it.
PERF = "apps/weft-perf/weft-perf"
INFO = "apps/weft-info/weft-info"
BLOCKD = "apps/weft-blockd/weft-blockd"
BLOCK_LOAD = "apps/weft-block-load/weft-block-load"
PROVIDER = "lib/ofi/libweft-fi.so"
SIM_IDLE = "test/sim/sim-idle"
ALONE, FABRIC, FLOOR, PLACEMENT = (
    f"devtools/benchmark/{name}" for name in ("alone", "fabric", "floor", "placement"))
PROGRAMS = {PERF, INFO, BLOCKD, BLOCK_LOAD, PROVIDER, SIM_IDLE, ALONE, FABRIC, FLOOR, PLACEMENT}


def cache_bytes() -> int:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return 1024 * max((int(size.read_text().strip(" K\n")) for size in sizes), default=8192)


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    tcp = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    return (f"{os.cpu_count()} CPUs of {model[1] if model else platform.machine()} with "
            f"{cache_bytes() >> 20} MiB of cache, Linux {platform.release().split('-')[0]}, "
            f"whose TCP uses {tcp}")


class Machine(ExitStack):
    """Two ends, and how long a run is. Leaving it removes the namespaces that it has made."""

    def __init__(self, hosts: Hosts, seconds: float) -> None:
        super().__init__()
        self.hosts = hosts
        self.build = hosts[1].build
        self.seconds = seconds
        self.has_peer = bool(hosts[0].ssh)
        self.veths: dict[Wire, Hosts] = {}

    def lacks(self, programs: Iterable[str]) -> str:
        """Why one of these, from the build or the PATH, can't be run, or ""."""
        for program in programs:
            if "/" in program and not (self.build / program).exists():
                return f"{self.build} has no {program}"
            if "/" not in program and not shutil.which(program):
                return f"{program} is not installed"
        return ""

    def veth(self, wire: Wire) -> Hosts:
        if wire not in self.veths:
            self.veths[wire] = self.enter_context(veth(self.hosts, wire))
        return self.veths[wire]

    def round_trip_ns(self) -> float:
        """A cache line's, between the two CPUs, right now."""
        return float(output_of([str(self.build / PLACEMENT), *(str(h.cpu) for h in self.hosts)]))
