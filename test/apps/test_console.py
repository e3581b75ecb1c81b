# SPDX-License-Identifier: BSD-3-Clause
"""weft-perf's console: at a terminal, on a pipe and from a file."""

import fcntl
import os
import pty
import re
import select
import signal
import subprocess
import tempfile
import termios
import time
from pathlib import Path

from programs import BRIEFLY, PATIENCE_S, ROOT, Process, ProgramTest

PROMPT = "weft-perf> "
CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
MISTAKES = {
    "strat": '"strat" is not a command',
    "set": '"set" needs one of: op, size, depth, qps, verify, fault',
    "set sise 5": '"sise" can\'t follow "set"',
    "show port": '"show port" needs one of: info',
    "start now": '"now"',
    "set size": "needs a value",
    "set size 4x": '"4x"',
    "set size 1:8": "one size",
    "set size 64 128": '"64 128"',
    "set depth 0": "from 1 to 16384",
    "set qps -1": '"-1"',
    "set op swap": '"swap"',
    "set op read,read": "twice",
    "set op raw": "--op raw",
    "set verify maybe": '"maybe"',
    "set fault loss=1,lose=1": "lose",
    "set fault loss=2": "loss",
    "set fault loss=1,release_us=9": "release_us",
    "sleep long": '"long"',
}


def counter(text: str, name: str) -> list[int]:
    """A row of the last table of counters: a value for each end."""
    return [int(n) for n in re.findall(rf"^{name} +(.*)", text, re.M)[-1].split()]


