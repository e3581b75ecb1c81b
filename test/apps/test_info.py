# SPDX-License-Identifier: BSD-3-Clause
"""weft-info."""

import os
import resource
import signal
import socket
from pathlib import Path
from typing import Any

from isolation import INFO, IsolatedTest
from programs import PATIENCE_S, Process


class Devices(IsolatedTest):
    def test_a_link_is_as_the_kernel_has_it(self) -> None:
        self.eventually(lambda: self.info("near")[0]["link"]["state"] == "up")
        [near] = self.info("udp:near")
        self.assertEqual(near["hardware"]["os_driver"], "veth")
        self.assertIsNone(near["hardware"]["vendor_id"])
        self.assertEqual(near["bus"], {"type": "virtual", "numa_node": None, "nearby_cpus": None})
        self.assertEqual(near["link"]["address"], "02:00:00:00:00:0a")
        self.assertEqual((near["link"]["type"], near["link"]["mtu"]), ("ethernet", 1500))
        self.assertIn("198.18.0.1", near["specific"])
        self.assertRegex(self.output(INFO), r"udp:near +veth +virtual +unknown +ethernet +up ")
        self.assertIn("\n  mtu: 1500\n", self.output(INFO, "near"))

    def test_an_odd_name_stays_text(self) -> None:
        name = 'a"b\\c'
        self.ip_link(f"add {name} type veth peer name other")
        self.addCleanup(self.ip_link, f"delete {name}")
        self.assertEqual(self.info(name)[0]["name"], f"udp:{name}")

    def test_the_atomic_table(self) -> None:
        table = {(entry["op"], entry["type"]): entry for entry in self.info("--atomics")}
        self.assertTrue(table["SUM", "UINT64"]["native"])
        self.assertFalse(table["SUM", "LONG_DOUBLE_COMPLEX"]["native"])
        self.assertNotIn(("BOR", "FLOAT"), table)
        self.assertRegex(self.output(INFO, "--atomics"), r"\nUINT64 +8 +8 +N ")

    def test_check_names_faults_until_they_are_mended(self) -> None:
        def findings(descriptors: int) -> dict[str, Any]:
            def limit() -> None:
                resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
            return {f["check"]: f for f in self.info("--check spare", preexec_fn=limit)}

        self.ip_link("add spare type veth peer name other")
        self.addCleanup(self.ip_link, "delete spare")
        before = findings(64)
        self.assertLessEqual({"hugepages", "memlock", "rmem_max", "numa"}, set(before))
        self.assertEqual(before["descriptors"]["remedy"], "ulimit -n 1024")
        self.assertIn("ip link set dev 'spare' mtu 9000", before["mtu"]["remedy"])
        self.assertRegex(self.output(INFO, "--check", "spare"), r"MEND +link +udp:spare +down")
        self.ip_link("set spare up mtu 9000")
        self.ip_link("set other up")
        self.eventually(lambda: all(findings(1024)[check]["ok"]
                                    for check in ("link", "mtu", "descriptors")))

    def test_mistakes_are_named(self) -> None:
        for arguments, status, word in [
                ("--jsno", 2, "--jsno"), ("nothing", 1, "nothing"), ("a b", 2, '"b"'),
                ("--check --atomics", 2, "only one"), ("--top 3", 2, "--watch"),
                ("--watch x", 2, '"x"'), ("--watch --interval 0", 2, "--interval"),
                ("--watch --count", 2, "needs a value"), ("--watch", 1, "no process"),
                (f"--watch={os.getpid()}", 1, "no Weft context")]:
            with self.subTest(arguments):
                self.fail_with(self.start(arguments, INFO), status, word)


class Watch(IsolatedTest):
    def report(self, process: Process, arguments: str = "") -> Any:
        return self.info(f"--watch {process.child.pid} --count 1 --interval 200ms {arguments}")

    def test_a_process_without_an_eal_shows_its_worst_peer_first(self) -> None:
        server, address = self.serve("--timeout 60")
        self.load(address, "--local 127.0.0.2 --depth 1")
        victim = self.load(address, "--local 127.0.0.3 --op read --size 64M --depth 4")
        self.eventually(lambda: sum(peer["tx_packets"] > 200
                                    for peer in self.report(server)["peers"]) == 2)

        def victim_is_silent() -> bool:
            # It has to be stopped while it owes an acknowledgement.
            victim.child.send_signal(signal.SIGCONT)
            self.report(server)
            victim.child.send_signal(signal.SIGSTOP)
            worst = self.report(server)["peers"][0]
            return bool(worst["address"].startswith("127.0.0.3:") and worst["score"] >= 5)

        self.eventually(victim_is_silent)
        report = self.report(server, "--top 1")
        self.assertEqual((report["peer_count"], len(report["peers"])), (2, 1))
        self.assertEqual(report["engines"][0]["link"], "up")
        text = self.output(INFO, "--watch", str(server.child.pid), "--count=1", "--interval=0.1")
        self.assertRegex(text, r"NO CREDIT\n127\.0\.0\.[23]:\d+ +0 +silent ")

    def test_the_only_process_needs_no_pid_and_its_end_ends_the_watch(self) -> None:
        server, _ = self.serve()
        watcher = self.start("--watch --interval 0.05", INFO)
        watcher.await_text(f"Process {server.child.pid},")
        other, _ = self.serve()
        self.fail_with(self.start("--watch", INFO), 2, str(other.child.pid))
        self.stop(server)
        self.fail_with(watcher, 0, "has ended")

    def test_another_user_is_told_nothing(self) -> None:
        if Path("/proc/self/uid_map").read_text().split()[2] == "1":
            self.skipTest("needs root, to be another user")
        server, _ = self.serve()

        def greeting(user: int) -> bytes:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as reader:
                reader.settimeout(PATIENCE_S)
                os.seteuid(user)
                try:
                    reader.connect(f"\0weft/{server.child.pid}")
                finally:
                    os.seteuid(0)
                return reader.recv(1024)

        self.assertEqual(greeting(65534), b"")
        self.assertIn(b"max_output_len", greeting(0))

    def test_a_socket_that_only_has_the_name_is_not_believed(self) -> None:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as impostor:
            impostor.bind(f"\0weft/{os.getppid()}")
            impostor.listen()
            self.fail_with(self.start(f"--watch {os.getppid()}", INFO), 1,
                           f"belongs to process {os.getpid()}")

    def test_telemetry_can_be_turned_off(self) -> None:
        server = self.start("--listen 127.0.0.1:0", env={**os.environ, "WEFT_TELEMETRY": "0"})
        server.await_text("listening on")
        self.fail_with(self.start(f"--watch {server.child.pid}", INFO), 1, "telemetry off")
