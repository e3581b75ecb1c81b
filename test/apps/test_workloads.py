# SPDX-License-Identifier: BSD-3-Clause
"""weft-perf's kinds of request, work files, mixed and two-way work, periods and histograms."""

import json
import os
import re
import subprocess

from programs import BRIEFLY, BUILD, FAULTS, OPS, Process, ProgramTest

ALL = ",".join(OPS)
SABOTAGED = BUILD / "test/apps/sabotaged-perf"


class WorkFiles(ProgramTest):
    def feed(self, arguments: str, *lines: str) -> Process:
        process = self.start(f"{arguments} {BRIEFLY} --work-file -", stdin=subprocess.PIPE)
        assert process.child.stdin
        with process.child.stdin as pipe:
            pipe.write("\r\n".join(lines).encode())
        return process

    def test_each_line_changes_the_command_line_s_work(self) -> None:
        records = self.succeed(self.feed("--device udp --op read --size 1,2 --count 7",
                                         "--op write # once", " ", "--size 9 --count 3"))
        self.assertEqual([(r["op"], r["size"], r["ops"]) for r in records],
                         [("write", 1, 7), ("write", 2, 7), ("read", 9, 3)])

    def test_a_wrong_line_is_named_and_ends_it(self) -> None:
        for line, word in ("--crc", "--crc"), ("--depth 0", "--depth"), ("--op raw", "raw"):
            process = self.feed("--device udp --count 1", "--op send", line, "--op read")
            self.fail_with(process, 2, "standard input:2: ", word)
            self.assertEqual([r["op"] for r in process.records], ["send"])

    def test_every_kind_of_transfer(self) -> None:
        kinds = ("--op rpc --tagged --size 0,33,20k", "--op send --tagged --iov 3 --size 2,20k",
                 "--op send,write --immediate --copy --size 255", "--op write --immediate",
                 "--op rpc,read,write --iov 16 --misalign 63 --register --size 7,5001")
        lines = [f"{kind} {check}" for kind in kinds for check in ("", "--verify")]
        for arguments in ("--device rings", "--device udp --sleep"):
            with self.subTest(arguments):
                records = self.succeed(self.feed(f"{arguments} --depth 8 --count 99", *lines))
                self.assertEqual([r["ops"] for r in records], [99] * 18)
                self.assertEqual(sum(r["verified"] for r in records), 9)
                self.assertEqual(sum("register_seconds" in r for r in records), 4)

    def test_atomics_and_spans(self) -> None:
        records = self.succeed(self.feed(
            "--device udp --count 500 --engines 2", "--op atomic", "--atomic CSWAP_EQ:uint128",
            "--atomic min:float --size 512 --no-fetch --span 1M", "--op read --iov 2 --span 2M"))
        self.assertEqual([(r["op"].lower(), r["size"]) for r in records],
                         [("sum:uint64", 8), ("cswap_eq:uint128", 16), ("min:float", 512),
                          ("read", 32)])


class Mixed(ProgramTest):
    def test_the_shares_follow_the_weights(self) -> None:
        [record] = self.measure("--device udp --op fetch-add=10%,read:60,write:30 "
                                "--size 100 --count 1000")
        mix = record["mix"]
        self.assertEqual(record["op"], "write:30,read:60,fetch-add:10")
        self.assertEqual(sum(mix.values()), 1000)
        for op, share in (("write", 300), ("read", 600), ("fetch-add", 100)):
            self.assertAlmostEqual(mix[op], share, delta=10)
        payload_bytes = 100 * (mix["write"] + mix["read"]) + 8 * mix["fetch-add"]
        self.assertAlmostEqual(record["gbps"] * record["seconds"] * 1e9 / 8 / payload_bytes, 1,
                               places=2)

    def test_every_op_at_once(self) -> None:
        for arguments in ("", "--verify", f"--verify --qps 5 --engines 2 {FAULTS}"):
            with self.subTest(arguments):
                for record in self.measure(f"--device udp --op {ALL} --size 0,3,20k "
                                           f"--depth 16 --count 300 {arguments}"):
                    self.assertEqual(record["ops"], 300)
                    self.assertEqual([op for op in OPS if record["mix"][op] > 50], list(OPS))

    def test_verification_finds_planted_errors(self) -> None:
        for op, sabotage, finding in (("send,write,rpc", "source", "server found wrong bytes"),
                                      ("rpc:100,read:1", "echo", "reply has wrong bytes"),
                                      ("read,write", "address", "wrong bytes")):
            with self.subTest(op):
                self.fail_with(self.start(
                    f"--device udp --op {op} --size 8 --depth 2 --verify --count 50 --warmup 0",
                    SABOTAGED, env=os.environ | {"SABOTAGE": sabotage}), 1, finding)


