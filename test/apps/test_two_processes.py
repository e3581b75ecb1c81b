# SPDX-License-Identifier: BSD-3-Clause
"""weft-perf as a server with clients, over loopback and over memif."""

import os
import signal
import socket
import tempfile

from programs import BRIEFLY, BUILD, CPUS, EAL, ProgramTest


class TwoProcesses(ProgramTest):
    def test_clients_in_turn_and_at_once(self) -> None:
        server, address = self.serve("--engines 2")
        commands = [f"--connect {address} --op {op} --count 500 --qps 3 {more}"
                    for op in ("rpc", "send", "write", "read", "fetch-add")
                    for more in ("", "--verify")]
        for command in commands[:3]:
            self.assertEqual(self.measure(command)[0]["device"], "udp")
        for client in [self.start(f"{c} {BRIEFLY}") for c in commands]:
            self.assertEqual(self.succeed(client)[0]["ops"], 500)
        self.assertEqual(self.stop(server, signal.SIGINT).stdout, "")

    def test_raw_frames_between_other_clients(self) -> None:
        server, address = self.serve("--mode ring")
        for op in ("rpc", "raw", "write"):
            self.measure(f"--connect {address} --op {op} --size 96,200 "
                         "--depth 1 --count 100")
            # Raw frames are refused until the server has seen the last client leave.
            server.await_text(r"(?s)(: done\n.*){2}")
        self.stop(server)

    def test_memif_clients_in_turn(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        port = f"{EAL} --vdev net_memif0,socket={folder}/s,socket-abstract=no"
        server = self.start(f"--lcores 0@{CPUS[0]} {port},role=server -- "
                            "--listen 198.18.0.1:7000")
        server.await_text("listening on 198.18.0.1:7000\n")
        for work in ("--op write --verify", "--op raw", "--op rpc"):
            [record] = self.measure(
                f"--lcores 0@{CPUS[-1]} {port},role=client -- {work} --size 1k"
                " --connect 198.18.0.1:7000 --local 198.18.0.2/24 --count 999")
            self.assertEqual((record["device"], record["ops"]),
                             ("dpdk:net_memif0", 999))
            server.await_text(": done\n")
        self.stop(server)
        self.assertEqual(os.listdir(folder), [])

    def test_a_dead_client_frees_its_memory(self) -> None:
        server, address = self.serve("--max-memory 1.5M")
        writer = f"--connect {address} --op write --size 1M"
        first = self.start(f"{writer} --seconds 100 --warmup 0")
        server.await_text("write of 1048576 B: started")
        self.fail_with(self.start(f"{writer} --count 3"), 1, "--max-memory")
        first.kill()
        server.await_text("write of 1048576 B: (?!started|done)")
        self.measure(f"{writer} --count 3")
        self.stop(server)

    def test_a_dead_server_is_named(self) -> None:
        server, address = self.serve()
        client = self.start(f"--connect {address} --seconds 100")
        server.await_text("started")
        server.kill()
        self.fail_with(client, 1, address)

    def test_a_silent_server_is_named(self) -> None:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent:
            silent.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{silent.getsockname()[1]}"
            client = self.start(f"--connect {address} --timeout 0.1")
            self.fail_with(client, 1, address)
            self.assertEqual(client.stdout, "")

    def test_a_server_stops_under_load(self) -> None:
        server, address = self.serve()
        client = self.start(f"--connect {address} --size 1M --seconds 100")
        server.await_text("started")
        self.stop(server)
        self.fail_with(client, 1, address)

    def test_a_taken_port_is_a_failure(self) -> None:
        _, address = self.serve()
        self.fail_with(self.start(f"--listen {address}"), 1, "in use")

    def test_a_server_refuses_what_it_should(self) -> None:
        server, address = self.serve("--max-memory 2M")
        self.fail_with(self.start(f"--connect {address} --op read --size 2M"),
                       1, address, "--max-memory")
        self.finish(self.start(address, BUILD / "test/apps/odd-client"))
        self.measure(f"--connect {address} --op read --size 1M --count 3")
        self.stop(server)
