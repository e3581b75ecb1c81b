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

with_apps = get_option('apps').disable_auto_if(meson.is_subproject()).allowed()
if with_apps
    subdir('apps')
    subdir('lib/ofi')
endif
if get_option('tests').require(with_apps, error_message: 'they need the programs').allowed()
    subdir('examples')
    subdir('devtools/benchmark')
    subdir('test')
endif
subdir('doc')

summary(components, section: 'Components', bool_yn: true)
