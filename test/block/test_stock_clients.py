# SPDX-License-Identifier: BSD-3-Clause
"""fio, nbdcopy and qemu-img find no difference through nbdkit, whatever happens beneath it."""

import filecmp
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from block import MIB, BlockTest
from programs import ROOT

SIZE = 8 * MIB
FIO = ("fio", "--thread", "--ioengine=nbd", f"--size={SIZE}", "--iodepth=16", "--verify_fatal=1",
       "--gtod_reduce=1", "--clocksource=clock_gettime")


class StockClients(BlockTest):
    def setUp(self) -> None:
        super().setUp()
        self.image = self.disk(SIZE, "image")
        self.tool("mke2fs", "-q", "-t", "ext4", "-d", ROOT / "lib", self.image)
        self.path = self.disk(SIZE)

    def verify(self, socket: Path) -> None:
        uri = f"nbd+unix:///?socket={socket}"
        self.tool(*FIO, f"--uri={uri}", "--name=verify", "--rw=randwrite", "--bsrange=512-300k",
                  "--fsync=32", "--verify=crc32c")
        self.tool("nbdcopy", "--flush", self.image, uri)
        self.tool("qemu-img", "compare", "-f", "raw", "-F", "raw", self.image, uri)
        self.assertTrue(filecmp.cmp(self.image, self.path, shallow=False))

    def check(self, arguments: str = "", parameters: str = "") -> None:
        server = self.blockd(self.path, arguments)
        nbdkit, socket = self.nbdkit(parameters)
        self.verify(socket)
        self.stop(nbdkit)
        self.stop(server)

    def test_clean(self) -> None:
        self.check()

    def test_with_loss(self) -> None:
        self.check("--fault loss=0.05,seed=1", "fault=loss=0.05,seed=2")

    def test_with_encryption(self) -> None:
        key = self.new_key()
        self.check(f"--key-file {key}", f"key-file={key}")

    def test_short_reads_that_overtake_long_writes_keep_their_connection(self) -> None:
        server = self.blockd(self.path, "--mtu 1500")
        uri = f"nbd+unix:///?socket={self.nbdkit('mtu=1500')[1]}"
        self.tool(*FIO, f"--uri={uri}", "--name=long", "--rw=randwrite", "--bs=256k", "--loops=2",
                  "--verify=crc32c", "--name=short", "--rw=randread", "--bs=512", "--io_size=1M")
        self.assertNotIn("dropped", self.stop(server).stderr)

    def test_with_the_server_killed_20_times(self) -> None:
        server = self.blockd(self.path)
        socket = self.nbdkit()[1]
        witness = self.attach(socket)
        killed = threading.Event()

        def verify_until_killed() -> None:
            while not killed.is_set():
                self.verify(socket)

        with ThreadPoolExecutor() as pool:
            clients = pool.submit(verify_until_killed)
            try:
                for _ in range(20):
                    # Each server dies just after a write, so with others in flight.
                    changed_ns = self.path.stat().st_mtime_ns
                    while self.path.stat().st_mtime_ns == changed_ns and not clients.done():
                        time.sleep(0.001)
                    server.kill()
                    server = self.blockd(self.path)
                    witness.read(0, 1)
            finally:
                killed.set()
            clients.result()
