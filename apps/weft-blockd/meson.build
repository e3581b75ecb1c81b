# SPDX-License-Identifier: BSD-3-Clause

uring_dep = dependency('liburing', version: '>= 2.2', required: false)
if not uring_dep.found()
    components += {'weft-blockd': [false, 'needs liburing 2.2 or later']}
    subdir_done()
endif
components += {'weft-blockd': true}
man_pages += {'weft-blockd': 'serve a disk over Weft'}

weft_blockd = executable('weft-blockd',
        files(
            'admission.c',
            'client.c',
            'command.c',
            'disk.c',
            'export.c',
            'identity.c',
            'main.c',
            'reactor.c',
        ),
        dependencies: [network_dep, uring_dep],
        install_rpath: app_rpath,
        install: true)
