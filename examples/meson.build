# SPDX-License-Identifier: BSD-3-Clause

subdir('driver')

hello_example = executable('hello', 'hello.c', dependencies: weft_dep)
if dpdk_dep.found()
    multicore_example = executable('multicore', 'multicore.c', dependencies: [weft_dep, dpdk_dep])
endif
