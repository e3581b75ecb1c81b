# SPDX-License-Identifier: BSD-3-Clause
"""The wide sweep: work that nothing was tuned for, held against a floor or against plain work."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from .block import Block
from .contenders import Contender, Figures, Floor, IdlePolls, StartUp
from .links import DpdkOnVeth, Link, Loopback, Memif, Network, Nic
from .peers import Fabric, NetPipe
from .perf import Pair, Raw, Setup, Together, Weft
from .rows import GBPS, MEDIAN, RATE, Baselines, Metric, Row, Score
from .targets import BULK_OPS, MIB, UDP

# Of the usual length of a run.
SHARE = 0.2
# Ten times the work may take ten times as much, and a fifth more for noise.
TENFOLD = 12
ATOMIC_OPS = ("min max sum prod lor land lxor bor band bxor read swap cswap_eq cswap_ne cswap_le "
              "cswap_lt cswap_ge cswap_gt mswap").split()
ATOMIC_TYPES = ("int8 uint8 int16 uint16 int32 uint32 int64 int128 uint128 float double "
                "long_double float_complex double_complex long_double_complex").split()
MEMIF_FLOORS: dict[Contender, str] = {
    Floor(96, 16): "small", Floor(96, 128): "small", Floor(1514, 16): "full", Floor(96, 1): "trip"}
# What each driver and interface is put through.
ASSORTMENT = ("--op rpc --size 100 --depth 1", "--op rpc --size 100 --depth 37",
              "--op fetch-add --depth 100", "--op send --size 5001", "--op read --size 70001",
              "--op write --size 1000003")


def brief(work: str, setup: Setup = Pair()) -> Weft:
    return Weft(work, setup, SHARE)


def metric_for(work: str) -> Metric:
    size = re.search(r"--size (\w+)", work)
    if "--depth 1 " in f"{work} ":
        return MEDIAN
    return RATE if not size or size[1].isdigit() and int(size[1]) < 1024 else GBPS


def wide_row(where: str, work: str, subject: Contender, baselines: Mapping[Contender, str]) -> Row:
    name = re.sub(r" (--op |--size |--)?", "-", f"{where} {work}".replace(",", "+"))
    return Row(name, f"{where}: `{work}`", metric_for(work), subject, baselines)


def against_the_port(payloads: int, metric: Metric, weft: Figures, baselines: Baselines) -> Score:
    """The floor is what the port's frame rate, bit rate and round trip allow."""
    frames_per_s, gbps, trip_us = (
        pick(figures[key] for name, figures in baselines if name == kind) for kind, key, pick in
        (("small", "ops_per_s", max), ("full", "gbps", max), ("trip", "p50_us", min)))
    bits = 8 * max(weft["size"], 1)
    copying_us = payloads * bits / gbps / 1000
    ops_per_s = min(frames_per_s, 1e6 / copying_us, weft["depth"] * 1e6 / (trip_us + copying_us))
    floor = metric.of({"ops_per_s": ops_per_s, "gbps": ops_per_s * bits / 1e9,
                       "p50_us": 1e6 / ops_per_s})
    return Score(metric.of(weft), {"floor": floor}, metric.of(weft) / floor)


def on_port(where: str, work: str, setup: Setup, floors: Mapping[Contender, str]) -> Row:
    score = partial(against_the_port, 2 if "--op rpc" in work else 1)
    return replace(wide_row(where, work, brief(work, setup), floors), score=score)


def varied(where: str, plain: str, change: str, setup: Setup = Pair()) -> Row:
    """Against the same work without the change."""
    work = f"{plain} {change}"
    return wide_row(where, work, brief(work, setup), {brief(plain, setup): "plain"})


def moved(where: str, work: str, setup: Setup, name: str, usual: Setup = Pair()) -> Row:
    """Against the same work in the usual setup."""
    return wide_row(where, work, brief(work, setup), {brief(work, usual): name})


def size_rows() -> Iterator[Row]:
    for op in "rpc", *BULK_OPS:
        for size in 3, 100, 257, 777, 1401, 1500, 5001, 70001, 3000017:
            yield on_port("memif", f"--op {op} --size {size}", Pair(), MEMIF_FLOORS)
        for size, depth in (24, 3), (24, 1000), (24, 16000), (5001, 1), (70001, 1), (70001, 999):
            yield on_port("memif", f"--op {op} --size {size} --depth {depth}", Pair(), MEMIF_FLOORS)


