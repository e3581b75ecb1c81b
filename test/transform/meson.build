# SPDX-License-Identifier: BSD-3-Clause

transform_tests = executable('test-transform', harness_main,
        files('key_files.c', 'keys.c', 'on_the_wire.c', 'slow_tls.c'),
        dependencies: [harness_dep, transform_deps])
test('transform', transform_tests, suite: ['transform', 'threads'], timeout: 120)

simulated_tests = executable('test-transform-sim',
        files('../common/check.c', 'ciphers.c', 'compression.c', 'footprint.c', 'impostors.c',
                'key_schedule.c', 'keyed_flows.c', 'stage.c'),
        key_file_source,
        include_directories: include_directories('..'),
        dependencies: [sim_dep, cunit_dep])
test('transform-sim', simulated_tests, suite: 'transform', timeout: 120)

# All the transforms together, and each alone unless a sanitizer slows the runs down.
together = ['--encrypt', '--swap', '--compress']
conformance_runs = {'udp-all-lossy': together + ['--faults', 'lossy']}
sim_runs = {'all': together}
if not is_sanitized
    conformance_runs += {
        'udp-encrypt': ['--encrypt'],
        'rings-swap': ['--swap', '--link', 'rings'],
        'memif-compress': ['--compress', '--link', 'memif'],
        'memif-all': together + ['--link', 'memif', '--mode', 'ring'],
    }
    sim_runs += {'encrypt': ['--encrypt'], 'swap': ['--swap'], 'compress': ['--compress']}
endif

slow_for_other_reasons = [
    '^receives_posted_2_s_late',
    '^computes_for_several_timeouts',
    '^a_hundred_thousand',
]
foreach name, arguments : conformance_runs
    test(name, conformance,
            args: arguments + slow_for_other_reasons,
            suite: 'transform',
            timeout: 300)
endforeach
foreach name, arguments : sim_runs
    test('sim-' + name, weft_sim, args: arguments + '--count=200', suite: 'transform', timeout: 300)
endforeach
test('sim-all-sample', weft_sim,
        args: sim_runs['all'] + '--count=4',
        suite: 'byte-order',
        timeout: 300)
