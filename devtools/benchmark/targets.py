# SPDX-License-Identifier: BSD-3-Clause
"""The rows that have a target, and the sweeps that are plotted."""

import platform
from collections.abc import Iterator

from .block import Block, Nbdkit
from .contenders import Contender, Figures, Floor, IdleMemory, Library
from .hosts import Wire
from .links import Memif, Network
from .machine import cache_bytes
from .peers import Fabric, PingPong, Ucx
from .perf import Pair, Raw, Together, Weft
from .rows import (GBPS, MEDIAN, ONE_WAY, RATE, TAIL, Baselines, Metric, Row, Score,
                   best_by_name)

MIB = 1 << 20
RPC = "--op rpc --size 32"
BULK_OPS = ("send", "write", "read")
LOSSES = (0.001, 0.01, 0.03, 0.1)
UDP = Pair(Network())
SMALL_FLOORS: dict[Contender, str] = {Floor(96, 16): "floor", Floor(96, 128): "floor"}
PING_PONG_FLOOR: dict[Contender, str] = {Floor(96, 1): "floor"}


def bulk_floor(mtu: int) -> dict[Contender, str]:
    return {Floor(mtu + 14, 16): "floor"}


def bulk(op: str, mtu: int = 1500) -> Weft:
    return Weft(f"--op {op} --size 1M", Pair(Memif(mtu)))


def port_rows() -> Iterator[Row]:
    yield Row("rpc", "32 B request and reply, 64 in flight", RATE, Weft(f"{RPC} --depth 64"),
              SMALL_FLOORS, 0.8, 1.0)
    yield Row("latency", "32 B request and reply, 1 in flight, median", MEDIAN,
              Weft(f"{RPC} --depth 1"), PING_PONG_FLOOR, 1.25, 1.06)
    for op, near, far in ("write", 1.2, 2.5), ("read", 1.0, 1.5), ("fetch-add", 1.0, 1.5):
        yield Row(op, f"8 B {op}s, 256 in flight", RATE, Weft(f"--op {op} --size 8 --depth 256"),
                  SMALL_FLOORS, near, far)
    for mtu, near, far in (1500, 0.85, 0.92), (9000, 0.95, 0.97):
        for op in BULK_OPS:
            yield Row(f"{op}-{mtu}", f"1 MiB {op}s, MTU {mtu}", GBPS, bulk(op, mtu),
                      bulk_floor(mtu), near, far)


def raw_rows() -> Iterator[Row]:
    yield Row("raw-rate", "`--op raw`, 96 B frames", RATE, Raw(Memif(), 96), SMALL_FLOORS, 0.95)
    yield Row("raw-latency", "`--op raw`, 1 in flight, median", MEDIAN, Raw(Memif(), 96, 1),
              PING_PONG_FLOOR, 1.05)
    for mtu in 1500, 9000:
        yield Row(f"raw-{mtu}", f"`--op raw`, MTU {mtu}", GBPS, Raw(Memif(mtu), mtu + 14),
                  bulk_floor(mtu), 0.95)


def lossy_writes(loss: float) -> Weft:
    return Weft("--op write --size 1M", Pair(loss=loss))


def lossy_requests(loss: float) -> Weft:
    return Weft(f"{RPC} --depth 1", Pair(loss=loss))


def loss_rows() -> Iterator[Row]:
    yield Row("loss-write", "1 MiB writes, MTU 1500, 1% loss each way", GBPS, lossy_writes(0.01),
              {bulk("write"): "no loss"}, 0.8)
    yield Row("loss-p99", "32 B, 1 in flight, 1% loss each way, 99th percentile", TAIL,
              lossy_requests(0.01), target=25)


def loss_sweep_rows() -> Iterator[Row]:
    for loss in 0, *LOSSES:
        yield Row(f"loss-write-{loss}", f"1 MiB writes, {loss:.1%} loss", GBPS, lossy_writes(loss))
        yield Row(f"loss-p99-{loss}", f"32 B, 99th percentile, {loss:.1%} loss", TAIL,
                  lossy_requests(loss))


def added_round_trips(metric: Metric, weft: Figures, baselines: Baselines) -> Score:
    against = best_by_name(metric, baselines)
    added_ns = 1000 * (metric.of(weft) - min(against.values()))
    return Score(metric.of(weft), against, added_ns / weft["round_trip_ns"])


