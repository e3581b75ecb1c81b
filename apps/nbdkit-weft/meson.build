# SPDX-License-Identifier: BSD-3-Clause

nbdkit_dep = dependency('nbdkit', version: '>= 1.28', required: false)
if not nbdkit_dep.found()
    components += {'nbdkit plug-in': [false, 'needs nbdkit 1.28 or later (nbdkit-plugin-dev)']}
    subdir_done()
endif
components += {'nbdkit plug-in': true}
man_pages += {'nbdkit-weft-plugin': 'use a disk of weft-blockd as an NBD export'}

nbdkit_weft = shared_module('nbdkit-weft-plugin',
        files('audit.c', 'journal.c', 'link.c', 'plugin.c', 'volume.c'),
        name_prefix: '',
        c_args: '-DWEFT_PROJECT_VERSION="@0@"'.format(meson.project_version()),
        # Threads of DPDK's outlive the context, so its code must stay.
        link_args: '-Wl,-z,nodelete',
        gnu_symbol_visibility: 'hidden',
        dependencies: [initiator_dep, nbdkit_dep, threads_dep],
        install_dir: get_option('libdir') / 'nbdkit/plugins',
        install_rpath: app_rpath,
        install: true)
