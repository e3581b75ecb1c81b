# SPDX-License-Identifier: BSD-3-Clause
"""What is measured, against what, and the target in each placement."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .block import BlockOnMemif, BlockOnUdp, NbdkitOnTcp
from .contenders import Contender, Figures, Floor, Library, Weft, WeftAlone
from .kernel import Fabric, Libfabric, Ucx, WeftOnUdp


@dataclass(frozen=True)
class Score:
    """Weft's figure, what it is held against, and what the target bounds."""

    weft: float
    baseline: float | None
    value: float
    note: str = ""


Scorer = Callable[[Figures, list[Figures]], Score]


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    subject: Contender
    baselines: tuple[Contender, ...]
    score: Scorer
    unit: str
    bound: str  # ">=" or "<="
    near: float
    far: float
    measure: str = "x floor"


def ratio(key: str, scale: float = 1) -> Scorer:
    """Against the greatest of the baselines."""
    def score(weft: Figures, baselines: list[Figures]) -> Score:
        best = max(baseline[key] for baseline in baselines)
        return Score(weft[key] * scale, best * scale, weft[key] / best)
    return score


def against_quickest(weft: Figures, baselines: list[Figures]) -> Score:
    best = min(baseline["one_way_us"] for baseline in baselines)
    return Score(weft["one_way_us"], best, weft["one_way_us"] / best)


def absolute(key: str) -> Scorer:
    return lambda weft, _: Score(weft[key], None, weft[key])


def against_both_in_turn(weft: Figures, baselines: list[Figures]) -> Score:
    """Against plain Weft followed by the fastest of the libraries."""
    plain, *libraries = (baseline["gbps"] for baseline in baselines)
    both = 1 / (1 / plain + 1 / max(libraries))
    alone = " or ".join(f"{rate:.0f}" for rate in libraries)
    return Score(weft["gbps"], both, weft["gbps"] / both,
                 f"plain {plain:.0f}, alone {alone}")


def added_round_trips(weft: Figures, baselines: list[Figures]) -> Score:
    ring, inline = weft["p50_us"], baselines[0]["p50_us"]
    return Score(ring, inline, (ring - inline) * 1000 / weft["round_trip_ns"])


def bytes_per_qp(weft: Figures, baselines: list[Figures]) -> Score:
    many, one = weft["server_bytes"], baselines[0]["server_bytes"]
    return Score(many / 1e6, one / 1e6, (many - one) / 1e6, "at the server")


def cache_bytes() -> int:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return 1024 * max((int(size.read_text().strip(" K\n")) for size in sizes),
                      default=8192)


def worst_step(weft: Figures, _: list[Figures]) -> Score:
    """Over the sizes at which both ends' buffers take half of the cache."""
    rates = sorted((int(key.removeprefix("gbps@")), rate)
                   for key, rate in weft.items() if key.startswith("gbps@"))
    fitting = [step for step in rates if 4 * step[0] <= cache_bytes()]
    (_size, before), (size, after) = min(
        zip(fitting, fitting[1:]), key=lambda pair: pair[1][1] / pair[0][1])
    return Score(after, before, after / before, f"at {size} B")


RATE = ratio("ops_per_s", 1e-6)
SMALL_FLOORS = (Floor(96, 16), Floor(96, 128))
PING_PONG = (Floor(96, 1),)
RPC = "--op rpc --size 32"
BULK_OPS = ("send", "write", "read")


def bulk(op: str, mtu: int, loss: float = 0) -> Weft:
    return Weft(f"--op {op} --size 1M", mtu, loss)


