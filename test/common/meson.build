# SPDX-License-Identifier: BSD-3-Clause

harness_sources = files(
        'channel.c',
        'check.c',
        'host.c',
        'memory.c',
        'pair.c',
        'setup.c',
        'swapping.c',
        'tap.c',
        'worker.c',
)
harness_deps = [weft_dep, cunit_dep, threads_dep]

if dpdk_dep.found()
    harness_sources += files('rings.c')
    harness_deps += [dpdk_dep, cc.find_library('rte_net_ring',
            dirs: dpdk_dep.get_variable('libdir'))]
else
    harness_sources += files('no_rings.c')
endif

harness_main = files('main.c')
harness_dep = declare_dependency(
        link_with: static_library('harness', harness_sources, dependencies: harness_deps),
        include_directories: include_directories('..'),
        dependencies: [weft_dep, threads_dep])
