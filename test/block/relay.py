# SPDX-License-Identifier: BSD-3-Clause
"""A network between one client and a server, in which a packet can be delayed at will."""

import socket
import threading

Address = tuple[str, int]


class Relay(threading.Thread):
    """Passes packets on until the client sends the marker. Then it holds that one, and ends."""

    def __init__(self, address: Address, server: Address, marker: bytes) -> None:
        super().__init__(daemon=True)
        self.server, self.marker = server, marker
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(address)
        self.held = b""
        self.start()

    def run(self) -> None:
        client = None
        while True:
            packet, sender = self.socket.recvfrom(65536)
            if self.marker in packet:
                self.held = packet
                return
            if sender != self.server:
                client = sender
                self.socket.sendto(packet, self.server)
            elif client is not None:
                self.socket.sendto(packet, client)

    def release(self) -> None:
        """Deliver it, and only then let the server find the client's port closed."""
        with self.socket:
            self.socket.sendto(self.held, self.server)
