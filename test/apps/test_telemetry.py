# SPDX-License-Identifier: BSD-3-Clause
"""The /weft commands, read with DPDK's own dpdk-telemetry.py."""

import json
import shutil
import signal
import subprocess
from typing import Any

from isolation import IsolatedTest
from programs import CPUS, PATIENCE_S, Process

EAL = (f"--lcores 0@{CPUS[0]} --no-huge -m 512 --no-pci --file-prefix weft "
       "--log-level=*:critical")


class Telemetry(IsolatedTest):
    def ask(self, command: str) -> Any:
        reply = subprocess.run(["dpdk-telemetry.py", "-f", "weft"], input=command + "\n",
                               text=True, capture_output=True, check=True, timeout=PATIENCE_S)
        return json.loads(reply.stdout)[command.partition(",")[0]]

    def serve_with_eal(self, eal: str, arguments: str) -> tuple[Process, str]:
        if shutil.which("dpdk-telemetry.py") is None:
            self.skipTest("needs dpdk-telemetry.py (dpdk-dev)")
        server = self.start(f"{EAL} {eal} -- {arguments}")
        return server, server.await_text(r"listening on (\S+)\n")[1]

    def test_counters_move_with_traffic_and_the_link_goes_down(self) -> None:
        _, address = self.serve_with_eal("--vdev net_af_packet0,iface=far",
                                         "--listen 198.18.0.2:7000 --timeout 60")
        self.load(address, "--depth 4")
        [device] = self.ask("/weft/devices")["ids"]
        [engine] = self.ask("/weft/engines")["ids"]
        self.eventually(lambda: self.ask(f"/weft/engine,{engine}")["rx_packets"] > 50)

        link = self.ask(f"/weft/link,{device}")
        self.assertEqual((link["state"], link["mtu"], link["address"], link["type"]),
                         ("up", 1500, "02:00:00:00:00:0b", "ethernet"))
        self.assertIn("udp-ipv4", link["protocols"])
        attributes = self.ask(f"/weft/device,{device}")
        self.assertEqual(attributes["driver"], "dpdk")
        self.assertEqual(attributes["hardware"]["os_driver"], "net_af_packet")
        self.assertEqual(attributes["hardware"]["firmware"], "unknown")
        self.assertEqual(attributes["link"]["protocols"], link["protocols"])

        before = self.ask(f"/weft/engine,{engine}")
        self.assertLessEqual({"busy_percent", "drops_damaged", "drops_no_room",
                              "dpdk_drops_foreign", "dpdk_drops_port_missed"}, set(before))
        self.eventually(lambda: all(self.ask(f"/weft/engine,{engine}")[name] > before[name]
                                    for name in ("tx_bytes", "rx_packets", "busy_ns")))

        [peer_id] = self.ask(f"/weft/peers,{engine}")["ids"]
        peer = self.ask(f"/weft/peer,{peer_id}")
        self.assertTrue(peer["address"].startswith("198.18.0.1:"))
        self.assertGreater(min(peer["round_trip_ns"], peer["window_bytes"], peer["qps"]), 0)
        # A key or a memory address would be a far larger number than any count here.
        self.assertNotRegex(json.dumps([before, peer, attributes]), r"\d{13}|0x[0-9a-f]{5}")

        self.addCleanup(self.ip_link, "set near up")
        self.ip_link("set near down")
        self.eventually(lambda: self.ask(f"/weft/link,{device}")["state"] == "down")
        self.assertEqual(self.ask(f"/weft/link,{device}")["speed_bps"], "unknown")
        self.ip_link("set near up")
        self.eventually(lambda: self.ask(f"/weft/link,{device}")["state"] == "up")

    def test_long_lists_are_paged_and_mistakes_are_named(self) -> None:
        server, address = self.serve_with_eal("", "--device udp --listen 127.0.0.1:0 --timeout 60")
        for count in 100, 200, 300:
            client = self.load(address, "--engines 100 --fault delay_us=100000")
            self.eventually(lambda: self.ask("/weft/engine,0")["peers"] == count)
            client.child.send_signal(signal.SIGSTOP)

        first = self.ask("/weft/peers,0")
        rest = self.ask(f"/weft/peers,0,{first['next']}")
        self.assertEqual(first["ids"] + rest["ids"], list(range(1, 301)))
        self.assertNotIn("next", rest)
        watched = self.info(f"--watch {server.child.pid} --count 1 --interval 0.01")
        self.assertEqual(watched["peer_count"], 300)

        for command in ("/weft/link", "/weft/link,x", "/weft/link,1", "/weft/link,-1",
                        "/weft/engine,1", "/weft/engine,0,0", "/weft/peer,0", "/weft/peer,301",
                        "/weft/peers," + "9" * 30):
            with self.subTest(command):
                self.assertEqual(list(self.ask(command)), ["error"])
