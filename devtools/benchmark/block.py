# SPDX-License-Identifier: BSD-3-Clause
"""Contenders that read 4 KiB at random, 64 deep, from a disk in memory."""

import json
from dataclasses import dataclass

from .contenders import (CLIENT, PATIENCE_S, SERVER, Contender, Figures,
                         Machine, figures_in, output_of, serving)
from .kernel import HOSTS, PORT, listens_on_tcp, veth

DISK_MIB = 64
# Each disk is filled first: memory that was never written is one shared page.
FILL = "--op write --overwrite --sequential --size 256k --count"
READ = "--op read --size 4k --depth 64 --json --seconds"


def fill_and_read(machine: Machine, disk_kib: int, server: list[str],
                  client: list[str]) -> Figures:
    with serving([*server, "--export", f"memory:{disk_kib}k", "--no-key"]):
        output_of([*client, *FILL.split(), str(disk_kib // 256)], PATIENCE_S)
        return figures_in(output_of(
            [*client, *READ.split(), str(machine.seconds)],
            machine.seconds + PATIENCE_S))


@dataclass(frozen=True)
class BlockOnMemif(Contender):
    disk_kib: int = DISK_MIB << 10

    def run(self, machine: Machine) -> Figures:
        with machine.link("weft-block-load", 1500) as (server, client):
            return fill_and_read(
                machine, self.disk_kib,
                [machine.program("weft-blockd"), *server[1:], "--listen", SERVER],
                [*client, "--connect", SERVER, "--local", CLIENT])


@dataclass(frozen=True)
class BlockOnUdp(Contender):
    def run(self, machine: Machine) -> Figures:
        address = f"{HOSTS[0]}:{PORT}"
        with veth(machine) as (server, client):
            return fill_and_read(
                machine, DISK_MIB << 10,
                [*server, machine.program("weft-blockd"), "--listen", address],
                [*client, machine.program("weft-block-load"), "--connect", address])


@dataclass(frozen=True)
class NbdkitOnTcp(Contender):
    """fio against nbdkit's memory plug-in, with so many threads."""

    threads: int

    def run(self, machine: Machine) -> Figures:
        nbdkit = (f"nbdkit -f -i {HOSTS[0]} -p {PORT} -t {self.threads} "
                  f"memory {DISK_MIB}M")
        fio = (f"fio --name=bench --ioengine=nbd --uri=nbd://{HOSTS[0]}:{PORT} "
               f"--size={DISK_MIB}M --output-format=json --gtod_reduce=1")
        read = ("--rw=randread --bs=4k --iodepth=64 --norandommap --time_based "
                f"--runtime={round(machine.seconds * 1000)}ms")
        with veth(machine) as (server, client):
            with serving([*server, *nbdkit.split()], listens_on_tcp):
                output_of([*client, *fio.split(), "--rw=write", "--bs=1M"], PATIENCE_S)
                output = output_of([*client, *fio.split(), *read.split()],
                                   machine.seconds + PATIENCE_S)
        report = json.loads(output[output.index("{"):])
        return {"ops_per_s": report["jobs"][0]["read"]["iops"]}
