# SPDX-License-Identifier: BSD-3-Clause

if not with_provider
    subdir_done()
endif

ofi_env = {
    'FI_PROVIDER_PATH': provider_dir,
    'FI_PROVIDER': 'weft',
    # A process that shares its core may be kept from it for long.
    'FI_WEFT_TIMEOUT_MS': '30000',
}
ofi_isolated = find_program('../observe/isolated')
test_ofi = executable('test-ofi', 'connections.c', 'peers.c', 'setup.c', 'support.c', 'transfers.c',
        dependencies: [harness_dep, fabric_dep])
test('ofi', ofi_isolated,
        args: [test_ofi, '^peers.victim'],
        env: ofi_env,
        depends: provider,
        suite: 'ofi',
        timeout: 120)

# Other people's programs can't load a provider that needs a sanitizer's runtime.
if get_option('b_sanitize') != 'none'
    subdir_done()
endif

mpi_checks = []
mpi_programs = ['mpich']
openmpi_dep = dependency('ompi-c', required: false, include_type: 'system')
components += {'Open MPI tests': openmpi_dep.found() ? true : [false, 'needs libopenmpi-dev']}
if openmpi_dep.found()
    mpi_checks = executable('mpi-checks', 'mpi_checks.c', dependencies: openmpi_dep)
    mpi_programs += ['openmpi', 'netpipe', 'hpcc']
endif

# Program, ranks, link and loss.
ofi_runs = [['pingpong', '2', 'udp', '0'], ['pingpong2', '2', 'udp', '0']]
foreach program : mpi_programs
    foreach loss : ['0', '0.02']
        ofi_runs += [[program, '2', 'udp', loss]]
        # NetPIPE's integrity check hangs with more than two ranks, on any transport.
        if program != 'netpipe'
            ofi_runs += [[program, '4', 'udp', loss]]
        endif
        # conda-forge's MPICH brings a libibverbs that the system's DPDK can't use.
        if dpdk_dep.found() and program != 'mpich'
            ofi_runs += [[program, '2', 'dpdk', loss]]
        endif
    endforeach
    ofi_runs += [[program, '2', 'udp6', '0']]
endforeach

# Each link and count of ranks is among these. The rest are in the slow suite.
ofi_usual = [
    'pingpong-2-udp-0',
    'pingpong2-2-udp-0',
    'openmpi-2-udp6-0',
    'openmpi-4-udp-0.02',
    'openmpi-2-dpdk-0.02',
    'netpipe-2-udp-0.02',
    'mpich-2-udp-0.02',
]
foreach run : ofi_runs
    name = '-'.join(run)
    test(name, ofi_isolated,
            args: [files('run'), run, mpi_checks],
            env: ofi_env,
            depends: provider,
            is_parallel: false,
            suite: name in ofi_usual ? 'ofi' : 'slow',
            timeout: 450)
endforeach
