# SPDX-License-Identifier: BSD-3-Clause

on_veth = find_program('on_veth')

# odd_peers.c rewrites packets with the library's own code.
network = executable('network', files('middlebox.c', 'odd_peers.c', 'paths.c'), harness_main,
        files('../../lib/transform/seal.c', '../../lib/wire/packet.c'),
        include_directories: lib_include,
        dependencies: [harness_dep, isal_dep])

foreach link : ['udp', 'rings']
    test('paths-' + link, network, args: ['--link', link, '^middlebox.'],
            suite: 'network',
            timeout: 120)
endforeach

foreach ends : [['af_packet', 'af_packet'], ['af_xdp', 'af_xdp'], ['udp', 'af_packet']]
    test('-'.join(ends), on_veth,
            args: ['direct', ends, conformance],
            suite: ['conformance', 'veth'],
            timeout: 300)
endforeach

foreach middle, name : {'faulty': 'outside_the_process', 'routed': 'a_router'}
    foreach ends : [['udp', 'udp'], ['af_packet', 'udp']]
        test('-'.join([middle, ends]), on_veth,
                args: [middle, ends, network, name],
                suite: 'network',
                timeout: 120)
    endforeach
endforeach
