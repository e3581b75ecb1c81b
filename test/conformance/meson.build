# SPDX-License-Identifier: BSD-3-Clause

conformance = executable('conformance', files(
        'abi.c',
        'atomic_reference.c',
        'atomics.c',
        'closing.c',
        'connect.c',
        'data.c',
        'engines.c',
        'errors_control.c',
        'errors_qp.c',
        'fault_set.c',
        'limits.c',
        'messages.c',
        'promise1_order.c',
        'promise2_success.c',
        'promise3_ending.c',
        'promise4_sources.c',
        'promise5_grants.c',
        'promise6_slow_peer.c',
        'promise7_dead_peer.c',
        'promise8_damage.c',
        'rma.c',
        'swap.c',
        'tags.c',
        'workload.c',
), harness_main, dependencies: [harness_dep, cc.find_library('m')])

foreach link : ['udp', 'rings', 'memif']
    foreach mode : ['inline', 'ring']
        foreach faults : ['clean', 'lossy']
            test('-'.join([link, mode, faults]), conformance,
                    args: ['--link', link, '--mode', mode, '--faults', faults],
                    suite: ['conformance'] + (link == 'udp' and mode == 'ring' ? ['threads'] : []),
                    timeout: 300)
        endforeach
    endforeach
endforeach

test('plug-in', conformance,
        args: [
            '--client-device', unix_plugin, '--client-address', 'localhost:0',
            '--server-device', unix_plugin, '--server-address', 'localhost:0',
        ],
        depends: unix_plugin,
        suite: 'conformance',
        timeout: 300)

test('symbols', find_program('symbols.sh'),
        args: [libweft.get_shared_lib(), meson.project_source_root() / 'lib/include'],
        suite: 'conformance')
