# SPDX-License-Identifier: BSD-3-Clause

app_include = include_directories('.')
if not dpdk_dep.found()
    subdir_done()
endif

# What the programs that take EAL options have in common.
app_deps = [weft_dep, dpdk_dep, threads_dep]
app_dep = declare_dependency(
        link_with: static_library('app',
                files(
                    'command_line.c',
                    'eal.c',
                    'histogram.c',
                    'leftovers.c',
                    'process.c',
                    'quantity.c',
                ),
                c_args: '-fno-strict-aliasing',
                dependencies: app_deps),
        include_directories: app_include,
        dependencies: app_deps)
