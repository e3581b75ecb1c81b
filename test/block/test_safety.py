# SPDX-License-Identifier: BSD-3-Clause
"""What flushes promise, and the order in which writes land, when things fail."""

import errno
import os
import random
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from block import (FLUSH, IO_ERROR, KIB, MALFORMED, MIB, NO_SPACE, OK, PORT, BlockTest, command,
                   inline_write, overwrite, reply)
from nbd_client import Nbd
from programs import Process
from relay import Relay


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

    def test_a_flush_on_any_reactor_covers_a_write(self) -> None:
        backing = self.disk()
        self.blockd(self.loop_device(backing))
        client = self.nbd()
        reactors = set()
        for data in b"one", b"two":
            self.assertEqual(client.write(0, data), 0)
            flusher = self.raw(command(FLUSH))
            flusher.await_text(reply(0, OK))
            self.assertEqual(backing.read_bytes()[:3], data)
            reactors.add(flusher.stderr)
        self.assertEqual(len(reactors), 2)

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
        # One for each reactor.
        for _ in range(2):
            self.raw(command(FLUSH)).await_text(f"{reply(0, NO_SPACE)}|{reply(0, IO_ERROR)}")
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

    def test_each_byte_is_held_to_the_last_change_over_it(self) -> None:
        chance = random.Random(1)
        for lost in range(0, 1000, 250):
            client = self.nbd()
            self.assertEqual(client.write(0, chance.randbytes(1000)), 0)
            for _ in range(30):
                offset, length = chance.randrange(1000), chance.randrange(1, 100)
                self.assertEqual(client.zero(offset, length) if chance.random() < 0.3 else
                                 client.write(offset, chance.randbytes(length)), 0)
            self.restart(lost, bytes([self.path.read_bytes()[lost] ^ 1]) if lost else b"")
            self.assertEqual(client.flush(), errno.EIO if lost else 0)

    def test_a_block_that_was_written_often_is_read_back_once(self) -> None:
        for number in range(200):
            self.assertEqual(self.client.write(0, bytes([number]) * 32 * KIB), 0)
        self.server.kill()
        capture = self.folder / "capture"
        server = self.blockd(self.path, env=os.environ | {"WEFT_CAPTURE": str(capture)})
        self.assertEqual(self.client.flush(), 0)
        self.stop(server)
        self.assertIn(capture.stat().st_size, range(32 * KIB, MIB))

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
        client = self.nbd("reconnect=0")
        self.assertEqual(client.write(0, b"new"), 0)
        self.server.kill()
        self.assertEqual(client.write(0, b"newer"), errno.EIO)
        self.restart(0, b"old")
        self.assertEqual(client.write(MIB, b"back"), 0)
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
        # Only to give them time to leave: a request that had not would pass too.
        time.sleep(0.05)
        self.restart()
        self.assertEqual([self.client.result(), self.client.result()], [0, 0])
        self.assertTrue(self.path.read_bytes().startswith(
            b"short".ljust(MIB, b"\0") + b"long" * 64 * KIB))


