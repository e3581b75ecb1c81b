# SPDX-License-Identifier: BSD-3-Clause

if not dpdk_dep.found()
    components += {'weft-perf': [false, 'needs DPDK 22.11 or later']}
    subdir_done()
endif
components += {'weft-perf': true}

weft_perf_deps = [weft_dep, dpdk_dep, threads_dep]
weft_perf = executable('weft-perf',
        files(
            'checker.c',
            'client.c',
            'crew.c',
            'eal.c',
            'endpoint.c',
            'guest.c',
            'histogram.c',
            'inbox.c',
            'lane.c',
            'main.c',
            'options.c',
            'payload.c',
            'process.c',
            'pump.c',
            'quantity.c',
            'raw_client.c',
            'raw_server.c',
            'report.c',
            'run.c',
            'server.c',
            'session.c',
            'team.c',
            'workload.c',
        ),
        c_args: '-fno-strict-aliasing',
        dependencies: weft_perf_deps,
        install: true)
