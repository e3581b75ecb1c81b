# SPDX-License-Identifier: BSD-3-Clause

project('weft', 'c',
        version: '0.1.0',
        license: 'BSD-3-Clause',
        meson_version: '>= 1.0',
        default_options: [
            'buildtype=release',
            'debug=true',
            'b_ndebug=if-release',
            'b_lto=true',
            'c_std=gnu11',
            'warning_level=2',
        ])

subdir('config')
subdir('drivers')
subdir('lib')
subdir('apps')
subdir('examples')
subdir('devtools/benchmark')
subdir('test')

summary(components, section: 'Components', bool_yn: true)
