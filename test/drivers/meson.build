# SPDX-License-Identifier: BSD-3-Clause

bad_plugins = []
foreach flaw : ['incomplete', 'no_table', 'other_abi']
    bad_plugins += shared_module(flaw, 'bad_plugin.c',
            name_prefix: '',
            c_args: '-D' + flaw.to_upper(),
            include_directories: public_include)
endforeach

# A plug-in needs the shared library, which hides the parsers and placement: so they are linked in.
driver_tests = executable('test-drivers',
        'fault.c',
        'ip_address.c',
        'options.c',
        'plugin.c',
        'support.c',
        'topology.c',
        'udp_open.c',
        'udp_traffic.c',
        '../../lib/device/topology.c',
        c_args: [
            '-DBAD_PLUGINS="@0@"'.format(meson.current_build_dir()),
            '-DUNIX_PLUGIN="@0@"'.format(unix_plugin.full_path()),
        ],
        include_directories: [lib_include, driver_include],
        link_with: driver_common,
        dependencies: [harness_dep, topology_deps])

test('drivers', driver_tests, depends: [unix_plugin, bad_plugins], suite: 'drivers')

# Installing may rebuild what other tests are running.
test('out-of-tree', find_program('out_of_tree.sh'),
        args: [
            meson.global_build_root(),
            meson.project_source_root() / 'examples/driver',
            driver_tests,
            conformance,
        ],
        is_parallel: false,
        suite: 'drivers',
        timeout: 600)

if dpdk_dep.found()
    dpdk_peer = executable('dpdk-peer', 'dpdk_peer.c', dependencies: [harness_dep, dpdk_dep])
    dpdk_tests = executable('test-dpdk',
            'dpdk_frames.c',
            'dpdk_kernel.c',
            'dpdk_memif.c',
            'dpdk_open.c',
            'dpdk_sharing.c',
            'dpdk_support.c',
            'dpdk_traffic.c',
            'support.c',
            c_args: ['-DDPDK_PEER="@0@"'.format(dpdk_peer.full_path()), '-fno-strict-aliasing'],
            dependencies: [harness_dep, harness_deps])

    test('dpdk', dpdk_tests, depends: dpdk_peer, suite: 'drivers', timeout: 120)
endif

if 'verbs' in builtin_drivers
    test('verbs', executable('test-verbs', 'verbs.c', 'support.c', '../common/check.c',
                    include_directories: include_directories('..'),
                    dependencies: [weft_dep, dependency('cunit')]),
            suite: 'drivers')
endif
