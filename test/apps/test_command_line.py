# SPDX-License-Identifier: BSD-3-Clause
"""weft-perf's options, and what it says about wrong ones."""

import re

from programs import ONE_LCORE, PERF, ROOT, ProgramTest

MISTAKES = {
    "--frobnicate": "--frobnicate",
    "stray": "stray",
    "-l 0 --op rpc": "EAL",
    "--op": "needs a value",
    "--op swap": "swap",
    "--op read,": "read,",
    "--op read:0,write": "read:0",
    "--op read:101,write": "from 1 to 100",
    "--op raw,read": "can't mix raw",
    "--op raw --two-way": "--two-way",
    "--op raw -i": "-i",
    "--two-way --engines 65": "at most 64",
    "-i --size 1:8": "one --size",
    "--stats-period 0": "--stats-period",
    "--mode fast": "fast",
    "--size 3G": "3G",
    "--size -1": "-1",
    "--size 1,,2": "1,,2",
    "--size 8:4": "8:4",
    "--size 1.5": "1.5",
    "--size 4x": "4x",
    "--depth 0": "--depth",
    "--depth 1e9": "--depth",
    "--qps 0": "--qps",
    "--engines 129": "--engines",
    "--seconds nan": "nan",
    "--seconds 0": "--seconds",
    "--count 0": "--count",
    "--count 5 --seconds 1": "not both",
    "--timeout 1ms": "--timeout",
    "--mtu 100": "--mtu",
    "--max-memory lots": "lots",
    "--listen 127.0.0.1": "IP:PORT",
    "--connect 127.0.0.1:0": "port",
    "--connect 127.0.0.1:70000": "70000",
    "--listen 127.0.0.1:1 --connect 127.0.0.1:1": "not both",
    "--op fetch-add --size 4": "8 bytes",
    "--atomic bor:double": "weft-info --atomics",
    "--atomic sum:uint32 --size 6": "whole elements",
    "--atomic sum:uint8 --size 513": "512",
    "--atomic read:uint8 --no-fetch": "must fetch",
    "--op atomic --verify": "only --op fetch-add",
    "--op atomic,read": "can't mix atomic",
    "--op write --tagged": "--tagged needs",
    "--op read --immediate": "--immediate needs",
    "--copy --size 257": "256",
    "--iov 17": "--iov",
    "--misalign 64": "--misalign",
    "--span 1M --verify": "--span",
    "--work-file - -i": "--work-file",
    "--device udp --work-file /nonexistent": "/nonexistent",
    "--device udp --work-file /dev/null": "no work",
    "--op raw --verify": "--verify",
    "--op raw --device udp --size 1M": "raw frame",
    "--device tcp": "tcp",
    "--device udp --fault loss=2": "loss",
    "--device udp --fault lose=0.1": "lose",
    "--device udp --device-options colour=red": "colour",
}


class CommandLine(ProgramTest):
    def test_mistakes_are_named(self) -> None:
        for arguments, word in MISTAKES.items():
            with self.subTest(arguments):
                process = self.start(arguments)
                self.fail_with(process, 2, word)
                self.assertEqual(process.stdout, "")

    def test_control_characters_are_not_echoed(self) -> None:
        self.fail_with(self.spawn(PERF, "--op", "a\nb\033"), 2, "a?b?")

    def test_the_manual_has_every_option(self) -> None:
        text = self.finish(self.start("--help")).stdout
        options = re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE)
        manual = (ROOT / "doc/weft-perf.md").read_text()
        self.assertIn("--verify", options)
        self.assertEqual([o for o in options if f"`{o}" not in manual], [])

    def test_version(self) -> None:
        self.assertRegex(self.finish(self.start("--version")).stdout,
                         r"^weft-perf \d+\.\d+\.\d+\n$")

    def test_sizes_and_counts_as_people_type_them(self) -> None:
        records = self.measure(
            "--device=udp --op=write --size 0:2,1.5k,2KiB,3:13,1M --count 1e1")
        self.assertEqual([record["size"] for record in records],
                         [0, 1, 2, 1536, 2048, 3, 6, 12, 1 << 20])
        self.assertEqual({record["ops"] for record in records}, {10})

    def test_the_dpdk_port_must_be_evident(self) -> None:
        listen = "-- --listen 198.18.0.1:7000"
        self.fail_with(self.start(f"{ONE_LCORE} {listen}"), 2, "no DPDK port")
        self.fail_with(
            self.start(f"{ONE_LCORE} --vdev net_ring0 --vdev net_ring1 "
                       f"{listen}"), 2, "dpdk:net_ring0", "dpdk:net_ring1")

    def test_a_dpdk_client_needs_an_address(self) -> None:
        self.fail_with(self.start(f"{ONE_LCORE} --vdev net_ring0 -- "
                                  "--connect 198.18.0.1:7000"), 2, "--local")
