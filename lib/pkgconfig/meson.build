# SPDX-License-Identifier: BSD-3-Clause

# Weft's dependencies are listed as flags, not as Requires.private. That would give every user
# DPDK's -march and -include, and make --static ask for archives that distributions don't ship.
modules = []
foreach dep : lib_deps
    if dep.type_name() == 'pkgconfig'
        modules += dep.name()
    endif
endforeach
pkg_config_env = environment()
pkg_config_env.prepend('PKG_CONFIG_PATH', get_option('pkg_config_path') + [''])
dependency_flags = run_command(find_program('pkg-config'), '--libs', modules,
        env: pkg_config_env, check: true).stdout().split()

# A linker takes the shared library for -lweft even under --static. A second file puts -lweft
# after the archive, where --as-needed drops it.
pkgconfig = import('pkgconfig')
pkgconfig.generate(name: 'libweft-shared',
        description: 'A part of libweft, which is the one to ask for',
        libraries: ['-L${libdir}', '-lweft'])
pkgconfig.generate(name: 'libweft',
        description: 'Reliable messages, RMA and atomics on any lossy network',
        requires: 'libweft-shared = ' + meson.project_version(),
        libraries_private: ['-L${libdir}', '-l:libweft.a', '-Wl,--as-needed', dependency_flags,
            ipsec_mb_dep.found() ? ['-lIPSec_MB'] : [],
            '-pthread'])
