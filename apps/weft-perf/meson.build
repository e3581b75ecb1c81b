# SPDX-License-Identifier: BSD-3-Clause

if not dpdk_dep.found()
    components += {'weft-perf': [false, 'needs DPDK 22.11 or later']}
    subdir_done()
endif
net_ring_dep = cc.find_library('rte_net_ring', dirs: dpdk_dep.get_variable('libdir'),
        required: false)
if not net_ring_dep.found()
    components += {'weft-perf': [false, 'needs the net/ring driver of DPDK']}
    subdir_done()
endif
components += {'weft-perf': true}
man_pages += {'weft-perf': 'measure and check the speed of Weft'}

weft_perf_deps = [app_dep, net_ring_dep]
weft_perf = executable('weft-perf',
        files(
            'action.c',
            'checker.c',
            'client.c',
            'command.c',
            'console.c',
            'crew.c',
            'endpoint.c',
            'guest.c',
            'hello.c',
            'inbox.c',
            'lane.c',
            'main.c',
            'options.c',
            'payload.c',
            'plan.c',
            'plan_text.c',
            'port_pair.c',
            'pump.c',
            'raw_client.c',
            'raw_server.c',
            'report.c',
            'request.c',
            'run.c',
            'script.c',
            'server.c',
            'session.c',
            'show.c',
            'station.c',
            'team.c',
            'terminal.c',
            'workload.c',
        ),
        # DPDK 22.11 marks rdline_new() as experimental.
        c_args: ['-fno-strict-aliasing', '-DALLOW_EXPERIMENTAL_API'],
        dependencies: weft_perf_deps,
        install_rpath: app_rpath,
        install: true)