def ring_rows() -> Iterator[Row]:
    def pair(depth: int) -> tuple[Contender, dict[Contender, str]]:
        work = f"{RPC} --depth {depth}"
        return Weft(work,
                    Together(2, "--mode ring")), {Weft(work, Together(1)): "inline on one core"}

    yield Row("ring-rate", "Ring mode, 32 B, 256 in flight; both engines on one core", RATE,
              *pair(256), 0.8)
    yield Row("ring-latency", "Ring mode, 1 in flight; the result is cache-line round trips added",
              MEDIAN, *pair(1), 3, score=added_round_trips)


def rates_by_size(figures: Figures) -> list[tuple[int, float]]:
    return sorted((int(key.removeprefix("gbps@")), rate)
                  for key, rate in figures.items() if key.startswith("gbps@"))


def worst_step(_metric: Metric, weft: Figures, _baselines: Baselines) -> Score:
    """Over the sizes at which both ends' buffers take half of the cache."""
    fitting = [step for step in rates_by_size(weft) if 4 * step[0] <= cache_bytes()]
    (_, before), (_, after) = min(zip(fitting, fitting[1:]), key=lambda s: s[1][1] / s[0][1])
    return Score(after, {"half the size": before}, after / before)


def sweep_rows() -> Iterator[Row]:
    sizes = tuple(1 << power for power in range(27))
    for op in BULK_OPS:
        yield Row(f"sweep-{op}", f"The worst step in the size of {op}s, within the cache", GBPS,
                  Weft(f"--op {op}", share=0.15, sizes=sizes), target=0.85, score=worst_step)


def bytes_per_qp(_metric: Metric, weft: Figures, baselines: Baselines) -> Score:
    each = (weft["server_bytes"] - baselines[0][1]["server_bytes"]) / weft["qps"]
    return Score(each, {}, each)


def scale_rows() -> Iterator[Row]:
    work = f"{RPC} --depth 64"
    one: dict[Contender, str] = {Weft(work): "one QP"}
    million = Weft(f"{work} --qps 1M", fresh=True)
    yield Row("qps-10k", "32 B over 10,000 QPs", RATE, Weft(f"{work} --qps 10k"), one, 0.8)
    yield Row("qps-1m", "32 B over 1,000,000 QPs", RATE, million, one, 0.5)
    yield Row("qps-setup", "Connecting 1,000,000 QPs", Metric("setup_seconds", "s", is_cost=True),
              million, target=5)
    yield Row("qps-memory", "The server's peak memory for each of them",
              Metric("server_bytes", "B", is_cost=True), million, {Weft(work, fresh=True): ""}, 64,
              score=bytes_per_qp)
    yield Row("idle-qp-memory", "An idle QP among 1,000,000, on either side, in the simulator",
              Metric("qp_bytes", "B", is_cost=True), IdleMemory(), target=64)
    yield Row("idle-peer-memory", "An idle peer among 20,000, in the simulator",
              Metric("peer_bytes", "B", is_cost=True), IdleMemory(), target=256)


def telemetry_rows() -> Iterator[Row]:
    work = f"{RPC} --depth 64"
    yield Row("watched", "32 B, while `weft-info --watch` reads the server ten times a second",
              RATE,
              Weft(work, Pair(watched=True), 3), {Weft(work, share=3): "unwatched"}, 0.98)


def against_both_in_turn(metric: Metric, weft: Figures, baselines: Baselines) -> Score:
    """Against plain Weft followed by the fastest of the libraries."""
    against = best_by_name(metric, baselines)
    plain, *libraries = against.values()
    return Score(metric.of(weft), against, metric.of(weft) * (1 / plain + 1 / max(libraries)))


def seal_rows() -> Iterator[Row]:
    ciphers = ["openssl"] + ["ipsec-mb"] * (platform.machine() == "x86_64")
    small = f"{RPC} --depth 256"
    for seal, title, libraries in ("gcm", "Encrypted", ciphers), ("crc", "With the CRC", ["crc"]):
        def sealed(mtu: int) -> Pair:
            return Pair(Memif(mtu), "--crc" * (seal == "crc"), keyed=seal == "gcm")

        for mtu in 1500, 9000:
            # What is left after the IP, UDP and Weft headers.
            alone: dict[Contender, str] = {Library(name, mtu - 60): f"{name} alone"
                                           for name in libraries}
            yield Row(f"{seal}-{mtu}", f"{title}: 1 MiB writes, MTU {mtu}", GBPS,
                      Weft("--op write --size 1M", sealed(mtu)),
                      {bulk("write", mtu): "plain", **alone}, 0.85, score=against_both_in_turn)
        yield Row(f"{seal}-rpc", f"{title}: 32 B, 256 in flight", RATE, Weft(small, sealed(1500)),
                  {Weft(small): "plain"}, 0.7)


