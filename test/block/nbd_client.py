# SPDX-License-Identifier: BSD-3-Clause
"""An NBD client that sends only what it is told to: no flush of its own."""

import errno
import socket
import struct
from pathlib import Path

from programs import PATIENCE_S


class Nbd:
    FUA, NO_HOLE = 1, 2

    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_S)
        self.socket.connect(str(path))
        self.stream = self.socket.makefile("rb")
        self.stream.read(18)
        self.socket.sendall(struct.pack(">I8sII", 3, b"IHAVEOPT", 1, 0))
        self.size, flags = struct.unpack(">QH", self.stream.read(10))
        self.read_only = bool(flags & 2)

    def close(self) -> None:
        self.stream.close()
        self.socket.close()

    def send(self, kind: int, offset: int, length: int, flags: int = 0,
             data: bytes = b"") -> None:
        self.socket.sendall(struct.pack(">IHHQQI", 0x25609513, flags, kind, 0, offset, length)
                            + data)

    def result(self) -> int:
        """The next reply's errno, or 0."""
        return int(struct.unpack(">IIQ", self.stream.read(16))[1])

    def read(self, offset: int, length: int) -> bytes:
        self.send(0, offset, length)
        if error := self.result():
            raise OSError(error, errno.errorcode[error])
        return self.stream.read(length)

    def start_write(self, offset: int, data: bytes, flags: int = 0) -> None:
        self.send(1, offset, len(data), flags, data)

    def write(self, offset: int, data: bytes, flags: int = 0) -> int:
        self.start_write(offset, data, flags)
        return self.result()

    def flush(self) -> int:
        self.send(3, 0, 0)
        return self.result()

    def trim(self, offset: int, length: int) -> int:
        self.send(4, offset, length)
        return self.result()

    def zero(self, offset: int, length: int, flags: int = 0) -> int:
        self.send(6, offset, length, flags)
        return self.result()
