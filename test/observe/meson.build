# SPDX-License-Identifier: BSD-3-Clause

observe = executable('observe', files('devices.c', 'logs.c', 'peers.c'), harness_main,
        dependencies: harness_dep)
test('observe-udp', observe, args: ['--link', 'udp'], suite: 'observe', timeout: 300)

if dpdk_dep.found()
    test('observe-rings', observe, args: ['--link', 'rings', '--mode', 'ring'],
            suite: 'observe', timeout: 300)
endif

if is_variable('weft_perf') and is_variable('weft_info')
    foreach name : ['info', 'telemetry', 'capture']
        test('observe-' + name, find_program('isolated'),
                args: [apps_runner.full_path(), meson.project_build_root(), 'test_' + name],
                depends: [weft_perf, weft_info],
                # Meson's default would fill the unused delay lines of 300 engines: gigabytes.
                env: {'MALLOC_PERTURB_': '0'},
                suite: 'observe',
                timeout: 300)
    endforeach
endif