class Terminal:
    """The far end of a pseudo-terminal that is a program's controlling one."""

    def __init__(self, test: ProgramTest, arguments: str) -> None:
        self.ours, self.theirs = pty.openpty()
        test.addCleanup(os.close, self.ours)
        test.addCleanup(os.close, self.theirs)
        self.modes = termios.tcgetattr(self.theirs)
        self.unread = ""
        self.process = test.start(
            f"-i --warmup 1ms {arguments}", stdin=self.theirs, stdout=self.theirs,
            stderr=self.theirs, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        self.greeting = self.expect(PROMPT)

    def type(self, keys: str) -> None:
        os.write(self.ours, keys.encode())

    def expect(self, pattern: str) -> str:
        """Wait for it to be shown, and return all up to its end."""
        deadline = time.monotonic() + PATIENCE_S
        while not (match := re.search(pattern, self.unread)):
            if not select.select([self.ours], [], [], max(0, deadline - time.monotonic()))[0]:
                raise AssertionError(f"no {pattern!r} in {self.unread!r}")
            self.unread += os.read(self.ours, 4096).decode().replace("\r", "")
        shown, self.unread = self.unread[:match.end()], self.unread[match.end():]
        return shown

    def run(self, command: str) -> str:
        self.type(command + "\r")
        self.expect(re.escape(command) + "\n")
        return self.expect(PROMPT).removesuffix(PROMPT)

    def await_count(self, name: str) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not any(counter(self.run("show stats"), name)):
            if time.monotonic() > deadline:
                raise AssertionError(f"{name} stays 0")
            self.run("sleep 10ms")


class AtATerminal(ProgramTest):
    def leave(self, terminal: Terminal, keys: str = "quit\r", status: int = 0) -> None:
        terminal.type(keys)
        self.finish(terminal.process, status)
        self.assertEqual(termios.tcgetattr(terminal.theirs), terminal.modes)

    def test_a_session(self) -> None:
        terminal = Terminal(self, "--device udp")
        self.assertRegex(terminal.run("show port info"),
                         r"(?s)udp at 127\.0\.0\.1:\d+.*\blo\n.*loopback")
        for command in ("set op write", "set size 4k", "set depth 8", "set qps 3", "start"):
            self.assertEqual(terminal.run(command), "")
        self.assertIn("already started", terminal.run("start"))
        terminal.await_count("rx_bytes")
        self.assertRegex(terminal.run("show stats"), r"write over udp.* 3 QPs.*\n.*\n +4 KiB +8 ")
        self.assertRegex(terminal.run("set op read"), "^write over")
        self.assertRegex(terminal.run("stop"), r"^read over.*\n.*\n +4 KiB +8 .* 0\n$")
        self.assertRegex(terminal.run("show histogram"), r"100\.0000 #+\n$")
        before = counter(terminal.run("show stats"), "tx_bytes")
        terminal.run("clear stats")
        cleared = terminal.run("show stats")
        self.assertNotIn("KiB", cleared)
        self.assertLess(sum(counter(cleared, "tx_bytes")), sum(before) - 4096)
        self.leave(terminal)

    def test_a_mistake_is_named_and_changes_nothing(self) -> None:
        terminal = Terminal(self, "--device udp --op write --size 1k --depth 2 --verify")
        terminal.run("start")
        config = terminal.run("show config")
        for command, words in MISTAKES.items():
            with self.subTest(command):
                [line] = terminal.run(command).splitlines()
                self.assertIn(words, line)
        self.assertEqual(terminal.run("show config"), config)
        self.assertRegex(terminal.run("stop"), r"^verified write.*\n.*\n +1 KiB +2 .* 0\n$")
        self.leave(terminal)

    def test_completion_help_and_history(self) -> None:
        terminal = Terminal(self, "--device udp")
        terminal.type("se\to\tf\t\r")
        terminal.expect("fetch-add")
        terminal.type("sh\tc\t\r")
        terminal.expect("op +fetch-add\nsize +8\n")
        terminal.type(UP + "\r")
        terminal.expect("op +fetch-add\n")
        terminal.type("st\t")
        terminal.expect(r"\n start +connect.*\n stop +end.*\n")
        terminal.type(CTRL_C)
        terminal.expect(r"\[K" + PROMPT + "$")
        terminal.type("set fault ?")
        terminal.expect("set fault K=V.* loss, reorder")
        terminal.type("dup\t1%\r")
        terminal.expect("\n" + PROMPT)
        self.assertIn("duplicate=1%", terminal.run("show config"))
        manual = (ROOT / "doc/weft-perf.md").read_text()
        names = re.findall(r"^  ([a-z]+(?: [a-z]+)*)", terminal.run("help"), re.M)
        self.assertIn("show port info", names)
        self.assertEqual([name for name in names if f"`{name}" not in manual], [])
        self.leave(terminal, CTRL_D)

    def test_faults_change_under_a_checked_run(self) -> None:
        terminal = Terminal(self, "--op rpc,write,read --size 3k --depth 8 --verify")
        terminal.run("start")
        self.assertEqual(terminal.run("set fault duplicate=20% reorder=0.1"), "")
        terminal.await_count("drops_duplicate")
        self.assertEqual(counter(terminal.run("show stats"), "drops_damaged"), [0, 0])
        self.assertIn("CRC", terminal.run("set fault corrupt=0.1"))
        terminal.await_count("drops_damaged")
        self.assertEqual(terminal.run("set fault none"), "")
        self.assertRegex(terminal.run("stop"), r"^verified .*\n.*\n.* 0\n$")
        self.leave(terminal)

    def test_ctrl_c_ends_the_run_and_sigterm_the_console(self) -> None:
        terminal = Terminal(self, "--device udp --stats-period 20ms")
        terminal.type("start\rsleep 1000\r")
        terminal.expect(r"sleep 1000\n.* ops/s")
        terminal.type(CTRL_C)
        terminal.expect(r"(?s)rpc over udp.*" + PROMPT)
        self.assertIn("Nothing is running", terminal.run("stop"))
        terminal.process.child.send_signal(signal.SIGTERM)
        self.leave(terminal, "")

    def test_the_console_outlives_a_failed_run(self) -> None:
        server, address = self.serve()
        terminal = Terminal(self, f"--connect {address} --depth 1")
        terminal.run("start")
        self.stop(server)
        terminal.expect(re.escape(address))
        self.start(f"--listen {address}").await_text("listening")
        terminal.run("start")
        self.assertRegex(terminal.run("stop"), r"^rpc over.*\n.*\n.* 0\n$")
        self.leave(terminal, status=1)

    def test_a_server_has_a_console(self) -> None:
        terminal = Terminal(self, "--listen 127.0.0.1:0")
        address = re.findall(r"listening on (\S+)", terminal.greeting)[0]
        self.assertIn("for a client", terminal.run("start"))
        terminal.run("set fault delay_us=3000")
        [record] = self.measure(f"--connect {address} --depth 1 --count 15")
        self.assertGreater(record["p50_us"], 2900)
        terminal.expect(": done\n")
        terminal.await_count("rx_packets")
        self.leave(terminal)


class FromAScript(ProgramTest):
    LINES = ["# Two runs", "", "set op write  # a comment", "\tSET  size 1k ", "start", "  ",
             "set\xa0op\xa0read", "set depth 3", "start"]

    def obey(self, content: bytes) -> Process:
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "drill.txt")
        path.write_bytes(content)
        return self.start(f"--device udp --cmdline-file {path} --count 20 {BRIEFLY}")

    def test_files_as_editors_save_them(self) -> None:
        for start, newline, end in (("", "\n", "\n"), ("", "\r\n", "\r\n"), ("", "\r", ""),
                                    ("\ufeff", "\r\n", ""), ("\ufeffsleep 0\n", "\n", "\n\n"),
                                    ("#" + "é" * 999 + "\n", "\n", "\nquit\nnonsense")):
            with self.subTest(start=start[:9], newline=newline, end=end):
                text = start + newline.join(self.LINES) + end
                self.assertEqual(
                    [(r["op"], r["size"], r["depth"], r["ops"])
                     for r in self.succeed(self.obey(text.encode()))],
                    [("write", 1024, 256, 20), ("read", 1024, 3, 20)])

    def test_a_wrong_line_is_located_and_passed_over(self) -> None:
        for line, words in ((b"set size 4x", '"4x"'), (b"set size 1" + b"0" * 999, "at most"),
                            (b"st\x1bart", '"st?art"')):
            with self.subTest(words):
                process = self.obey(b"set size 7\r\n\r\n" + line + b"\r\nstart\r\n")
                self.fail_with(process, 2, "drill.txt:3: ", words)
                self.assertEqual([r["size"] for r in process.records], [7])

    def test_what_is_no_script_is_refused(self) -> None:
        self.fail_with(self.obey("start\n".encode("utf-16")), 2, "UTF-8")
        self.fail_with(self.start("--device udp --cmdline-file /no/such"), 2, "/no/such")
        self.fail_with(self.start("--device udp --cmdline-file /"), 2, "directory")

    def test_traffic_flows_while_a_pipe_is_silent(self) -> None:
        process = self.start(f"--device udp -i --stats-period 10ms {BRIEFLY}",
                             stdin=subprocess.PIPE, bufsize=0)
        assert process.child.stdin is not None
        with process.child.stdin as pipe:
            pipe.write(b"start\nset si")
            process.await_text(r'(?s)("elapsed_s".*"ops":[1-9].*){2}')
            pipe.write(b"ze 9\nshow config\n")
        self.assertEqual([r["size"] for r in self.finish(process).records], [32, 9])
