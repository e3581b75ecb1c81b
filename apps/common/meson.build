# SPDX-License-Identifier: BSD-3-Clause

# What the programs that take EAL options have in common.
app_include = include_directories('.')
app_deps = [weft_dep, dpdk_dep, threads_dep]
app_sources = files('command_line.c', 'histogram.c', 'process.c', 'quantity.c', 'worker.c')
app_sources += dpdk_dep.found() ? files('eal.c', 'leftovers.c') : files('no_eal.c')
app_dep = declare_dependency(
        link_with: static_library('app', app_sources,
                c_args: '-fno-strict-aliasing',
                dependencies: app_deps),
        include_directories: app_include,
        dependencies: app_deps)
