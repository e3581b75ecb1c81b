# SPDX-License-Identifier: BSD-3-Clause

transform_tests = executable('test-transform', harness_main,
        files('footprint.c', 'key_files.c', 'keys.c', 'on_the_wire.c'),
        dependencies: harness_dep)
test('transform', transform_tests, suite: ['transform', 'threads'], timeout: 120)

simulated_tests = executable('test-transform-sim',
        files('../common/check.c', 'ciphers.c', 'compression.c', 'keyed_flows.c', 'stage.c'),
        include_directories: include_directories('..'),
        dependencies: [sim_dep, cunit_dep])
test('transform-sim', simulated_tests, suite: 'transform', timeout: 120)

mostly_waiting = ['^receives_posted_2_s_late', '^computes_for_several_timeouts']
# The suite always swaps. Each of the other two gets a run, and both together one that has losses.
foreach name, arguments : {
    'encrypt': ['--encrypt'],
    'compress': ['--compress'],
    'all-lossy': ['--encrypt', '--compress', '--faults', 'lossy'],
}
    test('udp-' + name, conformance,
            args: arguments + mostly_waiting,
            suite: 'transform',
            timeout: 300)
endforeach

foreach name, arguments : {
    'encrypt': ['--encrypt'],
    'swap': ['--swap'],
    'compress': ['--compress'],
    'all': ['--encrypt', '--swap', '--compress'],
}
    test('sim-' + name, weft_sim,
            args: arguments + [is_sanitized ? '--count=60' : '--count=300'],
            suite: 'transform',
            timeout: 300)
endforeach
test('sim-all-sample', weft_sim,
        args: ['--encrypt', '--swap', '--compress', '--count=8'],
        suite: 'byte-order',
        timeout: 300)
