# SPDX-License-Identifier: BSD-3-Clause

if not dpdk_dep.found()
    missing = 'needs DPDK 22.11 or later (libdpdk-dev)'
    subdir_done()
endif

sources = files(
        'application.c',
        'attributes.c',
        'discovery.c',
        'driver.c',
        'eal.c',
        'frame_parse.c',
        'frame_write.c',
        'icmp.c',
        'memif.c',
        'neighbour.c',
        'pool.c',
        'port.c',
        'port_plan.c',
        'queue.c',
        'receive.c',
        'route.c',
        'send.c',
        'settings.c',
        'steering.c',
        'zero_copy.c',
)
deps = [dpdk_dep, threads_dep]
# DPDK's inline functions read addresses and headers through pointers of other types.
cflags = ['-fno-strict-aliasing']

install_headers('../../lib/include/weft_dpdk.h')
