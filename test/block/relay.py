# SPDX-License-Identifier: BSD-3-Clause
"""A network between one client and a server, in which a packet can be delayed at will."""

import socket
import threading

Address = tuple[str, int]


def bound(address: Address) -> socket.socket:
    end = socket.socket(type=socket.SOCK_DGRAM)
    end.bind(address)
    return end


class Relay(threading.Thread):
    """Passes packets until the client sends these bytes. Then both ends find its port closed."""

    def __init__(self, address: Address, server: Address, marker: bytes) -> None:
        super().__init__(daemon=True)
        self.address, self.server, self.marker = address, server, marker
        self.socket = bound(address)
        self.held = b""
        self.start()

    def run(self) -> None:
        client = None
        with self.socket:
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
        with bound(self.address) as end:
            end.sendto(self.held, self.server)
