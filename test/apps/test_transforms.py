# SPDX-License-Identifier: BSD-3-Clause
"""weft-perf with a key, compression and byte swapping."""

import subprocess
import tempfile
from pathlib import Path

from programs import BRIEFLY, BUILD, FAULTS, PERF, Process, ProgramTest

INFO = BUILD / "apps/weft-info/weft-info"


class Transforms(ProgramTest):
    def key(self, text: str) -> str:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        path = Path(folder) / "cluster.key"
        path.touch(0o600)
        path.write_text(text)
        return f"--key-file {path}"

    def test_a_new_key_is_private_works_and_is_kept(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        path = Path(folder) / "new.key"
        made = self.finish(self.start(f"--new-key {path}", INFO, umask=0))
        self.assertEqual(made.stdout + made.stderr, "")
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        key = path.read_text()
        self.measure(f"--device udp --key-file {path} --count 10")
        self.fail_with(self.start(f"--new-key {path}", INFO), 1, str(path),
                       "exists")
        self.assertEqual(path.read_text(), key)

    def test_a_containers_secret_may_have_an_open_mode(self) -> None:
        unshare = ("unshare", "--mount", "--map-root-user")
        if subprocess.run([*unshare, "true"], check=False).returncode != 0:
            self.skipTest("this user may not make mount namespaces")
        folder = self.enterContext(tempfile.TemporaryDirectory())

        def run_mounted(mode: str) -> Process:
            return self.spawn(*unshare, "sh", "-ec", f"""
                mount -t tmpfs none {folder}
                echo {'1' * 64} >{folder}/key
                chmod 644 {folder}/key
                mount -o remount,bind,{mode} {folder}
                exec {PERF} --device udp --key-file {folder}/key --count 10""")

        self.finish(run_mounted("ro"))
        self.fail_with(run_mounted("rw"), 1, "open to all users (mode 0644)")

    def test_all_together_and_verified(self) -> None:
        transforms = f"{self.key('1' * 64)} --compress --swap 4"
        self.measure(f"--device udp {transforms} {FAULTS} --verify --count 50"
                     " --op rpc:1,send:1,write:1,read:1,fetch-add:1"
                     " --size 0,36,70k")

    def test_zeros_take_few_packets_only_when_compressed(self) -> None:
        for op in ("write", "read"):
            work = f"--device udp --op {op} --size 256k --count 8 --swap 8"
            with self.subTest(op):
                [zeros] = self.measure(f"{work} --mtu 1500 --compress --zeros")
                [noise] = self.measure(f"{work} --mtu 1500 --compress")
                self.assertLess(zeros["packets"] * 5, noise["packets"])

    def test_a_server_with_two_keys_takes_just_those(self) -> None:
        old, new, other = (self.key(digit * 64) for digit in "123")
        _, address = self.serve(f"{old} {new}")
        for key in (old, new):
            self.measure(f"--connect {address} {key} --count 10")
        for key, words in ((other, "another key"), ("", "requires a key")):
            self.fail_with(self.start(f"--connect {address} {key} {BRIEFLY}"),
                           1, address, words)

    def test_wrong_command_lines(self) -> None:
        for arguments, words in (
                (self.key("1234"), "cluster.key"),
                ("--key-file /no/such.key", "/no/such.key"),
                ("--swap 3", "2, 4 or 8"),
                ("--swap 8 --size 12", "whole elements"),
                ("--zeros --verify", "--zeros"),
                ("--op raw --compress", "no protocol")):
            with self.subTest(arguments):
                self.fail_with(self.start(f"--device udp {arguments}"), 2,
                               words)
