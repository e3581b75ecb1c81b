# SPDX-License-Identifier: BSD-3-Clause

# Only `run` starts these, in the guest.
executable('attributes', files('attributes.c'), harness_main, dependencies: harness_dep)
if dpdk_dep.found()
    executable('placement', files('placement.c'), harness_main,
            include_directories: lib_include,
            dependencies: [harness_dep, dpdk_dep, dependency('numa')])
endif
