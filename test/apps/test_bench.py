# SPDX-License-Identifier: BSD-3-Clause
"""devtools/bench measures and judges. No speed is asked of Weft here."""

import unittest

from programs import BUILD, CPUS, ROOT, ProgramTest

BENCH = ROOT / "devtools/bench"


@unittest.skipIf(len(CPUS) < 2, "the benchmark needs two CPUs")
class Bench(ProgramTest):
    def test_a_row_is_held_against_the_floor(self) -> None:
        process = self.spawn(BENCH, "--build", BUILD, "--rows", "latency",
                             "--rounds", "1", "--seconds", "0.02", "--json")
        records = self.finish(process).records
        self.assertTrue(records)
        for record in records:
            self.assertEqual(record["row"], "latency")
            self.assertAlmostEqual(record["value"],
                                   record["weft"] / record["baseline"])
            self.assertEqual(record["met"],
                             record["value"] <= record["target"])

    def test_an_unknown_row_is_named(self) -> None:
        process = self.start("--rows 1-2,warp", BENCH)
        self.assertIn('no row "warp"', self.finish(process, 2).stderr)