def port_rows() -> Iterator[Row]:
    yield Row("1", "rpc", Weft(f"{RPC} --depth 64"), SMALL_FLOORS,
              RATE, "M/s", ">=", 0.8, 1.0)
    yield Row("2", "latency", Weft(f"{RPC} --depth 1"), PING_PONG,
              ratio("p50_us"), "us", "<=", 1.25, 1.06)
    for group, op, near, far in (("3", "write", 1.2, 2.5),
                                 ("4", "read", 1.0, 1.5),
                                 ("4", "fetch-add", 1.0, 1.5)):
        yield Row(group, op, Weft(f"--op {op} --size 8 --depth 256"),
                  SMALL_FLOORS, RATE, "M/s", ">=", near, far)
    for group, mtu, near, far in (("5", 1500, 0.85, 0.92),
                                  ("6", 9000, 0.95, 0.97)):
        for op in BULK_OPS:
            yield Row(group, f"{op}-{mtu}", bulk(op, mtu),
                      (Floor(mtu + 14, 16),), ratio("gbps"), "Gb/s", ">=",
                      near, far)


def loss_rows() -> Iterator[Row]:
    yield Row("loss", "loss-write", bulk("write", 1500, 0.01),
              (bulk("write", 1500),), ratio("gbps"), "Gb/s", ">=", 0.8, 0.8,
              "x lossless")
    yield Row("loss", "loss-p99", Weft(f"{RPC} --depth 1", loss=0.01), (),
              absolute("p99_us"), "us", "<=", 25, 25, "us")


def ring_rows() -> Iterator[Row]:
    def pair(depth: int) -> tuple[Contender, tuple[Contender]]:
        work = f"{RPC} --depth {depth}"
        return WeftAlone(f"{work} --mode ring", 2), (WeftAlone(work, 1),)

    yield Row("ring", "ring-rate", *pair(256), RATE, "M/s", ">=", 0.8, 0.8,
              "x inline")
    yield Row("ring", "ring-latency", *pair(1), added_round_trips, "us", "<=",
              3, 3, "more trips")


def sweep_rows() -> Iterator[Row]:
    for op in BULK_OPS:
        yield Row("sweep", f"sweep-{op}",
                  Weft(f"--op {op} --size 1:64M", share_of_seconds=0.1), (),
                  worst_step, "Gb/s", ">=", 0.85, 0.85, "x half size")


def scale_rows() -> Iterator[Row]:
    one = (Weft(f"{RPC} --depth 64"),)
    million = Weft(f"{RPC} --depth 64 --qps 1000000")
    yield Row("scale", "qps-10k", Weft(f"{RPC} --depth 64 --qps 10000"), one,
              RATE, "M/s", ">=", 0.8, 0.8, "x one QP")
    yield Row("scale", "qps-1m", million, one, RATE, "M/s", ">=", 0.5, 0.5,
              "x one QP")
    yield Row("scale", "qps-setup", million, (), absolute("setup_seconds"),
              "s", "<=", 5, 5, "s")
    yield Row("scale", "qps-memory", million, one, bytes_per_qp, "MB", "<=",
              64, 64, "B a QP")


def seal_rows() -> Iterator[Row]:
    ciphers = ["openssl"] + ["ipsec-mb"] * (platform.machine() == "x86_64")
    small = f"{RPC} --depth 256"
    for seal, libraries in (("gcm", ciphers), ("crc", ["crc"])):
        for mtu in (1500, 9000):
            # What is left after the IP, UDP and Weft headers.
            alone = (Library(name, mtu - 60) for name in libraries)
            yield Row("seal", f"{seal}-{mtu}",
                      Weft("--op write --size 1M", mtu, seal=seal),
                      (bulk("write", mtu), *alone), against_both_in_turn,
                      "Gb/s", ">=", 0.85, 0.85, "x in turn")
        yield Row("seal", f"{seal}-rpc", Weft(small, seal=seal),
                  (Weft(small),), RATE, "M/s", ">=", 0.7, 0.7, "x plain")


def compression_rows() -> Iterator[Row]:
    def slow(payload: str, options: str) -> WeftOnUdp:
        return WeftOnUdp(f"--op write --size 1M {payload}",
                         f"--mtu 1500 {options}", "1gbit")

    yield Row("lz4", "lz4-zeros", slow("--zeros", "--compress"), (),
              absolute("gbps"), "Gb/s", ">=", 20, 20, "x link")
    yield Row("lz4", "lz4-noise", slow("", "--compress"), (slow("", ""),),
              ratio("gbps"), "Gb/s", ">=", 0.95, 0.95, "x plain")


