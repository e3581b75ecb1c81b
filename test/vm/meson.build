# SPDX-License-Identifier: BSD-3-Clause

# Only `run` starts this, in the guest.
if dpdk_dep.found()
    executable('placement', files('placement.c'), harness_main,
            include_directories: lib_include,
            dependencies: [harness_dep, dpdk_dep, dependency('numa')])
endif
