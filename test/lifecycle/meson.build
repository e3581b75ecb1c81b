# SPDX-License-Identifier: BSD-3-Clause

lifecycle = executable('lifecycle', files('churn.c', 'peer.c', 'processes.c'),
        dependencies: harness_dep)

test('churn', lifecycle, args: 'churn.', suite: 'lifecycle', timeout: 300)
test('processes-udp', lifecycle, args: 'processes.', suite: 'lifecycle', timeout: 300)
test('processes-af_packet', on_veth,
        args: ['direct', 'af_packet', 'af_packet', lifecycle, 'processes.'],
        suite: 'lifecycle',
        timeout: 300)
