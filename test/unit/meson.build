# SPDX-License-Identifier: BSD-3-Clause

rig_sources = files('rig.c')
rig_include = include_directories('.')

unit = executable('unit', rig_sources,
        files('base.c', 'captures.c', 'channel.c', 'congestion.c', 'flow.c', 'memory.c', 'ops.c',
                'unit.c', 'wire.c'),
        dependencies: [sim_dep, cunit_dep])
test('unit', unit, suite: ['unit', 'byte-order'], timeout: 120)
test('sim-sample', weft_sim, args: '--count=60', suite: 'byte-order', timeout: 300)