def raw_rows() -> Iterator[Row]:
    yield Row("raw", "raw-rate", Weft("--op raw --size 96"), SMALL_FLOORS,
              RATE, "M/s", ">=", 0.95, 0.95)
    yield Row("raw", "raw-latency", Weft("--op raw --size 96 --depth 1"),
              PING_PONG, ratio("p50_us"), "us", "<=", 1.05, 1.05)
    for mtu in (1500, 9000):
        yield Row("raw", f"raw-{mtu}",
                  Weft(f"--op raw --size {mtu + 14}", mtu),
                  (Floor(mtu + 14, 16),), ratio("gbps"), "Gb/s", ">=",
                  0.95, 0.95)


def kernel_rows() -> Iterator[Row]:
    def row(name: str, work: str, peers: tuple[Contender, ...], score: Scorer,
            unit: str, bound: str, target: float) -> Row:
        return Row("udp", f"udp-{name}", WeftOnUdp(work), peers, score, unit,
                   bound, target, target, "x best peer")

    mib = 1 << 20
    yield row("latency", "--op rpc --size 64 --depth 1",
              (Ucx("tag_lat", 64), Libfabric("tcp", "msg", 64),
               Libfabric("udp;ofi_rxd", "rdm", 64)),
              against_quickest, "us", "<=", 1)
    yield row("rate", "--op send --size 64", (Ucx("tag_bw", 64),),
              RATE, "M/s", ">=", 20)
    yield row("fadd", "--op fetch-add", (Ucx("ucp_fadd", 8, "-O 256"),),
              RATE, "M/s", ">=", 20)
    for op, peers in (
            ("send", (Ucx("tag_bw", mib), Libfabric("tcp", "msg", mib))),
            ("write", (Ucx("ucp_put_bw", mib),)),
            ("read", (Ucx("ucp_get", mib, "-O 4"),))):
        yield row(op, f"--op {op} --size 1M", peers, ratio("gbps"), "Gb/s",
                  ">=", 2)


def provider_rows() -> Iterator[Row]:
    """The libfabric provider, against libfabric's tcp and the native API."""
    def row(name: str, subject: Contender, peer: Contender, score: Scorer,
            unit: str, bound: str, target: float, measure: str) -> Row:
        return Row("ofi", f"ofi-{name}", subject, (peer,),
                   score, unit, bound, target, target, measure)

    tcp, mib = "tcp;ofi_rxm", 1 << 20
    yield row("latency", Libfabric("weft", "rdm", 64),
              Libfabric("tcp", "msg", 64),
              against_quickest, "us", "<=", 1, "x tcp")
    yield row("rate", Fabric("weft", 64, 256), Fabric(tcp, 64, 256),
              RATE, "M/s", ">=", 2, "x tcp")
    yield row("bandwidth", Fabric("weft", mib, 8), Fabric(tcp, mib, 8),
              ratio("gbps"), "Gb/s", ">=", 2, "x tcp")
    yield row("cost", Fabric("weft", 64, 256),
              WeftOnUdp("--op send --size 64 --depth 256 --single-receives"),
              RATE, "M/s", ">=", 0.85, "x native")


def block_rows() -> Iterator[Row]:
    # The baseline's buffer stays in the cache, and only the second disk does.
    for name, disk in (("memif", BlockOnMemif()), ("cached", BlockOnMemif(256))):
        yield Row("block", f"block-{name}", disk, (Weft("--op write --size 4k"),),
                  RATE, "M/s", ">=", 0.7, 0.7, "x writes")
    yield Row("block", "block-udp", BlockOnUdp(),
              (NbdkitOnTcp(1), NbdkitOnTcp(16)), RATE, "M/s", ">=", 2, 2,
              "x nbdkit")


ROWS = [*port_rows(), *loss_rows(), *ring_rows(), *sweep_rows(),
        *scale_rows(), *seal_rows(), *raw_rows()]
# These need root, and the first ucx_perftest and fi_pingpong, so they run
# only when named.
ALL_ROWS = [*ROWS, *kernel_rows(), *provider_rows(),
            *compression_rows(), *block_rows()]