class TwoWay(ProgramTest):
    def test_in_one_process(self) -> None:
        for arguments in ("--op write", f"--device udp --op {ALL} --verify {FAULTS}",
                          "--device udp --mode ring --engines 2 --qps 3"):
            with self.subTest(arguments):
                records = self.measure(f"--two-way {arguments} --size 8,5k --depth 8 --count 200")
                self.assertEqual([(r["direction"], r["size"]) for r in records],
                                 [("forward", 8), ("reverse", 8),
                                  ("forward", 5120), ("reverse", 5120)])
                self.assertEqual(len({(r["op"], r["qps"], r["verified"]) for r in records}), 1)

    def test_each_process_reports_its_direction(self) -> None:
        server, address = self.serve("--two-way --json")
        [forward] = self.measure(f"--connect {address} --two-way --op read --verify --count 99")
        self.measure(f"--connect {address} --count 5")
        server.await_text('"reverse".*\n')
        [reverse] = self.stop(server).records
        self.assertEqual((forward["direction"], forward["ops"]), ("forward", 99))
        self.assertEqual([reverse[key] for key in ("direction", "op", "verified", "errors")],
                         ["reverse", "read", True, 0])
        self.assertGreater(reverse["ops"], 0)

    def test_the_server_must_agree(self) -> None:
        _, address = self.serve()
        self.fail_with(self.start(f"--connect {address} --two-way"), 1, address, "--two-way")

    def test_a_wrong_byte_on_the_way_back_fails_the_client(self) -> None:
        server = self.start("--listen 127.0.0.1:0 --two-way", SABOTAGED,
                            env=os.environ | {"SABOTAGE": "source"})
        address = server.await_text(r"listening on (\S+)\n")[1]
        client = self.start(f"--connect {address} --two-way --op write --size 8 --depth 1 "
                            "--verify --seconds 50")
        self.fail_with(client, 1, address, "reverse work")
        server.await_text("verification against .* failed")

    def test_the_server_is_taken_until_its_client_dies(self) -> None:
        server, address = self.serve("--two-way --timeout 2")
        client = self.start(f"--connect {address} --two-way --depth 1 --seconds 100")
        server.await_text(": started")
        self.fail_with(self.start(f"--connect {address}"), 1, "server to itself")
        client.kill()
        server.await_text(r"rpc of 32 B: (?!started)")
        self.measure(f"--connect {address} --two-way --count 10 --timeout 30")


class Reports(ProgramTest):
    def test_each_stage_is_timed(self) -> None:
        [record] = self.measure("--device udp --sleep --mode ring --count 1 --pause 10ms")
        self.assertTrue(0 < record["connect_seconds"] <= record["setup_seconds"])
        self.assertGreater(record["close_seconds"], 0)
        self.assertIn("pause_cpu", record)

    def test_periods_are_parts_of_the_whole(self) -> None:
        process = self.start(f"--device udp --depth 1 --seconds 100 --stats-period 20ms {BRIEFLY}")
        process.await_text(r"(.*\n){3}")
        [whole] = self.stop(process).records
        periods = [json.loads(line) for line in process.stderr.splitlines()]
        self.assertAlmostEqual(sum(p["seconds"] for p in periods), periods[-1]["elapsed_s"], 4)
        for number, period in enumerate(periods, 1):
            self.assertGreaterEqual(period["elapsed_s"], 0.02 * number - 1e-5)
        for key in ("ops", "packets", "latency_samples"):
            self.assertLessEqual(sum(p[key] for p in periods), whole[key])

    def test_a_server_logs_its_traffic(self) -> None:
        server, address = self.serve("--stats-period 20ms")
        self.measure(f"--connect {address} --op write --count 100")
        server.await_text(r"in: [1-9].* packets/s, .* Gb/s; out: ")

    def test_the_histogram_holds_every_sample(self) -> None:
        arguments = "--device udp --depth 1 --count 20 --fault delay_us=1100 --histogram"
        [record] = self.measure(arguments)
        limits, counts = zip(*record["histogram"])
        self.assertEqual(sum(counts), 20)
        self.assertEqual(list(limits), sorted(set(limits)))
        # A delay counts from the engine's last clock reading, so a preempted thread shortens one.
        self.assertGreater(sum(n for limit, n in record["histogram"] if limit >= 2500), 10)
        self.assertGreaterEqual(limits[-1], record["p999_us"] * 0.999)
        table = self.finish(self.start(arguments)).stdout
        self.assertEqual(sum(map(int, re.findall(r"(\d+) +[\d.]+ #+\n", table))), 20)