def compression_rows() -> Iterator[Row]:
    def slow(payload: str, options: str) -> Weft:
        link = Network(Wire(1500, rate="1gbit"))
        return Weft(f"--op write --size 1M {payload}", Pair(link, options), 2)

    yield Row("lz4-zeros", "Compressed: zeros over 1 Gb/s", GBPS, slow("--zeros", "--compress"),
              target=20)
    yield Row("lz4-noise", "Compressed: random bytes over 1 Gb/s", GBPS, slow("", "--compress"),
              {slow("", ""): "plain"}, 0.95)


def kernel_rows() -> Iterator[Row]:
    yield Row("udp-latency", "64 B, one way, mean", ONE_WAY,
              Weft("--op rpc --size 64 --depth 1", UDP),
              {Ucx("tag_lat", 64): "UCX", PingPong("tcp", "msg", 64): "libfabric tcp",
               PingPong("udp;ofi_rxd", "rdm", 64): "libfabric udp"}, 1)
    yield Row("udp-rate", "64 B messages", RATE, Weft("--op send --size 64", UDP),
              {Ucx("tag_bw", 64): "UCX", Fabric("tcp;ofi_rxm", 64, 256): "libfabric tcp"}, 20)
    yield Row("udp-fadd", "Fetch-adds", RATE, Weft("--op fetch-add", UDP),
              {Ucx("ucp_fadd", 8, "-O 256"): "UCX"}, 20)
    peers: dict[str, dict[Contender, str]] = {
        "send": {Ucx("tag_bw", MIB): "UCX", PingPong("tcp", "msg", MIB): "libfabric tcp",
                 Fabric("tcp;ofi_rxm", MIB, 8): "libfabric tcp"},
        "write": {Ucx("ucp_put_bw", MIB): "UCX", Ucx("ucp_put_bw", MIB, "-O 1"): "UCX"},
        "read": {Ucx("ucp_get", MIB, "-O 4"): "UCX"}}
    for op in BULK_OPS:
        yield Row(f"udp-{op}", f"1 MiB {op}s", GBPS, Weft(f"--op {op} --size 1M", UDP), peers[op],
                  2)
    # BBR paces TCP to a third of what it otherwise moves over veth.
    cubic = Network(Wire(9000, tcp="cubic"))
    yield Row("udp-send-cubic", "1 MiB sends, with the peers' TCP on CUBIC", GBPS,
              Weft("--op send --size 1M", UDP),
              {Ucx("tag_bw", MIB, link=cubic): "UCX",
               Fabric("tcp;ofi_rxm", MIB, 8, link=cubic): "libfabric tcp"}, 2)


def provider_rows() -> Iterator[Row]:
    yield Row("ofi-latency", "Through libfabric: 64 B, one way, mean", ONE_WAY,
              PingPong("weft", "rdm", 64), {PingPong("tcp", "msg", 64): "tcp"}, 1)
    yield Row("ofi-rate", "Through libfabric: 64 B messages", RATE, Fabric("weft", 64, 256),
              {Fabric("tcp;ofi_rxm", 64, 256): "tcp"}, 2)
    yield Row("ofi-cost", "The same, against Weft's own API", RATE, Fabric("weft", 64, 256),
              {Weft("--op send --size 64 --depth 256 --single-receives", UDP): "native"}, 0.85)
    yield Row("ofi-bandwidth", "Through libfabric: 1 MiB messages", GBPS, Fabric("weft", MIB, 8),
              {Fabric("tcp;ofi_rxm", MIB, 8): "tcp"}, 2)


def block_rows() -> Iterator[Row]:
    # The baseline's buffer stays in the cache, and only the second disk does.
    for name, title, disk in (("memif", "64 MiB", Block(Memif())),
                              ("cached", "256 KiB", Block(Memif(), disk_kib=256))):
        yield Row(f"block-{name}", f"4 KiB random reads of {title}, 64 deep, over memif", RATE,
                  disk,
                  {Weft("--op write --size 4k"): "4 KiB writes"}, 0.7)
    yield Row("block-udp", "4 KiB random reads of 64 MiB, 64 deep, over `udp`", RATE,
              Block(Network()), {Nbdkit(1): "nbdkit", Nbdkit(16): "nbdkit"}, 2)


TARGET_GROUPS = {name: list(rows()) for name, rows in {
    "port": port_rows, "raw": raw_rows, "loss": loss_rows, "loss-sweep": loss_sweep_rows,
    "ring": ring_rows, "sweep": sweep_rows, "scale": scale_rows, "telemetry": telemetry_rows,
    "seal": seal_rows, "lz4": compression_rows, "udp": kernel_rows, "ofi": provider_rows,
    "block": block_rows}.items()}
