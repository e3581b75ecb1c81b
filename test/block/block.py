# SPDX-License-Identifier: BSD-3-Clause
"""Servers, disks and clients for the block tests."""

import os
import random
import re
import shutil
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbd_client import Nbd
from programs import BUILD, PATIENCE_S, Process, ProgramTest

BLOCKD = BUILD / "apps/weft-blockd/weft-blockd"
LOAD = BUILD / "apps/weft-block-load/weft-block-load"
PLUGIN = BUILD / "apps/nbdkit-weft/nbdkit-weft-plugin.so"
RAW_CLIENT = BUILD / "test/block/raw-client"
PORT = 17000
KIB = 1 << 10
MIB = 1 << 20

# The block protocol, written out again from doc/storage.md.
READ, WRITE, FLUSH, TRIM, ZERO = range(1, 6)
OK, MALFORMED, OUT_OF_RANGE, NOT_WRITABLE, NO_SPACE, IO_ERROR = range(6)
HELLO = b"WBK1"
# For raw-client to replace with a real one.
BOUND_KEY = 2**32 - 1

os.environ["PATH"] += ":/usr/sbin:/sbin"


def command(op: int, offset: int = 0, length: int = 0, *, tag: int = 0,
            flags: int = 0, key: int = 0, reserved: int = 0) -> bytes:
    return struct.pack("<IBBHQII", tag, op, flags, reserved, offset, length, key)


def inline_write(offset: int, data: bytes, tag: int = 0) -> bytes:
    return command(WRITE, offset, len(data), tag=tag) + data


def reply(tag: int, status: int, remark: str = "") -> str:
    return f"reply {struct.pack('<II', tag, status).hex()}{remark}\n"


def overwrite(disk: Path, offset: int, data: bytes) -> None:
    with disk.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def sanitizer_environment() -> dict[str, str]:
    """nbdkit can load a sanitized plug-in only if the runtime came first."""
    libraries = subprocess.check_output(["ldd", PLUGIN], text=True)
    runtime = re.search(r"lib[at]san\S* => (\S+)", libraries)
    return {"LD_PRELOAD": runtime[1], "ASAN_OPTIONS": "detect_leaks=0"} if runtime else {}


class BlockTest(ProgramTest):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="weft-block-"))
        self.addCleanup(shutil.rmtree, self.folder)
        # An address of its own, so that a server can come back on the same port.
        self.host = "127.{}.{}.{}".format(*random.sample(range(1, 255), 3))
        self.address = f"{self.host}:{PORT}"

    def until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it never happened")
            time.sleep(0.005)

    def tool(self, *words: str | Path) -> str:
        return self.finish(self.spawn(*words, cwd=self.folder)).stdout

    def privileged(self, *words: str | Path) -> str:
        done = subprocess.run(words, capture_output=True, text=True)
        if done.returncode != 0:
            self.skipTest(f"{words[0]} is not allowed here: {done.stderr.strip()}")
        return done.stdout.strip()

    def mount(self, *words: str | Path) -> Path:
        place = Path(tempfile.mkdtemp(dir=self.folder))
        self.privileged("mount", *words, place)
        self.addCleanup(subprocess.check_call, ["umount", "--lazy", place])
        return place

    def loop_device(self, backing: Path) -> str:
        device = self.privileged("losetup", "--find", "--show", backing)
        self.addCleanup(subprocess.check_call, ["losetup", "--detach", device])
        return device

    def disk(self, size: int = 4 * MIB, name: str | Path = "disk") -> Path:
        path = self.folder / name
        with path.open("wb") as file:
            file.truncate(size)
        return path

    def new_key(self, name: str = "key") -> Path:
        path = self.folder / name
        self.tool(BUILD / "apps/weft-info/weft-info", "--new-key", path)
        return path

    def launch(self, export: str | Path, arguments: str = "", **options: Any) -> Process:
        return self.spawn(BLOCKD, "--listen", self.address, "--export", export,
                          "--reactors", "2", *arguments.split(), **options)

    def blockd(self, export: str | Path, arguments: str = "", **options: Any) -> Process:
        server = self.launch(export, arguments, **options)
        server.await_text(f"listening on {self.address}\n")
        return server

    def launch_nbdkit(self, parameters: str = "") -> tuple[Process, Path]:
        path = Path(tempfile.mkdtemp(dir=self.folder)) / "nbd"
        return self.spawn("nbdkit", "--exit-with-parent", "--unix", path, "--pidfile",
                          path.with_name("pid"), PLUGIN, f"server={self.address}",
                          *parameters.split(), env=os.environ | sanitizer_environment()), path

    def nbdkit(self, parameters: str = "") -> tuple[Process, Path]:
        process, path = self.launch_nbdkit(parameters)
        self.until(lambda: path.with_name("pid").exists() or process.child.poll() is not None)
        self.assertIsNone(process.child.poll(), process.stderr)
        return process, path

    def attach(self, path: Path) -> Nbd:
        client = Nbd(path)
        self.addCleanup(client.close)
        return client

    def nbd(self, parameters: str = "") -> Nbd:
        return self.attach(self.nbdkit(parameters)[1])

    def raw(self, *messages: bytes, hello: bytes = HELLO, manner: str = "listen") -> Process:
        return self.spawn(RAW_CLIENT, self.address, manner, hello.hex(),
                          *(message.hex() for message in messages))

    def load(self, arguments: str) -> Process:
        return self.start(f"--connect {self.address} --json {arguments}", LOAD)
