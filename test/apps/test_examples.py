# SPDX-License-Identifier: BSD-3-Clause
"""The examples do what they say."""

from programs import BUILD, ROOT, TWO_LCORES, ProgramTest


class Examples(ProgramTest):
    def test_hello(self) -> None:
        for name in ("examples/hello", "test/apps/hello-c++"):
            with self.subTest(name):
                self.assertEqual(self.finish(self.spawn(BUILD / name)).stdout,
                                 "fetched 40, and the counter is now 42\n")

    def test_hello_is_short(self) -> None:
        self.assertLess((ROOT / "examples/hello.c").read_text().count("\n"),
                        100)

    def test_multicore(self) -> None:
        process = self.start(
            f"{TWO_LCORES} --vdev net_ring0 -- dpdk:net_ring0 198.18.0.1:7000",
            BUILD / "examples/multicore")
        self.assertIn("2 lcores added 1, 20000 times each, and the counter is "
                      "40000", self.finish(process).stdout)
