# SPDX-License-Identifier: BSD-3-Clause

# The protocol on a simulated network. Its assertions stay on in every kind of build.
sim_sources = files('agenda.c', 'channel.c', 'engine.c', 'host.c', 'keys.c', 'network.c')
sim_lib = static_library('sim', protocol_sources, transform_sources, sim_sources,
        c_args: '-UNDEBUG',
        include_directories: lib_include,
        dependencies: [isal_dep, transform_deps])
sim_dep = declare_dependency(link_with: sim_lib,
        compile_args: '-UNDEBUG',
        include_directories: [lib_include, include_directories('.')])

subdir('model')
test('sim-rare', executable('sim-rare', 'rare.c', dependencies: sim_dep), suite: 'sim')

sim_congestion = executable('sim-congestion', 'congestion.c', 'traffic.c', dependencies: sim_dep)
test('sim-congestion', sim_congestion, suite: 'sim', timeout: 300)

test('sim-tagged', executable('sim-tagged', 'tagged.c', dependencies: sim_dep),
        args: ['1', '1000'], suite: 'sim', timeout: 300)
test('sim-idle', executable('sim-idle', 'idle.c', dependencies: sim_dep),
        suite: 'sim', timeout: 300)
