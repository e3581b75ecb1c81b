# SPDX-License-Identifier: BSD-3-Clause

lib_include = [public_include, include_directories('.')]

# The protocol does no I/O, so tests and fuzzers can compile it by itself.
protocol_sources = files(
        'base/attr.c',
        'base/error.c',
        'base/index.c',
        'base/pool.c',
        'base/siphash.c',
        'flow/answerer.c',
        'flow/caller.c',
        'flow/congestion.c',
        'flow/handshake.c',
        'flow/keying.c',
        'flow/keyring.c',
        'flow/liveness.c',
        'flow/meeting.c',
        'flow/outbox.c',
        'flow/path.c',
        'flow/receive.c',
        'flow/recovery.c',
        'flow/send.c',
        'flow/stray.c',
        'flow/table.c',
        'flow/timers.c',
        'flow/view.c',
        'mem/copy.c',
        'mem/keys.c',
        'ops/atomic.c',
        'ops/bulk.c',
        'ops/channel.c',
        'ops/close.c',
        'ops/complete.c',
        'ops/connect.c',
        'ops/control.c',
        'ops/emit.c',
        'ops/execute.c',
        'ops/initiator.c',
        'ops/ledger.c',
        'ops/match.c',
        'ops/node.c',
        'ops/pack.c',
        'ops/post.c',
        'ops/qp.c',
        'ops/receive.c',
        'ops/scatter.c',
        'ops/stream.c',
        'ops/tag_receive.c',
        'ops/tag_send.c',
        'ops/tag_store.c',
        'ops/target.c',
        'ops/transmit.c',
        'transform/seal.c',
        'transform/swap.c',
        'wire/cause.c',
        'wire/packet.c',
)

# What the protocol reaches through tables of functions, since it comes from libraries.
transform_sources = files(
        'transform/cipher_openssl.c',
        'transform/lz4.c',
        'transform/tls.c',
)
if ipsec_mb_dep.found()
    transform_sources += files('transform/cipher_ipsec_mb.c')
endif

key_file_source = files('engine/key_file.c')
runtime_sources = key_file_source + files(
        'base/thread.c',
        'device/listing.c',
        'device/registry.c',
        'device/topology.c',
        'engine/channel.c',
        'engine/clock.c',
        'engine/connection.c',
        'engine/context.c',
        'engine/cpus.c',
        'engine/datapath.c',
        'engine/describe.c',
        'engine/device.c',
        'engine/disconnect.c',
        'engine/engine.c',
        'engine/handshaker.c',
        'engine/keeper.c',
        'engine/lock.c',
        'engine/peek.c',
        'engine/region.c',
        'engine/sleep.c',
        'engine/threads.c',
        'mem/mapping.c',
        'mem/pins.c',
        'telemetry/commands.c',
        'telemetry/counters.c',
        'telemetry/journal.c',
        'telemetry/log.c',
        'telemetry/monitor.c',
        'telemetry/render.c',
        'telemetry/report.c',
        'telemetry/server.c',
        dpdk_dep.found() ? 'telemetry/dpdk.c' : 'telemetry/no_dpdk.c',
)

driver_list = []
foreach name : builtin_drivers
    driver_list += 'X(@0@)'.format(name)
endforeach
configure_file(input: 'device/builtin_drivers.h.in',
        output: 'builtin_drivers.h',
        configuration: {'drivers': ' '.join(driver_list)})

lib_deps = [threads_dep, isal_dep] + transform_deps + topology_deps + driver_deps
version_map = files('version.map')
libweft = both_libraries('weft', protocol_sources, transform_sources, runtime_sources,
        include_directories: [lib_include, driver_include],
        c_args: [
            '-DWEFT_VERSION="@0@"'.format(meson.project_version()),
            cc.get_supported_arguments('-fno-semantic-interposition', '-fno-plt',
                    # Or GCC takes the end of a long inlined path for cold, and copies by rep movs.
                    '--param=hot-bb-frequency-fraction=1000000'),
            archive_args,
        ],
        dependencies: lib_deps,
        link_whole: driver_libs,
        link_args: [
            '-Wl,--version-script=' + meson.current_source_dir() / 'version.map',
            # DPDK keeps the telemetry callbacks for good, so dlclose() must leave them.
            '-Wl,-z,nodelete',
        ],
        link_depends: version_map,
        version: meson.project_version(),
        install: true)

install_headers('include/weft.h', 'include/weft_driver.h')

subdir('pkgconfig')

weft_dep = declare_dependency(link_with: libweft, include_directories: public_include)
meson.override_dependency('libweft', weft_dep, static: false)
meson.override_dependency('libweft',
        declare_dependency(link_with: libweft.get_static_lib(),
                include_directories: public_include),
        static: true)
