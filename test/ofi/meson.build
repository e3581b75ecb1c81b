# SPDX-License-Identifier: BSD-3-Clause

# Other people's programs can't load a provider that needs a sanitizer's runtime.
if not with_provider or get_option('b_sanitize') != 'none'
    subdir_done()
endif

ofi_env = {'FI_PROVIDER_PATH': provider_dir, 'FI_PROVIDER': 'weft'}
test('ofi', executable('test-ofi', 'peers.c', 'support.c', 'transfers.c',
                dependencies: [harness_dep, fabric_dep]),
        args: '^peers.victim',
        env: ofi_env,
        depends: provider,
        suite: 'ofi',
        timeout: 120)

# Program, ranks, link and loss.
ofi_runs = [
    ['pingpong', '2', 'udp', '0'],
    ['pingpong2', '2', 'udp', '0'],
    ['mpich', '2', 'udp', '0'],
    ['mpich', '4', 'udp', '0.02'],
    ['netpipe', '2', 'udp', '0.02'],
]
mpi_checks = []
openmpi_dep = dependency('ompi-c', required: false, include_type: 'system')
components += {'Open MPI tests': openmpi_dep.found() ? true : [false, 'needs libopenmpi-dev']}
if openmpi_dep.found()
    mpi_checks = executable('mpi-checks', 'mpi_checks.c', dependencies: openmpi_dep)
    foreach loss : ['0', '0.02']
        ofi_runs += [['openmpi', '2', 'udp', loss], ['openmpi', '4', 'udp', loss]]
        ofi_runs += dpdk_dep.found() ? [['openmpi', '2', 'dpdk', loss]] : []
    endforeach
endif

foreach run : ofi_runs
    test('-'.join(run), find_program('run'),
            args: [run, mpi_checks],
            env: ofi_env,
            depends: provider,
            is_parallel: false,
            suite: 'ofi',
            timeout: 240)
endforeach
