# SPDX-License-Identifier: BSD-3-Clause
"""weft-perf with both ends in one process."""

import os
import pty
import select
import shutil
import signal
import tempfile
from pathlib import Path

from programs import (BRIEFLY, BUILD, CPUS, EAL, FAULTS, ONE_LCORE, OPS,
                      PATIENCE_S, PERF, TWO_LCORES, ProgramTest)

NOBODY = 65534


def work(op: str) -> str:
    sizes = "" if op == "fetch-add" else "--size 0,33,5000,70k"
    return f"--op {op} {sizes} --count 300"


class OneProcess(ProgramTest):
    def every_op(self, arguments: str) -> None:
        for op in OPS:
            with self.subTest(op):
                records = self.measure(f"{arguments} {work(op)}")
                self.assertEqual({r["ops"] for r in records}, {300})

    def test_the_json_adds_up(self) -> None:
        [record] = self.measure("--size 1k --depth 8 --qps 3 --seconds 0.05")
        self.assertRegex(record["device"], "^dpdk:")
        self.assertEqual(
            [record[key] for key in ("op", "size", "depth", "qps")],
            ["rpc", 1024, 8, 3])
        self.assertEqual(record["packet_bytes"], 1472)
        self.assertGreaterEqual(record["packets"], record["ops"] * 1024 / 1472)
        self.assertLessEqual(record["retransmits"], record["packets"])
        rate = record["ops"] / record["seconds"]
        self.assertAlmostEqual(record["ops_per_s"] / rate, 1, places=3)
        self.assertAlmostEqual(record["gbps"] * 1e9 / (rate * 8192), 1,
                               places=3)
        self.assertTrue(0 < record["p50_us"] <= record["p99_us"]
                        <= record["p999_us"] <= record["seconds"] * 1.01e6)

    def test_latency_includes_a_known_delay(self) -> None:
        for arguments in ("--depth 1", "--depth 2", "--op write --depth 2", "--verify --depth 2"):
            with self.subTest(arguments):
                [record] = self.measure(f"--device udp {arguments} --count 24 "
                                        "--fault delay_us=2000")
                # Enough for a median: preemption can shorten a delay.
                self.assertGreaterEqual(record["latency_samples"], 8)
                self.assertGreater(record["p50_us"], 3900)

    def test_unchecked(self) -> None:
        self.every_op("--device udp")

    def test_unchecked_over_many_qps_and_engines(self) -> None:
        self.every_op("--device udp --qps 7 --engines 2 --single-receives")

    def test_verified_in_memory(self) -> None:
        self.every_op("--verify")

    def test_verified_with_faults(self) -> None:
        self.every_op(f"--device udp --verify --qps 5 --engines 2 {FAULTS}")

    def test_verified_in_ring_mode(self) -> None:
        self.every_op("--device udp --verify --mode ring --engines 2")

    def test_faults_cause_retransmits(self) -> None:
        [record] = self.measure(f"--op write --size 64k --count 50 {FAULTS}")
        self.assertGreater(record["retransmits"], 0)

    def test_verification_finds_planted_errors(self) -> None:
        for op, sabotage, finding in (
                ("rpc", "source", "server found wrong bytes"),
                ("rpc", "echo", "reply has wrong bytes"),
                ("send", "source", "server found wrong bytes"),
                ("write", "source", "server found wrong bytes"),
                ("write", "address", "server found wrong bytes"),
                ("read", "address", "read brought wrong bytes"),
                ("fetch-add", "gap", "gap or a repeat"),
                ("fetch-add", "repeat", "gap or a repeat")):
            with self.subTest(op=op, sabotage=sabotage):
                process = self.start(
                    f"--device udp --op {op} --size 8 --depth 2 --verify "
                    "--count 50 --warmup 0 --json",
                    BUILD / "test/apps/sabotaged-perf",
                    env=os.environ | {"SABOTAGE": sabotage})
                self.fail_with(process, 1, "127.0.0.1:", finding)
                self.assertEqual(process.records[0]["errors"], 1)

    def test_ring_mode_on_lcores(self) -> None:
        [record] = self.measure(f"{TWO_LCORES} -- --mode ring --count 2000")
        self.assertEqual((record["mode"], record["ops"]), ("ring", 2000))

    def test_several_engines_in_memory_with_jumbo_frames(self) -> None:
        [record] = self.measure("--engines 2 --mtu 9000 --op write --size 64k "
                                "--verify --crc --count 100")
        self.assertEqual((record["engines"], record["packet_bytes"]),
                         (2, 8972))

    def test_fewer_qps_than_engines(self) -> None:
        [record] = self.measure("--engines 3 --qps 2 --count 1001")
        self.assertEqual((record["engines"], record["ops"]), (2, 1001))

    def test_the_greatest_depth(self) -> None:
        [record] = self.measure("--device udp --depth 16384 --count 50000")
        self.assertEqual(record["ops"], 50000)

    def test_more_qps_than_may_connect_at_once(self) -> None:
        [record] = self.measure("--device udp --qps 70k --count 70k")
        self.assertEqual((record["qps"], record["ops"]), (70000, 70000))

    def test_raw_frames(self) -> None:
        for arguments in ("", "--depth 1", "--device udp --depth 1"):
            with self.subTest(arguments):
                for record in self.measure(f"--op raw {arguments} "
                                           "--size 96,1400 --count 200"):
                    self.assertEqual(record["ops"], 200)
                    self.assertGreater(record["p50_us"], 0)

    def test_one_core(self) -> None:
        for arguments in ("", "--mode ring", "--device udp --engines 2",
                          f"--lcores (0,1)@{CPUS[0]} {EAL} --",
                          f"{ONE_LCORE} -- --mode ring"):
            with self.subTest(arguments):
                self.measure(
                    f"{arguments} --verify --count 500",
                    preexec_fn=lambda: os.sched_setaffinity(0, CPUS[:1]))

    def test_a_bare_run_as_an_unprivileged_user_prints_a_table(self) -> None:
        # The build may lie where nobody else can read.
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        for path in (PERF, BUILD / "lib/libweft.so.0"):
            shutil.copy(path, folder)
        nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        process = self.finish(self.start(
            "", folder / PERF.name, cwd=folder,
            env=os.environ | {"LD_LIBRARY_PATH": str(folder)},
            **(nobody if os.getuid() == 0 else {})))
        self.assertEqual(process.stderr, "")
        self.assertRegex(process.stdout, r"^rpc over dpdk:.*\n +size +depth "
                         r"+ops/s .*errors\n +32 B +64 +[\d.]+ .* 0\n$")

    def test_a_terminal_shows_the_rate_and_a_signal_ends_the_run(self) -> None:
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = self.start(f"--device udp --seconds 100 {BRIEFLY}",
                             stderr=theirs)
        os.close(theirs)
        shown = b""
        while shown.count(b"Gb/s") < 2:
            self.assertTrue(select.select([ours], [], [], PATIENCE_S)[0])
            shown += os.read(ours, 4096)
        self.assertRegex(shown, rb"\r.*rpc of 32 B: .* ops/s")
        self.assertNotIn(b"\n", shown)
        [record] = self.stop(process, signal.SIGINT).records
        self.assertTrue(record["ops"] > 0 and record["seconds"] < 100)

    def test_the_eal_leaves_no_files_but_those_of_others(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        environment = os.environ | {"RUNTIME_DIRECTORY": str(folder)}
        sharing = ONE_LCORE.replace("--no-shconf --no-telemetry", "")
        owner = self.start(f"{sharing} -- --listen 127.0.0.1:0 --device udp",
                           env=environment)
        owner.await_text("listening")
        files = sorted(folder.glob("dpdk/*/*"))
        self.assertIn("config", [file.name for file in files])
        self.measure("--count 1", env=environment)
        self.assertEqual(sorted(folder.glob("dpdk/*/*")), files)
        self.stop(owner)
        self.assertEqual(list(folder.glob("dpdk/*/*")), [])

    def test_unwritable_results_are_a_failure(self) -> None:
        with open("/dev/full", "w") as full:
            self.fail_with(self.start("--device udp --count 1", stdout=full),
                           1, "can't write")
