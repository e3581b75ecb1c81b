# SPDX-License-Identifier: BSD-3-Clause
"""weft-blockd's commands, refusals and resources, and its load generator."""

import errno
import random
import re
import resource
import signal
import time
from pathlib import Path

from block import (BLOCKD, BOUND_KEY, FLUSH, KIB, LOAD, MALFORMED, MIB, NOT_WRITABLE, OK,
                   OUT_OF_RANGE, READ, TRIM, WRITE, ZERO, BlockTest, command, inline_write, reply)
from nbd_client import Nbd
from programs import ONE_LCORE, Process


def status_of(process: Process, field: str) -> int:
    text = Path(f"/proc/{process.child.pid}/status").read_text()
    return int(text.partition(f"{field}:")[2].split()[0])


class Commands(BlockTest):
    def check_against_a_model(self, client: Nbd) -> bytes:
        chance = random.Random(1)
        model = bytearray(client.size)
        lengths = (1, 511, 4096, 8 * KIB, 8 * KIB + 1, 256 * KIB, 600 * KIB + 3)
        for step, length in enumerate(lengths * 5):
            offset = chance.choice((client.size - length, chance.randrange(MIB),
                                    4096 * chance.randrange(256)))
            kind = step % 5
            data = chance.randbytes(length) if kind < 2 else bytes(length)
            if kind < 2:
                self.assertEqual(client.write(offset, data, Nbd.FUA * kind), 0)
            else:
                if kind == 4:
                    self.assertEqual(client.trim(offset, length), 0)
                self.assertEqual(client.zero(offset, length, Nbd.NO_HOLE * (kind == 3)), 0)
            model[offset:offset + length] = data
            self.assertEqual(client.read(offset, length), data)
        self.assertEqual(client.flush(), 0)
        self.assertTrue(client.read(0, client.size) == model)
        return bytes(model)

    def test_a_file_holds_the_raw_bytes(self) -> None:
        disk = self.disk(2 * MIB + 5)
        server = self.blockd(disk)
        client = self.nbd()
        self.assertTrue(self.check_against_a_model(client) == disk.read_bytes())
        self.assertEqual(client.trim(0, client.size), 0)
        self.assertLess(disk.stat().st_blocks * 512, 64 * KIB)
        self.stop(server)

    def test_memory(self) -> None:
        server = self.blockd("memory:2M")
        self.check_against_a_model(self.nbd())
        self.stop(server)

    def test_a_block_device(self) -> None:
        backing = self.disk(2 * MIB)
        self.blockd(self.loop_device(backing))
        self.assertTrue(self.check_against_a_model(self.nbd()) == backing.read_bytes())

    def check_refusals(self, arguments: str, status: int, *messages: bytes) -> None:
        disk = self.folder / "disk"
        disk.write_bytes(content := b"x" * MIB)
        server = self.blockd(disk, arguments)
        client = self.raw(*messages, command(FLUSH, tag=9))
        client.await_text(reply(9, OK))
        self.assertEqual(client.stdout, "connected\n" + "".join(
            reply(0, status, " invalidated" * message.endswith(b"\xff" * 4))
            for message in messages) + reply(9, OK))
        self.stop(server)
        self.assertTrue(disk.read_bytes() == content)

    def test_requests_beyond_the_end_change_nothing(self) -> None:
        self.check_refusals(
            "", OUT_OF_RANGE,
            inline_write(MIB - 1, b"yy"), inline_write(MIB, b"y"), inline_write(2**64 - 1, b"yy"),
            command(TRIM, 0, MIB + 1), command(ZERO, 1, 2**32 - 1), command(ZERO, 2**63, 1),
            *(command(op, offset, length, key=BOUND_KEY) for op in (READ, WRITE)
              for offset, length in ((MIB - 1, 2), (MIB, 1), (2**64 - 1, 2),
                                     (MIB - 256 * KIB + 1, 256 * KIB))))

    def test_a_read_only_export_changes_nothing(self) -> None:
        self.check_refusals(
            "--read-only", NOT_WRITABLE, inline_write(0, b"y"), command(TRIM, 0, MIB),
            command(ZERO, 0, MIB), command(WRITE, 0, 64 * KIB, key=BOUND_KEY))

    def test_malformed_commands_change_nothing(self) -> None:
        self.check_refusals(
            "", MALFORMED,
            b"", command(ZERO, 0, 9)[:-1], command(0), command(6, 0, 9),
            command(ZERO, 0, 9) + b"x", command(ZERO, 0, 0), command(ZERO, 0, 9, key=1),
            command(ZERO, 0, 9, flags=4), command(ZERO, 0, 9, reserved=1),
            command(WRITE, 0, 2) + b"x", command(WRITE, 0, 1) + b"xx", command(WRITE),
            command(WRITE, 0, 1, key=1) + b"x", command(WRITE, 0, 256 * KIB + 1, key=1),
            inline_write(0, bytes(8 * KIB + 1)), command(READ, 0, 9),
            command(READ, 0, 9, key=1, flags=1), command(FLUSH, 0, 1))

    def test_a_bad_key_ends_only_its_connection(self) -> None:
        server = self.blockd("memory:1M")
        bystander = self.nbd()
        self.assertEqual(bystander.write(0, b"kept"), 0)
        for op in READ, WRITE:
            client = self.finish(self.raw(command(op, 0, 4096, key=5)))
            self.assertEqual(client.stdout, "connected\nclosed \n")
        self.assertIn("block protocol 1", self.finish(self.raw(hello=b"stranger")).stdout)
        self.raw(command(READ, 0, 4, key=BOUND_KEY)).await_text(
            reply(0, OK, " invalidated written"))
        self.assertEqual(bystander.read(0, 4), b"kept")
        self.stop(server)

    def test_clients_are_told_that_it_is_read_only(self) -> None:
        self.blockd(self.disk(), "--read-only")
        self.assertTrue(self.nbd().read_only)
        self.fail_with(self.load("--op write --overwrite --size 64k"), 1, "Read-only")

    def test_a_full_disk_and_a_failed_read_are_passed_on(self) -> None:
        disk = self.disk()
        self.blockd(disk, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB)))
        client = self.nbd()
        self.assertEqual(client.write(MIB - 4096, bytes(64 * KIB)), errno.ENOSPC)
        self.assertEqual(client.write(0, b"room"), 0)
        self.disk(MIB)
        self.assertRaisesRegex(OSError, "EIO", client.read, MIB - 1, 2)


