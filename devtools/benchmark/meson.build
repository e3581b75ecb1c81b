# SPDX-License-Identifier: BSD-3-Clause

# The yardsticks of devtools/bench. They use nothing of Weft's.
if dpdk_dep.found()
    executable('placement', 'placement.c', dependencies: threads_dep)
    executable('alone', 'alone.c', dependencies: [isal_dep, transform_deps])
    executable('floor', 'floor.c', c_args: '-fno-strict-aliasing', dependencies: dpdk_dep)
endif
if with_provider
    executable('fabric', 'fabric.c', dependencies: fabric_dep)
endif
