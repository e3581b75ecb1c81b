# SPDX-License-Identifier: BSD-3-Clause

weft_sim = executable('weft-sim',
        files('buffer.c', 'connections.c', 'endings.c', 'faults.c', 'grants.c', 'leaks.c',
                'main.c', 'replay.c', 'report.c', 'requests.c', 'run.c', 'world.c'),
        dependencies: [sim_dep, isal_dep])

is_sanitized = get_option('b_sanitize') != 'none'
foreach name, runs : {
    'few-hosts': is_sanitized ? ['--count=1500'] : ['--count=12000'],
    # A window full of packets that the peer has no room to hold.
    'no-room': ['--seed=63895', '--hosts=2'],
    'crowd': ['--hosts=100', is_sanitized ? '--count=4' : '--count=40'],
    'thousand': ['--hosts=1001', is_sanitized ? '--count=1' : '--count=3'],
    'replay': ['--twice', '--seed=100000', '--count=200'],
}
    test('sim-' + name, weft_sim, args: runs, suite: 'sim', timeout: 600)
endforeach