class Resources(BlockTest):
    def test_killed_clients_leave_memory_flat_and_others_unharmed(self) -> None:
        # The writers' last whole block ends where the bystander's part starts.
        disk = self.disk(4 * MIB + 9000)
        server = self.blockd(disk)
        bystander = self.nbd()

        def kill_a_writer() -> None:
            changed_ns = disk.stat().st_mtime_ns
            writer = self.load("--op write --overwrite --size 64k --seconds 1000")
            self.until(lambda: disk.stat().st_mtime_ns != changed_ns)
            writer.kill()
            self.assertEqual(bystander.write(4 * MIB, data := random.randbytes(9000)), 0)
            self.assertEqual(bystander.read(4 * MIB, 9000), data)

        def buffers_kib() -> int:
            """Buffers refuse huge pages. So does a sanitizer's shadow, below the program."""
            maps = Path(f"/proc/{server.child.pid}/smaps").read_text()
            sizes = re.findall(r"^Size: +(\d+) kB\n(?:(?!VmFlags).*\n)*VmFlags:.* nr .*nh",
                               maps.partition("weft-blockd")[2], re.M)
            return sum(map(int, sizes))

        # A newcomer is accepted only once the dead have gone.
        self.raw().await_text("connected")
        before_kib, resident_kib = buffers_kib(), status_of(server, "RssAnon")
        for _ in range(4):
            kill_a_writer()
        self.raw().await_text("connected")
        # The newcomer's alone. A writer that died before it was accepted may go a little later.
        self.until(lambda: buffers_kib() - before_kib in range(KIB, 2 * KIB))
        self.assertLess(status_of(server, "RssAnon") - resident_kib, 16 * KIB)
        self.assertEqual(bystander.flush(), 0)
        self.stop(server)

    def test_connections_that_hoard_buffers_cost_little_and_starve_nobody(self) -> None:
        server = self.blockd(self.disk(), "--reactors 1 --read-only")
        before_kib = status_of(server, "RssAnon")
        reads = [command(READ, 0, 256 * KIB, key=BOUND_KEY)] * 100
        for hoarder in [self.raw(*reads, manner="deaf") for _ in range(10)]:
            hoarder.await_text("connected")
        self.until(lambda: status_of(server, "RssAnon") - before_kib > 24 * KIB)
        self.assertEqual(self.finish(self.load("--size 256k --count 80")).records[0]["ops"], 80)
        self.assertLess(status_of(server, "RssAnon") - before_kib, 80 * KIB)

    def test_tagged_messages_are_not_kept(self) -> None:
        server = self.blockd("memory:1M", "--reactors 1")
        before_kib = status_of(server, "RssAnon")
        self.raw(manner="tagged").await_text("connected")
        # The reactor has had time for them once it has done as much for another.
        self.assertEqual(self.finish(self.load("--size 32k --count 1024")).records[0]["ops"], 1024)
        self.assertLess(status_of(server, "RssAnon") - before_kib, 16 * KIB)

    def test_a_client_that_takes_no_replies_is_dropped(self) -> None:
        server = self.blockd("memory:1M")
        self.finish(self.raw(*[command(FLUSH)] * 200, manner="deaf"))
        self.assertIn("too many commands", server.stderr)

    def test_clients_are_spread_evenly_and_idle_reactors_sleep(self) -> None:
        server = self.blockd("memory:1M")
        clients = [self.raw() for _ in range(6)]
        for client in clients:
            client.await_text("connected")

        def awake_s() -> float:
            """Running, or waiting for a CPU."""
            paths = Path(f"/proc/{server.child.pid}/task").glob("*/schedstat")
            return sum(int(ns) for path in paths for ns in path.read_text().split()[:2]) / 1e9

        def dozes() -> bool:
            before_s = awake_s()
            time.sleep(0.1)
            return awake_s() - before_s < 0.01

        self.until(dozes)
        self.stop(server)
        for client in clients:
            self.finish(client)
        self.assertEqual(sorted(client.await_text(r"peer \S+:(\d+)")[1] for client in clients),
                         ["17000"] * 3 + ["17001"] * 3)


