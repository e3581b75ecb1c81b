# SPDX-License-Identifier: BSD-3-Clause
"""Contenders that serve a disk from memory."""

import json
from dataclasses import dataclass

from .contenders import Figures, Solo, figures_in
from .hosts import PORT
from .links import Link, Network
from .machine import BLOCK_LOAD, BLOCKD, Machine
from .processes import output_of

DISK_KIB = 64 << 10
# Each disk is filled first: memory that was never written is one shared page.
FILL = "--op write --overwrite --sequential --size 256k --count"


@dataclass(frozen=True)
class Block(Solo):
    link: Link
    work: str = "--op read --size 4k --depth 64"
    disk_kib: int = DISK_KIB
    programs = (BLOCKD, BLOCK_LOAD)

    def path(self) -> Link:
        return self.link

    def run(self, machine: Machine) -> Figures:
        export = f"--export memory:{self.disk_kib}k --no-key"
        with (self.link.joined(machine) as (server, client),
              server.host.serving(server.words(BLOCKD, export))):
            def load(work: str) -> str:
                return output_of(client.host.command(client.words(BLOCK_LOAD, work)),
                                 machine.seconds)

            load(f"{FILL} {self.disk_kib // 256}")
            return figures_in(load(f"{self.work} --json --seconds {machine.seconds}"))


@dataclass(frozen=True)
class Nbdkit(Solo):
    """fio reads 4 KiB at random, 64 deep, from nbdkit's memory plug-in with so many threads."""

    threads: int
    programs = ("nbdkit", "fio")

    def path(self) -> Link:
        return Network()

    def run(self, machine: Machine) -> Figures:
        server, client = Network().hosts(machine)
        nbdkit = f"nbdkit -f -i {server.address} -p {PORT} -t {self.threads} memory {DISK_KIB}k"
        fio = (f"fio --output-format=json --ioengine=nbd --uri=nbd://{server.address}:{PORT} "
               f"--size={DISK_KIB}k --gtod_reduce=1 --thread --name=fill --rw=write --bs=1M "
               "--name=read --stonewall --rw=randread --bs=4k --iodepth=64 --norandommap "
               f"--time_based --runtime={round(machine.seconds * 1000)}ms")
        with server.serving(nbdkit.split(), server.listens_on_tcp):
            output = output_of(client.command(fio.split()), machine.seconds)
        return {"ops_per_s": json.loads(output[output.index("{"):])["jobs"][-1]["read"]["iops"]}
