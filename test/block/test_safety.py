# SPDX-License-Identifier: BSD-3-Clause
"""What flushes promise, and the order in which writes land, when things fail."""

import errno
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from block import KIB, MALFORMED, MIB, OK, BlockTest, Nbd, command, hello, inline_write, reply
from programs import Process


def overwrite(disk: Path, offset: int, data: bytes) -> None:
    with disk.open("r+b") as file:
        file.seek(offset)
        file.write(data)


class Durability(BlockTest):
    """A loop device's backing file has only what has left the device's cache."""

    def test_flush_and_fua_reach_the_medium(self) -> None:
        backing = self.disk()
        self.blockd(self.loop_device(backing))
        client, other = self.nbd(), self.nbd()
        self.assertEqual(client.write(0, b"flushed"), 0)
        self.assertEqual(other.flush(), 0)
        self.assertEqual(backing.read_bytes()[:7], b"flushed")
        for data in b"short", b"long" * 16 * KIB:
            self.assertEqual(client.write(0, data, Nbd.FUA), 0)
            self.assertTrue(backing.read_bytes().startswith(data))
        self.assertEqual(client.zero(1, 2, Nbd.FUA), 0)
        self.assertEqual(backing.read_bytes()[:4], b"l\0\0g")

    def test_a_read_only_successor_vouches_only_for_what_is_durable(self) -> None:
        backing = self.disk()
        device = self.loop_device(backing)
        # The device's last close would write its cache back.
        with open(device, "rb"):
            server = self.blockd(device)
            client = self.nbd()
            self.assertEqual(client.write(0, b"cached"), 0)
            server.kill()
            self.blockd(device, "--read-only")
            self.assertEqual(client.flush(), 0)
            self.assertEqual(backing.read_bytes()[:6], b"cached")

    def test_a_failed_write_back_fails_every_later_flush(self) -> None:
        small = self.mount("-t", "tmpfs", "-o", "size=64k", "tmpfs")
        server = self.blockd(self.loop_device(self.disk(name=small / "disk")))
        client, other = self.nbd(), self.nbd()
        self.assertEqual(client.write(0, b"x" * MIB), 0)
        for flusher in client, client, other, self.nbd():
            self.assertIn(flusher.flush(), (errno.EIO, errno.ENOSPC))
        self.assertIn(other.write(0, b"x", Nbd.FUA), (errno.EIO, errno.ENOSPC))
        server.child.terminate()
        self.assertIn("were lost", self.finish(server, 1).stderr)


class Restarts(BlockTest):
    def setUp(self) -> None:
        super().setUp()
        self.path = self.disk()
        self.server = self.blockd(self.path)
        self.socket = self.nbdkit()[1]
        self.client = self.attach(self.socket)

    def restart(self, offset: int = 0, data: bytes = b"") -> None:
        """As after a power cut that left the disk with these bytes."""
        self.server.kill()
        overwrite(self.path, offset, data)
        self.server = self.blockd(self.path)

    def test_a_flush_succeeds_if_the_writes_survived(self) -> None:
        for offset, data in (0, b"a" * 300 * KIB), (100, b"bbb"), (101, b"c" * 9000):
            self.assertEqual(self.client.write(offset, data), 0)
        self.assertEqual(self.client.zero(5000, 70000), 0)
        self.assertEqual(self.client.trim(200 * KIB, 8 * KIB), 0)
        self.assertEqual(self.client.write(7, b"d", Nbd.FUA), 0)
        self.assertEqual(self.client.write(8, b"e"), 0)
        self.restart()
        self.assertEqual(self.client.flush(), 0)

    def test_no_flush_vouches_for_a_lost_write(self) -> None:
        self.assertEqual(self.client.write(0, b"a" * 300 * KIB), 0)
        self.assertEqual(self.client.write(0, b"b" * 299 * KIB), 0)
        self.restart(300 * KIB - 1, b"\0")
        for client in self.client, self.client, self.attach(self.socket):
            self.assertEqual(client.flush(), errno.EIO)
        self.restart()
        self.assertEqual(self.client.flush(), errno.EIO)

    def test_nor_for_lost_zeros(self) -> None:
        self.assertEqual(self.client.write(0, b"old", Nbd.FUA), 0)
        self.assertEqual(self.client.zero(0, MIB), 0)
        self.restart(0, b"old")
        self.assertEqual(self.client.flush(), errno.EIO)

    def test_nor_when_stale_bytes_were_read_and_written_back(self) -> None:
        self.assertEqual(self.client.write(0, b"new"), 0)
        self.restart(0, b"old")
        self.assertEqual(self.client.write(0, self.client.read(0, 3)), 0)
        self.assertEqual(self.client.flush(), errno.EIO)

    def test_nor_when_a_write_over_it_failed(self) -> None:
        client = self.nbd("reconnect=1")
        self.assertEqual(client.write(0, b"new"), 0)
        self.server.kill()
        self.assertEqual(client.write(0, b"newer"), errno.EIO)
        self.restart(0, b"old")
        self.until(lambda: client.write(MIB, b"back") == 0)
        self.assertEqual(client.flush(), errno.EIO)

    def test_an_old_write_never_undoes_another_clients(self) -> None:
        self.assertEqual(self.client.write(0, b"old"), 0)
        self.restart(0, b"new")
        self.assertEqual(self.client.flush(), errno.EIO)
        self.assertEqual(self.path.read_bytes()[:3], b"new")

    def test_flushed_writes_are_not_held_against_a_restart(self) -> None:
        self.assertEqual(self.client.write(0, b"old"), 0)
        self.assertEqual(self.client.flush(), 0)
        self.restart(0, b"new")
        self.assertEqual(self.client.flush(), 0)

    def test_what_was_in_flight_is_reissued(self) -> None:
        self.server.child.send_signal(signal.SIGSTOP)
        self.client.start_write(0, b"short")
        self.client.start_write(MIB, b"long" * 64 * KIB)
        time.sleep(0.05)
        self.restart()
        self.assertEqual([self.client.result(), self.client.result()], [0, 0])
        self.assertTrue(self.path.read_bytes().startswith(
            b"short".ljust(MIB, b"\0") + b"long" * 64 * KIB))

    def test_requests_fail_while_the_disk_is_away_and_work_once_it_is_back(self) -> None:
        client = self.nbd("reconnect=1")
        self.stop(self.server)
        self.server = self.blockd(self.disk(MIB, "smaller"))
        self.assertEqual(client.write(0, b"x"), errno.EIO)
        self.assertEqual((self.folder / "smaller").read_bytes()[0], 0)
        self.stop(self.server)
        self.blockd(self.path)
        self.until(lambda: client.flush() == 0)