def kind_rows() -> Iterator[Row]:
    for op in BULK_OPS:
        for size, changes in ((64, ("--iov 4", "--misalign 3", "--swap 4", "--qps 1000")),
                              (5000, ("--iov 16", "--misalign 3", "--swap 2", "--qps 1000")),
                              ("1M", ("--iov 16", "--misalign 3", "--swap 8", "--register"))):
            for change in changes:
                yield varied("memif", f"--op {op} --size {size}", change)
    for op, size, change in (
            ("send", 64, "--immediate"), ("write", 64, "--immediate"),
            ("write", 5000, "--immediate"),
            ("send", 64, "--copy"), ("write", 200, "--copy"), ("send", 64, "--single-receives"),
            ("send", 64, "--tagged"), ("send", 5000, "--tagged"), ("send", 70001, "--tagged"),
            ("send", "1M", "--tagged"), ("rpc", 64, "--tagged"),
            ("rpc", "64 --depth 1", "--tagged")):
        yield varied("memif", f"--op {op} --size {size}", change)
    for size in 64, 5000:
        work = f"--op read,write --size {size}"
        # weft-perf posts a mix's requests one by one, so only another mix compares.
        reads = brief(f"--op read:100,write --size {size}")
        yield wide_row("memif", work, brief(work), {reads: "99% reads"})


def memory_rows() -> Iterator[Row]:
    for plain in "write --size 64", "read --size 64", "atomic", "read --size 1M":
        yield varied("memif", f"--op {plain}", "--span 128M")
    yield wide_row("memif", "--op send --size 128M", brief("--op send --size 128M"),
                   {brief("--op send --size 1M"): "1 MiB"})


def atomic_rows() -> Iterator[Row]:
    kinds = [*(f"{op}:uint64" for op in ATOMIC_OPS), *(f"sum:{kind}" for kind in ATOMIC_TYPES),
             "cswap_eq:uint128", "min:double", "prod:double_complex", "sum:uint64 --no-fetch"]
    for work in (f"--atomic {kind}" for kind in kinds):
        yield wide_row("memif", work, Weft(work, share=SHARE / 2),
                       {brief("--op fetch-add"): "fetch-add"})
    for work in (f"--atomic {kind} --size 512"
                 for kind in ("sum:uint8", "sum:uint64", "max:float")):
        yield wide_row("memif", work, brief(work), {brief("--op read --size 512"): "reads"})


def transform_rows() -> Iterator[Row]:
    for where, setup in (("keyed", Pair(keyed=True)), ("crc", Pair(options="--crc")),
                         ("compressed", Pair(options="--compress")), ("lossy", Pair(loss=0.01))):
        for work in ASSORTMENT:
            yield moved(where, work, setup, "plain")
    for op in "write", "read":
        yield moved("compressed", f"--op {op} --size 70001 --zeros", Pair(options="--compress"),
                    "plain")


def mode_rows() -> Iterator[Row]:
    for work in ASSORTMENT:
        yield moved("ring", work, Together(2, "--mode ring"), "inline on one core", Together(1))
        yield moved("sleeping", work, Pair(options="--sleep"), "spinning")
        yield moved("sleeping-udp", work, Pair(Network(), "--sleep"), "spinning", UDP)
    for work in ASSORTMENT[1:]:
        yield moved("two-way", work, Together(2, "--two-way"), "one way", Together(2))
        yield moved("two-way-udp", work, Together(2, "--two-way --device udp"), "one way",
                    Together(2, "--device udp"))
    # The peers are engines of one client, each with a socket. Each has as much in flight as one.
    for work in "--op rpc --size 100", "--op fetch-add", "--op send --size 5001":
        crowd = brief(f"{work} --depth 256", Pair(Network(), client_options="--engines 32"))
        yield wide_row("32-peers", crowd.work, crowd, {brief(f"{work} --depth 8", UDP): "one peer"})


def link_rows(where: str, link: Link) -> Iterator[Row]:
    floors: dict[Contender, str] = {
        Raw(link, 96, 0, SHARE): "small", Raw(link, 0, 0, SHARE): "full",
        Raw(link, 96, 1, SHARE): "trip"}
    for work in ASSORTMENT:
        yield on_port(where, work, Pair(link), floors)


def driver_rows() -> Iterator[Row]:
    for work in ASSORTMENT:
        yield moved("rings", work, Together(2, "--device rings"), "memif", Together(2))
    for driver in "af_packet", "af_xdp":
        yield from link_rows(driver, DpdkOnVeth(driver))


def network_rows() -> Iterator[Row]:
    yield from link_rows("udp", Network())
    yield from link_rows("nic", Nic())


