# SPDX-License-Identifier: BSD-3-Clause
"""Captures, read by tshark with Weft's dissector."""

import os
import shutil
import struct
import tempfile
from pathlib import Path

from isolation import INFO, IsolatedTest
from programs import ONE_LCORE, ROOT, Record

BRIEF = "--count 40 --warmup 0 --json"


class Capture(IsolatedTest):
    def setUp(self) -> None:
        super().setUp()
        if shutil.which("tshark") is None:
            self.skipTest("needs tshark")
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = Path(folder.name) / "a,b.pcapng"

    def dissect(self, file: Path, *fields: str) -> list[Record]:
        fields += ("_ws.lua.error", "weft.malformed", "weft.type")
        text = self.output("tshark", "-n", "-X", f"lua_script:{ROOT}/apps/wireshark/weft.lua",
                           "-o", "ip.check_checksum:TRUE", "-r", file, "-Tfields",
                           *(f"-e{field}" for field in fields))
        packets = [dict(zip(fields, line.split("\t"))) for line in text.splitlines()]
        self.assertTrue(packets)
        for packet in packets:
            self.assertEqual(packet["_ws.lua.error"] + packet["weft.malformed"], "")
        return packets

    def values(self, packets: list[Record], field: str) -> set[str]:
        return {value for packet in packets for value in packet[field].split(",") if value}

    def test_a_servers_life_by_the_environment(self) -> None:
        server = self.start("--listen 127.0.0.1:0",
                            env={**os.environ, "WEFT_CAPTURE": str(self.file)})
        address = server.await_text(r"listening on (\S+)\n")[1]
        for work in ("rpc", "write --size 20k", "read --size 777", "fetch-add"):
            self.finish(self.start(f"--connect {address} --local 127.0.0.2 --op {work} {BRIEF}"))
        self.stop(server)
        self.assertEqual(self.file.stat().st_mode & 0o077, 0)

        packets = self.dissect(self.file, "weft.record.type", "weft.record.total", "weft.damaged",
                               "weft.record.atomic_op", "weft.record.atomic_type", "ip.src",
                               "frame.packet_flags_direction", "ip.checksum.status",
                               "weft.handshake.max_version")
        self.assertEqual(packets[0]["weft.type"], "128")
        self.assertEqual(packets[0]["weft.handshake.max_version"], "1")
        self.assertTrue(all(packet["weft.type"] for packet in packets))
        self.assertEqual(self.values(packets, "weft.damaged"), set())
        self.assertEqual(self.values(packets, "ip.checksum.status"), {"1"})
        self.assertLessEqual(set("0 1 2 3 4 5 7 8 12".split()),
                             self.values(packets, "weft.record.type"))
        self.assertLessEqual({"20480", "777"}, self.values(packets, "weft.record.total"))
        self.assertEqual(self.values(packets, "weft.record.atomic_op"), {"2"})
        self.assertEqual(self.values(packets, "weft.record.atomic_type"), {"7"})
        self.assertEqual({packet["ip.src"] for packet in packets
                          if int(packet["frame.packet_flags_direction"], 0) == 2}, {"127.0.0.1"})

    def test_keyed_packets_show_no_records(self) -> None:
        key = self.file.with_name("cluster.key")
        self.output(INFO, "--new-key", key)
        self.finish(self.start(f"--device udp --key-file {key} --capture {self.file} {BRIEF}"))
        packets = self.dissect(self.file, "weft.record.type", "weft.sealed", "weft.damaged",
                               "weft.handshake.tls", "weft.handshake.gcm_tag",
                               "weft.handshake.view")
        self.assertLessEqual(set("0 128 129 130 131 134 135".split()),
                             self.values(packets, "weft.type"))
        for packet in packets:
            kind = int(packet["weft.type"])
            self.assertEqual(bool(packet["weft.sealed"]), kind < 128)
            self.assertEqual(bool(packet["weft.handshake.tls"]), kind in (130, 134, 135))
            self.assertEqual(bool(packet["weft.handshake.gcm_tag"]), kind == 131)
            self.assertEqual(packet["weft.record.type"] + packet["weft.damaged"], "")
        self.assertEqual(len(self.values(packets, "weft.handshake.view")), 2)

    def test_packed_records_say_what_they_stand_for(self) -> None:
        self.finish(self.start("--device udp --compress --zeros --op read:1,write:1 --size 4k "
                               f"--capture {self.file} {BRIEF}"))
        packets = self.dissect(self.file, "weft.record.packs")
        self.assertEqual(self.values(packets, "weft.record.packs"), {"4", "5"})

    def test_both_ends_of_a_link_in_memory_get_a_file(self) -> None:
        self.file.write_bytes(b"old" * 10**6)
        self.file.chmod(0o666)
        self.finish(self.start(f"{ONE_LCORE} -- --capture {self.file} {BRIEF}"))
        for file in self.file, self.file.with_stem("a,b-2"):
            self.assertEqual(file.stat().st_mode & 0o777, 0o600)
            packets = self.dissect(file, "weft.check", "weft.record.type")
            self.assertIn("0x00000000", self.values(packets, "weft.check"))
            self.assertIn("0", self.values(packets, "weft.record.type"))

    def test_damage_shows_over_ipv6(self) -> None:
        server = self.start("--listen [::1]:0")
        address = server.await_text(r"listening on (\S+)\n")[1]
        self.finish(self.start(f"--connect {address} --capture {self.file} --depth 1 "
                               f"--fault corrupt=0.3 {BRIEF}"))
        packets = self.dissect(self.file, "weft.damaged", "ipv6.dst")
        self.assertEqual(self.values(packets, "ipv6.dst"), {"::1"})
        self.assertNotEqual(self.values(packets, "weft.damaged"), set())

    def test_a_tagged_send_in_a_bare_ethernet_frame(self) -> None:
        body = struct.pack("<IIQQ", 5000, 3, 0xabc, 0xdef)
        packet = bytes(32) + struct.pack("<IHH", 9 << 8, len(body), 0xc004) + body
        frame = bytes(12) + struct.pack(">5H", 0x88b5, 1, 7000, 8 + len(packet), 0) + packet
        self.file.write_bytes(struct.pack("<IHH4I", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1) +
                              struct.pack("<4I", 0, 0, len(frame), len(frame)) + frame)
        fields = {"ether.destination": 7000, "record.qp": 9, "record.total": 5000,
                  "record.cookie": 3, "record.tag": 0xabc, "record.immediate": 0xdef}
        [seen] = self.dissect(self.file, *(f"weft.{field}" for field in fields))
        self.assertEqual({field: int(seen[f"weft.{field}"], 0) for field in fields}, fields)

    def test_a_file_that_cannot_be_written_is_named_and_harms_no_traffic(self) -> None:
        udp = f"--device udp {BRIEF} --capture"
        self.fail_with(self.start(f"{udp} {self.file}/none"), 2, "none", "No such file")
        self.assertIn("No space left", self.finish(self.start(f"{udp} /dev/full")).stderr)