class MemoryRestarts(BlockTest):
    def test_even_flushed_writes_are_lost(self) -> None:
        server = self.blockd("memory:1M")
        writer, newcomer = self.nbd(), self.nbd()
        self.assertEqual(writer.write(0, b"x", Nbd.FUA), 0)
        server.kill()
        self.blockd("memory:1M")
        self.assertEqual(writer.flush(), errno.EIO)
        self.assertEqual(newcomer.write(0, b"y"), 0)
        self.assertEqual(newcomer.flush(), 0)


class OldConnections(BlockTest):
    def test_a_write_on_the_wire_never_lands_after_a_newer_one(self) -> None:
        server = self.blockd(disk := self.disk())
        old = self.raw(hello(epoch=1), inline_write(0, b"old"), fault="delay_us=300000")
        old.await_text("connected")
        self.raw(hello(epoch=2), inline_write(0, b"new")).await_text(reply(0, OK))
        self.finish(old)
        late = self.finish(self.raw(hello(epoch=1), inline_write(0, b"old")))
        self.assertEqual(late.stdout, "closed the session has a newer connection\n")
        self.stop(server)
        self.assertEqual(disk.read_bytes()[:3], b"new")


class StuckDisk(BlockTest):
    """A frozen filesystem keeps a write inside the server's io_uring."""

    def setUp(self) -> None:
        super().setUp()
        image = self.disk(16 * MIB, "image")
        self.tool("mke2fs", "-q", "-t", "ext4", image)
        self.place = self.mount("-o", "loop", image)
        self.path = self.disk(MIB, self.place / "disk")
        self.server = self.blockd(self.path)

    @contextmanager
    def stuck_write(self) -> Iterator[Process]:
        self.assertTrue(os.path.ismount(self.place))
        self.privileged("fsfreeze", "--freeze", self.place)
        try:
            # The second reply comes after the write has been submitted.
            client = self.raw(hello(), inline_write(0, b"old"), command(0, tag=1))
            client.await_text(reply(1, MALFORMED))
            yield client
        finally:
            subprocess.check_call(["fsfreeze", "--unfreeze", self.place])

    def test_newcomers_wait_for_a_dead_clients_write(self) -> None:
        for greeting in hello(session=2), hello(epoch=2):
            with self.stuck_write() as old:
                if greeting == hello(session=2):
                    old.kill()
                new = self.raw(greeting, inline_write(0, b"new"))
                time.sleep(0.3)
                self.assertEqual(new.stdout, "")
            new.await_text(reply(0, OK))
            self.assertEqual(self.path.read_bytes()[:3], b"new")
            self.stop(self.server)
            self.server = self.blockd(self.path)

    def test_a_new_server_waits_for_a_dead_ones_write(self) -> None:
        threads = Path(f"/proc/{self.server.child.pid}/task")
        with self.stuck_write():
            # A kill would cancel a write that no io_uring worker has begun.
            self.until(lambda: any(re.search(r"\(iou-wrk.*\) D ", path.read_text())
                                   for path in threads.glob("*/stat")))
            self.server.child.kill()
            self.fail_with(self.launch(self.path, "--timeout 0.3"), 1,
                           f"{self.path} is in use")
        self.server.kill()
        self.blockd(self.path)
        self.raw(hello(epoch=2), inline_write(0, b"new")).await_text(reply(0, OK))
        self.assertEqual(self.path.read_bytes()[:3], b"new")