def client_rows() -> Iterator[Row]:
    for size, depth, options in (1001, 37, ""), (64, 256, "--tagged"), (70001, 16, "--tagged"):
        work = f"--op send --size {size} --depth {depth} {options or '--single-receives'}"
        yield wide_row("libfabric", work, Fabric("weft", size, depth, options),
                       {brief(work, UDP): "native"})
    for size in 3, 768, 24576, MIB:
        yield Row(f"mpi-{size}", f"Open MPI: NetPIPE, {size} B, one way",
                  Metric(f"one_way_us@{size}", "µs", is_cost=True), NetPipe("weft"),
                  {NetPipe(""): "its own TCP"})
    for work, native in (("--op write --overwrite --size 4k", "--op read --size 4k --depth 64"),
                         ("--op read --size 512 --depth 1", "--op rpc --size 512 --depth 1"),
                         ("--op read --size 256k --depth 7", "--op write --size 256k --depth 7"),
                         ("--op read --size 4k --clients 50", "--op write --size 4k --qps 50")):
        yield wide_row("block", work, Block(Network(), work), {brief(native, UDP): "weft-perf"})


def cost_rows() -> Iterator[Row]:
    def microseconds(key: str) -> Metric:
        return Metric(key, "µs", 1e6, is_cost=True)

    once = "--count 1 --warmup 0"
    for where, link in ("memif", Memif()), ("udp", Loopback()):
        first = Weft(once, Pair(link), fresh=True)
        for name, title, metric in (
                ("connect", "Connecting to a new peer", microseconds("connect_seconds")),
                ("first", "The first request and reply", MEDIAN),
                ("close", "Closing the QP", microseconds("close_seconds"))):
            yield Row(f"{name}-{where}", f"{title}, {where}", metric, first)
    for size in "4k", "64M":
        yield Row(f"register-{size}", f"Registering {size[:-1]} {size[-1].upper()}iB",
                  microseconds("register_seconds"),
                  Weft(f"--op send --register --span {size} {once}", Pair(Loopback())))
    for where, device in ("memif", "dpdk"), ("udp", "udp"):
        yield Row(f"start-{where}", f"A whole process that makes one request, {where}",
                  Metric("seconds", "ms", 1e3, is_cost=True), StartUp(device))
    for where, link in ("memif", Memif()), ("udp", Network()):
        yield Row(f"idle-{where}", f"A connected, sleeping process, {where}",
                  Metric("pause_cpu", "% of a CPU", 100, is_cost=True),
                  Weft(f"--pause 0.1 {once}", Pair(link, "--sleep")))
    for count, kind in (1, "QPs"), (1_000_000, "QPs"), (100_000, "peers"):
        yield Row(f"poll-{count}-{kind}", f"A poll with no driver; idle {kind}: {count:,}",
                  Metric(f"{count} {kind}", "ns", is_cost=True), IdlePolls())


def growth_rows() -> Iterator[Row]:
    seconds = Metric("seconds", "ms", 1e3, is_cost=True)
    memory = Metric("peak_bytes", "MB", 1e-6, is_cost=True)
    setup = (replace(seconds, key="connect_seconds"), replace(seconds, key="close_seconds"))
    usual = Pair(Loopback())
    for name, title, work, size, metrics in (
            ("qps", "QPs", "--count 1 --qps {}", 50_000, setup),
            ("size", "bytes in a write", "--op write --count 2 --size {}", 20_000_000, [seconds]),
            ("depth", "requests in flight", "--depth {0} --count {0}0", 1600, [seconds]),
            ("tags", "tagged sends in flight", "--op send --tagged --depth {0} --count {0}0", 1600,
             [seconds]),
            ("count", "requests", "--op send,write,read,fetch-add --count {}", 10_000, [seconds]),
            ("region", "bytes registered", "--op send --register --count 1 --span {}", 10_000_000,
             [replace(seconds, key="register_seconds")]),
            ("peers", "peers", "--depth {0} --count {0}00", 12, [seconds])):
        small, large = (
            Weft(f"{work.format(n)} --warmup 0", fresh=True,
                 setup=replace(usual, client_options=f"--engines {n}") if name == "peers"
                 else usual)
            for n in (size, 10 * size))
        for metric in *metrics, memory:
            what = {"peak_bytes": "memory", "seconds": "time"}.get(
                metric.key, metric.key.removesuffix("_seconds"))
            yield Row(f"grow-{name}-{what}", f"{10 * size:,} {title}: {what}", metric, large,
                      {small: "a tenth"}, TENFOLD)


WIDE_GROUPS = {name: list(rows()) for name, rows in {
    "sizes": size_rows, "kinds": kind_rows, "memory": memory_rows, "atomics": atomic_rows,
    "transforms": transform_rows, "modes": mode_rows, "drivers": driver_rows,
    "network": network_rows, "clients": client_rows, "costs": cost_rows,
    "growth": growth_rows}.items()}