class Identity(BlockTest):
    def check_refusal(self, export: str | Path, other: Path, other_export: str | Path,
                      reason: str = "another disk") -> None:
        server = self.blockd(export)
        nbdkit, socket = self.nbdkit("reconnect=0")
        client = self.attach(socket)
        self.assertEqual(client.write(0, b"kept"), 0)
        self.stop(server)
        server = self.blockd(other_export)
        self.assertEqual([client.write(0, b"x"), client.flush()], [errno.EIO] * 2)
        self.assertRaisesRegex(OSError, "EIO", client.read, 0, 4)
        self.assertEqual(nbdkit.stderr.count(reason), 1, nbdkit.stderr)
        self.stop(server)
        self.assertEqual(other.read_bytes()[0], 0)
        self.blockd(export)
        self.assertEqual(client.read(0, 4), b"kept")
        self.assertEqual(client.flush(), 0)

    def test_another_file_is_refused_until_the_right_one_is_back(self) -> None:
        other = self.disk(name="other")
        self.check_refusal(self.disk(), other, other)

    def test_so_is_another_device(self) -> None:
        other = self.disk(name="other")
        self.check_refusal(self.loop_device(self.disk()), other, self.loop_device(other))

    def test_a_disk_may_be_renamed_and_grow_but_not_shrink(self) -> None:
        server = self.blockd(disk := self.disk(MIB))
        client = self.nbd("reconnect=0")
        disk = disk.rename(self.folder / "renamed")
        for size, error in (2 * MIB, 0), (MIB - 1, errno.EIO):
            self.stop(server)
            os.truncate(disk, size)
            server = self.blockd(disk)
            self.assertEqual(client.write(0, b"x"), error)

    def test_a_file_with_no_time_of_creation_is_known_on_another_device(self) -> None:
        image = self.disk(8 * MIB, "image")
        self.tool("mke2fs", "-q", "-t", "ext4", "-I", "128", image)
        server = self.blockd(disk := self.disk(MIB, self.mount("-o", "loop", image) / "disk"))
        client = self.nbd("reconnect=0")
        self.stop(server)
        # As after a power cut, and a boot that numbered the devices otherwise.
        self.tool("sync", "--file-system", disk)
        self.tool("cp", image, "rebooted")
        server = self.blockd(disk := self.mount("-o", "loop", self.folder / "rebooted") / "disk")
        self.assertEqual(client.write(0, b"x", Nbd.FUA), 0)
        self.stop(server)
        # A new file gets the number of its inode.
        disk.unlink()
        self.blockd(self.disk(MIB, disk))
        self.assertEqual(client.write(0, b"x"), errno.EIO)

    def test_a_copy_is_the_same_disk_if_it_has_the_same_name(self) -> None:
        server = self.blockd(self.disk(), "--disk-name a")
        client = self.nbd("reconnect=0")
        for name, error in ("a", 0), ("b", errno.EIO):
            self.stop(server)
            server = self.blockd(self.disk(name=name), f"--disk-name {name}")
            self.assertEqual(client.write(0, b"x", Nbd.FUA), error)

    def test_memory_never_comes_back(self) -> None:
        server = self.blockd("memory:1M", "--disk-name a")
        nbdkit, socket = self.nbdkit("reconnect=1000")
        client = self.attach(socket)
        self.assertEqual(client.write(0, b"x", Nbd.FUA), 0)
        server.kill()
        self.blockd("memory:1M", "--disk-name a")
        self.assertRaisesRegex(OSError, "EIO", client.read, 0, 1)
        self.assertEqual(client.flush(), errno.EIO)
        self.assertIn("memory is gone", nbdkit.stderr)


class OldConnections(BlockTest):
    def test_a_dead_nbdkits_write_never_lands_after_its_successors(self) -> None:
        self.blockd(self.disk(), "--reactors 1")
        relay = Relay((self.host, PORT + 100), (self.host, PORT), b"the old write")
        old, socket = self.nbdkit(f"server={self.host}:{PORT + 100}")
        self.attach(socket).start_write(0, b"the old write")
        self.until(lambda: not relay.is_alive())
        old.kill()
        new = self.raw(inline_write(0, b"the new write"))
        # Time for it to overtake, were that allowed.
        time.sleep(0.2)
        relay.release()
        new.await_text(reply(0, OK))
        self.assertEqual(self.nbd().read(0, 13), b"the new write")

    def test_a_client_that_ignores_the_roll_call_keeps_nobody_out_for_long(self) -> None:
        server = self.blockd("memory:1M", "--timeout 0.1")

        def is_dropped() -> bool:
            """On a busy machine, so short a timeout may end either client first."""
            deaf = self.raw(manner="deaf")
            deaf.await_text("connected|closed")
            self.raw().await_text("connected|closed")
            return "keeps a newcomer waiting" in server.stderr

        self.until(is_dropped)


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
            client = self.raw(inline_write(0, b"old"), command(0, tag=1))
            client.await_text(reply(1, MALFORMED))
            yield client
        finally:
            subprocess.check_call(["fsfreeze", "--unfreeze", self.place])

    def test_newcomers_wait_for_a_dead_clients_write(self) -> None:
        with self.stuck_write() as old:
            old.kill()
            # One for each reactor.
            newcomers = [self.raw(inline_write(0, b"new")) for _ in range(2)]
            time.sleep(0.2)
            self.assertEqual([new.stdout for new in newcomers], ["", ""])
        for new in newcomers:
            new.await_text(reply(0, OK))
        self.assertEqual(self.path.read_bytes()[:3], b"new")

    def test_a_new_server_waits_for_a_dead_ones_write(self) -> None:
        threads = Path(f"/proc/{self.server.child.pid}/task")
        with self.stuck_write():
            # A kill would cancel a write that no io_uring worker has begun.
            self.until(lambda: any(re.search(r"\(iou-wrk.*\) D ", path.read_text())
                                   for path in threads.glob("*/stat")))
            self.server.child.kill()
            self.fail_with(self.launch(self.path, "--timeout 0.1"), 1,
                           f"{self.path} is in use")
        self.server.kill()
        self.blockd(self.path)
        self.raw(inline_write(0, b"new")).await_text(reply(0, OK))
        self.assertEqual(self.path.read_bytes()[:3], b"new")