class LoadGenerator(BlockTest):
    def test_an_interrupt_ends_it_while_the_server_is_stuck(self) -> None:
        server = self.blockd(disk := self.disk(4 * KIB))
        load = self.load("--op write --overwrite --seconds 1000 --timeout 1000")
        self.until(lambda: disk.read_bytes()[0] != 0)
        server.child.send_signal(signal.SIGSTOP)
        self.assertLess(self.stop(load, signal.SIGINT).records[0]["seconds"], 1000)

    def test_over_memif(self) -> None:
        if "librte_eal" not in self.tool("ldd", BLOCKD):
            self.skipTest("this build has no DPDK")
        disk = self.disk(MIB)
        port = f"{ONE_LCORE} --vdev net_memif0,socket={self.folder}/memif,socket-abstract=no"
        self.start(f"{port},role=server -- --listen 198.18.0.1:7000 --no-key --export {disk}",
                   BLOCKD).await_text("listening on 198.18.0.1:7000\n")
        load = self.start(f"{port},role=client -- --connect 198.18.0.1:7000 --local 198.18.0.2/24 "
                          "--op write --overwrite --sequential --size 16k --count 64 --clients 3 "
                          "--depth 8 --json", LOAD)
        self.assertEqual(self.finish(load).records[0]["ops"], 64)
        self.assertTrue(disk.read_bytes() == b"W" * MIB)


class Refusals(BlockTest):
    def test_beyond_loopback_it_needs_a_key(self) -> None:
        for host in "0.0.0.0", "*":
            self.fail_with(self.start(f"--listen {host}:0 --export memory:1M", BLOCKD), 2,
                           "--key-file", "--no-key")

    def test_a_client_needs_the_same_key(self) -> None:
        self.blockd("memory:1M", f"--key-file {self.new_key()}")
        for parameters in "", f"key-file={self.new_key('other')}":
            self.fail_with(self.launch_nbdkit(parameters)[0], 1, self.address, "key")

    def test_bad_exports_and_options_are_named(self) -> None:
        self.fail_with(self.launch(self.folder / "absent"), 1, "absent", "No such file")
        self.fail_with(self.launch(self.folder), 2, "not a file")
        self.fail_with(self.launch(self.disk(0)), 1, "empty")
        self.fail_with(self.launch("memory:lots"), 2, "lots")
        self.fail_with(self.start("--export memory:1M", BLOCKD), 2, "--listen")
        self.fail_with(self.load("--op write"), 2, "--overwrite")

    def test_two_servers_never_share_a_disk(self) -> None:
        self.blockd(disk := self.disk())
        self.fail_with(self.launch(disk, "--timeout 0.1"), 1, f"{disk} is in use")
