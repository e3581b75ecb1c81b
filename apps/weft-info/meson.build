# SPDX-License-Identifier: BSD-3-Clause

jansson_dep = dependency('jansson', version: '>= 2.11', required: false)
if not jansson_dep.found()
    components += {'weft-info': [false, 'needs Jansson (libjansson-dev)']}
    subdir_done()
endif
components += {'weft-info': true}
man_pages += {'weft-info': 'list devices, check the host and watch programs that use Weft'}

weft_info = executable('weft-info',
        files(
            'atomics.c',
            'check.c',
            'devices.c',
            'main.c',
            'output.c',
            'reader.c',
            'watch.c',
        ),
        dependencies: [weft_dep, jansson_dep, dependency('numa')],
        install_rpath: app_rpath,
        install: true)
