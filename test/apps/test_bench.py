# SPDX-License-Identifier: BSD-3-Clause
"""devtools/bench measures and judges. No speed is asked of Weft here."""

import json
import os
import tempfile
from pathlib import Path

from programs import BUILD, ROOT, Process, ProgramTest

BENCH = ROOT / "devtools/bench"
LATENCY = ("Weft(work='--op rpc --size 32 --depth 1', setup=Pair(link=Memif(mtu=1500), "
           "options='', client_options='', loss=0, keyed=False, watched=False), share=1, "
           "sizes=(), fresh=False)")
FLOOR = "Floor(frame_bytes=96, burst=1)"


class Bench(ProgramTest):
    def setUp(self) -> None:
        self.out = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def bench(self, arguments: str, status: int = 0) -> Process:
        return self.finish(self.start(f"--out {self.out} {arguments}", BENCH), status)

    def piece(self, name: str, runs: dict[str, dict[str, list[float]]]) -> Path:
        figures = {contender: {placement: [{"p50_us": us} for us in times]
                               for placement, times in placements.items()}
                   for contender, placements in runs.items()}
        (self.out / name).write_text(json.dumps({"notes": [name], "runs": figures}))
        return self.out / name

    def test_a_run_with_a_peer_can_be_reported_again(self) -> None:
        # With a peer no placement is probed, which on a loaded machine might never settle.
        ssh = self.out / "ssh"
        ssh.write_text(f'#!/bin/sh\necho "$1" >>{ssh}.log\nexec sh -c "$2"\n')
        ssh.chmod(0o700)
        address = f"127.{os.getpid() >> 16}.{os.getpid() >> 8 & 255}.{os.getpid() & 255 or 1}"
        process = self.bench(f"--build {BUILD} --peer there --ssh {ssh} --addresses {address} "
                             f"{address} --rows latency,sleeping-udp-rpc-100-depth-1 --rounds 2 "
                             "--seconds 0.01 --json")
        [record] = process.records
        self.assertIn("skipped latency: it doesn't cross the network", process.stderr)
        self.assertEqual(Path(f"{ssh}.log").read_text(), "there\n" * 4)
        self.assertEqual((record["placement"], record["runs"]), ("any", 2))
        self.assertAlmostEqual(record["standing"], record["against"]["spinning"] / record["weft"])
        self.assertEqual(self.bench(f"--merge {self.out}/results.json --json").records, [record])

    def test_pieces_are_judged_by_their_medians_in_each_placement(self) -> None:
        first = self.piece("a", {LATENCY: {"near": [0.6, 9], "far": [2.2]}, FLOOR: {"near": [0.5]}})
        second = self.piece("b", {LATENCY: {"near": [0.1]}, FLOOR: {"far": [2]}})
        merge = f"--rows latency --merge {first} {second}"
        records = self.bench(f"{merge} --json").records
        self.assertEqual([(r["row"], r["placement"], round(r["value"], 3), r["target"], r["met"])
                          for r in records],
                         [("latency", "near", 1.2, 1.25, True),
                          ("latency", "far", 1.1, 1.06, False)])
        self.assertIn("| 0.60 / 2.20 µs | floor 0.50 / 2.00 | 1.20 / **1.10** | ≤ 1.25 / 1.06 |",
                      (self.out / "report.md").read_text())
        self.assertRegex(self.bench(merge).stdout, r"MISSES.*\n.*meets")

    def test_mistakes_are_named(self) -> None:
        self.assertIn('no row "warp"', self.bench("--rows port,warp", 2).stderr)
        self.assertIn("--addresses", self.bench("--peer server", 2).stderr)
        self.assertIn("not a results.json", self.bench(f"--merge {BENCH}", 1).stderr)
