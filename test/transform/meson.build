# SPDX-License-Identifier: BSD-3-Clause

transform_tests = executable('test-transform', harness_main,
        files('key_files.c', 'keys.c', 'on_the_wire.c'),
        dependencies: harness_dep)
test('transform', transform_tests, suite: ['transform', 'threads'], timeout: 120)

simulated_tests = executable('test-transform-sim',
        files('../common/check.c', 'ciphers.c', 'keyed_flows.c', 'stage.c'),
        include_directories: include_directories('..'),
        dependencies: [sim_dep, cunit_dep])
test('transform-sim', simulated_tests, suite: 'transform', timeout: 120)

test('udp-encrypt-lossy', conformance,
        args: ['--encrypt', '--faults', 'lossy', 'connect.', 'closing.', 'promise7', 'promise8'],
        suite: 'transform',
        timeout: 300)
test('sim-encrypt', weft_sim,
        args: ['--encrypt', is_sanitized ? '--count=150' : '--count=800'],
        suite: 'transform',
        timeout: 300)
